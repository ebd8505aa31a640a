"""`event.state`, and the requests to the store behind `event.count`."""

import math
from typing import Any, Literal, Protocol

from hookgate._protocol import fast_json, wire
from hookgate.v1 import plugin_pb2
from hookgate.v1.plugin_pb2 import StoreRequest, StoreResult

Scope = Literal["conversation", "caller", "all"]

_SCOPES = wire.numbers(plugin_pb2.Scope)


class _CallStore(Protocol):
    """One call's way to the broker's store."""

    def require_revision(self, revision: int, feature: str) -> None: ...

    def labels(self) -> frozenset[str]: ...

    def add_label(self, name: str) -> None: ...

    def request(self, request: StoreRequest) -> StoreResult: ...

    async def request_async(self, request: StoreRequest) -> StoreResult: ...

    def write(self, request: StoreRequest) -> None: ...


class State:
    """Small JSON values that only this plugin sees.

    What a handler sets is stored before the host gets the decision, unless the handler fails.
    An `async` handler must use the methods that end in `_async`.
    """

    __slots__ = ("_store",)

    def __init__(self, store: _CallStore) -> None:
        self._store = store

    def get(self, key: str, default: Any = None, *, scope: Scope = "conversation") -> Any:
        """A copy of the key's value, or `default` if it has none."""
        value = self._store.request(_get(key, scope)).value
        return fast_json.decode(value) if value else default

    def set(self, key: str, value: Any, *, scope: Scope = "conversation") -> None:
        self._store.write(_set(key, scope, _encoded(value)))

    def delete(self, key: str, *, scope: Scope = "conversation") -> None:
        self._store.write(_set(key, scope, b""))

    async def get_async(
        self, key: str, default: Any = None, *, scope: Scope = "conversation"
    ) -> Any:
        result = await self._store.request_async(_get(key, scope))
        return fast_json.decode(result.value) if result.value else default

    async def set_async(self, key: str, value: Any, *, scope: Scope = "conversation") -> None:
        await self._store.request_async(_set(key, scope, _encoded(value)))

    async def delete_async(self, key: str, *, scope: Scope = "conversation") -> None:
        await self._store.request_async(_set(key, scope, b""))


def _count(name: str, per: float, scope: Scope) -> StoreRequest:
    if isinstance(per, bool) or not isinstance(per, int | float) or not 0 < per < math.inf:
        raise ValueError("per must be a positive number of seconds")
    request = StoreRequest()
    request.count.name = _name("a counter's name", name, wire.MAX_KEY)
    request.count.per = per
    request.count.scope = _scope(scope)
    return request


def _get(key: str, scope: Scope) -> StoreRequest:
    get = plugin_pb2.GetState(key=_name("a key", key, wire.MAX_KEY), scope=_scope(scope))
    return StoreRequest(get_state=get)


def _set(key: str, scope: Scope, value: bytes) -> StoreRequest:
    key = _name("a key", key, wire.MAX_KEY)
    return StoreRequest(set_state=plugin_pb2.SetState(key=key, scope=_scope(scope), value=value))


def _encoded(value: Any) -> bytes:
    data = fast_json.encode_strict(value)
    if len(data) > wire.MAX_VALUE_BYTES:
        raise ValueError(
            f"the value takes {len(data):,} bytes as JSON: the limit is {wire.MAX_VALUE_BYTES:,}"
        )
    return data


def _name(what: str, name: str, longest: int) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a str, not {type(name).__name__}")
    if not 0 < len(name) <= longest:
        raise ValueError(f"{what} must have 1 to {longest:,} characters, not {len(name):,}")
    # The wire cannot carry half an emoji. Its escape keeps two such names apart.
    return name.encode(errors="backslashreplace").decode()


def _label(name: str) -> str:
    """Unlike a key, a label is read back, so it must reach the store unchanged."""
    if _name("a label", name, wire.MAX_LABEL) != name:
        raise ValueError("a label must not hold an unpaired surrogate (half of an emoji)")
    return name


def _scope(scope: Scope) -> plugin_pb2.Scope:
    if scope not in _SCOPES:
        raise ValueError(f'scope must be "conversation", "caller" or "all", not {scope!r}')
    number: plugin_pb2.Scope = _SCOPES[scope]
    return number
