"""A capability for Pydantic AI agents. Needs the `pydantic-ai` extra."""

import contextvars
import copy
import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any, Self, Unpack

from pydantic_ai import (
    CallToolsNode,
    DeferredToolRequests,
    ModelRequestNode,
    RunContext,
    UserPromptNode,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    SkipModelRequest,
    SkipToolExecution,
)
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.output import OutputContext
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_graph import End

from hookgate.adapters import _pydantic_ai_deferred as deferred
from hookgate.adapters._pydantic_ai_calls import (
    Arguments,
    Check,
    GuardedToolset,
    enqueue_notes,
    find_call,
)
from hookgate.adapters._pydantic_ai_model import GuardedModel
from hookgate.adapters._pydantic_ai_output import admit_output
from hookgate.adapters.base.gate import Gate, Options
from hookgate.adapters.base.model_call import ModelCall
from hookgate.adapters.base.ruling import with_notes
from hookgate.adapters.base.tool_call import Blocked, Call
from hookgate.adapters.base.turn import Turn
from hookgate.adapters.context import ContextOption, current_origin

__all__ = ["Blocked", "Hookgate"]

Handler = Callable[[Any], Awaitable[Any]]


@dataclasses.dataclass
class _Run:
    """What the capability remembers during one run."""

    reply: str | None = None  # The user gets this in place of the model's reply.
    has_replied: bool = False
    ctx: RunContext[Any] | None = None  # Of the latest request to the model.
    model_notes: list[str] = dataclasses.field(default_factory=list)  # For the next one.
    stop_attempts: int = 0
    external_calls: set[str] = dataclasses.field(default_factory=set)  # Their ids.


class Hookgate(AbstractCapability[Any]):
    """Takes an agent's prompts, model calls, tool calls and their results through the broker.

    `context` adds fields to each event's context: a mapping, or a function of the `RunContext`
    that returns one. `address`, `timeout` and `credentials` are as for `Client`. An ask defers the
    call. With `wait=SECONDS`, it goes to the broker's approvers.
    """

    def __init__(self, *, context: ContextOption = None, **options: Unpack[Options]) -> None:
        self._gate = Gate(options)
        self._context = context
        self._run = _Run()
        self._check: contextvars.ContextVar[Check] = contextvars.ContextVar("hookgate_check")

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        capability = copy.copy(self)
        capability._run = _Run()
        return capability

    # Tool calls.

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GuardedToolset(toolset, self._new_call, self._check)

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Handler,
    ) -> Any:
        """Checks a call that is deferred before it reaches any hook for running it."""
        try:
            arguments = await handler(args)
        except Exception as error:
            # When a validator defers a call, Pydantic AI wraps that in a private exception.
            wrapper: Any = error
            if hasattr(wrapper, "deferral"):
                await self._defer(ctx, wrapper.deferral, call, wrapper.validated_args)
            raise
        deferral = deferred.deferral_for(ctx, tool_def)
        if deferral is None:
            return arguments
        await self._defer(ctx, deferral, call, arguments)
        if deferral.metadata:
            raise deferral
        return arguments

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Arguments,
        handler: Handler,
    ) -> Any:
        check = Check(self._new_call, ctx, call.tool_name)
        check.call.assume(args)
        token = self._check.set(check)
        try:
            with check.reported():
                return await self._execute(check, args, handler)
        except (ApprovalRequired, CallDeferred) as deferral:
            if check.admitted is None:  # Another capability's hook came first.
                await self._defer(ctx, deferral, call, args)
            elif isinstance(deferral, CallDeferred):
                self._run.external_calls.add(call.tool_call_id)
                deferred.hand_over_rewrite(check, call)
            else:
                check.for_approver("")  # The tool itself may have asked.
            raise
        finally:
            self._check.reset(token)

    async def _execute(self, check: Check, arguments: Arguments, handler: Handler) -> Any:
        try:
            async with check.errors_checked():
                result = await handler(arguments)
        except SkipToolExecution as skip:
            raise SkipToolExecution(await check.result(skip.result)) from None
        return await check.result(result)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Arguments
    ) -> Arguments:
        check = self._check.get()
        try:
            return await check.admit(args, _tool(ctx, call))
        except Blocked as blocked:
            raise check.failure(blocked) from None

    async def _defer(
        self,
        ctx: RunContext[Any],
        deferral: deferred.Deferral,
        call: ToolCallPart,
        arguments: Arguments,
    ) -> None:
        check = Check(self._new_call, ctx, call.tool_name)
        with check.reported():
            await deferred.check_deferral(check, deferral, call, arguments, _tool(ctx, call))
        if isinstance(deferral, CallDeferred):
            self._run.external_calls.add(call.tool_call_id)

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Handler
    ) -> Any:
        if not output_context.has_function:
            return await handler(output)
        if self._run.reply is not None:
            raise Blocked(self._run.reply)
        call = self._new_call(ctx, output_context.function_name or "output", ctx.tool_call_id)
        try:
            allowed = await admit_output(call, output_context, output)
            try:
                return await handler(allowed)
            except ModelRetry as retry:  # The model reads this. A result goes to the program.
                await call.check_error(retry)
                enqueue_notes(ctx, call.take_notes())
                raise
        except Blocked as blocked:
            raise ModelRetry(with_notes(str(blocked), call.take_notes())) from None

    # Model calls.

    def get_wrapper_model(self, model: Model) -> Model:
        return GuardedModel(model, self._new_model_call, self._on_model_refusal)

    def _new_model_call(self, model: str) -> ModelCall:
        ctx = self._run.ctx

        def origin() -> dict[str, Any]:
            if ctx is not None:
                return self._origin(ctx)
            # A durable activity has no run, and so nothing to give a `context` function.
            fields = None if callable(self._context) else self._context
            return current_origin("pydantic-ai", None, fields)

        notes = [] if ctx is None else self._run.model_notes
        return ModelCall(self._gate.rule_async, self._gate.wants_async, model, origin, notes)

    def _on_model_refusal(self, reply: str) -> None:
        self._run.reply = reply
        self._run.has_replied = True

    # The steps of a run.

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        """Checks the results that the program gave for deferred calls."""
        if isinstance(node, CallToolsNode) and node.tool_call_results:
            for call_id, answer in node.tool_call_results.items():
                call = self._earlier_call(ctx, call_id)
                node.tool_call_results[call_id] = await deferred.checked_answer(call, answer)
                enqueue_notes(ctx, call.take_notes())
        elif isinstance(node, ModelRequestNode) and self._run.external_calls:
            await self._check_handled_calls(ctx, node.request)
        return node

    async def _check_handled_calls(self, ctx: RunContext[Any], request: ModelRequest) -> None:
        """Checks the results that a handler of deferred calls gave inside the run.

        A result's extra content is a user's part that names no call. So every such part after one
        of these results is checked as that call's.
        """
        parts = list(request.parts)
        call = None
        for index, part in enumerate(parts):
            if isinstance(part, ToolReturnPart) and part.tool_call_id in self._run.external_calls:
                self._run.external_calls.remove(part.tool_call_id)
                call = self._earlier_call(ctx, part.tool_call_id)
                parts[index] = await deferred.checked_part(call, part)
            elif isinstance(part, UserPromptPart) and call is not None:
                parts[index] = await deferred.checked_content(call, part)
            if call is not None:
                enqueue_notes(ctx, call.take_notes())
        request.parts = parts

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        if isinstance(node, UserPromptNode):
            await self._begin(ctx, result)
        elif isinstance(result, End) and not isinstance(result.data.output, DeferredToolRequests):
            await self._finish(ctx, node)
        return result

    async def _begin(self, ctx: RunContext[Any], next_node: Any) -> None:
        """Checks the prompt, which may also have come as the end of the message history."""
        turn = Turn(self._gate.rule_async, self._origin(ctx))
        if not any(isinstance(message, ModelResponse) for message in ctx.messages):
            await turn.start_session(str(ctx.conversation_id))
        if isinstance(next_node, ModelRequestNode):
            parts = list(next_node.request.parts)
            for index, part in enumerate(parts):
                if isinstance(part, UserPromptPart):
                    content = await turn.receive(part.content)
                    parts[index] = dataclasses.replace(part, content=content)
            next_node.request.parts = parts
        elif isinstance(next_node, CallToolsNode) and next_node.user_prompt is not None:
            next_node.user_prompt = await turn.receive(next_node.user_prompt)
        enqueue_notes(ctx, turn.notes)
        self._run.reply = turn.reply

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Replies in the model's place. If the run cannot end with that text, raises Blocked."""
        self._run.ctx = ctx
        if self._run.reply is None:
            return request_context
        if self._run.has_replied or not request_context.model_request_parameters.allow_text_output:
            raise Blocked(self._run.reply)
        self._run.has_replied = True
        raise SkipModelRequest(ModelResponse([TextPart(self._run.reply)]))

    async def _finish(self, ctx: RunContext[Any], node: Any) -> None:
        if self._run.reply is not None or not isinstance(node, CallToolsNode):
            return
        self._run.stop_attempts += 1
        turn = Turn(self._gate.rule_async, self._origin(ctx))
        reason = await turn.reason_to_continue(node.model_response.text, self._run.stop_attempts)
        if reason:
            ctx.enqueue(reason)  # A run that has a message waiting makes another request.

    def _origin(self, ctx: RunContext[Any]) -> dict[str, Any]:
        conversation = ctx.conversation_id
        return current_origin("pydantic-ai", conversation, self._context, ctx, user=ctx.user_id)

    def _new_call(self, ctx: RunContext[Any], name: str, call_id: str | None) -> Call:
        return Call(self._gate.rule_async, name, call_id, self._origin(ctx))

    def _earlier_call(self, ctx: RunContext[Any], call_id: str) -> Call:
        part = find_call(ctx, call_id)
        call = self._new_call(ctx, part.tool_name if part else "unknown", call_id)
        call.assume(part.args_as_dict() if part else {})
        return call


def _tool(ctx: RunContext[Any], call: ToolCallPart) -> ToolsetTool[Any]:
    assert ctx.tool_manager is not None and ctx.tool_manager.tools is not None
    return ctx.tool_manager.tools[call.tool_name]
