"""One call of a Python tool, through before_tool_call and after_tool_call."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from typing import Any, Protocol

from hookgate.adapters.base import values
from hookgate.adapters.base.ruling import (
    AFTER,
    BEFORE,
    Ruling,
    cannot_ask,
    cannot_check,
    cannot_rewrite,
    declined,
    tool_call,
)
from hookgate.adapters.base.values import Role

Approve = Callable[[str, dict[str, Any]], bool | Awaitable[bool]]


class Rule(Protocol):
    """Asks the broker. `can_ask` says whether the host could put a question to its own user."""

    def __call__(
        self, hook: str, payload: dict[str, Any], can_ask: bool = True
    ) -> Awaitable[Ruling]: ...


class Blocked(Exception):
    """A tool did not run, or its result is withheld. The message is fit for the model."""


class Call:
    """One call of a tool, from its arguments to its result. Each step may raise Blocked.

    `origin` is the part of each payload that says where the call comes from.
    """

    def __init__(self, rule: Rule, name: str, call_id: str | None, origin: dict[str, Any]) -> None:
        self._rule = rule
        self._payload = tool_call(name, {}, call_id) | origin
        self._notes: list[str] = []
        self.rewritten = False  # Whether a plugin changed the arguments.
        self._arguments: dict[str, Any] = {}
        self._context: Collection[str] = ()
        self._argument_role = Role.ARGUMENT
        self._checked: dict[str, Any] = {}
        self._report_answer: Callable[[bool], Awaitable[None]] | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """What the tool is to run with, as JSON values."""
        parameters: dict[str, Any] = self._payload["parameters"]
        return parameters

    async def before(
        self,
        arguments: dict[str, Any],
        context: Collection[str] = (),
        role: Role = Role.ARGUMENT,
        *,
        can_ask: bool = True,
    ) -> tuple[dict[str, Any], str]:
        """The arguments to run with, and the question that a person must answer first, if any.

        `context` names the arguments that the program chose, and no model. The others have `role`.
        An adapter that has no way to put a question says so, and the broker's approvers get it.
        """
        self._context = context
        self._argument_role = role
        self._remember(arguments)
        self._payload["parameters"] = self._checked
        ruling = await self._ask_broker(BEFORE, self._payload, can_ask)
        self._report_answer = ruling.report_answer
        self.rewritten = ruling.rewritten
        if ruling.rewritten:
            self.confirm_unchanged()
            self._remember(self._edited(ruling.value))
        if ruling.rewritten or ruling.question:
            self._payload["parameters"] = ruling.value
        return self._arguments, ruling.question

    async def admit(
        self, arguments: dict[str, Any], approve: Approve | None, role: Role = Role.ARGUMENT
    ) -> dict[str, Any]:
        """The arguments to run with, once any question has been answered with a yes."""
        allowed, question = await self.before(arguments, role=role, can_ask=approve is not None)
        if question:
            await self.put_question(question, approve)
        return allowed

    async def put_question(self, question: str, approve: Approve | None) -> None:
        """Raises Blocked unless the program's `approve` function returns True."""
        if approve is None:
            why = "the tool was given no `approve` function, so it cannot ask a person"
            raise Blocked(cannot_ask(question, why))
        answer = await resolved(approve(question, self.parameters))
        await self.report_answer(answer is True)
        if answer is not True:
            raise Blocked(declined(question))

    async def report_answer(self, approved: bool) -> None:
        """Has the broker log what a person answered to the question from `before`."""
        if self._report_answer:
            await self._report_answer(approved)

    def assume(self, arguments: dict[str, Any]) -> None:
        """Gives the arguments for a result that may come with no call of `before`."""
        self._payload["parameters"] = {
            name: values.shown(value, Role.CONTEXT) for name, value in arguments.items()
        }

    def take_notes(self) -> list[str]:
        """The notes for the model that have not been taken yet."""
        notes = self._notes
        self._notes = []
        return notes

    async def _ask_broker(self, hook: str, payload: dict[str, Any], can_ask: bool = True) -> Ruling:
        ruling = await self._rule(hook, payload, can_ask)
        self._notes += ruling.notes
        if ruling.refusal:
            raise Blocked(ruling.refusal)
        return ruling

    def confirm_unchanged(self) -> None:
        """The last step before the tool runs: other code may hold its arguments too."""
        for name, value in self._arguments.items():
            if name in self._context:
                continue
            if not values.same(shown_or_blocked(value, self._argument_role), self._checked[name]):
                why = f"the argument {name!r} changed after plugins saw it"
                raise Blocked(cannot_check(why))

    async def after(self, result: Any, error: str | None = None) -> Any:
        """The result to use: the same object, unless a plugin rewrote it or it has changed."""
        with refused_if_hidden():
            snapshot = values.Snapshot(result)
        checked = snapshot.shown
        ruling = await self._ask_broker(AFTER, self._payload | {"result": checked, "error": error})
        try:
            if not ruling.rewritten and snapshot.is_current():
                return result
            return values.edited(result, ruling.value if ruling.rewritten else checked, Role.RESULT)
        except ValueError as problem:
            if ruling.rewritten:
                raise Blocked(cannot_rewrite(problem)) from None
            why = "the result changed after plugins saw it"
            raise Blocked(cannot_check(why)) from None

    def shown(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Arguments of this call, as plugins would see them."""
        return {name: shown_or_blocked(item, self._role(name)) for name, item in arguments.items()}

    def _role(self, name: str) -> Role:
        return Role.CONTEXT if name in self._context else self._argument_role

    def _remember(self, arguments: dict[str, Any]) -> None:
        self._arguments = arguments
        self._checked = self.shown(arguments)

    def _edited(self, parameters: dict[str, Any]) -> dict[str, Any]:
        arguments = {}
        for name, new in parameters.items():
            if name not in self._arguments:
                arguments[name] = new
            elif values.same(new, self._checked[name]):
                arguments[name] = self._arguments[name]
            else:
                try:
                    arguments[name] = values.edited(self._arguments[name], new, self._role(name))
                except ValueError as error:
                    raise Blocked(cannot_rewrite(error)) from None
        return arguments

    @contextlib.asynccontextmanager
    async def errors_checked(self, *control_flow: type[Exception]) -> AsyncIterator[None]:
        """Checks any exception from the block, except those of the given classes."""
        try:
            yield
        except control_flow:
            raise
        except Exception as error:
            await self.check_error(error)
            raise

    async def check_error(self, error: BaseException) -> None:
        """A model may get to read an exception's text, so plugins see it as the result.

        Raises Blocked unless they leave it as it is.
        """
        text = f"{type(error).__name__}: {error}"
        try:
            checked = await self.after(text, text)
        except Blocked as blocked:
            raise blocked from None
        if checked is not text:
            raise Blocked(str(checked)) from None


async def resolved(returned: Any) -> Any:
    """The result of a program's function, which may or may not be `async`."""
    return await returned if inspect.isawaitable(returned) else returned


def shown_or_blocked(value: Any, role: Role) -> Any:
    with refused_if_hidden():
        return values.shown(value, role)


@contextlib.contextmanager
def refused_if_hidden() -> Iterator[None]:
    try:
        yield
    except values.Hidden as hidden:
        raise Blocked(cannot_check(hidden)) from None
