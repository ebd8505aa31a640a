"""Guards a plain function as a tool."""

import contextlib
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar, Unpack, cast, overload

from hookgate.adapters.base.gate import Gate, Options, complete
from hookgate.adapters.base.ruling import cannot_rewrite, with_notes
from hookgate.adapters.base.tool_call import Approve, Blocked, Call, Rule
from hookgate.adapters.context import ContextOption, current_origin

__all__ = ["Blocked", "guarded"]

F = TypeVar("F", bound=Callable[..., Any])
OnNote = Callable[[str], None]

_log = logging.getLogger("hookgate")

_CONTEXT_NAMES = {"ctx", "context", "deps", "runtime", "run_context", "tool_context"}
_JSON_TYPES = (str, int, float, list, dict)


@overload
def guarded(function: F, /) -> F: ...
@overload
def guarded(
    *,
    name: str | None = None,
    approve: Approve | None = None,
    conversation_id: Callable[[], str | None] | None = None,
    context: ContextOption = None,
    on_note: OnNote | None = None,
    **options: Unpack[Options],
) -> Callable[[F], F]: ...
def guarded(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    approve: Approve | None = None,
    conversation_id: Callable[[], str | None] | None = None,
    context: ContextOption = None,
    on_note: OnNote | None = None,
    **options: Unpack[Options],
) -> F | Callable[[F], F]:
    """Takes each call through before_tool_call, and its result through after_tool_call.

    A refusal raises Blocked. When a plugin asks, the call runs only if `approve(question,
    parameters)` returns True. With `wait=SECONDS`, or with no such function, the broker's approvers
    are asked. Each note goes to `on_note(text)`, or else after a result that is a string.
    `context` adds fields to each event's context: a mapping, or a function that returns one.
    `address`, `timeout` and `credentials` are as for `Client`.
    """

    def decorate(function: F) -> F:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator cannot be guarded: it has no result to check")
        gate = Gate(options)
        signature = inspect.signature(function)
        tool_name = name or function.__name__
        is_async = inspect.iscoroutinefunction(function)

        async def run(rule: Rule, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            bound = signature.bind(*args, **kwargs)
            given = set(bound.arguments)
            bound.apply_defaults()
            conversation = conversation_id() if conversation_id else None
            call = Call(rule, tool_name, None, current_origin("python", conversation, context))
            with _notes_on_errors(call, on_note):
                arguments, question = await call.before(
                    _named(bound), _context(bound, given), can_ask=approve is not None
                )
                _rebind(bound, arguments)
                if question:
                    await call.put_question(question, approve)
                call.confirm_unchanged()
                async with call.errors_checked():
                    result = function(*bound.args, **bound.kwargs)
                    if is_async:
                        result = await result
                if inspect.isawaitable(result):  # From an async function under a plain wrapper.
                    return finish(call, result)
                return _with_notes(await call.after(result), call, on_note)

        async def finish(call: Call, pending: Awaitable[Any]) -> Any:
            with _notes_on_errors(call, on_note):
                async with call.errors_checked():
                    result = await pending
                return _with_notes(await call.after(result), call, on_note)

        async def async_tool(*args: Any, **kwargs: Any) -> Any:
            return await run(gate.rule_async, args, kwargs)

        def sync_tool(*args: Any, **kwargs: Any) -> Any:
            return complete(run(gate.rule_blocking, args, kwargs))

        return cast(F, functools.wraps(function)(async_tool if is_async else sync_tool))

    return decorate(function) if function else decorate


def _unsent_notes(call: Call, on_note: OnNote | None) -> list[str]:
    """Gives a call's notes to `on_note`, or returns them if there is no such function."""
    notes = call.take_notes()
    if on_note is None:
        return notes
    for note in notes:
        try:
            on_note(note)
        except Exception:  # The tool has run, and a note must not cost its result.
            _log.exception("on_note failed")
    return []


def _with_notes(result: Any, call: Call, on_note: OnNote | None) -> Any:
    notes = _unsent_notes(call, on_note)
    if not notes:
        return result
    if type(result) is str:
        return with_notes(result, notes)
    _log.warning("a result that is no string cannot carry notes; pass `on_note` to get %r", notes)
    return result


@contextlib.contextmanager
def _notes_on_errors(call: Call, on_note: OnNote | None) -> Iterator[None]:
    try:
        yield
    except Blocked as blocked:
        blocked.args = (with_notes(str(blocked), _unsent_notes(call, on_note)),)
        raise
    except Exception as error:
        for note in _unsent_notes(call, on_note):
            error.add_note(note)
        raise


def _layout(bound: inspect.BoundArguments) -> tuple[list[str], str | None]:
    """The names of the tool's own parameters, and that of its ** parameter."""
    parameters = list(bound.signature.parameters.values())
    if parameters and _is_receiver(parameters[0].name, bound.arguments[parameters[0].name]):
        del parameters[0]
    takes_rest = parameters and parameters[-1].kind is inspect.Parameter.VAR_KEYWORD
    rest = parameters.pop().name if takes_rest else None
    return [parameter.name for parameter in parameters], rest


def _is_receiver(name: str, value: object) -> bool:
    """A plain function may have a parameter named `cls` too, and a model fills that in."""
    return name == "self" or (name == "cls" and isinstance(value, type))


def _context(bound: inspect.BoundArguments, given: set[str]) -> set[str]:
    """The arguments that no model chose: defaults, and the program's context object."""
    names, _ = _layout(bound)
    objects = {name for name in names if not isinstance(bound.arguments[name], _JSON_TYPES)}
    return (set(names) - given) | (objects & _CONTEXT_NAMES)


def _named(bound: inspect.BoundArguments) -> dict[str, Any]:
    names, rest = _layout(bound)
    extra = bound.arguments[rest] if rest else {}
    return dict(**{name: bound.arguments[name] for name in names}, **extra)


def _rebind(bound: inspect.BoundArguments, arguments: dict[str, Any]) -> None:
    """A parameter that a plugin removed is refused: its default is a value no guard has seen."""
    names, rest = _layout(bound)
    extra = {name: value for name, value in arguments.items() if name not in names}
    missing = [name for name in names if name not in arguments]
    if missing:
        raise Blocked(cannot_rewrite(f"the tool needs the parameter {missing[0]!r}"))
    if extra and not rest:
        raise Blocked(cannot_rewrite(f"the tool has no parameter {next(iter(extra))!r}"))
    bound.arguments.update({name: arguments[name] for name in names})
    if rest:
        bound.arguments[rest] = extra
