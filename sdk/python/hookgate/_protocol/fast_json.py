"""Quick JSON that keeps big integers and half an emoji.

JavaScript hosts make a lone surrogate whenever they cut text inside an emoji. msgspec refuses
those, so such text takes the standard library's slower path.
"""

import gc
import json
from collections.abc import Mapping
from typing import Any

import msgspec

from hookgate._protocol import strict_json
from hookgate._protocol.strict_json import Number

_LARGE_BYTES = 64 << 10

_decode = msgspec.json.Decoder().decode
_pack = msgspec.msgpack.Encoder().encode


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


def _plain_or_raw(value: object) -> object:
    return msgspec.Raw(value.spelling) if isinstance(value, Number) else _plain(value)


_encode = msgspec.json.Encoder(enc_hook=_plain_or_raw).encode


def decode(data: bytes) -> Any:
    """For JSON that the broker has already accepted."""
    try:
        return _decode(data)
    except msgspec.DecodeError:
        return json.loads(data)


def encode(value: object) -> bytes:
    """For hookgate's own data. It writes NaN as null, so a user's value needs `encode_strict`."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode_slowly(value)


def encode_strict(value: object) -> bytes:
    """Raises TypeError or ValueError where `encode` would write something else in a value's
    place: null for NaN and infinity, and Base64 for bytes."""
    try:
        data = _encode(value)
        if _reads_as(data, value):
            return data
    except (ValueError, msgspec.DecodeError):
        pass  # It may only be a lone surrogate. If not, the error below names the cause.
    return _encode_slowly(value)


def snapshot(value: object) -> bytes | None:
    """Bytes that tell later whether a value was edited. None if there can be none for this value.

    MessagePack copies a long string 20 times faster than JSON can escape it. Unlike `==`, it tells
    1 from 1.0 and True, and unlike JSON, None from NaN.
    """
    try:
        return _pack(value)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None


def _reads_as(data: bytes, value: object) -> bool:
    if len(data) < _LARGE_BYTES or not gc.isenabled():
        return bool(_decode(data) == value)
    # The copy has no cycles and is freed at once, but would set off many full collections.
    gc.disable()
    try:
        return bool(_decode(data) == value)
    finally:
        gc.enable()


def _encode_slowly(value: object) -> bytes:
    kept = (Number, bytes, bytearray, memoryview)
    return strict_json.write(msgspec.to_builtins(value, enc_hook=_plain, builtin_types=kept))
