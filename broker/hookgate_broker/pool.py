"""One plugin's replicas and its calls in flight: routing, waiting, deadlines and bounds.

Every call that `submit` takes ends exactly once: with a reply, a failure, or `cancel`.
"""

import itertools
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from math import ceil
from typing import Any

from msgspec import Struct

from hookgate import _wire
from hookgate._alarm import Alarm
from hookgate._decision import Step
from hookgate.v1 import event_pb2, plugin_pb2
from hookgate_broker.chain import NO_OPINION, Failed, Handler, Reply
from hookgate_broker.config import PluginTable
from hookgate_broker.limits import Limits
from hookgate_broker.replica import Replica
from hookgate_broker.stats import PluginStats

_VERDICTS = _wire.words(plugin_pb2.Verdict)
_OUTBOX_SLACK = 16 << 20  # For what an outbox holds besides payloads.
_CONVERSATIONS = 50_000

# After this many timeouts in a row, events wait for a handler only this share of its timeout.
# Its calls still get all of it. The first reply ends the distrust, and so does a quiet second.
_DISTRUST_AFTER, _DISTRUST_SHARE, _DISTRUST_SECONDS = 16, 0.1, 1.0

_ABSENT = Failed("unavailable", "is not connected")
_DIED = Failed("unavailable", "went away during the call")
_UNRESPONSIVE = Failed("unavailable", "has stopped answering")
_REPLACED = Failed("unavailable", "came back without this handler")
_DISTRUSTED = Failed("timeout", "keeps timing out")

_ids = itertools.count(1)


class Queue:
    """The count and the bytes of one class of a plugin's calls."""

    def __init__(self, name: str) -> None:
        self.full = Failed("overloaded", f"is overloaded (limits.{name}_calls or {name}_bytes)")
        self.count = self.size = self.max_count = self.max_size = 0


class Call(Struct, eq=False):
    """`done` is told the reply. It is told None if the absent plugin that it waits for arrives."""

    flight: Any
    handler: Handler
    step: Step
    event: event_pb2.Event
    payload: bytes
    began: float
    deadline: float
    done: Callable[["Call", Reply | Failed | None], None] | None
    pool: "Pool"
    queue: Queue
    decision: event_pb2.Decision | None = None
    id: int = 0
    replica: Replica | None = None
    patience: float = 0.0  # When `done` is told of a failure; the deadline, unless distrusted.


class Pool:
    def __init__(self, plugin_id: str) -> None:
        self.id = plugin_id
        self.entry = PluginTable()
        self.register: plugin_pb2.Register | None = None  # It outlives the process that sent it.
        self.registered_under = ""
        self.replicas: list[Replica] = []
        self.disabled = False
        self.stats = PluginStats()
        # No host waits for observers or shadows, so their backlog must not crowd out the others.
        self.deciding, self.observing = Queue("plugin"), Queue("observer")
        self._calls: dict[int, Call] = {}
        self._alarm = Alarm(self._expire)
        self._given_up = False
        self._timeouts: dict[str, tuple[int, float]] = {}  # How many, and when the last was.
        self._conversations: OrderedDict[int, Replica] = OrderedDict()
        self._turn = 0
        self._routes: dict[str, Replica] = {}  # For handlers that have no choice of replica.

    def configure(self, entry: PluginTable, limits: Limits) -> None:
        self.entry = entry
        self._routes.clear()
        self.deciding.max_count, self.deciding.max_size = limits.plugin_calls, limits.plugin_bytes
        self.observing.max_count = limits.observer_calls
        self.observing.max_size = limits.observer_bytes

    @property
    def serving(self) -> list[Replica]:
        return [replica for replica in self.replicas if not replica.draining]

    def submit(self, call: Call) -> Failed | None:
        """Takes a call, or says at once why not."""
        queue, size = call.queue, len(call.payload)
        if queue.count >= queue.max_count or queue.size + size > queue.max_size:
            return queue.full
        call.id, call.patience = next(_ids), call.deadline
        if self._timeouts and self._distrusts(call):
            call.patience = min(call.deadline, call.began + call.handler.timeout * _DISTRUST_SHARE)
        if failed := self._route(call, call.began):
            return failed
        queue.count += 1
        queue.size += size
        self._calls[call.id] = call
        self._alarm.set(call.patience)
        return None

    def cancel(self, call: Call) -> None:
        if call.id in self._calls:
            self._release(call)
            if call.replica:
                call.replica.outbox.frame().cancelled.append(call.id)

    def receive(self, replica: Replica, replies: Iterable[plugin_pb2.Reply]) -> None:
        for wire in replies:
            call = self._calls.get(wire.id)
            if call is None or call.replica is not replica:
                continue
            reply: Reply | Failed
            if wire.error:
                reply = Failed("error", "raised an error", wire.error[-_wire.MAX_REASON :])
            elif wire.verdict == plugin_pb2.VERDICT_NO_OPINION and not wire.payload:
                reply = NO_OPINION
            else:
                reason = wire.reason[: _wire.MAX_REASON]
                reply = Reply(_VERDICTS.get(wire.verdict), reason, wire.payload, wire.answer)
            if self._timeouts:
                self._timeouts.pop(call.handler.key, None)
            self._end(call, reply)

    def add(self, replica: Replica) -> None:
        self.replicas.append(replica)
        self._routes.clear()
        self._given_up = False
        self._timeouts.clear()

    def drain(self, replica: Replica, last_event: int) -> None:
        replica.last_event = min(replica.last_event, last_event)
        self._routes.clear()

    def remove(self, replica: Replica) -> list[Call]:
        """Returns the calls that were lost with it, for `recover`."""
        self.replicas.remove(replica)
        self._routes.clear()
        for key in [key for key, held in self._conversations.items() if held is replica]:
            del self._conversations[key]
        return [call for call in self._calls.values() if call.replica is replica]

    def recover(self, lost: list[Call]) -> None:
        """Only a guard is safe to call twice."""
        for call in lost:
            if call.id in self._calls:
                call.replica = None
                movable = call.handler.kind == "guard" and self.serving
                if not movable or self._route(call, time.monotonic()):
                    self._end(call, _DIED)

    def wake(self, present: bool) -> None:
        """Lets waiting calls go on, now that the plugin has arrived or has left the table."""
        for call in [call for call in self._calls.values() if call.replica is None]:
            if call.id not in self._calls:
                continue
            if not call.handler.name:
                self._end(call, None)
            elif failed := self._route(call, time.monotonic()) if present else _ABSENT:
                self._end(call, failed)

    def _distrusts(self, call: Call) -> bool:
        count, last = self._timeouts.get(call.handler.key, (0, 0.0))
        lately = call.began - last < _DISTRUST_SECONDS
        return count >= _DISTRUST_AFTER and lately and call.queue is self.deciding

    def _route(self, call: Call, now: float) -> Failed | None:
        """Sends a call to a replica, or leaves it waiting for one."""
        handler = call.handler
        replica = self._routes.get(handler.key) or self._choose(call)
        if replica is None:
            if self.serving and handler.name:
                return _REPLACED
            return _ABSENT if self._given_up else None
        if replica.unresponsive:
            return _UNRESPONSIVE
        outbox = replica.outbox
        # Calls that have timed out are still in the outbox of a process that does not read.
        if outbox.size > call.queue.max_size + _OUTBOX_SLACK:
            return call.queue.full
        call.replica = replica
        replica.load += 1
        sent = outbox.frame(len(call.payload)).calls.add()  # Twice as fast as with keywords.
        sent.id, sent.handler, sent.sent_at = call.id, handler.name, now
        sent.timeout_ms = ceil((call.deadline - now) * 1000) if call.deadline > now else 1
        sent.event.CopyFrom(call.event)
        if call.decision is not None:
            sent.decision.CopyFrom(call.decision)
        return None

    def _choose(self, call: Call) -> Replica | None:
        key, event = call.handler.key, call.flight.number
        able = [one for one in self.replicas if key in one.handlers and one.last_event >= event]
        if not able:
            return None
        if len(able) == 1 == self.entry.replicas:
            if len(self.replicas) == 1 and not able[0].draining:
                self._routes[key] = able[0]
            return able[0]
        if any(one.restart_key != able[0].restart_key for one in able):
            # Half of one config and half of another could pass an event that each would block.
            wanted = call.flight.table.config.plugins[self.id].restart_key
            able = [one for one in able if one.restart_key == wanted] or able
        conversation = call.flight.conversation and hash(call.flight.conversation)
        home = self._conversations.get(conversation) if conversation else None
        if home in able and home and not home.unresponsive and not home.draining:
            self._conversations.move_to_end(conversation)
            return home
        self._turn = (self._turn + 1) % len(able)
        chosen = min(
            able[self._turn :] + able[: self._turn],
            key=lambda replica: (replica.unresponsive, replica.draining, replica.load),
        )
        # A conversation goes back to a home that was only unresponsive.
        if conversation and (home is None or home.draining or not home.unresponsive):
            self._conversations[conversation] = chosen
            if len(self._conversations) > _CONVERSATIONS:
                self._conversations.popitem(last=False)
        return chosen

    def _release(self, call: Call) -> None:
        del self._calls[call.id]
        queue = call.queue
        queue.count -= 1
        queue.size -= len(call.payload)
        if call.replica:
            call.replica.load -= 1

    def _end(self, call: Call, reply: Reply | Failed | None) -> None:
        self._release(call)
        if call.done:
            call.done(call, reply)

    def _expire(self, now: float) -> None:
        for call in [call for call in self._calls.values() if call.patience <= now]:
            if call.id not in self._calls:
                continue
            done, call.done = call.done, None
            failed = _DISTRUSTED if call.deadline > now else self._time_out(call)
            call.patience = call.deadline
            if done:
                done(call, failed)
        if self._calls:
            self._alarm.set(min(call.patience for call in self._calls.values()))

    def _time_out(self, call: Call) -> Failed:
        self.cancel(call)
        allowed = call.deadline - call.began
        # A host in a hurry cuts calls short, which says nothing about the plugin.
        in_full = allowed > call.handler.timeout / 2
        if call.replica is None:
            self._given_up |= in_full and call.queue is self.deciding
            return _ABSENT
        call.replica.timed_out()
        if in_full:
            count, _ = self._timeouts.get(call.handler.key, (0, 0.0))
            self._timeouts[call.handler.key] = count + 1, call.deadline
        return Failed("timeout", f"did not answer within {allowed:.3g} s")
