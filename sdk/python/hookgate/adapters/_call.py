"""One call of a Python tool, through before_tool_call and after_tool_call."""

import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from hookgate.adapters import _values
from hookgate.adapters._ruling import AFTER, BEFORE, Ruling, cannot_rewrite, origin, tool_call

Rule = Callable[[str, dict[str, Any]], Awaitable[Ruling]]


class Blocked(Exception):
    """A tool did not run, or its result is withheld. The message is fit for the model."""


class Call:
    """Each step raises Blocked to stop the call."""

    def __init__(
        self, rule: Rule, host: str, name: str, call_id: str | None, conversation: str | None
    ) -> None:
        self._rule = rule
        self._payload = tool_call(name, {}, call_id) | origin(host, conversation, os.getcwd())

    @property
    def parameters(self) -> dict[str, Any]:
        """What the tool is to run with, as JSON values."""
        parameters: dict[str, Any] = self._payload["parameters"]
        return parameters

    async def before(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], str]:
        """The arguments to run with, and the question that a person must answer first, if any."""
        self._payload["parameters"] = _shown(arguments)
        ruling = await self._rule(BEFORE, self._payload)
        arguments = _apply(ruling, arguments)
        self._payload["parameters"] = ruling.value
        return arguments, ruling.question

    async def after(self, result: Any, error: str | None = None) -> Any:
        """The result to use: the same object, unless a plugin rewrote it."""
        if isinstance(result, Iterator | AsyncIterator):
            raise Blocked(Ruling.unchecked("the tool returned an iterator, not a list").refusal)
        payload = self._payload | {"result": _shown(result), "error": error}
        return _apply(await self._rule(AFTER, payload), result)

    @contextlib.asynccontextmanager
    async def errors_checked(self, *control_flow: type[Exception]) -> AsyncIterator[None]:
        """A model may get to read an exception's text, so plugins see it as the result."""
        try:
            yield
        except control_flow:
            raise
        except Exception as error:
            text = f"{type(error).__name__}: {error}"
            try:
                if (checked := await self.after(text, text)) is text:
                    raise
            except Blocked as blocked:
                raise blocked from None
            raise Blocked(str(checked)) from None


def _shown(value: Any) -> Any:
    try:
        return _values.shown(value)
    except RecursionError:
        raise Blocked(Ruling.unchecked("a value holds itself, or is too deep").refusal) from None


def _apply(ruling: Ruling, value: Any) -> Any:
    if ruling.refusal:
        raise Blocked(ruling.refusal)
    try:
        return _values.edited(value, ruling.value) if ruling.rewritten else value
    except ValueError as error:
        raise Blocked(cannot_rewrite(error)) from None
