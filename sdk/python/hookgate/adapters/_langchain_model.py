"""What LangChain's middleware does around each call of the model."""

import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.types import Command

from hookgate.adapters._langchain_turn import OWN_NAME
from hookgate.adapters.base import messages, values
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.model_call import ModelCall
from hookgate.adapters.base.ruling import tool_call
from hookgate.adapters.base.tool_call import Blocked
from hookgate.adapters.base.values import Role

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Outcome = Response | ExtendedModelResponse[Any]

_CLASSES: dict[str, type[BaseMessage]] = {
    "system": SystemMessage,
    "user": HumanMessage,
    "assistant": AIMessage,
    "tool": ToolMessage,
}
# Providers repeat a message's tool calls in its content, and in its `additional_kwargs`.
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "custom_tool_call")
_CALL_KEYS = ("tool_calls", "function_call")
_blocks = messages.Blocks()


def model_name(request: Request) -> str:
    names = [getattr(request.model, key, None) for key in ("model_name", "model", "model_id")]
    return next((name for name in names if isinstance(name, str)), type(request.model).__name__)


def unread_notes(request: Request) -> list[str]:
    state: Any = request.state
    return list(state.get("hookgate_notes", ()))


async def guard_model(
    call: ModelCall, request: Request, run: Callable[[Request], Awaitable[Response]]
) -> Outcome:
    """A refusal takes the place of the model's reply, and ends the run."""
    update: Json = {}
    try:
        allowed = await call.before(request, _Requests())
        with _unstreamed() if await call.is_response_wanted() else contextlib.nullcontext():
            response = await run(allowed)
        response = await call.after(response, _Responses())
    except Blocked as blocked:
        response = ModelResponse([AIMessage(str(blocked), name=OWN_NAME)])
        update["jump_to"] = "end"
    if call.notes != unread_notes(request):
        update["hookgate_notes"] = call.notes
    return ExtendedModelResponse(response, Command(update=update)) if update else response


@contextlib.contextmanager
def _unstreamed() -> Iterator[None]:
    """Hides the model's run from those who stream the agent. They get the checked message later.

    Each callback that feeds a stream has `tap_output_iter`. Tracers do not, and stay.
    """
    config = ensure_config()
    callbacks = config.get("callbacks")
    if isinstance(callbacks, BaseCallbackManager):
        quiet = callbacks.copy()
        for handler in callbacks.handlers:
            if hasattr(handler, "tap_output_iter"):
                quiet.remove_handler(handler)
        config["callbacks"] = quiet
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


class _Requests:
    """The format of LangChain's requests."""

    def show(self, original: Request) -> Json:
        system = original.system_message
        return {
            "messages": [_show(message) for message in original.messages],
            "system": _blocks.show(system.content).get("text") if system else None,
            "tools": [messages.show_function_tool(_as_dict(tool)) for tool in original.tools],
        }

    def edit(self, original: Request, shown: Json, edited: Json) -> Request:
        history: list[Any] = messages.rebuilt(
            original.messages, shown["messages"], edited["messages"], _build
        )
        system = original.system_message
        if edited.get("system") != shown["system"]:
            system = _with_instructions(system, edited.get("system"))
        tools = edited.get("tools") or []
        return original.override(
            messages=history,
            system_message=system,
            tools=messages.rebuilt(original.tools, shown["tools"], tools, _build_tool),
        )


class _Responses:
    """The format of LangChain's responses. A second message is about structured output."""

    def show(self, original: Response) -> Json:
        shown = _show(original.result[0])
        del shown["role"]
        return {"toolCalls": []} | shown

    def edit(self, original: Response, shown: Json, edited: Json) -> Response:
        if original.structured_response is not None or len(original.result) > 1:
            raise ValueError("LangChain has already read its structured output from it")
        message = _build(original.result[0], edited | {"role": "assistant"})
        return dataclasses.replace(original, result=[message])


def _show(message: BaseMessage) -> Json:
    if isinstance(message, ToolMessage):
        result = values.shown(message.content, Role.RESULT)
        return messages.tool_message(message.name, message.tool_call_id, result)
    roles = [role for role, kind in _CLASSES.items() if isinstance(message, kind)]
    shown: Json = {"role": roles[0] if roles else getattr(message, "role", "user")}
    if isinstance(message, AIMessage) and message.tool_calls:
        shown["toolCalls"] = [
            tool_call(call["name"], values.shown(call["args"], Role.RESULT), call["id"])
            for call in message.tool_calls
        ]
    return shown | _blocks.show(_own_content(message))


def _own_content(message: BaseMessage) -> str | list[Any]:
    """The content, without the blocks that only repeat the message's tool calls."""
    if isinstance(message.content, str) or not getattr(message, "tool_calls", None):
        return message.content
    return [
        block
        for block in message.content
        if not (isinstance(block, dict) and block.get("type") in _CALL_BLOCKS)
    ]


def _build(original: BaseMessage | None, edited: Json) -> BaseMessage:
    messages.check_role(edited)
    if edited["role"] == "tool":
        result = messages.only_result(edited)
        fields: Json = {
            "content": messages.result_as_content(result.get("result")),
            "tool_call_id": result.get("toolCallId") or "",
            "name": result.get("toolName"),
        }
    else:
        content = None if original is None else _own_content(original)
        fields = {"content": _blocks.edit(content, edited)}
    if edited["role"] == "assistant":
        extra = original.additional_kwargs if original else {}
        fields["additional_kwargs"] = {key: extra[key] for key in extra if key not in _CALL_KEYS}
        fields["tool_calls"] = [_build_call(call) for call in edited.get("toolCalls", [])]
    if original is None:
        return _CLASSES[edited["role"]](**fields)
    return original.model_copy(update=fields)


def _build_call(call: Json) -> Json:
    name = call["toolName"]
    return {
        "name": name,
        "args": call["parameters"],
        "id": call.get("toolCallId"),
        "type": "tool_call",
    }


def _with_instructions(system: SystemMessage | None, text: str | None) -> SystemMessage | None:
    if not text:
        return None
    if system is None:
        return SystemMessage(text)
    edited = _blocks.show(system.content) | {"text": text}
    return system.model_copy(update={"content": _blocks.edit(system.content, edited)})


def _as_dict(tool: Any) -> Json:
    """A dict that has no schema is a provider's built-in tool."""
    has_schema = not isinstance(tool, dict) or "input_schema" in tool or "parameters" in tool
    as_dict: Json = values.shown(convert_to_openai_tool(tool) if has_schema else tool, Role.CONTEXT)
    return as_dict


def _build_tool(original: Any, edited: Json) -> Json:
    """The model is offered a dict. The agent still runs its own tool of that name."""
    return messages.build_function_tool(None if original is None else _as_dict(original), edited)
