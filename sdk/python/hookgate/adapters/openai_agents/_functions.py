"""Function tools. The SDK also uses them for MCP tools, agents as tools and most sandbox tools."""

import copy
import inspect
import json
from typing import Any

from agents import FunctionTool, ModelBehaviorError, RunContextWrapper
from agents.tool import (
    _DEFAULT_FAILURE_HANDLED_ATTR,
    _invoke_function_tool_with_metadata,
    get_function_tool_origin,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from hookgate.adapters.base import values
from hookgate.adapters.base.messages import Json, parameters_of
from hookgate.adapters.base.ruling import cannot_check, cannot_rewrite, mcp_name, with_notes
from hookgate.adapters.base.tool_call import Blocked, Call
from hookgate.adapters.base.values import Role
from hookgate.adapters.openai_agents._run import Guard, current_run, is_in_function_tool


def guarded_function(tool: FunctionTool, guard: Guard) -> FunctionTool:
    # The copy that runs keeps the tool's timeout, which must not count the wait for a person.
    inner = copy.copy(tool)
    inner._is_agent_tool = False  # The SDK prepares for a nested run once, around the outer copy.

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        call = guard.new_call(_name(tool), context.tool_call_id, sandbox_root(tool))
        token = is_in_function_tool.set(True)
        try:
            allowed = await _admit(call, guard, inner, text)
            context.tool_arguments = allowed.text
            context._function_tool_arguments = allowed.prepared
            async with call.errors_checked():
                outcome = await _invoke_function_tool_with_metadata(
                    function_tool=inner, context=context, arguments=allowed.text
                )
            is_error = outcome.is_sdk_generated_error
            result = await call.after(outcome.output, str(outcome.output) if is_error else None)
        except Blocked as blocked:
            is_error = True
            result = str(blocked)
        finally:
            is_in_function_tool.reset(token)
        # The SDK does not hold an error's text to the tool's output schema.
        setattr(context, _DEFAULT_FAILURE_HANDLED_ATTR, is_error)
        return with_its_notes(result, call, can_grow=tool.output_json_schema is None)

    async def needs_approval(context: RunContextWrapper[Any], arguments: Json, id: str) -> bool:
        """The SDK is stricter than the tool's own function, but only with an unwrapped tool."""
        text = json.dumps(arguments)
        evaluation = await evaluate_function_tool_approval(inner, context, text, id)
        return evaluation.outcome != "invoke"

    outer = copy.copy(tool)
    outer.on_invoke_tool = invoke
    outer.timeout_seconds = None
    if callable(tool.needs_approval):
        outer.needs_approval = needs_approval
    return outer


def with_its_notes(result: Any, call: Call, *, can_grow: bool = True) -> Any:
    """Notes follow a text. Those on any other result go with the next request to the model."""
    notes = call.take_notes()
    if notes and can_grow and isinstance(result, str):
        return with_notes(result, notes)
    current_run.get().notes += notes
    return result


def sandbox_root(tool: object) -> str | None:
    """Where a sandbox's tool starts. Any other tool has no such folder."""
    scope = getattr(tool, "workspace_scope", None)
    session = getattr(tool, "session", None)
    if scope is None or session is None:
        return None
    root = session.state.manifest.root
    return f"{root}/{scope.cwd}" if scope.cwd else str(root)


def _name(tool: FunctionTool) -> str:
    origin = get_function_tool_origin(tool)
    if origin is None or origin.mcp_server_name is None:
        return tool.name
    # The model's name for the tool may have the server's name in it already.
    own_name = tool._mcp_tool_binding[1] if tool._mcp_tool_binding else tool.name
    return mcp_name(origin.mcp_server_name, own_name)


class _Arguments:
    """A call's arguments: as the model's `text`, and as the `values` that the tool will get.

    A tool that the SDK made from a function converts them first. `prepared` holds that very
    conversion, so that the tool does not repeat it with another outcome.
    """

    def __init__(self, tool: FunctionTool, text: str) -> None:
        self.text = text
        self.prepared = _prepare(tool, text)
        schemas = tool.params_json_schema.get("properties", {})
        if self.prepared is not None:
            self.values = _by_name(list(schemas), self.prepared)
        elif tool._mcp_tool_binding:  # A server applies its own defaults.
            self.values = parameters_of(text)
        else:
            self.values = _defaults(schemas) | parameters_of(text)


def _by_name(names: list[str], prepared: Any) -> Json:
    """The SDK has spread a *rest parameter among `args`. Only the signature says where."""
    schema = inspect.getclosurevars(prepared.owner).nonlocals["schema"]
    parameters = list(schema.signature.parameters.values())[int(schema.takes_context) :]
    positional = list(prepared.args)
    for index, parameter in enumerate(parameters):
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional[index:] = [positional[index:]]
    named = dict(zip(names, positional, strict=False))
    if not named.keys().isdisjoint(prepared.kwargs):
        raise Blocked(cannot_check("two arguments have the same name"))
    return named | dict(prepared.kwargs)


def _defaults(schemas: Json) -> Json:
    objects = {name: schema for name, schema in schemas.items() if isinstance(schema, dict)}
    return {name: schema["default"] for name, schema in objects.items() if "default" in schema}


def _prepare(tool: FunctionTool, text: str) -> Any:
    prepare = getattr(tool.on_invoke_tool, "prepare_arguments", None)
    try:
        return prepare(text, tool.name) if prepare else None
    except ModelBehaviorError:  # The tool will report these arguments to the model.
        return None


async def _admit(call: Call, guard: Guard, tool: FunctionTool, text: str) -> _Arguments:
    arguments = _Arguments(tool, text)
    await call.admit(arguments.values, guard.approve, Role.MODEL_ARGUMENT)
    if not call.rewritten:
        return arguments
    rewritten = _Arguments(tool, json.dumps(call.parameters))
    shown = call.shown(rewritten.values)
    same_names = shown.keys() == call.parameters.keys()
    if not same_names or not all(values.same(shown[key], call.parameters[key]) for key in shown):
        raise Blocked(cannot_rewrite("the tool would run with other arguments than the plugin's"))
    return rewritten
