"""Shows Python values to plugins as JSON, and carries their edits back.

Plugins see a value's data, or the value is refused. They never see a mere description of data.
"""

import collections
import contextlib
import copy
import decimal
import enum
import inspect
import io
import json
import math
import os
import re
from collections.abc import AsyncIterator, Iterator, Mapping, MappingView, Sequence, Set
from pathlib import PurePath
from typing import Any

from hookgate._protocol import fast_json
from hookgate.adapters.base import objects

_EXACT = (str, int, bool, type(None))
_MAX_OBJECT_DEPTH = 8  # Plain objects within each other. A property can make them without end.


class Role(enum.Enum):
    """What a value is to a tool call, which decides how much of it plugins must see."""

    ARGUMENT = enum.auto()  # A model may have chosen it. It may be, or hold, a resource.
    MODEL_ARGUMENT = enum.auto()  # A model chose it, so a masked secret in it is shown too.
    CONTEXT = enum.auto()  # The program chose it, so nothing in it is a reason to refuse.
    RESULT = enum.auto()  # A model may read all of it.


class Hidden(ValueError):
    """A value has data that plugins cannot be shown."""


def shown(value: Any, role: Role = Role.ARGUMENT) -> Any:
    """The value as JSON values, which share nothing with it. Raises Hidden."""
    return _View(role).show_whole(value)


class Snapshot:
    """A result as plugins are shown it, with a way to tell whether it has changed since.

    A property may give a new value each time, as a clock does. So only stored data is compared.
    """

    def __init__(self, result: Any) -> None:
        self._result = result
        view = _View(Role.RESULT)
        self.shown = view.show_whole(result)
        self._is_plain = not view.met_an_object
        self._stored = self.shown if self._is_plain else _stored(result)

    def is_current(self) -> bool:
        if self._is_plain:  # Encoding it as it is takes a tenth of the time of a walk.
            with contextlib.suppress(TypeError, ValueError, RecursionError):
                return same(self._result, self._stored)
        return self.holds(self._result)

    def holds(self, result: Any) -> bool:
        """Whether another result has the data that this one had."""
        try:
            return same(_stored(result), self._stored)
        except Hidden:
            return False


def _stored(result: Any) -> Any:
    return _View(Role.RESULT, computed=False).show_whole(result)


class _View:
    """One walk over a value. Without `computed`, it leaves out all properties."""

    def __init__(self, role: Role, computed: bool = True) -> None:
        self.met_an_object = False  # Whether the value is more than plain JSON.
        self._computed = computed
        self._shows_secrets = role is Role.MODEL_ARGUMENT
        self._role = Role.ARGUMENT if role is Role.MODEL_ARGUMENT else role
        self._within: list[object] = []  # The plain objects around the current value.

    def show_whole(self, value: Any) -> Any:
        try:
            return self.show(value)
        except RecursionError:
            raise Hidden("a value holds itself, or is too deep") from None

    def show(self, value: Any) -> Any:
        if type(value) in _EXACT:
            return value
        if type(value) is dict:
            return self._mapping(value)
        if type(value) is list:
            return [self.show(item) for item in value]
        if type(value) is float and math.isfinite(value):
            return value
        return self._other(value)

    def _other(self, value: Any) -> Any:
        self.met_an_object = True
        if isinstance(value, enum.Enum):
            return self.show(value.value)
        if objects.is_code(value):
            return _name(value)
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, decimal.Decimal) and not value.is_finite():
            return self._not_finite(str(value))
        if self._shows_secrets and objects.is_secret(value):
            return self.show(value.get_secret_value())
        if objects.is_text(value):
            return str(value)
        if isinstance(value, re.Pattern):
            return self.show(value.pattern)
        if isinstance(value, io.StringIO | io.BytesIO) and not value.closed:
            return self.show(value.getvalue())
        if not isinstance(value, Mapping):
            fields = objects.record_fields(value, computed=self._computed)
            if fields:
                return self._record(value, fields)
        if isinstance(value, str | int | float | bytes | dict | list | tuple):
            # A subclass may keep more data beside the value.
            extra = objects.public_attributes(value)
            if extra and vars(value) is not value:
                return {"value": self._built_in(value), **self._inside(value, extra)}
        return self._built_in(value)

    def _record(self, record: Any, fields: dict[str, Any]) -> dict[str, Any]:
        """The program chose a field's default, so a default is no reason to refuse an argument."""
        defaults = objects.defaulted_fields(record) if self._role is Role.ARGUMENT else set()
        return {
            name: shown(item, Role.CONTEXT) if name in defaults else self.show(item)
            for name, item in fields.items()
        }

    def _built_in(self, value: Any) -> Any:
        if isinstance(value, str):
            text = str.__str__(value)
            if str(value) != text and self._role is not Role.CONTEXT:
                raise _hidden(value, "which has two different texts")
            return text
        if isinstance(value, int):
            return int.__int__(value)
        if isinstance(value, float):
            number = float.__float__(value)
            return number if math.isfinite(number) else self._not_finite(json.dumps(number))
        if isinstance(value, bytes | bytearray | memoryview):
            # Base64 would hide a command from its guards. Escapes would swell a binary result.
            errors = "surrogateescape" if self._role is Role.ARGUMENT else "replace"
            return bytes(value).decode(errors=errors)
        if isinstance(value, collections.UserString):
            return self.show(value.data)
        if isinstance(value, Mapping):
            return self._mapping(value)
        if isinstance(value, Sequence | Set | MappingView):
            return [self.show(item) for item in value]  # type: ignore[union-attr]
        return self._object(value)

    def _mapping(self, value: Mapping[Any, Any]) -> dict[str, Any]:
        items = {str(self.show(key)): self.show(value[key]) for key in list(value)}
        if len(items) != len(value) and self._role is not Role.CONTEXT:
            raise Hidden(f"two keys of a {type(value).__name__} read the same as text")
        return items

    def _object(self, value: Any) -> Any:
        is_result = self._role is Role.RESULT
        if self._role is Role.CONTEXT or any(value is outer for outer in self._within):
            return _name(value)
        if hasattr(value, "__array__") and hasattr(value, "to_dict"):  # A table, as in pandas.
            return self.show(value.to_dict())
        if hasattr(value, "tolist"):  # An array or a number, as in NumPy.
            return self.show(value.tolist())
        is_generator = inspect.isgenerator(value) or inspect.isasyncgen(value)
        if not is_result and not is_generator and objects.is_resource(value):
            return _name(value)
        if isinstance(value, Iterator | AsyncIterator):
            raise _hidden(value, "which is an iterator, not a list")
        attributes = objects.attributes(value, computed=is_result and self._computed)
        if attributes is None:
            return self._unreadable(value, "whose data cannot be read")
        return self._inside(value, attributes) if attributes else _name(value)

    def _inside(self, value: object, attributes: dict[str, Any]) -> dict[str, Any]:
        if any(value is outer for outer in self._within):
            return {}
        if len(self._within) == _MAX_OBJECT_DEPTH:
            return {"value": self._unreadable(value, "which lies too deep within other objects")}
        self._within.append(value)
        items = self._mapping(attributes)
        self._within.pop()
        return items

    def _not_finite(self, text: str) -> str:
        """A guard's limit on an argument cannot be trusted to stop a word such as "NaN"."""
        if self._role is Role.ARGUMENT and not self._within:
            raise Hidden(f"{text} is not a finite number")
        return text

    def _unreadable(self, value: object, why: str) -> str:
        """The workings of an object that a tool is given are the program's own."""
        if self._role is Role.CONTEXT or (self._role is Role.ARGUMENT and self._within):
            return _name(value)
        raise _hidden(value, why)


def _hidden(value: object, why: str) -> Hidden:
    return Hidden(f"plugins cannot be shown a {type(value).__name__}, {why}")


def _name(value: object) -> str:
    named = value if isinstance(value, type) or inspect.isroutine(value) else type(value)
    return f"<{getattr(named, '__qualname__', 'function')}>"


def same(one: Any, other: Any) -> bool:
    """For JSON values. Unlike `==`, this tells 1 from 1.0 and from true."""
    return one is other or fast_json.encode(one) == fast_json.encode(other)


def edited(original: Any, new: Any, role: Role = Role.ARGUMENT) -> Any:
    """`original`, with the edits that make it show as `new`. What they leave is the same object.

    Raises ValueError if they changed something that JSON cannot rebuild.
    """
    before = shown(original, role)
    if same(before, new):
        return original
    if isinstance(original, Mapping) and isinstance(new, dict):
        keys = {str(shown(key, role)): key for key in original}
        return {
            keys.get(name, name): edited(original[keys[name]], item, role) if name in keys else item
            for name, item in new.items()
        }
    if type(original) in (list, tuple) and isinstance(new, list) and len(new) == len(original):
        return type(original)(edited(*pair, role) for pair in zip(original, new, strict=True))
    if isinstance(original, PurePath) and isinstance(new, str):
        return type(original)(new)
    if isinstance(original, str | int | float | list | dict | None) and before == original:
        return new
    if isinstance(before, dict) and isinstance(new, dict) and before.keys() == new.keys():
        changes = {
            name: edited(getattr(original, name), item, role)
            for name, item in new.items()
            if not same(before[name], item) and _is_stored(original, name)
        }
        record = _with(original, changes)
        if same(shown(record, role), new):  # What is computed may not take the edit.
            return record
    raise ValueError(f"a {type(original).__name__} cannot be rebuilt from the new value")


def _is_stored(record: object, name: str) -> bool:
    is_computed = isinstance(getattr(type(record), name, None), property) or name == "__str__"
    return not is_computed and hasattr(record, name)


def _with(record: Any, changes: dict[str, Any]) -> Any:
    if hasattr(type(record), "model_computed_fields"):  # A Pydantic model.
        return record.model_copy(update=changes)
    try:
        record = copy.copy(record)
        for name, item in changes.items():
            object.__setattr__(record, name, item)  # It may be frozen.
    except (TypeError, AttributeError):
        raise ValueError(f"a {type(record).__name__} cannot be copied and changed") from None
    return record
