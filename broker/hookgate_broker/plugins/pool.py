"""One plugin's calls in flight. `Router` chooses their replicas, and `Admission` sheds load.

              the plugin connects              a reply, a timeout, shedding,
    WAITING ----------------------> SENT ---------------------------------------> ENDED
       |                            |  ^       or the death of its replica          ^
       |                            +--+ a guard's call moves to another replica    |
       +----------------------------------------------------------------------------+
              a timeout, or the plugin arrives without the handler or is removed

If its handler reads labels, a call also waits for those. The store can `fail` it in either state.

Every call that `submit` takes ends exactly once: `receive` returns its reply, its `done` is told
why there is none, or it is cancelled.

Re-entry: `done` goes on with the event's chain, so it may submit and cancel calls of this pool.

1. A call is released before its `done` is told.
2. A loop that ends calls walks a copy, and skips the calls that have ended meanwhile.
3. `submit` and `cancel` never call `done`.
"""

import asyncio
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from math import ceil

from hookgate._protocol import wire
from hookgate._protocol.decision import Ask
from hookgate._transport.alarm import Alarm
from hookgate.v1 import plugin_pb2
from hookgate_broker.chain import notes
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.replies import NO_OPINION, Failed, Reply
from hookgate_broker.config.model import PluginTable
from hookgate_broker.plugins.admission import CHECK_SECONDS, Admission
from hookgate_broker.plugins.call import PLUGIN_ARRIVED, Call, Quota, Result
from hookgate_broker.plugins.replica import Replica
from hookgate_broker.plugins.routing import Router
from hookgate_broker.plugins.stats import PluginStats
from hookgate_broker.plugins.subscriptions import Registration
from hookgate_broker.state.ledger import Standing
from hookgate_broker.store.database import TOO_SLOW

_VERDICTS = wire.words(plugin_pb2.Verdict)
_OUTBOX_SLACK = 16 << 20  # For what an outbox holds besides payloads.

SHED = Failed("overloaded", "is overloaded: it gets more events than it can answer in time")
_ABSENT = Failed("unavailable", "is not connected")
_DIED = Failed("unavailable", "went away during the call")
_UNRESPONSIVE = Failed("unavailable", "has stopped answering")
_REPLACED = Failed("unavailable", "came back without this handler")
_SLOW_STORE = Failed("error", f"could not use the store: {TOO_SLOW}")
_HASTY = Failed("invalid_reply", "gave an invalid reply: it did not wait for the store's answer")

_ids = itertools.count(1)


class Pool:
    """A plugin as the dispatcher sees it: something that takes calls, and ends each one."""

    def __init__(self, plugin_id: str) -> None:
        self.id = plugin_id
        self.entry = PluginTable()
        self.registration: Registration | None = None  # It outlives the process that sent it.
        self.disabled = False
        self.stats = PluginStats()
        # No host waits for observers or shadows, so their backlog must not crowd out the others.
        self.deciding = Quota("plugin")
        self.observing = Quota("observer")
        self.shedding = False  # As of the last check.
        self._calls: dict[int, Call] = {}
        self._router = Router(plugin_id)
        self._admission = Admission()
        self._deadlines = Alarm(self._expire)
        self._check_is_due = False
        # A circuit breaker. It opens when a call times out waiting for the plugin to connect.
        # Later calls then fail without waiting, until a replica arrives.
        self._breaker_is_open = False

    def configure(self, entry: PluginTable, limits: Limits) -> None:
        self.entry = entry
        self._router.configure(entry.replicas)
        self.deciding.max_count = limits.plugin_calls
        self.deciding.max_size = limits.plugin_bytes
        self.observing.max_count = limits.observer_calls
        self.observing.max_size = limits.observer_bytes

    @property
    def replicas(self) -> list[Replica]:
        return self._router.replicas

    @property
    def serving(self) -> list[Replica]:
        """The replicas that take new events, the newest last."""
        return [replica for replica in self.replicas if not replica.draining]

    def submit(self, call: Call) -> Failed | None:
        """Takes a call, or says at once why not."""
        quota = call.quota
        size = len(call.payload)
        if quota.count >= quota.max_count or quota.size + size > quota.max_size:
            return quota.full
        call.id = next(_ids)
        failed = self._send(call, call.began)
        if failed:
            return failed
        quota.count += 1
        quota.size += size
        self._calls[call.id] = call
        self._deadlines.set(call.deadline)
        if not self._check_is_due:
            self._schedule_check()
        return None

    def sheds(self, call: Call) -> bool:
        """Whether `submit` would now refuse this call as too much for the plugin."""
        replica = self._router.choose(call)
        return replica is not None and self._admission.refuses(call, replica, call.began)

    def cancel(self, call: Call) -> None:
        if call.id in self._calls:
            self._release(call)
            if call.replica:
                call.replica.outbox.frame().cancelled.append(call.id)

    def sent_call(self, call_id: int, replica: Replica) -> Call | None:
        """The call with this id, if it has not ended and is this replica's to answer."""
        call = self._calls.get(call_id)
        return call if call is not None and call.replica is replica else None

    def send_with_labels(self, call: Call, labels: list[str]) -> None:
        if call.id in self._calls:
            call.labels = labels
            failed = self._send(call, time.monotonic())
            if failed:
                self._end(call, failed)

    def fail(self, call: Call, failed: Failed) -> None:
        """Ends a call without its reply, unless it has ended already."""
        if call.id in self._calls:
            self.cancel(call)
            call.done(call, failed)

    def receive(
        self, replica: Replica, replies: Iterable[plugin_pb2.Reply]
    ) -> list[tuple[Call, Result]]:
        """Ends the calls that these replies answer, and returns each with its result."""
        results: list[tuple[Call, Result]] = []
        # One comparison with this takes half as long as reading the fields of a reply.
        usual = plugin_pb2.Reply(verdict=plugin_pb2.VERDICT_NO_OPINION)
        for message in replies:
            call = self._calls.get(message.id)
            if call is None or call.replica is not replica:
                continue  # The call has ended, or was never this replica's to answer.
            reply: Result
            usual.id = call.id
            if call.draft is not None and call.awaits_result and not message.error:
                reply = _HASTY
            elif message == usual:
                reply = NO_OPINION
            else:
                reply = _read_reply(message, replica)
            if self._admission.watches:
                self._admission.answered(call, time.monotonic())
            self._release(call)
            results.append((call, reply))
        return results

    def add(self, replica: Replica) -> None:
        self._router.add(replica)
        self._breaker_is_open = False

    def drain(self, replica: Replica, last_event: int) -> None:
        self._router.drain(replica, last_event)

    def remove(self, replica: Replica) -> list[Call]:
        """Returns the calls that were lost with it, for `recover`."""
        self._router.remove(replica)
        return [call for call in self._calls.values() if call.replica is replica]

    def recover(self, lost: list[Call]) -> None:
        """Moves or fails the calls of a dead replica. Only a guard is safe to call twice."""
        for call in self._unended(lost):
            self._admission.ended(call)
            call.replica = None
            if call.draft is not None:
                call.draft.standing = Standing.DROPPED
                call.draft = None
            movable = call.handler.kind == "guard" and self.serving
            failed = self._send(call, time.monotonic()) if movable else _DIED
            if failed:
                self._end(call, _DIED)

    def wake(self, *, present: bool) -> None:
        """Lets waiting calls go on, now that the plugin has arrived, or is removed or disabled."""
        waiting = [call for call in self._calls.values() if call.replica is None]
        for call in self._unended(waiting):
            if call.handler.is_placeholder:
                self._end(call, PLUGIN_ARRIVED)
            elif not present:
                self._end(call, _ABSENT)
            else:
                failed = self._send(call, time.monotonic())
                if failed:
                    self._end(call, failed)

    def _send(self, call: Call, now: float) -> Failed | None:
        """Sends a call to a replica, or leaves it waiting for one, or for its labels."""
        handler = call.handler
        if handler.reads_labels and call.labels is None:
            return None
        replica = self._router.only
        if replica is None or handler.key not in replica.handlers:
            replica = self._router.choose(call)
        if replica is None:
            if self.serving and not handler.is_placeholder:
                return _REPLACED
            return _ABSENT if self._breaker_is_open else None
        if replica.unresponsive:
            return _UNRESPONSIVE
        outbox = replica.outbox
        # Calls that have timed out are still in the outbox of a process that does not read.
        if outbox.size > call.quota.max_size + _OUTBOX_SLACK:
            return call.quota.full
        if self.shedding and self._admission.refuses(call, replica, now):
            return SHED
        call.replica = replica
        replica.load += 1
        if self._admission.watches:
            self._admission.sent(call)
        # With keywords, `add` would take 0.6 µs more for each call.
        sent = outbox.frame(len(call.payload)).calls.add()
        sent.id = call.id
        sent.handler = handler.name
        sent.sent_at = now
        sent.timeout_ms = ceil((call.deadline - now) * 1000) if call.deadline > now else 1
        sent.event.CopyFrom(call.event)
        if call.decision is not None:
            sent.decision.CopyFrom(call.decision)
        if call.labels is not None:
            sent.labels.SetInParent()
            sent.labels.names.extend(call.labels)
        return None

    def _unended(self, calls: list[Call]) -> Iterator[Call]:
        """Each call that is still in flight when its turn comes (rule 2 above)."""
        return (call for call in calls if call.id in self._calls)

    def _release(self, call: Call) -> None:
        del self._calls[call.id]
        quota = call.quota
        quota.count -= 1
        quota.size -= len(call.payload)
        if call.replica:
            call.replica.call_ended()
            if self._admission.watches:
                self._admission.ended(call)

    def _end(self, call: Call, result: Result) -> None:
        self._release(call)
        call.done(call, result)

    def _schedule_check(self) -> None:
        self._check_is_due = True
        asyncio.get_running_loop().call_later(CHECK_SECONDS, self._check)

    def _check(self) -> None:
        """Looks for overload. This runs only while there are calls, or were a moment ago."""
        now = time.monotonic()
        self._check_is_due = False
        shed = self._admission.check(self._calls.values(), now)
        self.shedding = self._admission.shedding
        if self._calls or self._admission.watches:
            self._schedule_check()
        for call in self._unended(shed):
            self.fail(call, SHED)

    def _expire(self, now: float) -> None:
        expired = [call for call in self._calls.values() if call.deadline <= now]
        for call in self._unended(expired):
            self.cancel(call)
            call.done(call, self._timed_out(call))
        if self._calls:
            self._deadlines.set(min(call.deadline for call in self._calls.values()))

    def _timed_out(self, call: Call) -> Failed:
        """Notes what a timeout says about the plugin, and returns the call's result."""
        if call.awaits_labels or call.awaits_result:
            return _SLOW_STORE
        allowed = call.deadline - call.began
        if call.replica:
            call.replica.timed_out()
            self._admission.timed_out(call)
            return Failed("timeout", f"did not answer within {allowed:.3g} s")
        # A host in a hurry cuts calls short, which says nothing about the plugin.
        if allowed > call.handler.timeout / 2 and call.quota is self.deciding:
            self._breaker_is_open = True
        return _ABSENT


def _read_reply(message: plugin_pb2.Reply, replica: Replica) -> Reply | Failed:
    if message.error:
        return Failed("error", "raised an error", message.error[-wire.MAX_REASON :])
    if not notes.are_within_bounds(message.notes):
        replica.warnings.add(notes.WERE_CUT)
    return Reply(
        verdict=_VERDICTS.get(message.verdict),
        reason=message.reason[: wire.MAX_REASON],
        payload=message.payload,
        answer=message.answer,
        labels=frozenset(message.add_labels),
        rule=message.rule,
        notes=notes.bounded(message.notes),
        approvers=_approvers(message.approvers),
        more_asks=tuple(
            Ask("", ask.reason[: wire.MAX_REASON], ask.rule, _approvers(ask.approvers))
            for ask in message.more_asks[: wire.MAX_ASKS]
        ),
    )


def _approvers(names: Sequence[str]) -> tuple[str, ...]:
    """With fewer names, or one that is cut to just over a name's length, fewer may approve."""
    return tuple(name[: wire.MAX_NAME + 1] for name in names[: wire.MAX_APPROVERS])
