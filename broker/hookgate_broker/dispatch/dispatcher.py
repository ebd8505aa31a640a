"""Takes events down their chains. Replies and alarms drive it: an event has no task of its own.

    admit, start -> _resume -> Pool.submit    the event waits for its calls
                       ^              |
                       + take_results +       a reply, a failure, or a plugin's arrival

The events or replies of one frame take each of these steps together. They share one reading of the
clock, and Python runs several short loops faster than one long one.

A large payload, from the host or in a reply, goes through `LargePayloads` on its way there.

Once it has an outcome:

    _finish -> (approvals) -> _settle -> (the store) -> Recording -> (the log) -> _deliver

Re-entry: a pool never ends a call inside `submit` or `cancel`, so `_resume` does not run inside
itself. But an event may be delivered before `start` returns.
"""

import asyncio
import secrets
import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from math import floor

import msgspec

from hookgate._protocol.errors import InvalidEvent
from hookgate._protocol.request import check_size
from hookgate.typos import unknown
from hookgate.v1 import event_pb2
from hookgate_broker.approvals.inbox import Inbox
from hookgate_broker.approvals.model import Shown
from hookgate_broker.chain.handlers import blocks_on_failure
from hookgate_broker.chain.payload import is_slow_to_parse
from hookgate_broker.chain.replies import NO_OPINION, Checked, Failed, Reply
from hookgate_broker.chain.run import Run
from hookgate_broker.dispatch import asking, encode, reading
from hookgate_broker.dispatch.failure_log import FailureLog
from hookgate_broker.dispatch.flight import Flight, HostShare, flight_of
from hookgate_broker.dispatch.large_payloads import HUGE_BYTES, LargePayloads, is_slow_to_check
from hookgate_broker.dispatch.ledgers import Ledgers
from hookgate_broker.dispatch.observers import Observers
from hookgate_broker.dispatch.recording import Recording
from hookgate_broker.dispatch.store_requests import StoreRequests
from hookgate_broker.journal.journal import Journal
from hookgate_broker.plugins.call import PLUGIN_ARRIVED, Call, Result
from hookgate_broker.plugins.pool import SHED
from hookgate_broker.plugins.registry import Registry
from hookgate_broker.plugins.snapshot import Selection
from hookgate_broker.plugins.stats import Histogram
from hookgate_broker.state.ledger import Standing
from hookgate_broker.store.store import Store

_OUT_OF_TIME = Failed("timeout", "was not asked: the event's time had run out")
_MAX_TRACEPARENT = 256
_NOBODY = Selection(stages=(), observers=())


class Dispatcher:
    """The events in flight. Each gets exactly one decision, unless its host abandons it."""

    def __init__(self, registry: Registry, journal: Journal, store: Store, inbox: Inbox) -> None:
        self.flights: dict[int, Flight] = {}  # By number, the oldest first.
        self.size = 0  # The bytes of their payloads.
        self.last_event = 0  # The number of the latest event to arrive.
        # By hook, outcome and failure.
        self.decisions: dict[tuple[str, str | None, str | None], int] = defaultdict(int)
        self.latency = Histogram()
        self._failures = FailureLog()
        self.ledgers = Ledgers(store, self._failures)
        self.store_requests = StoreRequests(self.ledgers)
        self.large_payloads = LargePayloads()
        self._observers = Observers(self.store_requests, self._failures)
        self._recording = Recording(journal, self.ledgers, self._deliver)
        self._registry = registry
        self._journal = journal
        self._inbox = inbox
        self._callers: dict[str, HostShare] = {}  # By identity, for those with no stream.
        self._id_prefix = secrets.token_hex(5)

    def admit(
        self,
        host: HostShare,
        *,
        tag: object,
        hook: str,
        payload: bytes,
        timeout: float,
        traceparent: str,
        from_broker: bool = False,
    ) -> Flight:
        """Reads an event, which the caller must `start` in this turn. Raises InvalidEvent.

        A large event is found to be bad only later, and is then delivered with `invalid` set.
        A `timeout` of 0, as on the wire, means that the host sets none.
        """
        began = time.monotonic()
        snapshot = self._registry.snapshot
        chain = snapshot.chains.get(hook)
        if chain is None:
            raise InvalidEvent(unknown("hook", hook, snapshot.chains))
        if chain.hook.from_broker and not from_broker:
            raise InvalidEvent(f"only the broker emits {hook}")
        limits = snapshot.config.limits
        event = event_pb2.Event(hook=hook, payload=payload, caller=host.name)
        is_large = is_slow_to_parse(payload)
        if is_large:
            check_size(payload, limits.payload_bytes)
            facts = reading.Facts()  # `start` has the worker read them.
            selection = _NOBODY
        else:
            facts = reading.read_event(chain.hook, payload, limits, snapshot.tools, event)
            selection = chain.select(facts.subject, facts.tool_kind)

        self.last_event += 1
        event.id = f"{self._id_prefix}-{self.last_event:x}"
        if traceparent and len(traceparent) <= _MAX_TRACEPARENT:
            event.traceparent = traceparent
        event_timeout = snapshot.config.broker.event_timeout
        return Flight(
            number=self.last_event,
            host=host,
            tag=tag,
            hook=hook,
            subject=facts.subject,
            conversation=facts.conversation,
            agent=facts.agent,
            event=event,
            began=began,
            deadline=began + (timeout if 0 < timeout < event_timeout else event_timeout),
            snapshot=snapshot,
            run=Run(chain.hook, selection.stages, payload, limits),
            observers=selection.observers,
            is_read=not is_large,
        )

    def start(self, flights: Iterable[Flight]) -> None:
        """Makes the events' first calls. One that needs none is decided at once."""
        ready = []
        for flight in flights:
            self._hold(flight)
            if flight.is_read or flight.run.outcome is not None:
                ready.append(flight)
            else:
                self.large_payloads.read_event(flight, then=self._on_read)
        self._resume(ready)

    def take_results(self, results: Iterable[tuple[Call, Result]]) -> None:
        """Takes in the results of calls that have ended, and goes on down their events' chains."""
        now = time.monotonic()
        ready: dict[Flight, None] = {}  # An event may have several of the results.
        for call, result in results:
            flight = flight_of(call)
            try:
                if self._take_result(flight, call, result, now):
                    ready[flight] = None
            except Exception:
                flight.fail()
                if call.handler.is_awaited:
                    ready[flight] = None
        self._resume([flight for flight in ready if not self._gives_way(flight)])

    async def decide(
        self,
        host: str,
        hook: str,
        payload: bytes,
        *,
        timeout: float = 0,
        traceparent: str = "",
        opens_approval: bool = False,
        resumes: Shown | None = None,
        from_broker: bool = False,
    ) -> event_pb2.Decision:
        """One event, for a caller with a task of its own. Cancelling the task frees the event."""
        if host not in self._callers:
            self._callers[host] = HostShare(host, _wake_caller)
        decided = asyncio.get_running_loop().create_future()
        flight = self.admit(
            self._callers[host],
            tag=decided,
            hook=hook,
            payload=payload,
            timeout=timeout,
            traceparent=traceparent,
            from_broker=from_broker,
        )
        flight.opens_approval = opens_approval
        flight.resumes = resumes
        if resumes is not None and flight.is_read:
            flight.begin_again(flight.snapshot)
        self.start([flight])
        try:
            await decided
        except asyncio.CancelledError:
            self.abandon(flight)
            raise
        if flight.invalid:
            raise InvalidEvent(flight.invalid)
        return encode.decision(flight, with_payload=True)

    def abandon(self, flight: Flight) -> None:
        """Frees an event that nobody waits for. It gets no decision."""
        if flight.run.outcome is None and flight.number in self.flights:
            self._cancel_calls(flight)
            self._release(flight)
            self.ledgers.undo_counts(flight)

    async def settled(self, last_event: int) -> None:
        """Waits until every event up to this one is over."""
        for flight in self._up_to(last_event):
            while flight.number in self.flights:
                await flight.next_progress()

    async def done_with(self, plugin_id: str, last_event: int) -> None:
        """Waits until no event up to this one can call a plugin any more."""
        for flight in self._up_to(last_event):
            while flight.number in self.flights and flight.may_call(plugin_id):
                await flight.next_progress()

    def _up_to(self, last_event: int) -> list[Flight]:
        return [flight for flight in self.flights.values() if flight.number <= last_event]

    def _hold(self, flight: Flight) -> None:
        """Counts an event as in flight until `_release`, and blocks it if there is no room.

        A connection may hold no more than is still free, so a flood leaves room for others.
        """
        limits = flight.snapshot.config.limits
        host = flight.host
        size = len(flight.run.original)
        if host.count >= limits.events - len(self.flights):
            flight.run.refuse("overloaded", "too many events are in flight (limits.events)")
        elif host.size + size > limits.event_bytes - self.size:
            flight.run.refuse("overloaded", "too many bytes are in flight (limits.event_bytes)")
        self.flights[flight.number] = flight
        self.size += size
        host.size += size
        host.count += 1

    def _release(self, flight: Flight) -> None:
        size = len(flight.run.original)
        del self.flights[flight.number]
        self.size -= size
        flight.host.size -= size
        flight.host.count -= 1
        if flight.progress:
            flight.progress.set()
        if flight.ledger is not None:
            self.ledgers.settle_shadows(flight)

    def _on_read(self, flight: Flight) -> None:
        if flight.invalid:
            self._release(flight)
            flight.host.deliver(flight)
            return
        if flight.progress:
            flight.progress.set()
        # A required plugin that arrived meanwhile found no call to wake.
        if flight.run.has_placeholders and flight.snapshot is not self._registry.snapshot:
            self._restart(flight)
        self._resume([flight])

    def _resume(self, flights: Collection[Flight]) -> None:
        """Makes the calls that are due, until each event has one to wait for, or an outcome.

        If a step raises, its event is blocked, and no other event is harmed.
        """
        moving = flights
        while moving:
            now = time.monotonic()
            due = [(flight, self._due_calls(flight, now)) for flight in moving]
            # A call that fails at once has a result, so its chain can go on.
            moving = [flight for flight, calls in due if calls and not self._submit(flight, calls)]
        for flight in flights:
            if flight.run.outcome is not None:
                self._finish(flight)

    def _due_calls(self, flight: Flight, now: float) -> list[Call]:
        try:
            turns = flight.run.advance()
        except Exception:
            flight.fail()
            return []
        calls = []
        for handler, step in turns:
            step.start = floor((now - flight.began) * 1e6)
            # Absent plugins are all waited for at once, so their time counts from the beginning.
            deadline = (flight.began if handler.is_placeholder else now) + handler.timeout
            pool = flight.snapshot.pools[handler.plugin]
            call = Call(
                origin=flight,
                handler=handler,
                step=step,
                event=flight.event,
                payload=flight.run.payload,
                began=now,
                deadline=deadline if deadline < flight.deadline else flight.deadline,
                done=self._on_result,
                quota=pool.observing if handler.shadow else pool.deciding,
            )
            calls.append(call)
        return calls

    def _submit(self, flight: Flight, calls: list[Call]) -> bool:
        """Gives an event's calls to their pools. Returns whether all of them were taken."""
        all_taken = True
        try:
            if len(calls) > 1 and self._shed_together(flight, calls):
                return False
            for call in calls:
                handler = call.handler
                pool = flight.snapshot.pools[handler.plugin]
                failed = pool.submit(call) if call.began < flight.deadline else _OUT_OF_TIME
                if failed is not None:
                    self._record_reply(flight, call, failed, call.began)
                    all_taken = False
                    continue
                if not handler.shadow:
                    flight.calls.append(call)
                if handler.reads_labels:
                    self.store_requests.read_labels(pool, call)
        except Exception:
            flight.fail()
        return all_taken

    def _shed_together(self, flight: Flight, calls: list[Call]) -> bool:
        """Asks none of a stage's guards if one of them would shed the event, and so block it.

        Otherwise each overloaded guard would spend its time on events that another has shed.
        """
        for call in calls:
            pool = flight.snapshot.pools[call.handler.plugin]
            if not pool.shedding or call.handler.shadow:
                continue
            if blocks_on_failure(flight.run.hook, call.handler) and pool.sheds(call):
                for each in calls:
                    flight.run.withdraw(each.step)
                self._record_reply(flight, call, SHED, call.began)
                return True
        return False

    def _on_result(self, call: Call, result: Result) -> None:
        self.take_results([(call, result)])

    def _take_result(self, flight: Flight, call: Call, result: Result, now: float) -> bool:
        """Returns whether the event has waited for this result, and may now go on."""
        handler = call.handler
        if handler.kind == "observe":
            self._observers.take_result(call, result)
            return False
        if (
            result is not NO_OPINION
            and isinstance(result, Reply)
            and is_slow_to_check(call, result)
        ):
            self.large_payloads.check_reply(flight, call, result, then=self._on_result)
            return False
        if flight.progress:
            flight.progress.set()
        if handler.shadow:
            self._take_shadow_result(flight, call, result, now)
            return False
        flight.calls.remove(call)
        if result is PLUGIN_ARRIVED:
            self._restart(flight)
            return True
        if result is SHED and blocks_on_failure(flight.run.hook, handler):
            # The event will be blocked, so the guards beside this one need not work on it.
            for other in flight.calls:
                flight.run.withdraw(other.step)
            self._cancel_calls(flight)
        self._record_reply(flight, call, result, now)
        return True

    def _gives_way(self, flight: Flight) -> bool:
        """Pauses a huge event between two stages, if others are in flight."""
        run = flight.run
        if len(run.payload) <= HUGE_BYTES or len(self.flights) == 1:
            return False
        if not run.trace:  # It has begun again, and must not miss another plugin's arrival.
            return False
        # With no call left to wait for, nothing else can resume the event during its pause.
        if flight.calls or run.outcome is not None:
            return False
        self.large_payloads.give_way(flight, then=partial(self._resume, [flight]))
        return True

    def _take_shadow_result(self, flight: Flight, call: Call, result: Result, now: float) -> None:
        """The chain did not wait for this call, so the result is only recorded."""
        if flight.run.outcome is None:
            self._record_reply(flight, call, result, now)
        else:
            # The decision's trace is final, so a copy of the step goes into a record of its own.
            call.step = msgspec.structs.replace(call.step)
            self._record_reply(flight, call, result, now)
            self._journal.add(encode.shadow_record(flight, call.step))
        if flight.ledger is not None and flight.number not in self.flights:
            self.ledgers.settle_shadows(flight)

    def _record_reply(self, flight: Flight, call: Call, reply: Result, now: float) -> None:
        handler = call.handler
        step = call.step
        step.microseconds = floor((now - call.began) * 1e6)
        failed = flight.run.take(handler, step, call.payload, reply)
        if failed:
            self._failures.add(flight, handler, failed)
        if call.draft is not None:
            call.draft.standing = Standing.DROPPED if failed else Standing.KEPT
            call.draft.blocks = step.result == "block"
        pool = flight.snapshot.pools[handler.plugin]
        # The figures of an enforced plugin say what it did, so they leave out its shadow handlers.
        if not handler.shadow or pool.entry.mode == "shadow":
            pool.stats.count(step, now)
        if step.rewrote and not handler.shadow:
            flight.apply_rewrite(reply.tool if isinstance(reply, Checked) else None)

    def _restart(self, flight: Flight) -> None:
        """Begins the chain again on the newest snapshot, since a required plugin has arrived."""
        self._cancel_calls(flight)
        snapshot = self._registry.snapshot
        if flight.hook in snapshot.chains:
            flight.begin_again(snapshot)
        else:
            flight.run.refuse("unavailable", f"{flight.hook} is no longer in the config")

    def _cancel_calls(self, flight: Flight) -> None:
        for call in flight.calls:
            flight.snapshot.pools[call.handler.plugin].cancel(call)
        flight.calls.clear()
        self.large_payloads.cancel(flight)

    def _finish(self, flight: Flight) -> None:
        try:
            if flight.calls:
                self._cancel_calls(flight)
            if (flight.run.asks or flight.resumes) and asking.concerns_approvers(flight):
                consulting = asking.consult(self._inbox, self.large_payloads, flight)
                then = partial(self._consulted, flight)
                self.ledgers.when_done(asyncio.create_task(consulting), then)
            else:
                self._settle(flight)
        except Exception:
            flight.fail()
            if flight.number in self.flights:
                self._deliver(flight)

    def _consulted(self, flight: Flight, consulting: asyncio.Future[None]) -> None:
        try:
            consulting.result()
        except Exception:
            flight.fail()
        if flight.run.outcome is None:
            self._resume([flight])
        else:
            self._settle(flight)

    def _settle(self, flight: Flight) -> None:
        """What the handlers want remembered must be in the store before the host goes on."""
        if flight.ledger is None and not flight.run.labels:
            self._recording.record(flight)
        else:
            self.ledgers.settle(flight, then=self._recording.record)

    def _deliver(self, flight: Flight) -> None:
        run = flight.run
        self.decisions[flight.hook, run.outcome, run.failure] += 1
        self.latency.add(flight.microseconds)
        self._release(flight)
        flight.host.deliver(flight)
        if flight.observers:
            self._observers.tell(flight)


def _wake_caller(flight: Flight) -> None:
    """Delivers to a caller of `decide`, whose tag is the future that it waits for."""
    if not flight.tag.done():
        flight.tag.set_result(None)
