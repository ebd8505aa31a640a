"""What kind of thing a Python object is, and where it keeps its data."""

import contextlib
import dataclasses
import datetime
import decimal
import fractions
import functools
import inspect
import ipaddress
import itertools
import logging
import threading
import types
import uuid
from typing import Any

_TEXT = (
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo, uuid.UUID),
    *(decimal.Decimal, fractions.Fraction, complex, range, slice, types.EllipsisType),
    *(ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network, ipaddress.IPv6Network),
)
_CODE = (
    *(type, types.GenericAlias, types.UnionType, types.ModuleType, functools.partial),
    *(logging.Logger, logging.LoggerAdapter, itertools.count),
    *(type(threading.Lock()), type(threading.RLock())),
)
_PROPERTIES = (property, functools.cached_property)
_IMMUTABLE_TYPE = 1 << 8  # A flag of the types that are written in C.


def is_text(value: object) -> bool:
    """Whether `str` gives all of its data, or all that its owner means anyone to see."""
    return isinstance(value, _TEXT) or _is_pydantic(value, "unicode_string") or is_secret(value)


def is_secret(value: object) -> bool:
    """Whether it is a value that Pydantic masks, such as a SecretStr."""
    return _is_pydantic(value, "get_secret_value")


def _is_pydantic(value: object, method: str) -> bool:
    kind = type(value)
    return hasattr(kind, method) and kind.__module__.startswith("pydantic")


def is_code(value: object) -> bool:
    """Whether it is a part of the program, and not data."""
    return isinstance(value, _CODE) or inspect.isroutine(value)


def is_resource(value: object) -> bool:
    """Whether it is something to use, such as a connection, a client, a file or a lock."""
    return any(hasattr(type(value), name) for name in ("close", "aclose", "__exit__", "__aexit__"))


def record_fields(value: Any, *, computed: bool) -> dict[str, Any] | None:
    """The data of a dataclass, a Pydantic model or a msgspec struct. None for anything else."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(value)]
        extra = public_attributes(value)
    elif hasattr(kind, "model_computed_fields"):
        names = [*kind.model_fields, *(kind.model_computed_fields if computed else ())]
        extra = value.model_extra or {}
    elif hasattr(kind, "__struct_fields__"):
        names = list(kind.__struct_fields__)
        extra = public_attributes(value)
    else:
        return None
    return {name: getattr(value, name) for name in names if hasattr(value, name)} | extra


def defaulted_fields(record: Any) -> set[str]:
    """The fields of a dataclass or a Pydantic model that hold their declared default itself."""
    if dataclasses.is_dataclass(record):
        defaults = {field.name: field.default for field in dataclasses.fields(record)}
    else:
        fields = getattr(type(record), "model_fields", {})
        defaults = {name: field.default for name, field in fields.items()}
    return {name for name, default in defaults.items() if getattr(record, name, None) is default}


def public_attributes(value: object) -> dict[str, Any]:
    held = getattr(value, "__dict__", {})
    return {name: item for name, item in held.items() if not name.startswith("_")}


def attributes(value: object, *, computed: bool) -> dict[str, Any] | None:
    """All that a plain object holds, or None if some of it is out of Python's sight.

    `computed` adds its public properties, and the text that it gives for itself.
    """
    found: dict[str, Any] = {}
    for kind in reversed(type(value).__mro__[:-1]):
        if _is_written_in_c(kind):
            return None
        for name, member in vars(kind).items():
            if _is_data(name, member, computed):
                # A slot may be empty, and a property that raises gives nobody anything.
                with contextlib.suppress(Exception):
                    found[name] = getattr(value, name)
    found |= getattr(value, "__dict__", {})
    if isinstance(value, BaseException):
        found["args"] = value.args
    if computed and any(map(inspect.isfunction, (type(value).__str__, type(value).__repr__))):
        found["__str__"] = str(value)
    return found


def _is_written_in_c(kind: type) -> bool:
    if kind is types.SimpleNamespace or issubclass(kind, BaseException):
        return False  # Their data is in attributes all the same.
    if kind.__module__ == "typing":
        return False  # Generic and Protocol hold none.
    return bool(kind.__flags__ & _IMMUTABLE_TYPE) or inspect.isbuiltin(vars(kind).get("__new__"))


def _is_data(name: str, member: object, computed: bool) -> bool:
    """Whether a member of a class stands for data of its instances."""
    if isinstance(member, types.MemberDescriptorType):  # A slot.
        return not name.startswith("__")
    if name.startswith("_"):
        return False
    if isinstance(member, _PROPERTIES):
        return computed
    return not callable(member) and not hasattr(member, "__get__")
