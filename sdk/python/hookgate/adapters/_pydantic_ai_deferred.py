"""Checks the Pydantic AI calls that leave a run, and the results that come back for them."""

import dataclasses
from typing import Any

from pydantic_ai import RunContext, ToolApproved, ToolDenied
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, ToolFailed
from pydantic_ai.messages import ToolCallPart, ToolReturnPart, UserPromptPart
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import ToolsetTool

from hookgate.adapters._pydantic_ai_calls import Arguments, Check, checked_result
from hookgate.adapters.base.ruling import cannot_ask
from hookgate.adapters.base.tool_call import Blocked, Call

Deferral = ApprovalRequired | CallDeferred


async def check_deferral(
    check: Check,
    deferral: Deferral,
    call: ToolCallPart,
    arguments: Arguments,
    tool: ToolsetTool[Any],
) -> None:
    """Checks a call that the program is to approve, or to run by itself.

    An approval counts for hookgate's question too, so the approver must be shown that question.
    """
    can_ask = isinstance(deferral, ApprovalRequired)
    allowed, question = await check.judge(arguments, tool, can_ask)
    if can_ask:
        metadata = check.for_approver(question)
        if question:
            deferral.metadata = (deferral.metadata or {}) | metadata
    elif question:
        raise Blocked(cannot_ask(question, "this tool runs outside the agent"))
    elif allowed is not arguments:
        arguments.clear()
        arguments.update(allowed)
        hand_over_rewrite(check, call)


def hand_over_rewrite(check: Check, call: ToolCallPart) -> None:
    """The program gets the call as it is in the history, so a rewrite must be made there."""
    if check.call.rewritten:
        call.args = check.call.parameters
        call.id = None  # With its id, a provider would use its own copy of the call.


async def checked_answer(call: Call, answer: Any) -> Any:
    """What to use for one entry of the `deferred_tool_results` that a run resumes with."""
    if isinstance(answer, ToolApproved | ToolDenied) or _is_skip(answer):
        return answer
    try:
        if isinstance(answer, ModelRetry | ToolFailed):
            await call.check_error(answer)
            return answer
        return await checked_result(call, answer)
    except Blocked as blocked:
        return ToolFailed(str(blocked))


async def checked_part(call: Call, part: ToolReturnPart) -> ToolReturnPart:
    """What to send for a result that a handler of deferred calls gave inside the run."""
    error = None if part.outcome == "success" else part.model_response_str()
    try:
        return dataclasses.replace(part, content=await call.after(part.content, error))
    except Blocked as blocked:
        return dataclasses.replace(part, content=str(blocked), outcome="failed")


async def checked_content(call: Call, part: UserPromptPart) -> UserPromptPart:
    """What to send for the extra content of such a result."""
    try:
        return dataclasses.replace(part, content=await call.after(part.content))
    except Blocked as blocked:
        return dataclasses.replace(part, content=str(blocked))


def deferral_for(ctx: RunContext[Any], tool_def: ToolDefinition) -> Deferral | None:
    """The deferral that Pydantic AI is about to make, because of the tool's kind."""
    if tool_def.kind == "external":
        return CallDeferred()
    if tool_def.kind == "unapproved" and not ctx.tool_call_approved:
        return ApprovalRequired()
    return None


def _is_skip(answer: Any) -> bool:
    """Pydantic AI's mark for a call that ran before the pause."""
    return isinstance(answer, str) and answer == "skip"
