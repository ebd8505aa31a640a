"""Chooses the id under which the server gets each request."""

import itertools
import secrets

from hookgate._protocol import fast_json

_REMEMBERED = 100_000


class Ids:
    """Makes sure that an id which has stood for a tool's result never stands for anything else.

    A server may answer late, or twice. If the client had reused the id by then, that result
    would pass for the response to another request, and skip its checks. So the second use of
    such an id goes to the server under a new one. Other requests keep their own.
    """

    def __init__(self) -> None:
        self._spent: set[object] = set()
        self._prefix = f"hookgate-{secrets.token_hex(8)}"
        self._count = itertools.count(1)

    def for_server(self, id: object, *, gives_result: bool) -> object:
        if id in self._spent or (gives_result and len(self._spent) >= _REMEMBERED):
            return f"{self._prefix}-{next(self._count)}:{fast_json.encode(id).decode()}"
        if gives_result:
            self._spent.add(id)
        return id
