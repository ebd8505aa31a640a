"""Hooks, as data."""

import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn

import fastjsonschema

from hookgate import events
from hookgate._errors import InvalidEvent

Schema = dict[str, Any]


@dataclass(frozen=True)
class Hook:
    """A hook without verdicts is a notification."""

    name: str
    schema: Schema
    rewritable: str | None = None
    verdicts: frozenset[str] = frozenset()
    match: str | None = None
    has_tool: bool = False
    _validate: Callable[[object], object] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        validate = fastjsonschema.compile(self.schema, handlers=_NoFetching(), use_default=False)
        object.__setattr__(self, "_validate", validate)

    def validate(self, payload: object) -> None:
        try:
            if self.name not in BUILT_IN:
                _validate_common(payload)
            self._validate(payload)
        except fastjsonschema.JsonSchemaValueException as error:
            problem = error.message.replace("data", "payload", 1)
            raise InvalidEvent(f"{self.name}: {problem[:500]}") from None
        except (ArithmeticError, RecursionError, TypeError, ValueError) as error:
            raise InvalidEvent(
                f"{self.name}: the schema cannot judge this payload: {error}"
            ) from None


class _NoFetching(dict[str, Callable[[str], NoReturn]]):
    """Stands for every URL scheme, so that a schema's $ref never reads a file or the network."""

    def __contains__(self, scheme: object) -> bool:
        return True

    def __getitem__(self, scheme: str) -> NoReturn:
        raise ValueError("$ref may only point inside the schema")


_JSON_TYPES = {str: "string", dict: "object", list: "array"}


def _schema(view: type) -> Schema:
    properties: Schema = {}
    required = []
    for name, annotation in typing.get_type_hints(view).items():
        key = getattr(view, name).key
        optional = type(None) in typing.get_args(annotation)
        kind = typing.get_args(annotation)[0] if optional else annotation
        if kind is Any:
            properties[key] = {}
            continue
        if kind is events.Message:
            properties[key] = _schema(kind)
        else:
            json_type = _JSON_TYPES[typing.get_origin(kind) or kind]
            properties[key] = {"type": [json_type, "null"] if optional else json_type}
        if not optional:
            required.append(key)
    if issubclass(view, events.Event):
        properties["context"] = {"type": ["object", "null"]}
    return {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )


def _built_in(name: str, rewritable: str | None, verdicts: str, match: str | None) -> Hook:
    view = events.EVENT_TYPES[name]
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": name,
        "description": view.__doc__,
        **_schema(view),
    }
    has_tool = issubclass(view, events.ToolEvent)
    return Hook(name, schema, rewritable, frozenset(verdicts.split()), match, has_tool)


# A custom hook's payload is an object too, with the fields that every event has.
_validate_common = fastjsonschema.compile(_schema(events.Event))

BUILT_IN = {
    row[0]: _built_in(*row)
    for row in [
        ("before_tool_call", "parameters", "block ask", "toolName"),
        ("after_tool_call", "result", "block", "toolName"),
        ("message_received", "message", "block answer", "channel"),
        ("message_sending", "message", "block", "channel"),
        ("message_sent", None, "", "channel"),
        ("conversation_binding_resolved", None, "", "channelId"),
        ("session_start", None, "", None),
        ("session_end", None, "", None),
    ]
}
