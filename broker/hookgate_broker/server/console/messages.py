"""The proto's messages as the console's JSON, and requests from a URL's query.

Protobuf's own JSON gives large numbers as strings and bytes in Base64, which a page would have to
undo. Here numbers are numbers, enums are our lower-case words, and bytes are the text they hold.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from hookgate_broker.errors import unknown
from hookgate_broker.history.times import BadFilter

M = TypeVar("M", bound=Message)

_MAX_DIGITS = 15
_MAX_UINT32 = 2**32 - 1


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


def from_query(kind: type[M], query: Iterable[tuple[str, str]]) -> M:
    """An empty value leaves its field unset. Raises BadFilter."""
    fields = kind.DESCRIPTOR.fields_by_name
    values: dict[str, object] = {}
    for name, written in query:
        if name not in fields:
            raise BadFilter(name[:80], unknown("filter", name, fields))
        if name in values:
            raise BadFilter(name, "give it only once")
        if written:
            values[name] = _parsed(fields[name], written)
    return kind(**values)


def _parsed(field: Any, written: str) -> object:
    if field.type == FieldDescriptor.TYPE_STRING:
        return written.encode(errors="replace").decode()
    if field.type == FieldDescriptor.TYPE_BOOL:
        if written not in ("true", "false"):
            raise BadFilter(field.name, "it must be true or false")
        return written == "true"
    if not (written.isascii() and written.isdecimal() and len(written) <= _MAX_DIGITS):
        raise BadFilter(field.name, "it must be a whole number")
    is_short = field.type == FieldDescriptor.TYPE_UINT32
    return min(int(written), _MAX_UINT32) if is_short else int(written)
