"""Reads the decision log: one line at a time, or everything about one event."""

import os
import re
import typing
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from hookgate._protocol import fast_json
from hookgate_broker.journal import decision_log
from hookgate_broker.journal.records import VERSION, DecisionRecord, Record, ShadowRecord, step_key

_TYPES = [kind.__struct_config__.tag for kind in typing.get_args(Record)]
_OPENING = b'{"type":"'
_SURROGATE = re.compile(rb"\\u[dD]")
# An escaped backslash, a whole pair, or else a lone surrogate.
_ESCAPES = re.compile(rb"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u(d[89a-f][0-9a-f]{2})")
_MASK = uuid.uuid4().hex.encode()


class UnknownRecord(Struct):
    """A record of a type that a later release added. Readers skip it."""


class Torn(ValueError):
    """The start of a record whose writing was cut short. No host got that decision."""


class _Head(Struct):
    """The fields that tell what kind of line this is, whatever else it holds."""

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
        if _is_torn(line):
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


def _is_torn(line: bytes) -> bool:
    begins_as_a_record = _OPENING.startswith(line[: len(_OPENING)])
    # A cut after a number's sign, point or exponent shows as a cut only once a digit follows.
    return begins_as_a_record and (_ends_early(line) or _ends_early(line + b"0"))


def _ends_early(line: bytes) -> bool:
    try:
        decode(line, _Head)
    except msgspec.DecodeError as error:
        return "truncated" in str(error)
    return False


def decode(line: bytes, kind: Any) -> Any:
    """Decodes JSON that may hold a lone surrogate, such as half an emoji.

    msgspec refuses those even inside a Raw, so each is replaced by a mask while it reads.
    """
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


def find_event(
    path: Path, event_id: str, on_bad_line: Callable[[str], None]
) -> DecisionRecord | None:
    """An event's record, from the log or its rotated files. Raises OSError for an unreadable one.

    The steps of plugins in shadow mode that ended after the decision are put in their places.
    """
    late = {}
    # After logrotate has moved the log, there is no new one until the next write.
    existing = [file for file in decision_log.files(path) if os.path.exists(file)]
    for file in existing or [path]:
        found = None
        for record in _about(file, event_id, on_bad_line):
            if isinstance(record, DecisionRecord):
                found = record
            else:
                late[step_key(record.step)] = record.step
        if found:
            found.trace = [late.get(step_key(step), step) for step in found.trace]
            return found
    return None


def _about(
    file: Path, event_id: str, on_bad_line: Callable[[str], None]
) -> Iterator[DecisionRecord | ShadowRecord]:
    quoted = fast_json.encode(event_id)
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if quoted not in line:
                continue
            try:
                record = parse(line.decode("utf-8-sig", "replace").strip().encode())
            except ValueError as error:
                on_bad_line(f"{file}:{number}: {error}")
                continue
            if isinstance(record, DecisionRecord | ShadowRecord) and record.event_id == event_id:
                yield record
