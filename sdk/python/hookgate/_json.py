"""JSON that keeps big integers and half an emoji.

JavaScript hosts make a lone surrogate whenever they cut text inside an emoji. msgspec refuses
those, so such text takes the standard library's slower path.
"""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode


def _plain(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


_encode = msgspec.json.Encoder(enc_hook=_plain).encode


def decode(data: bytes) -> Any:
    try:
        return _decode(data)
    except msgspec.DecodeError:
        return json.loads(data)


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        text = json.dumps(
            msgspec.to_builtins(value, enc_hook=_plain), ensure_ascii=False, separators=(",", ":")
        )
        return text.encode(errors="backslashreplace")  # Which spells a surrogate as JSON does.
