"""Redacts a model's request, which repeats the whole conversation, and scans only what is new."""

import collections
import hashlib
import json
import marshal
import threading
from typing import Any

from hookgate_guards.secrets import marks
from hookgate_guards.secrets.scanner import Scanner

_MAX_BYTES = 16 << 20
_ENTRY_BYTES = 200  # About what Python needs to remember a piece that is clean.
_CLEAN = ""  # Stands in the place of a redacted piece's JSON.


class Requests:
    """Remembers what became of each piece of a request: a message, or another field.

    It keeps a piece's digest and its redacted form, and never a credential. When it is full, it
    forgets the pieces that it met longest ago. Handlers' threads may share it.
    """

    def __init__(self, scanner: Scanner, max_bytes: int = _MAX_BYTES) -> None:
        self._scanner = scanner
        self._known: collections.OrderedDict[bytes, str] = collections.OrderedDict()
        self._free = max_bytes
        self._lock = threading.Lock()

    def redact(self, request: dict[str, Any]) -> dict[str, Any]:
        """A copy with each credential replaced, or the request itself if it holds none."""
        count = len(request["messages"])
        fields = [{key: value} for key, value in request.items() if key != "messages"]
        pieces = [*request["messages"], *fields]
        redacted = self._redact_pieces(pieces)
        if redacted == pieces:
            return request
        result = {"messages": redacted[:count]}
        for field in redacted[count:]:
            result |= field
        return result

    def kinds(self, request: dict[str, Any]) -> list[str]:
        """The kinds of credential in a request."""
        is_clean = self.redact(request) is request
        return [] if is_clean else marks.kinds(self._scanner, request)

    def _redact_pieces(self, pieces: list[Any]) -> list[Any]:
        digests = list(map(_digest, pieces))
        outcomes = self._recall(digests)
        by_digest = dict(zip(digests, pieces, strict=True))
        new = {digest: piece for digest, piece in by_digest.items() if digest not in outcomes}
        scanned = marks.redact(self._scanner, list(new.values())) if new else []
        for digest, redacted in zip(new, scanned, strict=True):
            outcomes[digest] = _CLEAN if redacted == new[digest] else json.dumps(redacted)
            self._remember(digest, outcomes[digest])
        return [
            piece if outcomes[digest] == _CLEAN else json.loads(outcomes[digest])
            for digest, piece in zip(digests, pieces, strict=True)
        ]

    def _recall(self, digests: list[bytes]) -> dict[bytes, str]:
        with self._lock:
            known = {digest: self._known[digest] for digest in digests if digest in self._known}
            for digest in known:
                self._known.move_to_end(digest)
        return known

    def _remember(self, digest: bytes, outcome: str) -> None:
        with self._lock:
            if digest in self._known:  # Another thread has scanned it too.
                return
            self._known[digest] = outcome
            self._free -= _ENTRY_BYTES + len(outcome)
            while self._free < 0:
                _, forgotten = self._known.popitem(last=False)
                self._free += _ENTRY_BYTES + len(forgotten)


def _digest(piece: Any) -> bytes:
    """`marshal` copies a string where JSON must escape it, and takes half an emoji too.

    Its version 2 is the last in which the bytes do not depend on which objects are shared.
    """
    return hashlib.sha256(marshal.dumps(piece, 2)).digest()
