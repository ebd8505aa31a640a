"""Tells from a handler's source whether it reads `event.labels`.

If it does, the broker sends the labels with each call, so reading them never has to wait. A read
that is missed here is still safe: see `CallStore.labels`.
"""

import ast
import inspect
from collections.abc import Callable
from typing import Any

from hookgate._plugin import source_code

_MAX_DEPTH = 4  # Of functions that pass the event on to others.


def reads_labels(handler: Callable[..., Any]) -> bool:
    return _reads_from(handler, 0, _MAX_DEPTH)


def _reads_from(value: object, argument: int | str, depth: int) -> bool:
    """Whether a function reads the labels of one argument, which is a position or a keyword."""
    if not callable(value):
        return False
    function = source_code.read(value if inspect.ismethod(value) else inspect.unwrap(value))
    if function is None:
        return False
    event = argument if isinstance(argument, str) else _parameter(value, argument)
    for node in ast.walk(function.node):
        if isinstance(node, ast.Attribute) and node.attr == "labels" and _is(node.value, event):
            return True
        if isinstance(node, ast.Call) and depth:
            for place in _places(node, event):
                if _reads_from(source_code.value_of(node.func, function.names), place, depth - 1):
                    return True
    return False


def _parameter(function: Callable[..., Any], position: int) -> str | None:
    try:
        return list(inspect.signature(function).parameters)[position]
    except (IndexError, TypeError, ValueError):
        return None


def _places(call: ast.Call, name: str | None) -> list[int | str]:
    """The positions and keywords at which a call passes a variable on."""
    positions = [index for index, argument in enumerate(call.args) if _is(argument, name)]
    keywords = [word.arg for word in call.keywords if word.arg and _is(word.value, name)]
    return [*positions, *keywords]


def _is(node: ast.AST, name: str | None) -> bool:
    return isinstance(node, ast.Name) and node.id == name
