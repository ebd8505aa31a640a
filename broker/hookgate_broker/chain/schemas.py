"""Derives a payload's JSON Schema from the annotations of its class in `hookgate.events`."""

import typing
from typing import Any

from hookgate import events

Schema = dict[str, Any]

_JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    list: "array",
}


def schema_of(view: type) -> Schema:
    """A field is required unless its annotation is `Any` or allows None."""
    properties: Schema = {}
    required = []
    for name, annotation in typing.get_type_hints(view).items():
        key = getattr(view, name).key
        properties[key] = _schema_of_field(annotation)
        if annotation is not Any and type(None) not in typing.get_args(annotation):
            required.append(key)
    if issubclass(view, events.Event):
        properties["context"] = {"type": ["object", "null"]}
    return _object(properties, required)


def _schema_of_dict(typed_dict: Any) -> Schema:
    hints = typing.get_type_hints(typed_dict)
    properties = {key: _schema_of_field(annotation) for key, annotation in hints.items()}
    return _object(properties, [key for key in hints if key in typed_dict.__required_keys__])


def _object(properties: Schema, required: list[str]) -> Schema:
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    return schema


def _schema_of_field(annotation: Any) -> Schema:
    if annotation is Any:
        return {}
    arguments = typing.get_args(annotation)
    if type(None) in arguments:
        present = _schema_of_field(arguments[0])
        return present | {"type": [present["type"], "null"]}
    kind = typing.get_origin(annotation) or annotation
    if kind is list and typing.is_typeddict(arguments[0]):
        return {"type": "array", "items": _schema_of_dict(arguments[0])}
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    return schema_of(kind)  # A nested object with fields of its own, such as `Message`.
