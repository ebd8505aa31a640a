"""What the proto's fields and frames can hold, and its words."""

from typing import Any

FRAME_BYTES = 1 << 20
MAX_REASON = 4096
MAX_RULE = 64
MAX_NOTE = 4096
MAX_NOTES = 16  # In one reply.
MAX_ASKS = 64  # In one reply.
MAX_APPROVERS = 16  # That one ask names.
MAX_NAME = 64  # Characters in the name of an approver or a group.
REVISION = 1  # See Accepted.revision in plugin.proto.

MAX_LABEL = 128  # Characters.
MAX_LABELS = 256  # Of one conversation.
MAX_KEY = 1024  # Characters in a counter's name, or in the key of a value.
MAX_VALUE_BYTES = 64 << 10


def max_frame_bytes(max_payload_bytes: int) -> int:
    """Room for a rewrite and an answer in one reply."""
    return 2 * max_payload_bytes + FRAME_BYTES


def milliseconds(seconds: float) -> int:
    """For a `timeout_ms` field, where 0 would mean no timeout."""
    return min(max(1, round(seconds * 1000)), 2**32 - 1)


def text(value: str) -> str:
    """For a string field, which cannot hold a lone surrogate."""
    return value if value.isascii() else value.encode(errors="replace").decode()


def words(enum: Any) -> dict[int, Any]:
    """Maps an enum's numbers to our words: OUTCOME_PASS is "pass"."""
    prefix = enum.Name(0).removesuffix("UNSPECIFIED")
    return {number: name.removeprefix(prefix).lower() for name, number in enum.items() if number}


def numbers(enum: Any) -> dict[Any, Any]:
    """The reverse of `words`."""
    return {word: number for number, word in words(enum).items()}
