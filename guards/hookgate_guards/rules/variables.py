"""What a rule's expressions can read of an event."""

import math
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from cel_expr_python import cel  # type: ignore[import-untyped]

from hookgate.events import EVENT_TYPES, AfterToolCall, BeforeStop, Event, MessageEvent, ToolEvent
from hookgate_guards._base.entry import Entry

_STRING = cel.Type.STRING
_STRINGS = cel.Type.List(_STRING)
_OBJECT = cel.Type.Map(_STRING, cel.Type.DYN)
_EVERY_HOOK = {
    "payload": _OBJECT,
    "context": _OBJECT,
    "conversation_id": _STRING,
    "caller": _STRING,
    "labels": _STRINGS,
}
_TOOL = {
    "tool_name": _STRING,
    "tool_kind": _STRING,
    "parameters": _OBJECT,
    "command": _STRING,
    "paths": _STRINGS,
    "urls": _STRINGS,
    "cwd": _STRING,
}
_RESULT = {"result": cel.Type.DYN, "failed": cel.Type.BOOL}
_MESSAGE = {"message": _OBJECT, "text": _STRING}

# The library ends a string at a NUL, which would hide the rest, and refuses half an emoji.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def event_type_of(hook: str, entry: Entry) -> type[Event]:
    return Event if hook in entry.custom_hooks else EVENT_TYPES[hook]


def declarations(event_type: type[Event]) -> dict[str, Any]:
    """The variables that a rule may use on events of a type, with their CEL types."""
    return _EVERY_HOOK | _group_of(event_type).types


def values(event: Event, event_type: type[Event], *, with_labels: bool) -> dict[str, Any]:
    """The labels come from the store, so they are read only for a rule that uses them."""
    variables: dict[str, Any] = {
        "payload": event.payload,
        "context": event.context,
        "conversation_id": event.conversation_id or "",
        "caller": event.caller,
    }
    if with_labels:
        variables["labels"] = sorted(event.labels)
    variables |= _group_of(event_type).read(event)
    return {name: _for_cel(value) for name, value in variables.items()}


class _Group(NamedTuple):
    """The variables that only some types of event have: their CEL types, and how to read them."""

    types: dict[str, Any]
    read: Callable[[Any], dict[str, Any]]


def _of_tool(event: ToolEvent) -> dict[str, Any]:
    variables = {
        "tool_name": event.tool_name,
        "tool_kind": event.tool_kind,
        "parameters": event.parameters,
        "paths": event.paths,
        "urls": event.urls,
        "cwd": event.cwd or "",
        "result": event.payload.get("result"),
        "failed": event.failed,
    }
    # An unreadable command stays unbound, so that a rule about it fails.
    if event.command is not None or event.tool_kind != "shell":
        variables["command"] = event.command or ""
    return variables


def _of_message(event: Event) -> dict[str, Any]:
    return _message_and_text(event) | {"channel": event.payload.get("channel") or ""}


def _of_stop(event: Event) -> dict[str, Any]:
    return _message_and_text(event) | {"attempt": int(event.payload["attempt"])}


def _message_and_text(event: Event) -> dict[str, Any]:
    message = event.payload.get("message") or {}
    return {"message": message, "text": message.get("text") or ""}


# The first type that fits an event counts.
_GROUPS = {
    AfterToolCall: _Group(_TOOL | _RESULT, _of_tool),
    ToolEvent: _Group(_TOOL, _of_tool),
    MessageEvent: _Group(_MESSAGE | {"channel": _STRING}, _of_message),
    BeforeStop: _Group(_MESSAGE | {"attempt": cel.Type.INT}, _of_stop),
    Event: _Group({}, lambda _: {}),
}


def _group_of(event_type: type[Event]) -> _Group:
    return next(group for base, group in _GROUPS.items() if issubclass(event_type, base))


def _for_cel(value: Any) -> Any:
    """The nearest value that CEL can hold. Any other would make its whole object an error."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd") if value.isascii() else _NOT_TEXT.sub("\ufffd", value)
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return float(value)
    if isinstance(value, dict):
        return {_for_cel(key): _for_cel(item) for key, item in value.items()}
    return list(map(_for_cel, value)) if isinstance(value, list) else value
