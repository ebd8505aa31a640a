"""The decision log's format: one JSON object per line. `tail` streams the same lines."""

from datetime import datetime

import msgspec
from msgspec import Raw, Struct

from hookgate._decision import Failure, Outcome, Step

VERSION = 1


class _Record(Struct, tag_field="type", omit_defaults=True, gc=False):
    version: int
    time: datetime


class DecisionRecord(_Record, tag="decision"):
    """`payload` is the host's, and `final_payload` is there only if that was rewritten."""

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
    traceparent: str = ""
    payload: Raw = Raw()
    final_payload: Raw = Raw()


class ShadowRecord(_Record, tag="shadow"):
    """A step of a plugin in shadow mode that ended after the decision was made."""

    event_id: str
    hook: str
    conversation: str | None
    step: Step
    traceparent: str = ""


class AdminRecord(_Record, tag="admin"):
    admin: str
    action: str
    plugin: str | None = None
    detail: str = ""


Record = DecisionRecord | ShadowRecord | AdminRecord

to_lines = msgspec.json.Encoder().encode_lines


def one_line(payload: bytes) -> Raw:
    """Valid JSON has line breaks only between its tokens."""
    return Raw(payload.replace(b"\n", b" ").replace(b"\r", b" "))
