"""Middleware for LangChain agents. Needs the `langchain` extra."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from langchain.agents.middleware import (
    AgentMiddleware,
    ShellToolMiddleware,
    ToolCallRequest,
    hook_config,
)
from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime
from langgraph.types import Command

from hookgate.adapters import _langchain_model as model
from hookgate.adapters._langchain_approval import get_approval
from hookgate.adapters._langchain_arguments import as_validated, with_rewrite
from hookgate.adapters._langchain_turn import State, Update, begin, finish
from hookgate.adapters.base.gate import Gate, Options, complete
from hookgate.adapters.base.messages import content_with_notes
from hookgate.adapters.base.model_call import ModelCall, Wants
from hookgate.adapters.base.ruling import with_notes
from hookgate.adapters.base.tool_call import Blocked, Call, Rule
from hookgate.adapters.base.turn import Turn
from hookgate.adapters.context import ContextOption, current_origin

__all__ = ["HookgateMiddleware"]

Result = ToolMessage | Command[Any]
History = dict[str | None, Any]  # The content of each message, by its id.


class HookgateMiddleware(AgentMiddleware[Any, Any]):
    """List it last, so that no other middleware can change a call after it was checked.

    `context` adds fields to each event's context: a mapping, or a function of the runtime that
    returns one. `address`, `timeout` and `credentials` are as for `Client`. An ask interrupts
    the run. With `wait=SECONDS`, or with no checkpointer, it goes to the broker's approvers.
    """

    state_schema = State

    def __init__(self, *, context: ContextOption = None, **options: Unpack[Options]) -> None:
        self._gate = Gate(options)
        self._context = context

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: State, runtime: Runtime[Any]) -> Update:
        turn = self._turn(self._gate.rule_blocking, runtime)
        return complete(begin(turn, state, _thread(get_config())))

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: State, runtime: Runtime[Any]) -> Update:
        turn = self._turn(self._gate.rule_async, runtime)
        return await begin(turn, state, _thread(get_config()))

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: State, runtime: Runtime[Any]) -> Update | None:
        return complete(finish(self._turn(self._gate.rule_blocking, runtime), state))

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: State, runtime: Runtime[Any]) -> Update | None:
        return await finish(self._turn(self._gate.rule_async, runtime), state)

    def wrap_model_call(
        self, request: model.Request, handler: Callable[[model.Request], model.Response]
    ) -> model.Outcome:
        async def run(request: model.Request) -> model.Response:
            return handler(request)

        call = self._model_call(self._gate.rule_blocking, self._gate.wants_blocking, request)
        return complete(model.guard_model(call, request, run))

    async def awrap_model_call(
        self, request: model.Request, handler: Callable[[model.Request], Awaitable[model.Response]]
    ) -> model.Outcome:
        call = self._model_call(self._gate.rule_async, self._gate.wants_async, request)
        return await model.guard_model(call, request, handler)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        async def run(request: ToolCallRequest) -> Result:
            return handler(request)

        return complete(_guard(self._call(self._gate.rule_blocking, request), request, run))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        return await _guard(self._call(self._gate.rule_async, request), request, handler)

    def _turn(self, rule: Rule, runtime: Runtime[Any]) -> Turn:
        return Turn(rule, self._origin(runtime))

    def _model_call(self, rule: Rule, wants: Wants, request: model.Request) -> ModelCall:
        origin = functools.partial(self._origin, request.runtime)
        return ModelCall(
            rule, wants, model.model_name(request), origin, model.unread_notes(request)
        )

    def _origin(self, runtime: Runtime[Any]) -> dict[str, Any]:
        return current_origin("langchain", _thread(get_config()), self._context, runtime)

    def _call(self, rule: Rule, request: ToolCallRequest) -> Call:
        thread = _thread(request.runtime.config)
        origin = current_origin("langchain", thread, self._context, request.runtime)
        workspace = _shell_workspace(request)
        if workspace:
            origin["context"]["cwd"] = workspace
        return Call(rule, request.tool_call["name"], request.tool_call["id"], origin)


def _thread(config: Any) -> str | None:
    thread = config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


async def _guard(
    call: Call, request: ToolCallRequest, run: Callable[[ToolCallRequest], Awaitable[Result]]
) -> Result:
    name = request.tool_call["name"]
    call_id = request.tool_call["id"]
    config = request.runtime.config.get("configurable", {})
    try:
        arguments = request.tool_call["args"]
        validated = as_validated(request.tool, arguments)
        # A run that has no checkpointer cannot be resumed, so an interrupt would get no answer.
        can_resume = bool(config.get("__pregel_checkpointer"))
        allowed, question = await call.before(validated, can_ask=can_resume)
        if allowed is not validated:
            arguments = with_rewrite(request.tool, arguments, validated, allowed)
        await get_approval(call, request.tool_call, question, config)
        history = _history(request)
        call.confirm_unchanged()
        async with call.errors_checked(GraphBubbleUp):
            result = await run(request.override(tool_call={**request.tool_call, "args": arguments}))
        checked: Result = await _checked(call, result, history)
    except Blocked as blocked:
        refusal = with_notes(str(blocked), call.take_notes())
        return ToolMessage(refusal, name=name, tool_call_id=call_id, status="error")
    except Exception as error:
        for note in call.take_notes():
            error.add_note(note)
        raise
    return checked


def _shell_workspace(request: ToolCallRequest) -> str | None:
    """Where ShellToolMiddleware's tool starts its shell. LangChain has no public way to ask."""
    function = getattr(request.tool, "func", None)
    if getattr(function, "__module__", None) != ShellToolMiddleware.__module__:
        return None
    assert function
    folder = inspect.getclosurevars(function).nonlocals["self"]._workspace_root
    resources = request.state.get("shell_session_resources")
    if folder is None and resources:
        folder = resources.tempdir.name
    return os.path.abspath(folder) if folder else None


def _history(request: ToolCallRequest) -> History:
    """The messages that the model has seen already. A Command may repeat them."""
    state = request.state
    messages = state.get("messages", ()) if isinstance(state, dict) else ()
    return {message.id: message.content for message in messages if message.id}


def _is_news(message: BaseMessage, history: History) -> bool:
    return message.type != "remove" and history.get(message.id) != message.content


async def _checked(call: Call, result: Any, history: History) -> Any:
    """A tool gives a message, a Command with messages among its updates, or a list of those."""
    if isinstance(result, list):
        return [await _checked(call, item, history) for item in result]
    if isinstance(result, Command):
        return await _checked_command(call, result, history)
    if isinstance(result, BaseMessage) and _is_news(result, history):
        error = str(result.text) if getattr(result, "status", None) == "error" else None
        content = await call.after(result.content, error)
        if content is not result.content:
            content = content if isinstance(content, str | list) else str(content)
        if isinstance(result, ToolMessage):
            content = content_with_notes(content, call.take_notes())
        if content is not result.content:
            return result.model_copy(update={"content": content})
    return result


async def _checked_command(call: Call, command: Command[Any], history: History) -> Command[Any]:
    """An update may also be a dataclass, a Pydantic model, pairs, or a plain list of messages."""
    pairs = list(command._update_as_tuples())
    if isinstance(command.update, list) and pairs != command.update:  # It is no list of pairs.
        messages = convert_to_messages(command.update)
        return dataclasses.replace(command, update=await _checked(call, messages, history))
    for index, (key, given) in enumerate(pairs):
        if key == "messages" and given:
            messages = convert_to_messages(given if isinstance(given, list) else [given])
            pairs[index] = key, await _checked(call, messages, history)
            update = dict(pairs) if isinstance(command.update, dict) else tuple(pairs)
            command = dataclasses.replace(command, update=update)
    return command
