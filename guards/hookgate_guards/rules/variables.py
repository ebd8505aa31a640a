"""What a rule's expressions can read of an event."""

import math
import re
import sys
from typing import Any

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
    if issubclass(event_type, AfterToolCall):
        return _EVERY_HOOK | _TOOL | _RESULT
    if issubclass(event_type, ToolEvent):
        return _EVERY_HOOK | _TOOL
    if issubclass(event_type, MessageEvent):
        return _EVERY_HOOK | _MESSAGE | {"channel": _STRING}
    if issubclass(event_type, BeforeStop):
        return _EVERY_HOOK | _MESSAGE | {"attempt": cel.Type.INT}
    return _EVERY_HOOK


def values(event: Event, event_type: type[Event], *, with_labels: bool) -> dict[str, Any]:
    """The labels come from the store, so they are read only for a rule that uses them."""
    payload = event.payload
    variables: dict[str, Any] = {
        "payload": payload,
        "context": event.context,
        "conversation_id": event.conversation_id or "",
        "caller": event.caller,
    }
    if with_labels:
        variables["labels"] = sorted(event.labels)
    if event_type is not Event and isinstance(event, ToolEvent):
        variables |= {
            "tool_name": event.tool_name,
            "tool_kind": event.tool_kind,
            "parameters": event.parameters,
            "paths": event.paths,
            "urls": event.urls,
            "cwd": event.cwd or "",
            "result": payload.get("result"),
            "failed": event.failed,
        }
        # An unreadable command stays unbound, so that a rule about it fails.
        if event.command is not None or event.tool_kind != "shell":
            variables["command"] = event.command or ""
    elif issubclass(event_type, MessageEvent | BeforeStop):
        message = payload.get("message") or {}
        variables |= {"message": message, "text": message.get("text") or ""}
        if issubclass(event_type, BeforeStop):
            variables["attempt"] = int(payload["attempt"])
        else:
            variables["channel"] = payload.get("channel") or ""
    return {name: _for_cel(value) for name, value in variables.items()}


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
