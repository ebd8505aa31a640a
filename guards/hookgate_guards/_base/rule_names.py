"""The name for one ask that stands for several rules."""

import hashlib
from collections.abc import Iterable

_MAX_LENGTH = 64


def joined(names: Iterable[str]) -> str:
    """Names them all, so that a person who approves one rule has not approved another with it."""
    name = "/".join(sorted(set(names)))
    if len(name) <= _MAX_LENGTH:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:12]
    return f"{name[: _MAX_LENGTH - len(digest) - 1]}:{digest}"
