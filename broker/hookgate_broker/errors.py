"""The errors that the broker explains to someone, without a traceback."""

import difflib
from collections.abc import Iterable
from typing import Literal

Status = Literal[
    "ABORTED",
    "ALREADY_EXISTS",
    "FAILED_PRECONDITION",
    "INVALID_ARGUMENT",
    "NOT_FOUND",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "UNAUTHENTICATED",
    "UNAVAILABLE",
]

# A key in a status's metadata. It tells the broker's own UNAVAILABLE from a failed connection's.
REFUSED = "hookgate-refused"


class ConfigError(ValueError):
    """The operator's mistake: the broker cannot start, or cannot reload."""


class Refusal(Exception):
    """Ends a peer's request or stream, with the name of a gRPC status."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status: Status = status


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Says that a name is unknown, and which was probably meant."""
    name = name[:80]
    known = sorted(known)
    completions = [other for other in known if name and other.startswith(name)]
    nearest = completions or difflib.get_close_matches(name, known, n=1)
    if nearest:
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {what} {name!r}; known: {', '.join(known) or 'none'}"
