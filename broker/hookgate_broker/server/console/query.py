"""Reads a request's message from a URL's query."""

from collections.abc import Iterable
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from hookgate.typos import unknown
from hookgate_broker.history.times import BadFilter

M = TypeVar("M", bound=Message)

_MAX_DIGITS = 15
_MAX_UINT32 = 2**32 - 1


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
