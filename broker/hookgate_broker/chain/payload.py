"""Reads a payload strictly, and within the limits on its size and depth."""

import itertools
from array import array
from typing import Any

import msgspec

from hookgate._protocol import strict_json
from hookgate._protocol.errors import InvalidEvent
from hookgate._protocol.request import check_size
from hookgate_broker.chain.limits import Limits

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode

_ALWAYS_QUICK_BYTES = 256 << 10
_ALWAYS_SLOW_BYTES = 8 << 20
_MANY_VALUES = 100_000
_OPENING_BRACKETS = (b"[", b"{")
_BEFORE_VALUES = (b",", *_OPENING_BRACKETS)

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_UP_AND_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def is_slow_to_parse(data: bytes) -> bool:
    """Whether parsing may take over about 20 ms. Values cost far more than long strings do."""
    if len(data) <= _ALWAYS_QUICK_BYTES:
        return False
    return len(data) > _ALWAYS_SLOW_BYTES or _has_more(data, _BEFORE_VALUES, _MANY_VALUES)


def parse(data: bytes, limits: Limits) -> Any:
    check_size(data, limits.payload_bytes)
    if _is_deeper(data, limits.depth):
        raise InvalidEvent(f"the payload is nested more than {limits.depth} deep (limits.depth)")
    try:
        value = _decode(data)
        # The fast decoder drops duplicate keys silently. But if encoding the value gives back the
        # same bytes, nothing was dropped. Most hosts write this compact form, and it is read in
        # 0.6 µs where the strict reader takes 2.4 µs (for 280 bytes).
        if _encode(value) == data:
            return value
    except (msgspec.DecodeError, ValueError, RecursionError):
        pass  # The strict reader decides. It accepts a lone surrogate, which is ordinary input.
    try:
        return strict_json.read(data)
    except strict_json.Unreadable as error:
        raise InvalidEvent(f"the payload is not valid JSON: {error}") from None


def _is_deeper(data: bytes, limit: int) -> bool:
    """Measures the depth on the bytes, since parsing is what deep nesting would break."""
    # Each level takes two bytes. If those that close it are missing, parsing fails anyway.
    if len(data) <= 2 * limit or not _has_more(data, _OPENING_BRACKETS, limit):
        return False
    if b"\\" in data:
        # Without escaped backslashes and escaped quotes, each quote begins or ends a string.
        # Replacing them with as many bytes takes one pass each, and removing them two.
        data = data.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    # Only quotes and brackets are kept. An opening bracket becomes +1, and a closing one -1.
    structure = data.translate(_UP_AND_DOWN, _NOT_STRUCTURE).replace(b'""', b"")
    outside_strings = b"".join(structure.split(b'"')[::2])
    depths = itertools.accumulate(array("b", outside_strings))
    return max(depths, default=0) > limit


def _has_more(data: bytes, marks: tuple[bytes, ...], limit: int) -> bool:
    """Counts the marks by removing them, which takes 0.6 ms less per MiB than `count`."""
    without = data
    for mark in marks:
        without = without.replace(mark, b"", limit + 1)
    return len(data) - len(without) > limit
