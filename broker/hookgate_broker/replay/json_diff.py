"""Finds where two JSON values differ."""

import fnmatch
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

MISSING = object()


class Difference(NamedTuple):
    """One place where two values differ. `path` is dotted. A side that lacks it is MISSING."""

    path: str
    old: Any
    new: Any


def differences(old: Any, new: Any, path: str, ignore: Sequence[str] = ()) -> Iterator[Difference]:
    """1 and 1.0 are the same number, and true is neither. `ignore` holds globs over paths."""
    if any(fnmatch.fnmatchcase(path, pattern) for pattern in ignore):
        return
    if isinstance(old, list) and isinstance(new, list):
        old = dict(enumerate(old))
        new = dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{path}.{key}" if path else key
            yield from differences(old.get(key, MISSING), new.get(key, MISSING), inner, ignore)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield Difference(path, old, new)
