"""Shows plugins the arguments that a LangChain tool will really run with.

LangChain validates a model's arguments inside the tool, after all middleware. Validation converts
types, fills in defaults and runs the tool's own validators. So the middleware validates a copy
first, and shows plugins that. The tool still gets the model's own arguments, so that no validator
changes a value twice.
"""

import functools
from copy import deepcopy
from decimal import Decimal
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel, create_model

from hookgate.adapters.base import values
from hookgate.adapters.base.ruling import cannot_rewrite
from hookgate.adapters.base.tool_call import Blocked, shown_or_blocked
from hookgate.adapters.base.values import Role

Arguments = dict[str, Any]


def as_validated(tool: BaseTool | None, given: Arguments) -> Arguments:
    """What the tool makes of `given`, as JSON values. Raises Blocked if that cannot be shown."""
    if tool is None or not _is_model(tool.tool_call_schema):
        return given  # LangChain passes arguments on as they are when the schema is a dict.
    # A validator may need an injected argument, which does not exist yet. The schema that the
    # model was given has no such validators, and still has the types and the defaults.
    for schema in (_own_schema(tool), tool.tool_call_schema):
        try:
            first = _validate(schema, given)
            second = _validate(schema, given)
        except Exception:
            continue
        names = _fields(tool.tool_call_schema).keys()
        shown = _stable(_show_model(given, first, names), _show_model(given, second, names), given)
        return dict(shown)
    return given  # The tool rejects them too, and tells the model why.


def with_rewrite(
    tool: BaseTool | None, given: Arguments, shown: Arguments, rewritten: Arguments
) -> Arguments:
    """`given`, with the edits that turned `shown` into `rewritten`.

    Raises Blocked unless the tool will make exactly `rewritten` of them, which is what guards saw.
    """
    arguments = {}
    for key, value in rewritten.items():
        if key not in shown or not values.same(value, shown[key]):
            arguments[key] = value
        elif key in given:
            arguments[key] = given[key]
    for key, value in as_validated(tool, arguments).items():
        # An empty default, in place of a removed argument, holds nothing for a guard to stop.
        differs = value != rewritten[key] if key in rewritten else bool(value)
        if differs:
            raise Blocked(cannot_rewrite(f"the tool's validation would change it again: {key}"))
    return arguments


def _own_schema(tool: BaseTool) -> Any:
    """The schema that the tool validates with, less the arguments that LangChain injects."""
    schema: Any = tool.args_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return schema
    injected = schema.model_fields.keys() - _fields(tool.tool_call_schema).keys()
    return _with_optional(schema, frozenset(injected)) if injected else schema


@functools.lru_cache(maxsize=1024)
def _with_optional(schema: type[BaseModel], names: frozenset[str]) -> Any:
    fields: dict[str, Any] = dict.fromkeys(names, (Any, None))
    return create_model(schema.__name__, __base__=schema, **fields)


def _is_model(kind: object) -> bool:
    """Whether it is a model class of Pydantic 2, or of Pydantic 1."""
    return isinstance(kind, type) and hasattr(kind, "parse_obj")


def _fields(schema: Any) -> dict[str, Any]:
    return dict(schema.model_fields if issubclass(schema, BaseModel) else schema.__fields__)


def _validate(schema: Any, given: Arguments) -> Any:
    copy = deepcopy(given)  # A validator may edit its input.
    return schema.model_validate(copy) if issubclass(schema, BaseModel) else schema.parse_obj(copy)


def _show_model(given: Arguments, valid: Any, names: Any) -> Arguments:
    """A validated model, under the keys that the call used. Unknown keys stay as they came."""
    shown = dict(given)
    for name, field in _fields(type(valid)).items():
        if name not in names:
            continue
        key = name if name in given and field.alias not in given else field.alias or name
        value = getattr(valid, name)
        if key in given:
            shown[key] = _show(given[key], value)
        else:
            shown[key] = values.shown(value, Role.CONTEXT)  # A default.
    return shown


def _show(given: Any, valid: Any) -> Any:
    if isinstance(given, dict) and _is_model(type(valid)) and not hasattr(valid, "root"):
        return _show_model(given, valid, _fields(type(valid)).keys())
    if isinstance(given, list) and isinstance(valid, list | tuple) and len(given) == len(valid):
        return list(map(_show, given, valid))
    if isinstance(valid, Decimal) and type(given) in (int, float) and valid == Decimal(str(given)):
        return given  # It stays a number, and does not become text.
    return shown_or_blocked(valid, Role.MODEL_ARGUMENT)


def _stable(first: Any, second: Any, given: Any) -> Any:
    """Leaves out what each validation makes anew, such as a random id or the time.

    The tool will make yet another value. If the call gave one, plugins see that.
    """
    if first == second:
        return first
    are_lists = all(isinstance(value, list) for value in (first, second, given))
    if are_lists and len(first) == len(second) == len(given):
        return list(map(_stable, first, second, given))
    if isinstance(first, dict) and isinstance(second, dict) and isinstance(given, dict):
        return {
            key: _stable(value, second.get(key), given.get(key))
            for key, value in first.items()
            if key in given or value == second.get(key)
        }
    return given
