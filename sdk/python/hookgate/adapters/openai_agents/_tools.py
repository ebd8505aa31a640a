"""Makes a checked copy of each kind of tool. A kind that is not listed here is refused."""

import copy
import dataclasses
from collections.abc import Callable, Collection
from typing import Any

import agents
from agents import ApplyPatchOperation, ApplyPatchResult, Tool
from agents.sandbox.capabilities.tools import SandboxApplyPatchTool
from agents.tool_context import ToolContext

from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.ruling import cannot_rewrite
from hookgate.adapters.base.tool_call import Blocked, Call, resolved
from hookgate.adapters.openai_agents._computer import guarded_computer
from hookgate.adapters.openai_agents._functions import (
    guarded_function,
    sandbox_root,
    with_its_notes,
)
from hookgate.adapters.openai_agents._marks import is_marked, mark_guarded
from hookgate.adapters.openai_agents._run import Guard, current_run

# The model's provider runs these, so no call reaches this process.
_HOSTED = (
    agents.CodeInterpreterTool,
    agents.FileSearchTool,
    agents.HostedMCPTool,
    agents.ImageGenerationTool,
    agents.ProgrammaticToolCallingTool,
    agents.ToolSearchTool,
    agents.WebSearchTool,
)


def is_guarded(item: object, guard: Guard) -> bool:
    is_hosted_shell = isinstance(item, agents.ShellTool) and item.executor is None
    return is_hosted_shell or isinstance(item, _HOSTED) or is_marked(item, guard)


def guarded_tool(tool: Tool, guard: Guard) -> Tool:
    if is_guarded(tool, guard):
        return tool
    for kind, make_copy in _KINDS.items():
        if isinstance(tool, kind):
            return mark_guarded(make_copy(tool, guard), guard)
    raise TypeError(f"hookgate cannot guard a tool of the kind {type(tool).__name__}")


async def _checked(
    call: Call,
    guard: Guard,
    arguments: Json,
    run: Callable[[Json], Any],
    fixed: Collection[str] = (),
) -> Any:
    """Runs a tool that has a set list of arguments. No plugin may change those that are `fixed`.

    The SDK gives the model an exception's text, and marks the call as failed.
    """
    try:
        allowed = await call.admit(arguments, guard.approve)
        is_fixed_kept = all(allowed.get(name) == arguments.get(name) for name in fixed)
        if allowed.keys() != arguments.keys() or not is_fixed_kept:
            raise Blocked(cannot_rewrite("this tool cannot take that change"))
        async with call.errors_checked():
            result = await resolved(run(allowed))
        return with_its_notes(await call.after(result, _failure(result)), call)
    except Blocked as blocked:
        raise Blocked(with_its_notes(str(blocked), call)) from None
    finally:
        current_run.get().notes += call.take_notes()


def _failure(result: object) -> str | None:
    """Plugins see no output here, since a rewrite of the result would leave this copy of it."""
    if isinstance(result, ApplyPatchResult) and result.status == "failed":
        return "the patch failed"
    if isinstance(result, agents.ShellResult):
        for output in result.output:
            if output.status == "timeout" or output.exit_code:
                return "a command failed"
    return None


def _shell(tool: agents.ShellTool, guard: Guard) -> Tool:
    executor = tool.executor
    assert executor is not None

    async def execute(request: agents.ShellCommandRequest) -> Any:
        call = guard.new_call(tool.name, request.data.call_id)

        def run(allowed: Json) -> Any:
            if not call.rewritten:
                return executor(request)
            action = agents.ShellActionRequest(**allowed)
            if not isinstance(action.commands, list):
                action.commands = [action.commands]
            data = dataclasses.replace(request.data, action=action, raw=None)
            return executor(dataclasses.replace(request, data=data))

        return await _checked(call, guard, dataclasses.asdict(request.data.action), run)

    guarded = copy.copy(tool)
    guarded.executor = execute
    return guarded


def _local_shell(tool: agents.LocalShellTool, guard: Guard) -> Tool:
    async def execute(request: agents.LocalShellCommandRequest) -> Any:
        def run(allowed: Json) -> Any:
            fields = allowed | {"working_directory": allowed["workdir"]}
            del fields["workdir"]
            action = request.data.action.model_copy(update=fields)
            data = request.data.model_copy(update={"action": action})
            return tool.executor(dataclasses.replace(request, data=data))

        arguments = request.data.action.model_dump(exclude={"type"})
        arguments["workdir"] = arguments.pop("working_directory")  # The name that guards know.
        try:
            return await _checked(
                guard.new_call(tool.name, request.data.call_id), guard, arguments, run
            )
        except Blocked as blocked:  # With this kind of tool, an exception would end the run.
            return str(blocked)

    guarded = copy.copy(tool)
    guarded.executor = execute
    return guarded


class _Editor:
    """Checks each operation of a patch as one call of `apply_patch`."""

    def __init__(self, editor: agents.ApplyPatchEditor, guard: Guard) -> None:
        self._editor = editor
        self._guard = guard

    async def _apply(self, operation: ApplyPatchOperation) -> Any:
        def run(allowed: Json) -> Any:
            edited = dataclasses.replace(
                operation,
                path=allowed["path"],
                diff=allowed["diff"],
                move_to=allowed["destination"],
            )
            return getattr(self._editor, operation.type)(edited)

        arguments = {
            "type": operation.type,
            "path": operation.path,
            "diff": operation.diff,
            "destination": operation.move_to,
        }
        call = self._guard.new_call("apply_patch", operation.call_id)
        return await _checked(call, self._guard, arguments, run, fixed=["type"])

    create_file = update_file = delete_file = _apply


def _apply_patch(tool: agents.ApplyPatchTool, guard: Guard) -> Tool:
    guarded = copy.copy(tool)
    guarded.editor = _Editor(tool.editor, guard)
    return guarded


def _custom(tool: agents.CustomTool, guard: Guard) -> Tool:
    async def invoke(context: ToolContext[Any], text: str) -> Any:
        def run(allowed: Json) -> Any:
            context.tool_arguments = allowed["input"]
            return tool.on_invoke_tool(context, allowed["input"])

        arguments: Json = {"input": text}
        if isinstance(tool, SandboxApplyPatchTool):  # It also takes a patch in JSON.
            operations = tool.parse_custom_input(text)
            paths = [path for one in operations for path in (one.path, one.move_to) if path]
            arguments["paths"] = paths
        call = guard.new_call(tool.name, context.tool_call_id, sandbox_root(tool))
        return await _checked(call, guard, arguments, run, fixed=["paths"])

    guarded = copy.copy(tool)
    guarded.on_invoke_tool = invoke
    return guarded


_KINDS: dict[type, Callable[[Any, Guard], Tool]] = {
    agents.FunctionTool: guarded_function,
    agents.ShellTool: _shell,
    agents.LocalShellTool: _local_shell,
    agents.ApplyPatchTool: _apply_patch,
    agents.CustomTool: _custom,
    agents.ComputerTool: guarded_computer,
}
