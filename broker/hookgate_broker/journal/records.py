"""The decision log's format: one JSON object per line. `tail` streams the same lines."""

import re
import typing
import uuid
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from hookgate._protocol.decision import Failure, Outcome, Step
from hookgate_broker.masking import masked

VERSION = 1
MAX_LABEL = 256  # A conversation's id or a tool's name is cut to this many characters.


class _Record(Struct, tag_field="type", omit_defaults=True, gc=False):
    version: int
    time: datetime


class DecisionRecord(_Record, tag="decision"):
    """`payload` is the host's. `final_payload` is there if that was rewritten."""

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
    answer: Raw = Raw()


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
_TYPES = [kind.__struct_config__.tag for kind in typing.get_args(Record)]


class UnknownRecord(Struct):
    """A record of a type that a later release added. Readers skip it."""


to_lines = msgspec.json.Encoder().encode_lines

_OPENING = b'{"type":"'
_SURROGATE = re.compile(rb"\\u[dD]")
# An escaped backslash, a whole pair, or else a lone surrogate.
_ESCAPES = re.compile(rb"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u(d[89a-f][0-9a-f]{2})")
_MASK = uuid.uuid4().hex.encode()


class Torn(ValueError):
    """The start of a record whose writing was cut short. No host got that decision."""


class _Head(Struct):
    type: object = None
    version: object = None
    time: object = None


def parse(line: bytes) -> Record | UnknownRecord | None:
    """Reads a line without its ending. None is for JSON that does not claim to be a record."""
    try:
        head = decode(line, _Head)
    except RecursionError:
        raise ValueError("it is nested too deep") from None
    except msgspec.ValidationError:
        raise ValueError("it is not a JSON object") from None
    except msgspec.DecodeError as error:
        # A cut after a number's sign, point or exponent shows as such once a digit follows.
        if _OPENING.startswith(line[: len(_OPENING)]) and any(
            map(_ends_early, (line, line + b"0"))
        ):
            raise Torn("it was cut short while it was being written") from None
        problem = str(error).removeprefix("JSON is malformed: ")
        raise ValueError(f"it is not one JSON object on one line: {problem}") from None
    if head.type is None or head.version is None:
        return None
    if head.type not in _TYPES and head.time is not None:
        return UnknownRecord()
    if head.version != VERSION:
        raise ValueError(
            f"it is in version {head.version!r:.20} of the log's format, "
            f"and this hookgate reads version {VERSION}"
        )
    record: Record = decode(line, Record)
    return record


def _ends_early(line: bytes) -> bool:
    try:
        decode(line, _Head)
    except msgspec.DecodeError as error:
        return "truncated" in str(error)
    return False


def decode(line: bytes, kind: Any) -> Any:
    """msgspec refuses half an emoji even inside a Raw, so those are hidden while it reads."""
    if not _SURROGATE.search(line):
        return msgspec.json.decode(line, type=kind)
    hidden = _ESCAPES.sub(lambda match: _MASK + match[1] if match[1] else match[0], line)
    value = msgspec.json.decode(hidden, type=kind)
    for name in getattr(value, "__struct_fields__", ()):
        field = getattr(value, name)
        if isinstance(field, Raw) and field:
            setattr(value, name, Raw(bytes(field).replace(_MASK, rb"\u")))
        elif isinstance(field, str):
            setattr(value, name, field.replace(_MASK.decode(), r"\u"))
    return value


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
        for step in record.trace:
            if step.reason:
                record.trace = [_masked_step(each) for each in record.trace]
                break


def _masked_step(step: Step) -> Step:
    return replace(step, reason=masked(step.reason)) if step.reason else step
