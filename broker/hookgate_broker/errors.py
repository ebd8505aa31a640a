"""The errors that the broker explains to someone, without a traceback."""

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
