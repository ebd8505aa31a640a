"""Reads a payload strictly, and within the limits on its size and depth."""

import itertools
from array import array
from typing import Any

import msgspec

from hookgate._protocol import strict_json
from hookgate._protocol.errors import InvalidEvent
from hookgate_broker.chain.limits import Limits

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_UP_AND_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def parse(data: bytes, limits: Limits) -> Any:
    if len(data) > limits.payload_bytes:
        raise InvalidEvent(
            f"the payload is {len(data):,} bytes, over the limit of {limits.payload_bytes:,} "
            "(limits.payload_bytes)"
        )
    if _deeper(data, limits.depth):
        raise InvalidEvent(f"the payload is nested more than {limits.depth} deep (limits.depth)")
    try:
        value = _decode(data)
        # Then no duplicate key was dropped. Most encoders write this form.
        if _encode(value) == data:
            return value
    except (msgspec.DecodeError, ValueError):
        pass  # It may only be a lone surrogate, which is ordinary input.
    try:
        return strict_json.read(data)
    except strict_json.Unreadable as error:
        raise InvalidEvent(f"the payload is not valid JSON: {error}") from None


def _deeper(data: bytes, limit: int) -> bool:
    """Measured on the bytes, since parsing is what deep nesting would break."""
    # Most payloads have too few brackets to be deep. `replace` counts faster than `count` does.
    if len(data) - len(data.replace(b"[", b"", limit + 1).replace(b"{", b"", limit + 1)) <= limit:
        return False
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = data.translate(_UP_AND_DOWN, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    return max(itertools.accumulate(array("b", brackets)), default=0) > limit
