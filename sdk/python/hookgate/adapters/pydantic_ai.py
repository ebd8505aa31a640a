"""A capability for Pydantic AI agents. Needs the `pydantic-ai` extra."""

import dataclasses
from typing import Any, Unpack

from pydantic import ValidationError
from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from hookgate.adapters.base.gate import Gate, Options
from hookgate.adapters.base.ruling import cannot_rewrite
from hookgate.adapters.base.tool_call import Blocked, Call
from hookgate.adapters.base.values import Role

__all__ = ["Hookgate"]


class Hookgate(AbstractCapability[Any]):
    """Takes an agent's tool calls and their results through the broker.

    `address`, `timeout` and `credentials` are as for `Client`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._gate = Gate(options)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # A toolset runs after every capability's hooks, so none of them can change a checked call.
        return _Guarded(toolset, self._gate)


@dataclasses.dataclass
class _Guarded(WrapperToolset[Any]):
    """A toolset whose calls are checked before and after they run."""

    gate: Gate

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        call = Call(
            self.gate.rule_async, "pydantic-ai", name, ctx.tool_call_id, ctx.conversation_id
        )
        defaults = _left_to_default(tool, ctx)
        try:
            arguments, question = await call.before(tool_args, defaults, Role.MODEL_ARGUMENT)
            if arguments is not tool_args:
                arguments = _validated(call, tool, arguments, ctx)
            if question and not ctx.tool_call_approved:
                raise ApprovalRequired({"question": question, "parameters": call.parameters})
            call.confirm_unchanged()
            async with call.errors_checked(ApprovalRequired, CallDeferred):
                result = await super().call_tool(name, arguments, ctx, tool)
            if not isinstance(result, ToolReturn):
                return await call.after(result)
            for_model = {"return_value": result.return_value, "content": result.content}
            checked = await call.after(for_model)
            if not isinstance(checked, dict) or checked.keys() != for_model.keys():
                return checked
            return dataclasses.replace(result, **checked)
        except Blocked as blocked:
            raise ToolFailed(str(blocked)) from None


def _left_to_default(tool: ToolsetTool[Any], ctx: RunContext[Any]) -> set[str]:
    """The optional parameters that the model did not send. The program chose their values."""
    schema = tool.tool_def.parameters_json_schema
    optional = set(schema.get("properties", ())) - set(schema.get("required", ()))
    for message in reversed(ctx.messages):
        for part in message.parts:
            if isinstance(part, ToolCallPart) and part.tool_call_id == ctx.tool_call_id:
                return optional - part.args_as_dict().keys()
    return set()


def _validated(
    call: Call, tool: ToolsetTool[Any], arguments: dict[str, Any], ctx: RunContext[Any]
) -> Any:
    try:
        valid = tool.args_validator.validate_python(arguments, context=ctx.validation_context)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise Blocked(cannot_rewrite(f"the tool rejects {where}: {problem['msg']}")) from None
    # A validator that transforms its value has now done so twice, and no guard saw the outcome.
    if call.shown(valid) != call.shown(arguments):
        raise Blocked(cannot_rewrite("the tool's validation would change it again"))
    return valid
