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
        alternatives = typing.get_args(annotation)
        if annotation is Any:
            properties[key] = {}
        elif type(None) in alternatives:
            present = _schema_of_field(alternatives[0])
            properties[key] = present | {"type": [present["type"], "null"]}
        else:
            properties[key] = _schema_of_field(annotation)
            required.append(key)
    if issubclass(view, events.Event):
        properties["context"] = {"type": ["object", "null"]}
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = required
    return schema


def _schema_of_field(annotation: Any) -> Schema:
    kind = typing.get_origin(annotation) or annotation
    if kind in _JSON_TYPES:
        return {"type": _JSON_TYPES[kind]}
    return schema_of(kind)  # A nested object with fields of its own, such as `Message`.
