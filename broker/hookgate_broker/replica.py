"""One plugin process's stream, and whether the process behind it still answers."""

import asyncio
import math

from hookgate._outbox import Outbox
from hookgate.v1 import plugin_pb2
from hookgate_broker import subscriptions
from hookgate_broker.access import Identity
from hookgate_broker.config import PluginTable
from hookgate_broker.errors import Refusal
from hookgate_broker.plugin_warnings import PluginWarnings

TICK = 0.25
_PING_TICKS = 8
_UNRESPONSIVE_TICKS = 2


class Replica:
    """Time is counted in ticks, so that a pause of the broker's is not held against a plugin."""

    def __init__(
        self, register: plugin_pb2.Register, identity: Identity, entry: PluginTable
    ) -> None:
        self.register = register
        self.restart_key = entry.restart_key  # As the entry was when it registered.
        self.warming = register.warms_up
        self.identity = identity
        self.handlers = set(map(subscriptions.key, register.subscriptions))
        self.outbox = Outbox(plugin_pb2.AttachResponse, self._add_ping)
        self.ended: asyncio.Future[Refusal | None] = asyncio.get_running_loop().create_future()
        self.warnings = PluginWarnings(register.id)
        self.load = 0
        self.last_event: float = math.inf  # Once it drains, the last event that may still call it.
        self.said_goodbye = False
        self.unresponsive = False
        self._timed_out = False
        self._pinged = False
        self._ticks_since_pong = 0
        self._silent_ticks = 0
        self._stuck_ticks = 0

    @property
    def draining(self) -> bool:
        return self.last_event != math.inf

    def heard(self) -> None:
        """A frame from the process counts as a receipt for one of ours, and a pong for all."""
        self.outbox.acknowledge(self.outbox.read + 1)
        self._silent_ticks = 0
        self.unresponsive = self._stuck_ticks > 0

    def pong(self, stuck: bool) -> None:
        self._pinged = self._timed_out = False
        self.outbox.acknowledge(self.outbox.written)
        self._ticks_since_pong = 0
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
            self._add_ping(self.outbox.frame())

    def _add_ping(self, frame: plugin_pb2.AttachResponse) -> None:
        self._pinged = True
        frame.ping.SetInParent()
