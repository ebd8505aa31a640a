"""One plugin process's stream, and whether the process behind it still answers."""

import asyncio
import math
from collections.abc import Awaitable, Callable

from hookgate import _wire
from hookgate.v1 import plugin_pb2
from hookgate_broker import subscriptions
from hookgate_broker.access import Identity
from hookgate_broker.config import PluginTable
from hookgate_broker.errors import Refusal

TICK = 0.25
_FRAMES_AHEAD = 4
_PING_TICKS = 8
_UNRESPONSIVE_TICKS = 2


class Replica:
    """Time is counted in ticks, so that a pause of the broker's is not held against a plugin."""

    def __init__(
        self, register: plugin_pb2.Register, identity: Identity, entry: PluginTable
    ) -> None:
        self.register = register
        self.entry = entry  # As it was when the process registered.
        self.warming = register.warms_up
        self.identity = identity
        self.handlers = set(map(subscriptions.key, register.subscriptions))
        self.outbox = _wire.Outbox(plugin_pb2.AttachResponse)
        self.ended: asyncio.Future[Refusal | None] = asyncio.get_running_loop().create_future()
        self.load = 0
        self.last_event: float = math.inf  # Once it drains, the last event that may still call it.
        self.said_goodbye = False
        self.unresponsive = False
        self._frames_ahead = 0
        self._heard = asyncio.Event()
        self._timed_out = False
        self._pinged = False
        self._ticks_since_pong = 0
        self._silent_ticks = 0
        self._stuck_ticks = 0

    @property
    def draining(self) -> bool:
        return self.last_event != math.inf

    async def pump(self, write: Callable[[plugin_pb2.AttachResponse], Awaitable[object]]) -> None:
        """Writes the outbox, but never far ahead of the process's own frames.

        Under load, small frames would pile up unread. Calls that wait here share a frame instead.
        A ping ends the wait for a process whose handlers are only slow.
        """

        async def paced(frame: plugin_pb2.AttachResponse) -> None:
            self._frames_ahead += 1
            if self._frames_ahead >= _FRAMES_AHEAD:
                self._pinged = True
                frame.ping.SetInParent()
            await write(frame)
            while self._frames_ahead >= _FRAMES_AHEAD:
                self._heard.clear()
                await self._heard.wait()

        await self.outbox.pump(paced)

    def heard(self) -> None:
        self._frames_ahead -= self._frames_ahead > 0
        self._heard.set()
        self._silent_ticks = 0
        self.unresponsive = self._stuck_ticks > 0

    def pong(self, stuck: bool) -> None:
        self._pinged = self._timed_out = False
        self._ticks_since_pong = self._frames_ahead = 0
        self._stuck_ticks = max(self._stuck_ticks, 1) if stuck else 0
        self.unresponsive = stuck

    def timed_out(self) -> None:
        """A timeout alone proves nothing: the input may be to blame. A ping tells."""
        self._timed_out = True
        self.ping()

    def tick(self) -> float:
        """Returns for how many seconds the process has been unable to start a call."""
        self._ticks_since_pong += 1
        self._stuck_ticks += self._stuck_ticks > 0
        if self._pinged:
            self._silent_ticks += 1
            if self._timed_out and self._silent_ticks > _UNRESPONSIVE_TICKS:
                self.unresponsive = True
        elif self._stuck_ticks or self._ticks_since_pong >= _PING_TICKS:
            self.ping()
        return max(self._silent_ticks, self._stuck_ticks) * TICK

    def ping(self) -> None:
        if not self._pinged:
            self._pinged = True
            self.outbox.frame().ping.SetInParent()
