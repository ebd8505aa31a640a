"""Finds the mistakes in a plugin's code that would let events pass with no error."""

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import NamedTuple

from hookgate._plugin import source_code
from hookgate._plugin.source_code import Function, Place
from hookgate._protocol import verdicts

_VERDICT_MAKERS = (verdicts.block, verdicts.ask, verdicts.answer, verdicts.Verdict)
_VERDICT_KEYS = ("block", "cancel", "ask")
_TAKE_A_HOOK = ("on", "guard", "observe")
_TAKE_A_FUNCTION = ("on_settings", "on_conversation_binding_resolved")
_WITHOUT_HANDLERS = {*sys.stdlib_module_names, "hookgate", "hookgate_broker"}
_HELPER_DEPTH = 3  # How many calls deep a handler's helpers are read.

OBSERVER_VERDICT = "an observer's verdict is ignored; to stop an event, use guard or on"
_MISSING_AT = "this line subscribes nothing: put @ before it"


class Slip(NamedTuple):
    """A mistake. One that is `certain` stops the plugin from starting; any other is a warning."""

    place: Place
    problem: str
    certain: bool

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}"


def in_signature(handler: Callable[..., object], observes: bool, place: Place) -> Iterator[Slip]:
    """A handler that could never be called."""
    arguments = ("event", "decision") if observes else ("event",)
    try:
        inspect.signature(handler, follow_wrapped=False).bind(*arguments)
    except TypeError:
        yield Slip(place, f"this handler must take ({', '.join(arguments)})", certain=True)
    except ValueError:
        pass  # Some built-in functions have no signature.


def in_deciding_handler(handler: object) -> Iterator[Slip]:
    """Verdicts that are made and dropped, in a handler or in the helpers that it calls."""
    for function in _with_helpers(handler):
        for node in ast.walk(function.node):
            if not isinstance(node, ast.Expr):
                continue
            place = Place(function.file, node.lineno)
            for value in _possible_values(node.value):
                if _is_verdict(value, function.names):
                    yield Slip(place, "this verdict is dropped: put return before it", certain=True)
                elif isinstance(value, ast.Call):
                    helper = _helper(value, function)
                    if helper and _returned_verdicts(helper):
                        name = ast.unparse(value.func)
                        problem = f"{name}() can return a verdict, and this line drops it"
                        yield Slip(place, problem, certain=False)


def in_observer(handler: object) -> Iterator[Slip]:
    function = source_code.read(handler)
    for place in _returned_verdicts(function) if function else ():
        yield Slip(place, OBSERVER_VERDICT, certain=True)


def in_unused_decorator(place: Place) -> Iterator[Slip]:
    """For a call such as `plugin.guard(hook)` whose result was never applied to a function."""
    nodes = source_code.nodes(place.file)
    uses = Counter(node.id for node in nodes if isinstance(node, ast.Name))
    for node in nodes:
        if not isinstance(node, ast.stmt):
            continue
        if not node.lineno <= place.line <= (node.end_lineno or node.lineno):
            continue
        match node:
            case ast.Expr(ast.Call(ast.Attribute(attr=method))) if method in _TAKE_A_HOOK:
                yield Slip(place, _MISSING_AT, certain=True)
                return
            case ast.Assign([ast.Name(name)]) if uses[name] > 1:
                return  # It is applied in a branch that did not run.
    yield Slip(place, "this decorator was applied to no function", certain=False)


def in_file(file: str) -> Iterator[Slip]:
    """A missing @ before a decorator that takes no arguments, which leaves no trace at run time."""
    for node in source_code.nodes(file):
        match node:
            case ast.Expr(ast.Attribute(attr=method)) if method in _TAKE_A_FUNCTION:
                yield Slip(Place(file, node.lineno), _MISSING_AT, certain=True)


def after_run(plugin: object, frame: FrameType) -> Iterator[Slip]:
    """Code that waits for `plugin.run()` to return, in one of the frames that led to the call."""
    here = source_code.place_of(frame)
    names = {**frame.f_globals, **frame.f_locals}
    statements = source_code.statements_from(here)
    if statements and _leaves(statements[0]):  # As in `sys.exit(plugin.run())`.
        return
    for statement in statements[1:]:
        if _leaves(statement):
            return
        if _may_import_handlers(statement):
            problem = "this import comes after run(), so a handler in it is never subscribed"
            yield Slip(Place(here.file, statement.lineno), problem, certain=False)
        for node in source_code.own_nodes(ast.Module([statement], [])):
            if not isinstance(node, ast.Attribute):
                continue
            owner = source_code.value_of(node.value, names)
            place = Place(here.file, node.lineno)
            if owner is plugin and node.attr in (*_TAKE_A_HOOK, *_TAKE_A_FUNCTION, "register_hook"):
                problem = f"this handler is never subscribed: move it above line {here.line}"
                yield Slip(place, problem, certain=True)
            # Under an `if`, the script may be choosing one of its plugins.
            elif node.attr == "run" and isinstance(statement, ast.Expr):
                is_another_plugin = owner is not plugin and type(owner) is type(plugin)
                if is_another_plugin:
                    problem = "this plugin never starts: each needs a process of its own"
                    yield Slip(place, problem, certain=True)


def _may_import_handlers(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import():
            modules = [alias.name for alias in statement.names]
        case ast.ImportFrom():
            modules = ["." * statement.level + (statement.module or "")]
        case _:
            return False
    return any(module.partition(".")[0] not in _WITHOUT_HANDLERS for module in modules)


def _leaves(statement: ast.stmt) -> bool:
    """Whether no statement after this one runs."""
    match statement:
        case ast.Return() | ast.Raise():
            return True
        case ast.Expr(ast.Call(ast.Name("exit") | ast.Attribute(attr="exit"))):
            return True
    return False


def _with_helpers(handler: object) -> list[Function]:
    """A handler, and the author's own functions that it calls."""
    first = source_code.read(handler)
    found = {first.node: first} if first else {}
    newest = list(found.values())
    for _ in range(_HELPER_DEPTH):
        helpers = []
        for function in newest:
            for node in ast.walk(function.node):
                helper = _helper(node, function) if isinstance(node, ast.Call) else None
                if helper and helper.node not in found:
                    found[helper.node] = helper
                    helpers.append(helper)
        newest = helpers
    return list(found.values())


def _helper(call: ast.Call, caller: Function) -> Function | None:
    """The function that a call runs, unless it belongs to a library."""
    value = source_code.value_of(call.func, caller.names)
    if not (inspect.isfunction(value) or inspect.ismethod(value)):
        return None
    file = getattr(getattr(value, "__code__", None), "co_filename", "")
    return None if file != caller.file and source_code.is_library(file) else source_code.read(value)


def _returned_verdicts(function: Function) -> list[Place]:
    if isinstance(function.node, ast.Lambda):
        results = [function.node.body]
    else:
        nodes = source_code.own_nodes(function.node)
        results = [node.value for node in nodes if isinstance(node, ast.Return) and node.value]
    return [
        Place(function.file, value.lineno)
        for result in results
        for value in _possible_values(result)
        if _is_verdict(value, function.names)
    ]


def _possible_values(node: ast.expr) -> list[ast.expr]:
    """The parts of an expression that can become its value."""
    match node:
        case ast.IfExp():
            return _possible_values(node.body) + _possible_values(node.orelse)
        case ast.BoolOp():
            return _possible_values(node.values[-1])
        case ast.Await():
            return _possible_values(node.value)
    return [node]


def _is_verdict(node: ast.expr, names: Mapping[str, object]) -> bool:
    match node:
        case ast.Call():
            called = source_code.value_of(node.func, names)
            return any(called is maker for maker in _VERDICT_MAKERS)
        case ast.Dict(keys=[ast.Constant(key), *_], values=[ast.Constant(True), *_]):
            return key in _VERDICT_KEYS
    return False
