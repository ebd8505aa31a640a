"""The broker, for adapters that live as long as their agent: from any thread or event loop."""

import asyncio
import functools
from collections.abc import Coroutine
from typing import Any, TypedDict, TypeVar

from hookgate._client.async_client import AsyncClient
from hookgate._protocol import fast_json
from hookgate._protocol.address import addresses
from hookgate._protocol.credentials import Credentials
from hookgate._transport.background_loop import in_background, wait_for
from hookgate.adapters.base.ruling import Ruling

T = TypeVar("T")


class Options(TypedDict, total=False):
    """As for `Client`."""

    address: str | list[str] | None
    timeout: float | None
    credentials: Credentials | None


class Gate:
    """Has the broker rule on events, through a client that lives on a background loop."""

    def __init__(self, options: Options) -> None:
        brokers = ",".join(map(str, addresses(options.get("address"))))
        self._client = _shared_client(brokers, options.get("credentials"))
        self._timeout = options.get("timeout")

    async def rule_async(self, hook: str, payload: dict[str, Any]) -> Ruling:
        # The client belongs to one loop, and an agent may start a new one for each run.
        ruling = in_background(rule(self._client, hook, payload, self._timeout))
        return await asyncio.wrap_future(ruling)

    async def rule_blocking(self, hook: str, payload: dict[str, Any]) -> Ruling:
        """For a coroutine that `complete` runs."""
        return wait_for(rule(self._client, hook, payload, self._timeout))


async def rule(
    client: AsyncClient, hook: str, payload: dict[str, Any], timeout: float | None = None
) -> Ruling:
    try:
        decision = await client.emit(hook, payload, timeout=timeout)
    except ValueError as error:  # A model can make a call that is too large or too deep.
        return Ruling.unchecked(error)
    return Ruling.of(hook, decision.to_dict())


async def rule_spelled(client: AsyncClient, hook: str, payload: dict[str, Any]) -> Ruling:
    """For an adapter that passes JSON on: numbers keep their spelling in both directions."""
    try:
        decision = await client.emit(hook, fast_json.encode(payload))
    except (ValueError, RecursionError) as error:
        return Ruling.unchecked(error)
    return Ruling.of(hook, decision._to_spelled_dict())


@functools.cache
def _shared_client(brokers: str, credentials: Credentials | None) -> AsyncClient:
    """Agents are often built per request, and nothing closes their middleware."""
    return AsyncClient(brokers, credentials=credentials)


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends, so that sync and async callers share one logic."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    coroutine.close()
    raise TypeError("a synchronous tool cannot wait for a coroutine")
