"""Takes events down their chains. Replies and alarms drive it: an event has no task of its own."""

import asyncio
import logging
import secrets
import time
from collections import Counter
from functools import partial
from math import floor, inf

import msgspec

from hookgate import _json
from hookgate._decision import Step
from hookgate._errors import InvalidEvent
from hookgate.v1 import event_pb2
from hookgate_broker.chain import Failed, Reply, Run
from hookgate_broker.errors import unknown
from hookgate_broker.flight import Flight, Host
from hookgate_broker.journal import Journal
from hookgate_broker.payload import parse
from hookgate_broker.pool import Call
from hookgate_broker.records import DecisionRecord
from hookgate_broker.registry import Registry
from hookgate_broker.stats import Histogram
from hookgate_broker.throttle import Throttle
from hookgate_broker.waiting import until

_log = logging.getLogger("hookgate")

_OUT_OF_TIME = Failed("timeout", "was not asked: the event's time had run out")
_MAX_TRACEPARENT = 256


class Dispatcher:
    def __init__(self, registry: Registry, journal: Journal) -> None:
        self.flights: dict[int, Flight] = {}
        self.size = 0
        self.last_event = 0
        self.decisions: Counter[tuple[str, str | None, str | None]] = Counter()
        self.latency = Histogram()
        self._registry = registry
        self._journal = journal
        self._callers: dict[str, Host] = {}  # Those without a stream have one share per identity.
        self._prefix = secrets.token_hex(5)
        self._complaints = Throttle(_log)

    def submit(
        self, host: Host, tag: object, hook: str, payload: bytes, timeout: float, traceparent: str
    ) -> Flight:
        """Starts an event, which may be decided at once. Raises InvalidEvent for a bad one."""
        began = time.monotonic()
        table = self._registry.table
        config, chain = table.config, table.chains.get(hook)
        if chain is None:
            raise InvalidEvent(unknown("hook", hook, table.chains))
        spec, limits = chain.hook, config.limits
        value = parse(payload, limits)
        spec.validate(value)
        self.last_event = number = self.last_event + 1
        event = event_pb2.Event()
        event.id, event.hook, event.payload = f"{self._prefix}-{number:x}", hook, payload
        if traceparent and len(traceparent) <= _MAX_TRACEPARENT:
            event.traceparent = traceparent
        kind = table.tools.describe(value, event.tool) if spec.has_tool else ""
        subject = value.get(spec.match)
        stages, observers = chain.select(subject, kind)
        limit = config.broker.event_timeout
        deadline = began + (timeout if 0 < timeout < limit else limit)
        run = Run(spec, stages, payload, limits)
        flight = Flight(
            number, host, tag, hook, subject, value.get("conversationId"), event, payload,
            began, deadline, table, run, observers,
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
        self._go_on(flight)
        return flight

    async def decide(
        self, host: str, hook: str, payload: bytes, timeout: float = 0, traceparent: str = ""
    ) -> event_pb2.Decision:
        """One event, for a caller with a task of its own. Cancelling the task frees the event."""
        decided = asyncio.get_running_loop().create_future()
        caller = self._callers.get(host) or self._callers.setdefault(host, Host(host, _resolve))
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

    async def settled(self, last_event: float) -> None:
        """Waits until every event up to this one is over."""
        await until(lambda: next(iter(self.flights), inf) > last_event)

    def _go_on(
        self, flight: Flight, answered: Call | None = None, reply: Reply | Failed | None = None
    ) -> None:
        """Whatever goes wrong in here, this event is decided and no other is harmed."""
        run = flight.run
        try:
            if answered is not None and reply is not None:
                self._take(answered, reply)
            self._advance(flight)
        except Exception:
            _log.exception("failed on event %s", flight.event.id)
            run.refuse("error", "the broker failed on this event")
        if run.outcome is not None:
            self._finish(flight)

    def _advance(self, flight: Flight) -> None:
        run = flight.run
        refused = True
        while refused:
            refused = False
            if run.payload is not flight.sent:
                self._refresh(flight)
            for handler, step in run.advance():
                now = time.monotonic()
                step.start = floor((now - flight.began) * 1e6)
                pool = flight.table.pools[handler.plugin]
                deadline = (now if handler.name else flight.began) + handler.timeout
                if deadline > flight.deadline:
                    deadline = flight.deadline
                call = Call(
                    flight, handler, step, flight.event, flight.sent, now, deadline,
                    self._replied, pool, pool.observing if handler.shadow else pool.deciding,
                )  # fmt: skip
                if failed := pool.submit(call) if now < flight.deadline else _OUT_OF_TIME:
                    self._take(call, failed)
                    refused = True
                elif not handler.shadow:
                    flight.calls.append(call)

    def _refresh(self, flight: Flight) -> None:
        """Gives later calls the rewritten payload. Earlier ones may still be waiting to be sent."""
        old, payload = flight.event, flight.run.payload
        event = event_pb2.Event(
            id=old.id, hook=old.hook, payload=payload, traceparent=old.traceparent
        )
        if flight.run.hook.has_tool:
            kind = flight.table.tools.describe(_json.decode(payload), event.tool)
            if kind != old.tool.kind:
                selection = flight.table.chains[flight.hook].select(flight.subject, kind)
                flight.run.add_guards(selection.stages)
                flight.observers = tuple(dict.fromkeys(flight.observers + selection.observers))
        flight.event, flight.sent = event, payload

    def _replied(self, call: Call, reply: Reply | Failed | None) -> None:
        flight: Flight = call.flight
        if call.handler.shadow:
            assert reply
            if late := flight.run.outcome is not None:
                call.step = msgspec.structs.replace(call.step)  # The decision's trace is final.
            self._take(call, reply)
            if late:
                self._journal.add(flight.shadow_record(call.step))
            return
        flight.calls.remove(call)
        if reply is None:
            self._restart(flight)
        self._go_on(flight, call, reply)

    def _take(self, call: Call, reply: Reply | Failed) -> None:
        step, now = call.step, time.monotonic()
        step.microseconds = floor((now - call.began) * 1e6)
        if failed := call.flight.run.take(call.handler, step, call.payload, reply):
            self._complain(call, failed)
        call.pool.stats.count(step, now)

    def _complain(self, call: Call, failed: Failed) -> None:
        handler = call.handler
        self._complaints.log(
            (handler.plugin, failed.failure),
            logging.WARNING,
            f"plugin {handler.plugin!r} {failed.why} ({handler.name or 'required'} on "
            f"{call.flight.hook}, event {call.event.id})"
            + (f": {failed.detail}" if failed.detail else ""),
        )

    def _restart(self, flight: Flight) -> None:
        """A required plugin has arrived. No handler has run yet, so take the new table."""
        self._cancel_calls(flight)
        if chain := self._registry.table.chains.get(flight.hook):
            flight.table = self._registry.table
            stages, flight.observers = chain.select(flight.subject, flight.event.tool.kind)
            flight.run = Run(chain.hook, stages, flight.sent, flight.table.config.limits)
        else:
            flight.run.refuse("unavailable", f"{flight.hook} is no longer in the config")

    def _cancel_calls(self, flight: Flight) -> None:
        for call in flight.calls:
            call.pool.cancel(call)
        flight.calls.clear()

    def _finish(self, flight: Flight) -> None:
        if flight.calls:
            self._cancel_calls(flight)
        flight.microseconds = floor((time.monotonic() - flight.began) * 1e6)
        journal = self._journal
        if journal.log:
            record = flight.record(payloads=journal.payloads)
            journal.add(record, partial(self._logged, flight, record))
        else:
            if journal.followers:
                journal.add(flight.record(payloads=False))
            self._deliver(flight)

    def _logged(self, flight: Flight, record: DecisionRecord, trouble: str | None) -> None:
        if trouble:
            flight.run.refuse("error", trouble)
            record.outcome, record.failure = "block", "error"
            record.reason, record.plugin = trouble, None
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
            pool = flight.table.pools[handler.plugin]
            call = Call(
                flight, handler, _NO_STEP, flight.event, flight.sent, now, now + handler.timeout,
                self._observed, pool, pool.observing, decision,
            )  # fmt: skip
            if failed := pool.submit(call):
                self._observed(call, failed)

    def _observed(self, call: Call, reply: Reply | Failed | None) -> None:
        if isinstance(reply, Failed):
            call.pool.stats.observer_drops += 1
            self._complain(call, reply)


_NO_STEP = Step("", "", "not_awaited", 0, 0)


def _resolve(flight: Flight) -> None:
    if not flight.tag.done():
        flight.tag.set_result(None)
