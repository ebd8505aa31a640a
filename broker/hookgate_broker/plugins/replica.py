"""One plugin process's stream, and whether the process behind it still answers.

A replica has a phase and a health, which change independently:

               the first pong            a goodbye, a restart or a reload
    WARMING ------------------> SERVING ----------------------------------> DRAINING
       +----------------------------------------------------------------------^

            a call timed out, and then               a pong says `stuck`
            a ping went unanswered                 ---------------------->
    SILENT <-------------------------- ANSWERING                           STUCK
           -------------------------->             <----------------------
                    any frame                        a pong that does not
"""

import asyncio
import enum

from hookgate._transport.outbox import Outbox
from hookgate.v1 import plugin_pb2
from hookgate_broker.config.credentials import Identity
from hookgate_broker.config.model import PluginTable
from hookgate_broker.errors import Refusal
from hookgate_broker.plugins import subscriptions
from hookgate_broker.plugins.warnings import PluginWarnings

TICK = 0.25  # Seconds.
_PING_TICKS = 8  # Between a pong and the next ping.
_SILENT_TICKS = 2  # How long a ping may go unanswered after a timeout.


class Phase(enum.Enum):
    """Where a process is in its life."""

    WARMING = "it is acting on its settings, and gets no calls"
    SERVING = "it gets calls"
    DRAINING = "it gets only the calls of events that had already begun"


class Health(enum.Enum):
    """Whether a process can start a call."""

    ANSWERING = "it can"
    SILENT = "it is stopped, or its event loop is blocked"
    STUCK = "expired calls hold all its workers"


class Replica:
    """The broker's view of one connected process.

    Time is counted in ticks, so that a pause of the broker's is not held against a plugin.
    """

    def __init__(
        self, register: plugin_pb2.Register, identity: Identity, entry: PluginTable
    ) -> None:
        self.register = register
        self.restart_key = entry.restart_key  # As the entry was when it registered.
        self.identity = identity
        self.handlers = set(map(subscriptions.key, register.subscriptions))
        self.outbox = Outbox(plugin_pb2.AttachResponse, self._add_ping)
        self.ended: asyncio.Future[Refusal | None] = asyncio.get_running_loop().create_future()
        self.warnings = PluginWarnings(register.id)
        self.load = 0  # Its calls in flight.
        self.phase = Phase.WARMING if register.warms_up else Phase.SERVING
        self.unresponsive = False  # Whether its health is other than ANSWERING.
        self.last_event: int | None = None  # While it drains, the last event that may call it.
        self.said_goodbye = False
        self._health = Health.ANSWERING
        self._may_be_idle = asyncio.Event()
        self._awaits_pong = False
        self._timed_out_since_pong = False
        self._ticks_since_pong = 0
        self._silent_ticks = 0
        self._stuck_ticks = 0

    @property
    def warming(self) -> bool:
        return self.phase is Phase.WARMING

    @property
    def draining(self) -> bool:
        return self.phase is Phase.DRAINING

    def takes(self, handler_key: str, event_number: int) -> bool:
        """Whether it has this handler, and may be called for this event."""
        in_time = self.last_event is None or event_number <= self.last_event
        return in_time and handler_key in self.handlers

    def drain(self, last_event: int) -> None:
        if not self.draining:
            self.phase = Phase.DRAINING
            self.last_event = last_event

    def call_ended(self) -> None:
        self.load -= 1
        if not self.load:
            self._may_be_idle.set()

    def end(self, refusal: Refusal | None) -> None:
        """Has the stream closed. `refusal` is what the process is told, if anything."""
        if not self.ended.done():
            self.ended.set_result(refusal)
        self._may_be_idle.set()

    async def idle(self) -> None:
        """Waits until the process has no call in flight, or its stream has ended."""
        while self.load and not self.ended.done():
            self._may_be_idle.clear()
            await self._may_be_idle.wait()

    def heard(self) -> None:
        """A frame from the process counts as a receipt for one of ours, and a pong for all."""
        self.outbox.acknowledge(self.outbox.read + 1)
        self._silent_ticks = 0
        if self._health is Health.SILENT:
            self._set_health(Health.ANSWERING)

    def pong(self, stuck: bool) -> None:
        self.outbox.acknowledge(self.outbox.written)
        self._awaits_pong = False
        self._timed_out_since_pong = False
        self._ticks_since_pong = 0
        self._set_health(Health.STUCK if stuck else Health.ANSWERING)
        if not stuck:
            self._stuck_ticks = 0
        if self.warming:
            self.phase = Phase.SERVING

    def timed_out(self) -> None:
        """A timeout alone proves nothing: the input may be to blame. A ping tells."""
        self._timed_out_since_pong = True
        self.ping()

    def tick(self) -> float:
        """Returns for how many seconds the process has been unable to start a call."""
        self._ticks_since_pong += 1
        if self._health is Health.STUCK:
            self._stuck_ticks += 1
        if self._awaits_pong:
            self._silent_ticks += 1
            suspect = self._timed_out_since_pong and self._silent_ticks > _SILENT_TICKS
            if suspect and self._health is Health.ANSWERING:
                self._set_health(Health.SILENT)
        elif self._health is Health.STUCK or self._ticks_since_pong >= _PING_TICKS:
            self.ping()
        return max(self._silent_ticks, self._stuck_ticks) * TICK

    def ping(self) -> None:
        if not self._awaits_pong:
            self._add_ping(self.outbox.frame())

    def _set_health(self, health: Health) -> None:
        self._health = health
        self.unresponsive = health is not Health.ANSWERING

    def _add_ping(self, frame: plugin_pb2.AttachResponse) -> None:
        self._awaits_pong = True
        frame.ping.SetInParent()
