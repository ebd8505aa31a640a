"""An event in flight, and the forms that its decision takes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, field

from hookgate._protocol import wire
from hookgate._protocol.decision import Step
from hookgate.v1 import event_pb2
from hookgate_broker.chain.run import Handler, Run
from hookgate_broker.journal import records
from hookgate_broker.plugins.call import Call
from hookgate_broker.plugins.snapshot import Snapshot

_OUTCOMES = wire.numbers(event_pb2.Outcome)
_FAILURES = wire.numbers(event_pb2.Failure)
_RESULTS = wire.numbers(event_pb2.Result)


@dataclass(eq=False, slots=True)
class HostShare:
    """One connection's share of the events in flight. `deliver` is told each one's decision."""

    name: str
    deliver: Callable[["Flight"], None]
    count: int = 0
    size: int = 0


class Flight(Struct, eq=False):
    """An event, from its arrival until its decision is delivered.

    `tag` is the host's own name for the event. `event` and `sent` are what plugins last got, and
    `calls` are those that it waits for.
    """

    number: int
    host: HostShare
    tag: Any
    hook: str
    subject: object
    conversation: str | None
    event: event_pb2.Event
    sent: bytes
    began: float
    deadline: float
    snapshot: Snapshot
    run: Run
    observers: tuple[Handler, ...]
    calls: list[Call] = field(default_factory=list)
    microseconds: int = 0

    def restart_key(self, plugin_id: str) -> str:
        return self.snapshot.config.plugins[plugin_id].restart_key

    def may_call(self, plugin_id: str) -> bool:
        """Whether this event waits for a plugin now, or may still come to call it."""
        chain = self.snapshot.chains[self.hook]
        selection = chain.select(self.subject, self.event.tool.kind)
        answered = {
            (step.plugin, step.handler) for step in self.run.trace if step.result != "not_awaited"
        }
        ahead = [
            handler
            for stage in selection.stages
            for handler in stage
            if (handler.plugin, handler.name) not in answered
        ]
        if any(handler.plugin == plugin_id for handler in (*ahead, *self.observers)):
            return True
        # A rewrite has guards look again. It can also change the kind of tool, and so who matches.
        rewritten = self.run.payload is not self.run.original
        if not rewritten and not any(handler.kind == "on" for handler in ahead):
            return False
        matching = {handler for stage in selection.stages for handler in stage}
        stages, observers = chain.everything
        return any(
            handler.plugin == plugin_id and (handler in matching or bool(handler.tool_kinds))
            for stage in (*stages, observers)
            for handler in stage
        )

    def write_decision(self, into: event_pb2.Decision, *, payload: bool) -> None:
        run = self.run
        into.event_id = self.event.id
        into.outcome = _OUTCOMES[run.outcome]
        into.microseconds = self.microseconds
        if run.outcome != "pass":
            into.reason, into.plugin, into.answer = run.reason, run.plugin or "", run.answer
            into.failure = _FAILURES.get(run.failure, 0)
            for ask in run.asks:
                into.asks.add(plugin=ask.plugin, reason=ask.reason)
        if run.payload is not run.original:
            into.rewritten = True
        if payload:
            into.payload = run.payload
        add = into.trace.add
        for step in run.trace:
            wire = add()
            wire.plugin, wire.handler, wire.result = (
                step.plugin,
                step.handler,
                _RESULTS[step.result],
            )
            wire.microseconds, wire.start = step.microseconds, step.start
            if step.result != "no_opinion" or step.second_look or step.shadow:
                wire.failure = _FAILURES.get(step.failure, 0)
                wire.reason, wire.rewrote = step.reason, step.rewrote
                wire.second_look, wire.shadow = step.second_look, step.shadow

    def decision(self, *, payload: bool = True) -> event_pb2.Decision:
        decision = event_pb2.Decision()
        self.write_decision(decision, payload=payload)
        return decision

    def record(self, *, payloads: bool) -> records.DecisionRecord:
        run, event = self.run, self.event
        assert run.outcome
        record = records.DecisionRecord(
            records.VERSION,
            datetime.now(UTC),
            event.id,
            self.hook,
            self.host.name,
            _label(self.conversation),
            run.outcome,
            run.reason,
            run.plugin,
            run.failure,
            run.payload is not run.original,
            self.microseconds,
            run.trace,
            _label(self.subject) if run.hook.has_tool else None,
            event.traceparent,
        )
        if payloads:
            record.payload = records.one_line(run.original)
            if record.rewritten:
                record.final_payload = records.one_line(run.payload)
            if run.outcome == "answer":
                record.answer = records.one_line(run.answer)
        return record

    def shadow_record(self, step: Step) -> records.ShadowRecord:
        now, event, conversation = datetime.now(UTC), self.event, _label(self.conversation)
        return records.ShadowRecord(
            records.VERSION, now, event.id, self.hook, conversation, step, event.traceparent
        )


def _label(value: object) -> str | None:
    return wire.text(value[: records.MAX_LABEL]) if isinstance(value, str) else None
