"""A decision as a row of hookgate_history.

A column holds what a filter looks at, and `record` holds the rest. Two columns exist only to be
searched: `words` is the text in one case, and `actors` has a mark for each plugin and rule that
acted. Rows are small, since a search for something rare reads them all.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from hookgate._protocol import wire
from hookgate._protocol.decision import Step
from hookgate.v1 import event_pb2, history_pb2
from hookgate_broker.journal.records import DecisionRecord, RuleName, acted, step_key
from hookgate_broker.masking import masked
from hookgate_broker.store.database import StoreError

MAX_TEXT = 500  # Characters of a reason or a note.
SHADOW_MARK = "\nshadow\n"
SHOWN_COLUMNS = "id, time, outcome, hook, caller, host, tool, conversation, event, record"

_OUTCOMES = wire.numbers(event_pb2.Outcome)
_FAILURES = wire.numbers(event_pb2.Failure)
_RESULTS = wire.numbers(event_pb2.Result)


class Row(NamedTuple):
    """The columns after `id`, in the table's order."""

    time: float
    outcome: str
    hook: str
    caller: str
    host: str
    tool: str
    actors: str
    words: str
    conversation: str
    event: str
    record: bytes


class _Rest(msgspec.Struct, array_like=True, gc=False):
    """The `record` column, as a MessagePack array. A new field goes last, with a default."""

    summary: str
    reason: str
    plugin: str | None
    rule: str | None
    failure: str | None
    rewritten: bool
    microseconds: int
    approval_id: str | None
    approved_by: str | None
    notes: list[tuple[str, str]]
    steps: list[tuple[Any, ...]]  # The fields of each Step, in order.
    asks: tuple[RuleName, ...] = ()

    @property
    def trace(self) -> list[Step]:
        known = len(Step.__struct_fields__)
        return [Step(*fields[:known]) for fields in self.steps]


_encode = msgspec.msgpack.Encoder().encode
_REST = msgspec.msgpack.Decoder(_Rest)


def storable(text: str | None) -> str:
    """PostgreSQL refuses a NUL in text."""
    return text.replace("\0", "\ufffd") if text else ""


@lru_cache(maxsize=1024)
def _name(name: str | None) -> str:
    """A tool's or an agent's. A model can make up a tool's name, so it may hold a credential."""
    return masked(storable(name))


def plugin_mark(plugin: str) -> str:
    return f"\nplugin {plugin}\n"


def rule_mark(rule: str) -> str:
    return f"\nrule {rule}\n"


def from_record(record: DecisionRecord) -> Row:
    reason = record.reason[:MAX_TEXT]
    tool = _name(record.tool)
    actors = _actors(record.trace)
    for asked in record.asks:
        actors += rule_mark(asked.rule) if asked.rule else ""
    rest = _Rest(
        record.summary,
        reason,
        record.plugin,
        record.rule,
        record.failure,
        record.rewritten,
        record.microseconds,
        record.approval_id,
        record.approved_by,
        [(note.plugin, note.text[:MAX_TEXT]) for note in record.notes] if record.notes else [],
        _steps(record.trace),
        record.asks,
    )
    return Row(
        record.time.timestamp(),
        record.outcome,
        record.hook,
        storable(record.host),
        _name(record.agent),
        tool,
        actors,
        storable(f"{tool}\n{record.summary}\n{reason}").casefold(),
        storable(record.conversation),
        record.event_id,
        _encode(rest),
    )


def asks(record: bytes) -> tuple[RuleName, ...]:
    """The rules that asked, from a stored row's `record`."""
    return _decode(record).asks


def amended(record: bytes, late: Step) -> tuple[str, bytes]:
    """What a shadow's late reply adds to a stored row's `actors`, and the row's new `record`."""
    rest = _decode(record)
    trace = [late if step_key(step) == step_key(late) else step for step in rest.trace]
    return _actors([late]), _encode(replace(rest, steps=_steps(trace)))


def to_message(columns: Sequence[Any]) -> history_pb2.PastDecision:
    """`columns` are the SHOWN_COLUMNS."""
    row_id, time, outcome, hook, caller, host, tool, conversation, event, record = columns
    rest = _decode(record)
    return history_pb2.PastDecision(
        id=row_id,
        time=time,
        event_id=event,
        hook=hook,
        caller=caller,
        host=host,
        conversation=conversation,
        tool=tool,
        summary=rest.summary,
        outcome=_OUTCOMES.get(outcome),
        reason=rest.reason,
        plugin=rest.plugin,
        rule=rest.rule,
        failure=_FAILURES.get(rest.failure),
        rewritten=rest.rewritten,
        microseconds=rest.microseconds,
        approval_id=rest.approval_id,
        approved_by=rest.approved_by,
        notes=[event_pb2.Note(plugin=plugin, text=text) for plugin, text in rest.notes],
        trace=map(_step_message, rest.trace),
    )


def _step_message(step: Step) -> event_pb2.Step:
    fields = msgspec.structs.asdict(step)
    fields.update(result=_RESULTS.get(step.result), failure=_FAILURES.get(step.failure))
    return event_pb2.Step(**fields)


def _steps(trace: list[Step]) -> list[tuple[Any, ...]]:
    return [
        astuple(replace(step, reason=step.reason[:MAX_TEXT]) if step.reason else step)
        for step in trace
    ]


def _actors(trace: list[Step]) -> str:
    marks = ""
    for step in filter(acted, trace):
        marks += plugin_mark(step.plugin)
        if step.rule:
            marks += rule_mark(step.rule)
        if step.shadow and step.result in ("block", "ask"):
            marks += SHADOW_MARK
    return storable(marks)


def _decode(record: bytes) -> _Rest:
    try:
        return _REST.decode(record)
    except (ValueError, TypeError) as error:
        raise StoreError("it is corrupt", f"a row of hookgate_history: {error}") from None
