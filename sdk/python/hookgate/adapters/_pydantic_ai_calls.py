"""Checks a Pydantic AI tool call, at each place where it may run.

A call passes the capabilities' hooks, and then the toolsets that capabilities wrap around the
agent's own. Such a wrapper may run a tool itself, or change a call, or make calls of its own. So a
call is checked in the last hook, and again in the innermost toolset unless it is still the same.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from pydantic import ValidationError
from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    SkipToolExecution,
    ToolFailed,
    ToolFailedError,
    ToolRetriesExceeded,
    ToolRetryError,
)
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from hookgate.adapters import _pydantic_ai_questions as questions
from hookgate.adapters.base import values
from hookgate.adapters.base.ruling import cannot_rewrite, with_notes
from hookgate.adapters.base.tool_call import Blocked, Call
from hookgate.adapters.base.values import Role

Arguments = dict[str, Any]
NewCall = Callable[[RunContext[Any], str, str | None], Call]  # From a tool's name and a call's id.


class Check:
    """One call of a tool. It remembers what plugins have seen, so that they see nothing twice."""

    def __init__(self, new_call: NewCall, ctx: RunContext[Any], name: str) -> None:
        self.call = new_call(ctx, name, ctx.tool_call_id)
        self.admitted: Arguments | None = None  # The arguments that may run, as plugins saw them.
        self._ctx = ctx
        self._name = name
        self._key = f"{type(self).__name__} {ctx.tool_call_id} {name}"
        self._given: Arguments = {}
        self._is_admission_taken = False
        self._result: values.Snapshot | None = None
        self._error: BaseException | None = None

    async def judge(
        self, arguments: Arguments, tool: ToolsetTool[Any], can_ask: bool = True
    ) -> tuple[Arguments, str]:
        """The arguments to run with, and the question that a person must answer first, if any."""
        defaults = _left_to_default(tool, self._ctx)
        allowed, question = await self.call.before(
            arguments, defaults, Role.MODEL_ARGUMENT, can_ask=can_ask
        )
        self._given = self.call.shown(arguments) if self.call.rewritten else self.call.parameters
        if allowed is not arguments:
            allowed = self._validated(tool, allowed)
        return allowed, question

    async def admit(self, arguments: Arguments, tool: ToolsetTool[Any]) -> Arguments:
        """The arguments to run with now."""
        allowed, question = await self.judge(arguments, tool)
        self.admitted = self.call.shown(allowed)
        if question and not (self._ctx.tool_call_approved and self._was_shown(question)):
            raise ApprovalRequired(self.for_approver(question))
        await self.call.report_answer(approved=True)
        self.call.confirm_unchanged()
        return allowed

    def _was_shown(self, question: str) -> bool:
        """An approval is for these words and this rewrite. The approver may edit the arguments."""
        earlier = questions.earlier(self._ctx, self._key)
        if not earlier:  # The record is lost, and asking again might never end.
            return True
        now = self._shown(question)
        same_words = [shown for shown in earlier if shown.question == now.question]
        same_call = [shown for shown in same_words if shown.given == now.given]
        return now in same_call if same_call else bool(same_words)

    def _shown(self, question: str) -> questions.Shown:
        return questions.Shown.of(question, self._given, self.call.parameters)

    def for_approver(self, question: str) -> dict[str, Any]:
        """Call it at every pause for approval, with "" if only other code asks."""
        questions.remember(self._ctx, self._key, self._shown(question))
        return {"question": question, "parameters": self.call.parameters}

    def take_admission(self, name: str, arguments: Arguments) -> bool:
        """Whether this very call was admitted. An admission is good for one run of the tool."""
        if self._is_admission_taken or name != self._name:
            return False
        if not values.same(self.call.shown(arguments), self.admitted):
            return False
        self._is_admission_taken = True
        return True

    async def result(self, result: Any) -> Any:
        """The result to use."""
        if self._result is None or not self._result.holds(_for_model(result)):
            result = await checked_result(self.call, result)
            self._result = values.Snapshot(_for_model(result))
        return result

    @contextlib.asynccontextmanager
    async def errors_checked(self) -> AsyncIterator[None]:
        """Shows plugins an error of the tool's, and makes a refusal the call's failure."""
        try:
            yield
        except (ApprovalRequired, CallDeferred, SkipToolExecution):
            raise
        except Exception as error:
            is_wrapped = isinstance(error, ToolFailedError | ToolRetryError | ToolRetriesExceeded)
            original = error.__cause__ if is_wrapped and error.__cause__ else error
            if original is self._error:
                raise
            try:
                await self.call.check_error(original)
            except Blocked as blocked:
                raise self.failure(blocked) from None
            if isinstance(error, Blocked):  # From a tool that is a guarded function too.
                raise self.failure(error) from None
            self._error = error
            raise

    def failure(self, blocked: Blocked) -> ToolFailed:
        failure = ToolFailed(with_notes(str(blocked), self.call.take_notes()))
        self._error = failure
        return failure

    @contextlib.contextmanager
    def reported(self) -> Iterator[None]:
        """Tells the model of a refusal, and of any notes."""
        try:
            yield
        except Blocked as blocked:
            raise self.failure(blocked) from None
        finally:
            enqueue_notes(self._ctx, self.call.take_notes())

    def _validated(self, tool: ToolsetTool[Any], arguments: Arguments) -> Any:
        context = self._ctx.validation_context
        try:
            valid = tool.args_validator.validate_python(arguments, context=context)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            raise Blocked(cannot_rewrite(f"the tool rejects {where}: {problem['msg']}")) from None
        # A validator that transforms its value has now done so twice, and no guard saw the outcome.
        if self.call.shown(valid) != self.call.shown(arguments):
            raise Blocked(cannot_rewrite("the tool's validation would change it again"))
        return valid


class _WrappersCheck(Check):
    """A call that a wrapper made or changed.

    Pydantic AI's approval is for the model's call, and may have answered another question. So it
    counts only for a question that is on record.
    """

    def _was_shown(self, question: str) -> bool:
        return self._shown(question) in questions.earlier(self._ctx, self._key)


@dataclasses.dataclass
class GuardedToolset(WrapperToolset[Any]):
    """The innermost toolset. `current` holds the check that the capability's hooks have begun."""

    new_call: NewCall
    current: contextvars.ContextVar[Check]

    async def call_tool(
        self, name: str, tool_args: Arguments, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        outer = self.current.get(None)
        if outer is not None and outer.take_admission(name, tool_args):
            return await self._run(outer, name, tool_args, ctx, tool)
        check = _WrappersCheck(self.new_call, ctx, name)
        with check.reported():
            arguments = await check.admit(tool_args, tool)
            return await self._run(check, name, arguments, ctx, tool)

    async def _run(
        self,
        check: Check,
        name: str,
        arguments: Arguments,
        ctx: RunContext[Any],
        tool: ToolsetTool[Any],
    ) -> Any:
        async with check.errors_checked():
            result = await super().call_tool(name, arguments, ctx, tool)
        try:
            return await check.result(result)
        except Blocked as blocked:
            raise check.failure(blocked) from None


async def checked_result(call: Call, result: Any) -> Any:
    if not isinstance(result, ToolReturn):
        return await call.after(result)
    for_model = _for_model(result)
    checked = await call.after(for_model)
    if not isinstance(checked, dict) or checked.keys() != for_model.keys():
        return checked
    return dataclasses.replace(result, **checked)


def enqueue_notes(ctx: RunContext[Any], notes: list[str]) -> None:
    """Adds notes to the next request, after any tool results, which stay as they are."""
    if ctx.tool_call_approved:  # The call is checked twice, and the first notes are waiting.
        notes = [note for note in notes if not _is_waiting(ctx, note)]
    if notes:
        ctx.enqueue(with_notes("", notes))


def _is_waiting(ctx: RunContext[Any], note: str) -> bool:
    for message in reversed(ctx.messages):
        if message.kind == "response":
            break
        if any(
            note in str(part.content) for part in message.parts if part.part_kind == "user-prompt"
        ):
            return True
    return False


def find_call(ctx: RunContext[Any], call_id: str | None) -> ToolCallPart | None:
    for message in reversed(ctx.messages):
        for part in message.parts:
            if isinstance(part, ToolCallPart) and part.tool_call_id == call_id:
                return part
    return None


def _for_model(result: Any) -> Any:
    if isinstance(result, ToolReturn):
        return {"return_value": result.return_value, "content": result.content}
    return result


def _left_to_default(tool: ToolsetTool[Any], ctx: RunContext[Any]) -> set[str]:
    """The optional parameters that the model did not send. The program chose their values."""
    schema = tool.tool_def.parameters_json_schema
    optional = set(schema.get("properties", ())) - set(schema.get("required", ()))
    part = find_call(ctx, ctx.tool_call_id)
    return optional - part.args_as_dict().keys() if part else set()
