"""Shows Python values to plugins as JSON, and carries their edits back."""

import copy
import dataclasses
import enum
import os
from collections.abc import Mapping, Set
from pathlib import PurePath
from typing import Any

from hookgate import _json

_SCALARS = (str, int, float, bool, type(None))


def shown(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, enum.Enum):
        return shown(value.value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")  # Base64 would hide a command from its guards.
    if isinstance(value, list | tuple | Set):
        return [shown(item) for item in value]
    if (fields := _fields(value)) is not None:
        return {str(key): shown(item) for key, item in fields.items()}
    return str(value)


def edited(original: Any, new: Any) -> Any:
    """`original`, with the edits that made `new` of what was shown. What they left is the same
    object. Raises ValueError if they changed something that JSON cannot rebuild."""
    before = shown(original)
    if _json.encode(before) == _json.encode(new):
        return original
    fields = _fields(original)
    if fields is not None and isinstance(new, dict):
        keys = {str(key): key for key in fields}
        items: dict[Any, Any] = {
            keys.get(name, name): edited(fields[keys[name]], item) if name in keys else item
            for name, item in new.items()
        }
        if isinstance(original, Mapping):
            return items
        if items.keys() == fields.keys():
            record = _with(original, items)
            if shown(record) == shown(items):  # A computed field may not take the edit.
                return record
    elif type(original) in (list, tuple) and isinstance(new, list) and len(new) == len(original):
        return type(original)(map(edited, original, new))
    elif isinstance(original, PurePath) and isinstance(new, str):
        return type(original)(new)
    elif before == original:
        return new
    raise ValueError(f"a {type(original).__name__} cannot be rebuilt from the new value")


def _fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(type(value)):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_computed_fields"):  # A Pydantic model.
        names = [*type(value).model_fields, *type(value).model_computed_fields]
        held = {name: getattr(value, name) for name in names if hasattr(value, name)}
        return held | (value.model_extra or {})
    return None


def _with(record: Any, items: dict[str, Any]) -> Any:
    if dataclasses.is_dataclass(type(record)):
        record = copy.copy(record)
        for name, item in items.items():
            object.__setattr__(record, name, item)  # It may be frozen.
        return record
    computed = type(record).model_computed_fields
    return record.model_copy(update={key: items[key] for key in items if key not in computed})
