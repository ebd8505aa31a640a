"""The proto's messages as JSON, for the console's pages and the commands' `--json`.

Protobuf's own JSON gives large numbers as strings and bytes in Base64, which a reader would have to
undo. Here numbers are numbers, enums are our lower-case words, and bytes are the text they hold.
"""

from typing import Any

from google.protobuf.message import Message


def to_json(message: Message) -> dict[str, Any]:
    """Every field is present. One that can be unset, and is, has the value None."""
    return {field.name: _field(message, field) for field in message.DESCRIPTOR.fields}


def _field(message: Message, field: Any) -> Any:
    if field.has_presence and not message.HasField(field.name):
        return None
    value = getattr(message, field.name)
    if isinstance(value, Message | str | bytes | int | float):
        return _value(field, value)
    return [_value(field, each) for each in value]


def _value(field: Any, value: Any) -> Any:
    if isinstance(value, Message):
        return to_json(value)
    if isinstance(value, bytes):
        return value.decode()
    if field.enum_type is None:
        return value
    # The name of value 0 is PREFIX_UNSPECIFIED, and the others have the same prefix.
    names = field.enum_type.values_by_number
    prefix = names[0].name.removesuffix("UNSPECIFIED")
    return names[value].name.removeprefix(prefix).lower() if value else ""
