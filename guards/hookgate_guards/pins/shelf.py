"""Keeps one server's pins in `event.state`.

A call may make only so many requests, and a value may be only so large. So the pins are spread
over a few compressed values, by their tools' names.
"""

import base64
import hashlib
import json
import zlib
from typing import Any

from hookgate.events import Event

Definition = dict[str, Any]

_PARTS = 8  # Stored pins depend on this number, and on `_part`.


class Shelf:
    """The pins of one server, as one caller has seen it. So no caller can pin for another."""

    def __init__(self, event: Event, server: str) -> None:
        self._state = event.state
        self._server = server
        self._parts: dict[int, dict[str, Definition]] = {}
        self._unsaved: set[int] = set()

    def is_complete(self) -> bool:
        """Whether the server's first list has been pinned to its last page."""
        return bool(self._state.get(f"complete:{self._server}", scope="caller"))

    def mark_complete(self) -> None:
        self._state.set(f"complete:{self._server}", True, scope="caller")

    def is_empty(self) -> bool:
        return not any(self._load(part) for part in range(_PARTS))

    def get(self, name: str) -> Definition | None:
        return self._load(_part(name)).get(name)

    def put(self, definition: Definition) -> None:
        part = _part(definition["name"])
        self._load(part)[definition["name"]] = definition
        self._unsaved.add(part)

    def save(self) -> None:
        for part in self._unsaved:
            packed = base64.b64encode(zlib.compress(json.dumps(self._parts[part]).encode()))
            self._state.set(f"{part}:{self._server}", packed.decode(), scope="caller")

    def _load(self, part: int) -> dict[str, Definition]:
        if part not in self._parts:
            packed = self._state.get(f"{part}:{self._server}", scope="caller")
            pins = json.loads(zlib.decompress(base64.b64decode(packed))) if packed else {}
            self._parts[part] = pins
        return self._parts[part]


def _part(name: str) -> int:
    return hashlib.sha256(name.encode(errors="replace")).digest()[0] % _PARTS
