"""The broker, for adapters that live as long as their agent: from any thread or event loop."""

import asyncio
import functools
import math
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypedDict, TypeVar

from hookgate._client.async_client import AsyncClient
from hookgate._protocol.address import addresses
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.decision import Decision
from hookgate._transport.background_loop import in_background, wait_for
from hookgate.adapters.base.ruling import WAIT_SECONDS, Ruling

T = TypeVar("T")
Run = Callable[[Coroutine[Any, Any, Any]], Awaitable[Any]]  # Runs it on the background loop.


class Options(TypedDict, total=False):
    """The first three are as for `Client`.

    With `wait`, each ask goes to the broker's approvers, who have that many seconds to answer.
    """

    address: str | list[str] | None
    timeout: float | None
    credentials: Credentials | None
    wait: float | None


class Gate:
    """Has the broker rule on events, through a client that lives on a background loop."""

    def __init__(self, options: Options) -> None:
        brokers = ",".join(map(str, addresses(options.get("address"))))
        self._client = _shared_client(brokers, options.get("credentials"))
        self._timeout = options.get("timeout")
        self._wait = options.get("wait")
        if self._wait is not None and not 0 <= self._wait < math.inf:
            raise ValueError("wait must be a number of seconds, and not negative")

    async def rule_async(self, hook: str, payload: dict[str, Any], can_ask: bool = True) -> Ruling:
        return await self._rule(_awaiting, hook, payload, can_ask)

    async def rule_blocking(
        self, hook: str, payload: dict[str, Any], can_ask: bool = True
    ) -> Ruling:
        """For a coroutine that `complete` runs."""
        return await self._rule(_blocking, hook, payload, can_ask)

    async def wants_async(self, hook: str) -> bool:
        return await _awaiting(self._client.wants(hook, timeout=self._timeout))

    async def wants_blocking(self, hook: str) -> bool:
        return await _blocking(self._client.wants(hook, timeout=self._timeout))

    async def _rule(self, run: Run, hook: str, payload: dict[str, Any], can_ask: bool) -> Ruling:
        client = self._client
        try:
            decision = await run(self._decide(hook, payload, can_ask))
        except ValueError as error:  # A model can make a call that is too large or too deep.
            return Ruling.unchecked(error)
        if is_plain_pass(decision):
            return Ruling()
        ruling = Ruling.of(hook, decision.to_dict())
        if ruling.question:
            ruling.report_answer = lambda approved: run(client.report_answer(decision, approved))
        return ruling

    async def _decide(self, hook: str, payload: dict[str, Any], can_ask: bool) -> Decision:
        """The decision, after any approver's answer.

        A host that `can_ask` its own user gets the ask, unless it was told to wait or the ask names
        approvers. Any other ask goes to the approvers. If there are none, the host gets it too.
        """
        uses_own_prompt = can_ask and self._wait is None
        decision = await self._client.emit(
            hook, payload, timeout=self._timeout, wait=None if uses_own_prompt else 0
        )
        if decision.approval_state != "open" or self._wait == 0:
            return decision
        return await self._client.wait_for_approval(decision, self._wait or WAIT_SECONDS)


def is_plain_pass(decision: Decision) -> bool:
    """Its ruling needs no `value`, which saves parsing a large payload again."""
    return decision.proceed and not decision.rewritten and not decision.notes


async def _awaiting(coroutine: Coroutine[Any, Any, T]) -> T:
    # The client belongs to one loop, and an agent may start a new one for each run.
    return await asyncio.wrap_future(in_background(coroutine))


async def _blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    return wait_for(coroutine)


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
