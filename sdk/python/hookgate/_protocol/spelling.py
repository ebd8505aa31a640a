"""Keeps the spelling of numbers through a handler's rewrite.

A handler reads 1.50, -0 and 1e-400 as the nearest Python numbers. Written again, they would
reach the host as 1.5, 0 and 0.0, though the handler never touched them.

1. A number that is still in its place gets the spelling that it had there.
2. A number that left its place and turns up in another has moved, and its spelling with it.
   The items of a list that grew or shrank all count as moved.
3. If different numbers look the same to Python and it is not clear which went where, the
   rewrite is refused.

sdk/node/src/protocol/spelling.ts follows the same rules.
"""

from collections import defaultdict
from typing import Any

from hookgate._protocol import fast_json, strict_json
from hookgate._protocol.strict_json import Number

Place = tuple[Any, Any]  # A list or a dict, and an index or a key in it.


def rewrite(source: bytes, value: object) -> bytes:
    """The JSON of `value`, which was read from `source`; or nothing, if it has not changed."""
    data = fast_json.encode_strict(value)
    if data == source:
        return b""
    unchanged = fast_json.encode_strict(fast_json.decode(source))
    if data == unchanged:
        return b""
    if source == unchanged:
        return data  # Every number was spelled as Python spells it.
    root = [strict_json.read(data)]
    numbers = _Numbers()
    numbers.compare(strict_json.read_spelled(source), root, 0)
    numbers.respell_moved()
    return strict_json.write(root[0])


class _Numbers:
    """The numbers that left their places, and the places that got a number, by `repr` of value."""

    def __init__(self) -> None:
        self._left: defaultdict[str, list[str]] = defaultdict(list)
        self._arrived: defaultdict[str, list[Place]] = defaultdict(list)

    def compare(self, old: Any, parent: Any, key: Any) -> None:
        """Respells what stayed in place within `parent[key]`, and notes the rest."""
        new = parent[key]
        if isinstance(old, dict) and isinstance(new, dict):
            for name, item in old.items():
                if name not in new:
                    self._leave(item)
            for name in new:
                self.compare(old.get(name), new, name)
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            for index, item in enumerate(old):
                self.compare(item, new, index)
        elif _is_number(old) and _is_number(new) and _as_read(old) == repr(new):
            parent[key] = old
        else:
            self._leave(old)
            self._arrive(parent, key)

    def respell_moved(self) -> None:
        for value, places in self._arrived.items():
            spellings = self._left[value]
            if len(set(spellings)) == 1:
                spellings = spellings[:1] * len(places)
            if len(spellings) == len(places):
                for (parent, key), spelling in zip(places, spellings, strict=True):
                    parent[key] = Number(spelling)
            elif any(_digits(spelling) != _digits(value) for spelling in spellings):
                raise ValueError(f"the rewrite moved different numbers that all read as {value}")

    def _leave(self, old: Any) -> None:
        if _is_number(old):
            self._left[_as_read(old)].append(repr(old))
        elif isinstance(old, dict | list):
            for item in old.values() if isinstance(old, dict) else old:
                self._leave(item)

    def _arrive(self, parent: Any, key: Any) -> None:
        new = parent[key]
        if _is_number(new):
            self._arrived[repr(new)].append((parent, key))
        elif isinstance(new, dict | list):
            for inner in new if isinstance(new, dict) else range(len(new)):
                self._arrive(new, inner)


def _is_number(value: object) -> bool:
    return type(value) in (int, float, Number)


def _as_read(number: int | float | Number) -> str:
    """The `repr` of what the handler was given for a number."""
    return repr(
        fast_json.decode(number.spelling.encode()) if isinstance(number, Number) else number
    )


def _digits(spelling: str) -> str:
    """The significant digits. Two spellings of one float are equal numbers if these match."""
    return spelling.lower().partition("e")[0].replace(".", "").strip("-0")
