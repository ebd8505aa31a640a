"""Checks a call of a Pydantic AI output function, which runs with a model's arguments too."""

from typing import Any

from pydantic import BaseModel
from pydantic_ai.output import OutputContext

from hookgate.adapters.base.ruling import cannot_ask, cannot_rewrite
from hookgate.adapters.base.tool_call import Blocked, Call
from hookgate.adapters.base.values import Role


async def admit_output(call: Call, context: OutputContext, output: Any) -> Any:
    """The value to call the function with: its only argument, or a dict of several."""
    key = _only_parameter(context)
    has_fields = isinstance(output, dict | BaseModel)
    arguments = dict(output) if has_fields else {key: output}
    allowed, question = await call.before(arguments, (), Role.MODEL_ARGUMENT, can_ask=False)
    if question:
        raise Blocked(cannot_ask(question, "an output function cannot be deferred"))
    call.confirm_unchanged()
    if allowed is arguments:
        return output
    if allowed.keys() != arguments.keys():
        raise Blocked(cannot_rewrite("an output function must keep its parameters"))
    if isinstance(output, BaseModel):
        return output.model_copy(update=allowed)
    return allowed if has_fields else allowed[key]


def _only_parameter(context: OutputContext) -> str:
    schema = context.object_def.json_schema if context.object_def else {}
    names = list(schema.get("properties", ()))
    return str(names[0]) if len(names) == 1 and context.function_name else "output"
