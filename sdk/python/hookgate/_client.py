"""The host's client: finds a broker, emits events, and fails closed."""

import asyncio
import math
import random
import time
from collections.abc import Mapping
from typing import Any, Self

from hookgate import _channel, _json
from hookgate._address import addresses
from hookgate._credentials import Credentials
from hookgate._decision import Decision
from hookgate._errors import InvalidEvent
from hookgate._link import Link, unavailable

Payload = Mapping[str, Any] | bytes

_RETRY_SECONDS = 0.1
_MAX_FIELD = 256


def to_bytes(payload: Payload) -> bytes:
    if isinstance(payload, bytes):
        return payload
    try:
        return _json.encode(payload)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidEvent(f"the payload cannot be written as JSON: {error}") from None


class AsyncClient:
    """Emits events over one stream, from one event loop.

    `address` may name several brokers; the client uses the first that is ready, and moves on
    when it fails. `timeout` limits each `emit`; without it, the broker's limit on an event does.
    An event waits up to `connect_timeout` for a broker to be reachable.
    """

    def __init__(
        self,
        address: str | list[str] | None = None,
        *,
        timeout: float | None = None,
        connect_timeout: float = 2.0,
        credentials: Credentials | None = None,
    ) -> None:
        self._addresses = addresses(address)
        self._timeout = timeout
        self._connect_timeout = connect_timeout
        self._credentials = credentials or Credentials()
        self._link: Link | None = None
        self._links: set[Link] = set()
        self._connecting: asyncio.Task[None] | None = None
        self._wanted_until = 0.0
        self._trouble = ""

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
        data = to_bytes(payload)
        if not isinstance(hook, str) or len(hook) > _MAX_FIELD or not hook.isascii():
            raise InvalidEvent(f"{hook!r:.80} is not the name of a hook")
        if traceparent and (len(traceparent) > _MAX_FIELD or not traceparent.isascii()):
            traceparent = None  # As W3C Trace Context asks of a malformed one.
        if timeout is None:
            timeout = self._timeout
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive number of seconds")
        link = self._link
        if link is None or not link.open:
            began = time.monotonic()
            link = await self._connected(min(self._connect_timeout, timeout or math.inf))
            if link is None:
                return Decision(unavailable(self._trouble or "no answer in time"), data)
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
        tasks = [link.task for link in self._links]
        if self._connecting:
            tasks.append(self._connecting)
        self._link, self._connecting, self._wanted_until = None, None, 0.0
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _connected(self, wait: float) -> Link | None:
        deadline = time.monotonic() + wait
        while not (self._link and self._link.open):
            left = deadline - time.monotonic()
            if left <= 0:
                return None
            self._wanted_until = max(self._wanted_until, deadline)
            if self._connecting is None or self._connecting.done():
                self._connecting = asyncio.create_task(self._connect())
            connecting = self._connecting
            await asyncio.wait([connecting], timeout=left)
            if connecting.cancelled():
                return None
        return self._link

    async def _connect(self) -> None:
        while not await self._try_each() and time.monotonic() < self._wanted_until:
            await asyncio.sleep(_RETRY_SECONDS * random.uniform(0.5, 1))

    async def _try_each(self) -> bool:
        targets = await self._targets()
        reached: list[Link] = []
        for target in targets:
            link = Link(target, self._credentials)
            self._links.add(link)
            link.task.add_done_callback(lambda _, link=link: self._links.discard(link))  # type: ignore[misc]
            await asyncio.wait([link.welcomed], timeout=self._connect_timeout / len(targets))
            if link.open:
                reached.append(link)
                if link.ready:
                    break
            else:
                why = link.welcomed.result() if link.welcomed.done() else "no answer in time"
                self._trouble = f"{target.address}: {why or 'it is stopping'}"
                link.retire()
        if not reached:
            return False
        self._link = max(reached, key=lambda link: link.ready)
        for link in reached:
            if link is not self._link:
                link.retire()
        return True

    async def _targets(self) -> list[_channel.Target]:
        """In the order given, a name's records shuffled, and the broker that just failed last."""
        targets = []
        for address in self._addresses:
            try:
                resolved = await _channel.resolve(address)
            except (OSError, UnicodeError) as error:
                self._trouble = f"{address}: {error}"
            else:
                targets += random.sample(resolved, len(resolved))
        return sorted(targets, key=lambda target: bool(self._link and target == self._link.target))
