"""The host's client: finds a broker, emits events, and fails closed."""

import asyncio
import math
import time
from typing import Self

from hookgate._client.failover import Search
from hookgate._client.stream import Link, unavailable
from hookgate._protocol.address import addresses
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.decision import Decision
from hookgate._protocol.request import Payload, prepare
from hookgate._transport import grpc_setup

# While its broker is not ready, how often a client looks for one that is, and for how long
# events wait on the result.
_LOOK_EVERY, _LOOK_WAIT = 1.0, 0.5


class AsyncClient:
    """Emits events over one stream, from one event loop.

    `address` may name several brokers; the client uses the first that is ready, and moves on
    when it fails or is no longer ready. `timeout` limits each `emit`; without it, the broker's
    limit on an event does. An event waits up to `connect_timeout` for a broker to be reachable.
    """

    def __init__(
        self,
        address: str | list[str] | None = None,
        *,
        timeout: float | None = None,
        connect_timeout: float = 2.0,
        credentials: Credentials | None = None,
    ) -> None:
        brokers = addresses(address)
        self._has_choice = len(brokers) > 1 or not brokers[0].path
        self._brokers = tuple(map(str, brokers))
        self._credentials = credentials or Credentials()
        self._search = Search(brokers, self._credentials, connect_timeout)
        self._timeout = timeout
        self._connect_timeout = connect_timeout
        self._link: Link | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._began_at = self._ended_at = -math.inf

    async def emit(
        self,
        hook: str,
        payload: Payload,
        *,
        timeout: float | None = None,
        traceparent: str | None = None,
    ) -> Decision:
        """Has the broker decide on an event. `payload` is a dict, or JSON bytes.

        If no broker answers, the decision is a block with the failure "broker_unavailable".
        Raises InvalidEvent for an unknown hook or a payload that the hook cannot take.
        """
        if timeout is None:
            timeout = self._timeout
        data, traceparent = prepare(hook, payload, timeout, traceparent)
        if grpc_setup.forked():
            return await self._emit_by_relay(hook, data, timeout, traceparent)
        link = self._link
        if link is None or not (link.open and link.ready):
            began = time.monotonic()
            link = await self._connected(min(self._connect_timeout, timeout or math.inf))
            if link is None:
                return Decision(unavailable(self._search.trouble), data)
            if timeout is not None:
                timeout -= time.monotonic() - began
        event_id, decided = link.send(hook, data, timeout, traceparent)
        try:
            return Decision(await decided, data)
        except asyncio.CancelledError:
            link.cancel(event_id)
            raise

    async def close(self) -> None:
        """Hangs up. Events in flight are blocked."""
        if grpc_setup.forked():
            return
        tasks = self._search.tasks
        if self._connecting:
            tasks.append(self._connecting)
        self._link = self._connecting = None
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _emit_by_relay(
        self, hook: str, data: bytes, timeout: float | None, traceparent: str
    ) -> Decision:
        from hookgate._client import fork_relay  # Only a forked process needs it.

        settings = (self._brokers, self._connect_timeout, self._credentials)
        deadline = timeout and time.monotonic() + timeout
        event = fork_relay.Emit(*settings, hook, data, traceparent, deadline)
        return Decision(await fork_relay.emit(event, timeout), data)

    async def _connected(self, wait: float) -> Link | None:
        now = time.monotonic()
        deadline = now + wait
        if (
            self._link
            and self._link.open
            and self._has_choice
            and now > self._ended_at + _LOOK_EVERY
        ):
            looking = self._connect()
            if (left := min(wait / 2, self._began_at + _LOOK_WAIT - time.monotonic())) > 0:
                await asyncio.wait([looking], timeout=left)
                if looking.cancelled():
                    return None
        # Even for an event in a hurry, so that the next one finds the connection made.
        self._search.wanted_until = now + self._connect_timeout
        while not (self._link and self._link.open):
            if (left := deadline - time.monotonic()) <= 0:
                return None
            connecting = self._connect()
            await asyncio.wait([connecting], timeout=left)
            if connecting.cancelled():
                return None
        return self._link

    def _connect(self) -> asyncio.Task[None]:
        async def connect() -> None:
            self._link = await self._search.find(self._link)
            self._ended_at = time.monotonic()

        if self._connecting is None or self._connecting.done():
            self._connecting, self._began_at = asyncio.create_task(connect()), time.monotonic()
        return self._connecting
