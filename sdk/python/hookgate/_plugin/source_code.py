"""Reads a plugin's own source code, without running any of it.

Where there is no source, or a name's value cannot be told, these functions find nothing.
"""

import ast
import contextlib
import functools
import inspect
import linecache
import os
import sysconfig
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType, FunctionType, MethodType
from typing import NamedTuple

_SDK = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Place(NamedTuple):
    """A line of source code. It is shown relative to the working directory, if it is inside."""

    file: str
    line: int

    def __str__(self) -> str:
        file = self.file
        with contextlib.suppress(FileNotFoundError):  # The working directory has been deleted.
            file = file.removeprefix(os.getcwd() + os.sep)
        return f"{file}:{self.line}"


class Function(NamedTuple):
    """A function's syntax tree, and the values of the outer names that it can use."""

    file: str
    node: Definition
    names: Mapping[str, object]


def callers() -> Iterator[FrameType]:
    """The frames of the code that called the SDK, innermost first."""
    frame = inspect.currentframe()
    while frame:
        if not frame.f_code.co_filename.startswith(_SDK):
            yield frame
        frame = frame.f_back


def place_of(frame: FrameType) -> Place:
    return Place(frame.f_code.co_filename, frame.f_lineno)


def is_within(place: Place, code: CodeType) -> bool:
    """Whether a line belongs to a function's own body."""
    return place.file == code.co_filename and any(
        line == place.line for *_, line in code.co_lines()
    )


def is_library(file: str) -> bool:
    return file.startswith((_SDK, *_LIBRARIES))


def nodes(file: str) -> list[ast.AST]:
    """Every node in a file. A node comes before the nodes inside it."""
    return list(ast.walk(_tree(file)))


def forget() -> None:
    """Frees the syntax trees, which take some megabytes."""
    _parse.cache_clear()
    _definition.cache_clear()


def _tree(file: str) -> ast.Module:
    return _parse("".join(linecache.getlines(file)))


@functools.lru_cache(maxsize=32)
def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SyntaxError:  # The file has been edited since it was loaded.
        return ast.Module([], [])


def _definitions_at(node: ast.AST, line: int) -> Iterator[Definition]:
    """The functions inside a node that start on a line, counting their decorators."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and not _first_line(child) <= line <= _last_line(child):
            continue
        if isinstance(child, Definition) and _first_line(child) == line:
            yield child
        yield from _definitions_at(child, line)


def read(value: object) -> Function | None:
    """The source of a function, a method, a partial or a callable object."""
    while isinstance(value, functools.partial):
        value = value.func
    if not isinstance(value, FunctionType | MethodType):
        call = inspect.getattr_static(type(value), "__call__", None)
        value = MethodType(call, value) if isinstance(call, FunctionType) else None
    function = value.__func__ if isinstance(value, MethodType) else value
    if not isinstance(function, FunctionType):
        return None

    code = function.__code__
    found = _definition(_tree(code.co_filename), code.co_firstlineno)
    if found is None:
        return None
    definition, bound_names = found
    names = function.__globals__ | _closure(function)
    for name in bound_names:
        names.pop(name, None)
    if isinstance(value, MethodType) and code.co_argcount:
        names[code.co_varnames[0]] = value.__self__
    return Function(code.co_filename, definition, names)


@functools.lru_cache(maxsize=1024)
def _definition(tree: ast.Module, line: int) -> tuple[Definition, set[str]] | None:
    """The only function that starts on a line, and the names that it binds."""
    found = list(_definitions_at(tree, line))
    if len(found) != 1:
        return None
    return found[0], set(_bound_names(found[0]))


def _first_line(node: ast.stmt | ast.Lambda) -> int:
    decorators = getattr(node, "decorator_list", [])
    return min(part.lineno for part in [node, *decorators])


def _last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _closure(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # The variable has no value yet.
            values[name] = None
    return values


def _bound_names(definition: Definition) -> Iterator[str]:
    """The names that a function gives values of its own, which hide the outer ones."""
    for node in ast.walk(definition):
        if isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.MatchAs) and node.name:
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node is not definition:
            yield node.name


def value_of(node: ast.AST, names: Mapping[str, object]) -> object:
    """What `name` or `name.attribute` refers to, or None."""
    if isinstance(node, ast.Name):
        return names.get(node.id)
    if not isinstance(node, ast.Attribute):
        return None
    owner = value_of(node.value, names)
    if inspect.ismodule(owner) and owner.__name__ == "hookgate":
        return getattr(owner, node.attr, None)  # Its names load on first use.
    value = inspect.getattr_static(owner, node.attr, None)
    is_method = value is inspect.getattr_static(type(owner), node.attr, None)
    return MethodType(value, owner) if is_method and isinstance(value, FunctionType) else value


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes inside a node, without the bodies of the functions that are defined there."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Definition):
            yield from own_nodes(child)
        else:
            for decorator in getattr(child, "decorator_list", []):
                yield from ast.walk(decorator)


def statements_from(place: Place) -> list[ast.stmt]:
    """The statement at `place`, and those of the same function or module that follow it."""
    following: list[ast.stmt] = []
    for node in nodes(place.file):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            for index, statement in enumerate(block if isinstance(block, list) else []):
                if statement.lineno <= place.line <= statement.end_lineno:
                    outer = [] if isinstance(node, Definition) else following[1:]
                    following = block[index:] + outer  # type: ignore[index]
    return following
