"""A bounded memory of what later requests will need."""

import collections
import hashlib
import threading
from typing import Any

from hookgate._protocol import fast_json, strict_json

_ENTRY_BYTES = 200  # About what Python needs for an entry, apart from its value.


class Recent:
    """JSON values by JSON keys. Past `max_bytes`, those that were used longest ago are dropped."""

    def __init__(self, max_bytes: int) -> None:
        self._values: collections.OrderedDict[bytes, bytes] = collections.OrderedDict()
        self._free = max_bytes
        self._lock = threading.Lock()  # Agents may run on several threads.

    def get(self, key: object, default: Any = None) -> Any:
        digest = _digest(key)
        with self._lock:
            if digest not in self._values:
                return default
            self._values.move_to_end(digest)
            data = self._values[digest]
        return strict_json.read_spelled(data)

    def set(self, key: object, value: object) -> None:
        digest = _digest(key)
        data = fast_json.encode(value)
        with self._lock:
            if digest in self._values:
                self._drop(digest)
            self._values[digest] = data
            self._free -= _ENTRY_BYTES + len(data)
            while self._free < 0:
                self._drop(next(iter(self._values)))

    def _drop(self, digest: bytes) -> None:
        self._free += _ENTRY_BYTES + len(self._values.pop(digest))


def _digest(key: object) -> bytes:
    return hashlib.sha256(fast_json.encode(key)).digest()
