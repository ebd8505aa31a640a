"""The forms that a flight's decision takes: a message for hosts and observers, and log records."""

from datetime import UTC, datetime

from hookgate._protocol import wire
from hookgate._protocol.decision import Step
from hookgate.v1 import event_pb2
from hookgate_broker.approvals.encode import STATES
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.journal import records

_OUTCOMES = wire.numbers(event_pb2.Outcome)
_FAILURES = wire.numbers(event_pb2.Failure)
_RESULTS = wire.numbers(event_pb2.Result)


def decision(flight: Flight, *, with_payload: bool) -> event_pb2.Decision:
    message = event_pb2.Decision()
    write_decision(flight, message, with_payload=with_payload)
    return message


def write_decision(flight: Flight, message: event_pb2.Decision, *, with_payload: bool) -> None:
    """Fills in a message that is already part of a frame, so that it need not be copied there.

    Only the fields that have a value are set. Setting them all costs 0.3 µs for each step.
    """
    run = flight.run
    message.event_id = flight.event.id
    message.outcome = _OUTCOMES[run.outcome]
    message.microseconds = flight.microseconds
    if run.outcome != "pass" or run.reason:
        message.reason = run.reason
        message.plugin = run.plugin or ""
        message.answer = run.answer
        if run.failure:
            message.failure = _FAILURES[run.failure]
        if run.rule:
            message.rule = run.rule
        for ask in run.asks:
            message.asks.add(**ask._asdict())
    if run.clearance is not None:
        message.approval_id = run.clearance.approval_id or ""
        message.approved_by = run.clearance.approved_by or ""
        if run.clearance.state:
            message.approval_state = STATES[run.clearance.state]
    for note in run.notes:
        message.notes.add(plugin=note.plugin, text=note.text)
    if run.rewritten:
        message.rewritten = True
    if with_payload and flight.is_read:
        message.payload = run.payload
    trace = message.trace
    for step in run.trace:
        written = trace.add()
        written.plugin = step.plugin
        written.handler = step.handler
        written.result = _RESULTS[step.result]
        written.microseconds = step.microseconds
        written.start = step.start
        if step.failure:
            written.failure = _FAILURES[step.failure]
        if step.reason:
            written.reason = step.reason
        if step.rule:
            written.rule = step.rule
        if step.rewrote:
            written.rewrote = True
        if step.second_look:
            written.second_look = True
        if step.shadow:
            written.shadow = True


def decision_record(flight: Flight, *, with_payloads: bool) -> records.DecisionRecord:
    run = flight.run
    assert run.outcome
    record = records.DecisionRecord(
        version=records.VERSION,
        time=datetime.now(UTC),
        event_id=flight.event.id,
        hook=flight.hook,
        host=flight.host.name,
        conversation=label(flight.conversation),
        outcome=run.outcome,
        reason=run.reason,
        plugin=run.plugin,
        failure=run.failure,
        rewritten=run.rewritten,
        microseconds=flight.microseconds,
        trace=run.trace,
        tool=label(flight.subject) if run.hook.has_tool else None,
        traceparent=flight.event.traceparent,
        rule=run.rule,
        notes=run.notes,
    )
    if run.clearance is not None:
        record.approval_id = run.clearance.approval_id
        record.approved_by = run.clearance.approved_by
    if flight.resumes is not None:
        record.resumes = flight.resumes.approval.event_id
    if run.asks:
        record.asks = tuple(records.RuleName(ask.plugin, ask.rule) for ask in run.asks)
    if with_payloads and flight.is_read:  # Otherwise it may not be JSON.
        record.payload = records.one_line(run.original)
        if run.rewritten:
            record.final_payload = records.one_line(run.payload)
        if run.outcome == "answer":
            record.answer = records.one_line(run.answer)
    return record


def shadow_record(flight: Flight, step: Step) -> records.ShadowRecord:
    """For a reply from a plugin in shadow mode that came after the decision."""
    return records.ShadowRecord(
        version=records.VERSION,
        time=datetime.now(UTC),
        event_id=flight.event.id,
        hook=flight.hook,
        conversation=label(flight.conversation),
        step=step,
        traceparent=flight.event.traceparent,
    )


def label(value: object) -> str | None:
    return wire.text(value[: records.MAX_LABEL]) if isinstance(value, str) else None
