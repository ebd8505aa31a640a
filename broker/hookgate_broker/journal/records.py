"""The decision log's format: one JSON object per line. `tail` streams the same lines."""

from datetime import datetime

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from hookgate._protocol.decision import Failure, Note, Outcome, Step
from hookgate_broker.masking import masked

VERSION = 1
BROKER_CALLER = "(broker)"  # The host of the broker's own events. No credential has this name.
MAX_LABEL = 256  # A conversation's id or a tool's name is cut to this many characters.


class _Record(Struct, tag_field="type", omit_defaults=True, gc=False):
    """What every line of the log has, beside its `type`."""

    version: int
    time: datetime


class RuleName(Struct, frozen=True, gc=False):
    """One plugin's rule. It is None for an ask that named none."""

    plugin: str
    rule: str | None


class DecisionRecord(_Record, tag="decision"):
    """One event's decision. `payload` is the host's. After a rewrite there is a `final_payload`."""

    event_id: str
    hook: str
    host: str
    conversation: str | None
    outcome: Outcome
    reason: str
    plugin: str | None
    failure: Failure | None
    rewritten: bool
    microseconds: int
    trace: list[Step]
    tool: str | None = None
    agent: str | None = None  # The payload's `context.host`, such as "codex".
    summary: str = ""
    traceparent: str = ""
    rule: str | None = None
    notes: tuple[Note, ...] = ()
    asks: tuple[RuleName, ...] = ()  # A step names only the first rule of a handler that asks.
    approval_id: str | None = None
    approved_by: str | None = None
    # For the guards' new look at a call whose host has waited: the id of the event that asked.
    resumes: str | None = None
    payload: Raw = Raw()
    final_payload: Raw = Raw()
    answer: Raw = Raw()


class ShadowRecord(_Record, tag="shadow"):
    """A step of a plugin in shadow mode that ended after the decision was made."""

    event_id: str
    hook: str
    conversation: str | None
    step: Step
    traceparent: str = ""


class AdminRecord(_Record, tag="admin"):
    """Something that an admin did, or that happened to the log itself."""

    admin: str
    action: str
    plugin: str | None = None
    detail: str = ""


class ApprovalRecord(_Record, tag="approval"):
    """Something that happened to an approval or a grant, or the answer to a host's own prompt.

    `event_id` is that of the event that asked. docs/approvals.md lists the actions.
    """

    action: str
    host: str
    approval_id: str | None = None
    event_id: str = ""
    hook: str = ""
    conversation: str | None = None
    tool: str | None = None
    summary: str = ""
    rules: tuple[RuleName, ...] = ()
    approver: str | None = None
    comment: str = ""
    still_open: bool = False  # After an answer: whether it needs another approver.


Record = DecisionRecord | ShadowRecord | AdminRecord | ApprovalRecord


to_lines = msgspec.json.Encoder().encode_lines


def one_line(payload: bytes) -> Raw:
    """Valid JSON has line breaks only between its tokens."""
    return Raw(payload.replace(b"\n", b" ").replace(b"\r", b" "))


def step_key(step: Step) -> tuple[str, str, bool]:
    """Tells a step from the others of its event, so that a shadow record finds its place."""
    return step.plugin, step.handler, step.second_look


def acted(step: Step) -> bool:
    """Whether the handler gave a verdict, rewrote or failed."""
    return step.result not in ("no_opinion", "not_reached", "not_awaited")


def mask_reasons(record: Record) -> None:
    """Changes the record, but not the steps that it shares with the host's decision."""
    if isinstance(record, ShadowRecord):
        record.step = _masked_step(record.step)
    elif isinstance(record, DecisionRecord):
        if record.reason:
            record.reason = masked(record.reason)
        if record.notes:
            record.notes = tuple(Note(note.plugin, masked(note.text)) for note in record.notes)
        for step in record.trace:
            if step.reason:
                record.trace = [_masked_step(each) for each in record.trace]
                break


def _masked_step(step: Step) -> Step:
    return replace(step, reason=masked(step.reason)) if step.reason else step
