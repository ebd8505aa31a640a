"""Takes events down their chains. Replies and alarms drive it: an event has no task of its own.

    submit -> _resume -> _advance -> Pool.submit          the event waits for its calls
                 ^                        |
                 +------ _on_result <-----+               a reply, a failure, or a plugin's arrival
              _resume -> _finish -> (the log) -> _deliver once the chain has an outcome

Re-entry: a pool never ends a call inside `submit` or `cancel`, so `_resume` does not run inside
itself. But an event may be delivered before `Dispatcher.submit` returns.
"""

import asyncio
import logging
import secrets
import time
from collections import Counter
from functools import partial
from math import floor, inf

import msgspec

from hookgate._protocol import fast_json
from hookgate._protocol.decision import Step
from hookgate._protocol.errors import InvalidEvent
from hookgate.v1 import event_pb2
from hookgate_broker.chain.payload import parse
from hookgate_broker.chain.run import Failed, Handler, Reply, Run, Turn, blocks_on_failure
from hookgate_broker.dispatch.flight import Flight, HostShare
from hookgate_broker.errors import unknown
from hookgate_broker.journal.journal import Journal
from hookgate_broker.journal.records import DecisionRecord
from hookgate_broker.log_throttle import Throttle
from hookgate_broker.plugins.call import Call, PluginArrived, Result
from hookgate_broker.plugins.pool import SHED, Pool
from hookgate_broker.plugins.registry import Registry
from hookgate_broker.plugins.stats import Histogram
from hookgate_broker.waiting import until

_log = logging.getLogger("hookgate")

_OUT_OF_TIME = Failed("timeout", "was not asked: the event's time had run out")
_MAX_TRACEPARENT = 256


class Dispatcher:
    """The events in flight. Each gets exactly one decision, unless its host abandons it."""

    def __init__(self, registry: Registry, journal: Journal) -> None:
        self.flights: dict[int, Flight] = {}
        self.size = 0
        self.last_event = 0
        self.decisions: Counter[tuple[str, str | None, str | None]] = Counter()
        self.latency = Histogram()
        self._registry = registry
        self._journal = journal
        self._callers: dict[str, HostShare] = {}  # By identity, for those with no stream.
        self._prefix = secrets.token_hex(5)
        self._failure_log = Throttle(_log)

    def submit(
        self,
        host: HostShare,
        tag: object,
        hook: str,
        payload: bytes,
        timeout: float,
        traceparent: str,
    ) -> Flight:
        """Starts an event, which may be decided at once. Raises InvalidEvent for a bad one."""
        began = time.monotonic()
        snapshot = self._registry.snapshot
        config, chain = snapshot.config, snapshot.chains.get(hook)
        if chain is None:
            raise InvalidEvent(unknown("hook", hook, snapshot.chains))
        spec, limits = chain.hook, config.limits
        value = parse(payload, limits)
        spec.validate(value)
        self.last_event = number = self.last_event + 1
        event = event_pb2.Event()
        event.id, event.hook, event.payload = f"{self._prefix}-{number:x}", hook, payload
        if traceparent and len(traceparent) <= _MAX_TRACEPARENT:
            event.traceparent = traceparent
        kind = snapshot.tools.describe(value, event.tool) if spec.has_tool else ""
        subject = value.get(spec.match)
        stages, observers = chain.select(subject, kind)
        limit = config.broker.event_timeout
        deadline = began + (timeout if 0 < timeout < limit else limit)
        run = Run(spec, stages, payload, limits)
        flight = Flight(
            number, host, tag, hook, subject, value.get("conversationId"), event, payload,
            began, deadline, snapshot, run, observers,
        )  # fmt: skip
        # A connection may hold no more than is still free, so a flood leaves room for others.
        size = len(payload)
        if host.count >= limits.events - len(self.flights):
            run.refuse("overloaded", "too many events are in flight (limits.events)")
        elif host.size + size > limits.event_bytes - self.size:
            run.refuse("overloaded", "too many bytes are in flight (limits.event_bytes)")
        self.flights[number] = flight
        self.size += size
        host.size += size
        host.count += 1
        self._resume(flight)
        return flight

    async def decide(
        self, host: str, hook: str, payload: bytes, timeout: float = 0, traceparent: str = ""
    ) -> event_pb2.Decision:
        """One event, for a caller with a task of its own. Cancelling the task frees the event."""
        decided = asyncio.get_running_loop().create_future()
        caller = self._callers.get(host) or self._callers.setdefault(
            host, HostShare(host, _resolve)
        )
        flight = self.submit(caller, decided, hook, payload, timeout, traceparent)
        try:
            await decided
        except asyncio.CancelledError:
            self.abandon(flight)
            raise
        return flight.decision()

    def abandon(self, flight: Flight) -> None:
        """Frees an event that nobody waits for. It gets no decision."""
        if flight.run.outcome is None and flight.number in self.flights:
            self._cancel_calls(flight)
            self._release(flight)

    async def settled(self, last_event: int) -> None:
        """Waits until every event up to this one is over."""
        await until(lambda: next(iter(self.flights), inf) > last_event)

    async def done_with(self, plugin_id: str, last_event: int) -> None:
        """Waits until no event up to this one can call a plugin any more."""
        for flight in [flight for flight in self.flights.values() if flight.number <= last_event]:
            await until(partial(self._is_done_with, plugin_id, flight))

    def _is_done_with(self, plugin_id: str, flight: Flight) -> bool:
        return flight.number not in self.flights or not flight.may_call(plugin_id)

    def _resume(
        self, flight: Flight, ended: Call | None = None, result: Result | None = None
    ) -> None:
        """Takes in the result of a call, if one has ended, and goes on down the chain.

        If that raises, the event is blocked, and no other event is harmed.
        """
        try:
            if isinstance(result, PluginArrived):
                self._restart(flight)
            elif ended is not None and result is not None:
                self._record_reply(flight, ended, result)
            self._advance(flight)
        except Exception:
            self._fail(flight)
        if flight.run.outcome is not None:
            self._finish(flight)

    def _advance(self, flight: Flight) -> None:
        """Makes the calls that are due, until the event has one to wait for, or an outcome."""
        run = flight.run
        has_result = True
        while has_result:
            has_result = False
            if run.payload is not flight.sent:
                self._refresh(flight)
            turns = run.advance()
            if len(turns) > 1 and self._shed_together(flight, turns):
                has_result = True
                continue
            for handler, step in turns:
                pool = flight.snapshot.pools[handler.plugin]
                call = self._new_call(flight, pool, handler, step)
                failed = pool.submit(call) if call.began < flight.deadline else _OUT_OF_TIME
                if failed:
                    self._record_reply(flight, call, failed)
                    has_result = True
                elif not handler.shadow:
                    flight.calls.append(call)

    def _new_call(self, flight: Flight, pool: Pool, handler: Handler, step: Step) -> Call:
        now = time.monotonic()
        step.start = floor((now - flight.began) * 1e6)
        # Absent plugins are all waited for at once, so their time counts from the event's start.
        deadline = (now if handler.name else flight.began) + handler.timeout
        return Call(
            flight,
            handler,
            step,
            flight.event,
            flight.sent,
            began=now,
            deadline=deadline if deadline < flight.deadline else flight.deadline,
            done=self._on_result,
            quota=pool.observing if handler.shadow else pool.deciding,
        )

    def _shed_together(self, flight: Flight, turns: list[Turn]) -> bool:
        """Asks none of a stage's guards if one of them would shed the event, and so block it.

        Otherwise each overloaded guard would spend its time on events that another has shed.
        """
        for handler, step in turns:
            pool = flight.snapshot.pools[handler.plugin]
            if not pool.shedding or handler.shadow:
                continue
            call = self._new_call(flight, pool, handler, step)
            if blocks_on_failure(flight.run.hook, handler) and pool.sheds(call):
                for _, other in turns:
                    other.result = "not_reached"
                self._record_reply(flight, call, SHED)
                return True
        return False

    def _refresh(self, flight: Flight) -> None:
        """Gives later calls the rewritten payload. Earlier ones may still be waiting to be sent."""
        old, payload = flight.event, flight.run.payload
        event = event_pb2.Event(
            id=old.id, hook=old.hook, payload=payload, traceparent=old.traceparent
        )
        if flight.run.hook.has_tool:
            kind = flight.snapshot.tools.describe(fast_json.decode(payload), event.tool)
            if kind != old.tool.kind:
                selection = flight.snapshot.chains[flight.hook].select(flight.subject, kind)
                flight.run.add_guards(selection.stages)
                flight.observers = tuple(dict.fromkeys(flight.observers + selection.observers))
        flight.event, flight.sent = event, payload

    def _on_result(self, call: Call, result: Result) -> None:
        flight = call.origin
        assert isinstance(flight, Flight)
        if not call.handler.shadow:
            flight.calls.remove(call)
            if result is SHED and blocks_on_failure(flight.run.hook, call.handler):
                # The event will be blocked, so the guards beside this one need not work on it.
                for other in flight.calls:
                    other.step.result = "not_reached"
                self._cancel_calls(flight)
            self._resume(flight, call, result)
            return
        assert not isinstance(result, PluginArrived), "nothing holds an absent shadow's place"
        is_late = flight.run.outcome is not None
        if is_late:
            call.step = msgspec.structs.replace(call.step)  # The decision's trace is final.
        self._record_reply(flight, call, result)
        if is_late:
            self._journal.add(flight.shadow_record(call.step))

    def _record_reply(self, flight: Flight, call: Call, reply: Reply | Failed) -> None:
        now = time.monotonic()
        handler = call.handler
        step = call.step
        step.microseconds = floor((now - call.began) * 1e6)
        if failed := flight.run.take(handler, step, call.payload, reply):
            self._log_failure(call, failed)
        flight.snapshot.pools[handler.plugin].stats.count(step, now)

    def _log_failure(self, call: Call, failed: Failed) -> None:
        handler = call.handler
        self._failure_log.log(
            (handler.plugin, failed.failure),
            logging.WARNING,
            f"plugin {handler.plugin!r} {failed.why} ({handler.name or 'required'} on "
            f"{call.event.hook}, event {call.event.id})"
            + (f": {failed.detail}" if failed.detail else ""),
        )

    def _restart(self, flight: Flight) -> None:
        """A required plugin has arrived. No handler has run yet, so take the new table."""
        self._cancel_calls(flight)
        if chain := self._registry.snapshot.chains.get(flight.hook):
            flight.snapshot = self._registry.snapshot
            stages, flight.observers = chain.select(flight.subject, flight.event.tool.kind)
            flight.run = Run(chain.hook, stages, flight.sent, flight.snapshot.config.limits)
        else:
            flight.run.refuse("unavailable", f"{flight.hook} is no longer in the config")

    def _cancel_calls(self, flight: Flight) -> None:
        for call in flight.calls:
            flight.snapshot.pools[call.handler.plugin].cancel(call)
        flight.calls.clear()

    def _finish(self, flight: Flight) -> None:
        if flight.calls:
            self._cancel_calls(flight)
        flight.microseconds = floor((time.monotonic() - flight.began) * 1e6)
        journal = self._journal
        if not journal.log and not journal.followers:
            self._deliver(flight)
            return
        try:
            record = flight.record(payloads=bool(journal.log) and journal.payloads)
        except Exception:
            self._fail(flight)
            self._deliver(flight)
            return
        if journal.log:
            journal.add(record, partial(self._logged, flight, record))
        else:
            journal.add(record)
            self._deliver(flight)

    def _fail(self, flight: Flight) -> None:
        """Blocks an event because of the exception that is being handled: a bug of our own."""
        _log.exception("failed on event %s", flight.event.id)
        flight.run.refuse("error", "the broker failed on this event")

    def _logged(self, flight: Flight, record: DecisionRecord, error: str | None) -> None:
        if error:
            flight.run.refuse("error", error)
            record.outcome, record.failure = "block", "error"
            record.reason, record.plugin = error, None
        self._deliver(flight)

    def _deliver(self, flight: Flight) -> None:
        run = flight.run
        self.decisions[flight.hook, run.outcome, run.failure] += 1
        self.latency.add(flight.microseconds)
        self._release(flight)
        flight.host.deliver(flight)
        if flight.observers:
            self._tell_observers(flight)

    def _release(self, flight: Flight) -> None:
        del self.flights[flight.number]
        size, host = len(flight.run.original), flight.host
        self.size -= size
        host.size -= size
        host.count -= 1

    def _tell_observers(self, flight: Flight) -> None:
        now, decision = time.monotonic(), flight.decision(payload=False)
        for handler in flight.observers:
            pool = flight.snapshot.pools[handler.plugin]
            call = Call(
                flight,
                handler,
                _NO_STEP,
                flight.event,
                flight.sent,
                began=now,
                deadline=now + handler.timeout,
                done=partial(self._on_observed, pool),
                quota=pool.observing,
                decision=decision,
            )
            if failed := pool.submit(call):
                self._on_observed(pool, call, failed)

    def _on_observed(self, pool: Pool, call: Call, result: Result) -> None:
        if isinstance(result, Failed):
            pool.stats.observer_drops += 1
            self._log_failure(call, result)


_NO_STEP = Step("", "", "not_awaited", 0, 0)


def _resolve(flight: Flight) -> None:
    if not flight.tag.done():
        flight.tag.set_result(None)
