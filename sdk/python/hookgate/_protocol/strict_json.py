"""The one strict JSON reader, and a writer that loses nothing of what it read.

Strict means that any two readers of the same bytes see the same value: the text is UTF-8, no
object has a key twice, and there is no NaN or Infinity.

The hook command loads this on every tool call, so it imports nothing that is slow to load.
"""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

MAX_DIGITS = 4300  # Python's own limit. Reading a longer integer takes quadratic time.

_INFINITY = float("inf")


class Unreadable(ValueError):
    """The text is not JSON, or it is JSON that readers could disagree on."""


class Number:
    """A number that Python would write in another way, such as 1.50, -0 or 1e-400."""

    __slots__ = ("spelling",)

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Number) and self.spelling == other.spelling

    def __hash__(self) -> int:
        return hash(self.spelling)

    def __repr__(self) -> str:
        return self.spelling


def read(data: bytes) -> Any:
    """The value, for judging it. A number that Python cannot hold is refused."""
    try:
        return _decode(_plain_decoder, data)
    except Unreadable:
        raise
    except ValueError:  # Only `int` raises any other.
        raise Unreadable(f"an integer has more than {MAX_DIGITS:,} digits") from None


def read_spelled(data: bytes) -> Any:
    """The value, for passing it on: `write` gives every number its spelling back."""
    return _decode(_spelling_decoder, data)


def write(value: object, *, ascii_only: bool = False, sort_keys: bool = False) -> bytes:
    """Compact JSON. Raises TypeError or ValueError for a value that JSON cannot hold."""
    # The encoder cannot write raw text, so a Number crosses it as a string between two marks.
    mark = ""

    def marked(item: object) -> str:
        nonlocal mark
        if not isinstance(item, Number):
            raise TypeError(f"JSON cannot hold a value of the type {type(item).__name__}")
        mark = mark or os.urandom(16).hex()
        return f"{mark}{item.spelling}{mark}"

    try:
        text = json.dumps(
            value,
            ensure_ascii=ascii_only,
            sort_keys=sort_keys,
            separators=(",", ":"),
            allow_nan=False,
            check_circular=False,  # A value that holds itself raises RecursionError.
            default=marked,
        )
    except ValueError:
        problem = f"a number is NaN or infinite, or has more than {MAX_DIGITS:,} digits"
        raise ValueError(problem) from None
    if mark:
        text = text.replace(f'"{mark}', "").replace(f'{mark}"', "")
    return text.encode(errors="backslashreplace")  # Which spells a surrogate as JSON does.


def _decode(decoder: json.JSONDecoder, data: bytes) -> Any:
    try:
        return decoder.decode(data.decode())
    except UnicodeDecodeError:
        raise Unreadable("it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise Unreadable(str(error)) from None
    except RecursionError:
        raise Unreadable("it is nested too deep") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) != len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise Unreadable(f"duplicate key {key[:80]!r}")
            seen.add(key)
    return value


def _not_finite(text: str) -> NoReturn:
    raise Unreadable(f"{text[:40]} is not a finite number")


def _finite(text: str) -> float:
    number = float(text)
    if abs(number) == _INFINITY:
        _not_finite(text)
    return number


def _spelled_float(text: str) -> float | Number:
    """Python writes 1e-07 where msgspec writes 1e-7, so an exponent is always kept as it came."""
    number = float(text)
    return number if repr(number) == text and "e" not in text else Number(text)


def _spelled_int(text: str) -> int | Number:
    return Number(text) if text == "-0" or len(text) > MAX_DIGITS else int(text)


_plain_decoder = json.JSONDecoder(
    object_pairs_hook=_object, parse_constant=_not_finite, parse_float=_finite
)
_spelling_decoder = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_constant=_not_finite,
    parse_float=_spelled_float,
    parse_int=_spelled_int,
)
