"""Pydantic AI's requests and responses, in the shape that plugins see."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_ai.messages import (
    BinaryContent,
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from hookgate.adapters.base import messages, values
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.ruling import tool_call
from hookgate.adapters.base.values import Role


class Request(NamedTuple):
    """The arguments of a model's `request` that the model reads."""

    messages: list[ModelMessage]
    parameters: ModelRequestParameters


class _Entry(NamedTuple):
    """What plugins see as one message: a whole response, or one part of a request.

    `holder` is the request that the part is in. It is None for a response, and for a new part.
    """

    item: Any
    holder: ModelRequest | None = None


class _Content(messages.Blocks):
    """The content of a user's prompt, or the parts of a response."""

    def text_of(self, block: Any) -> str | None:
        if isinstance(block, TextPart | TextContent):
            return block.content
        return block if isinstance(block, str) else None

    def with_text(self, block: Any, text: str) -> Any:
        if block is None or isinstance(block, str):
            return text
        return dataclasses.replace(block, content=text)

    def show_part(self, block: Any) -> Any:
        if isinstance(block, BinaryContent) and not block.media_type.startswith("text/"):
            return {"kind": "binary", "media_type": block.media_type, "id": block.identifier}
        return super().show_part(block)

    def build_part(self, block: Any, edited: Any) -> Any:
        if block is None:
            raise ValueError("a part cannot be added to a message of Pydantic AI")
        if isinstance(block, BinaryContent) and isinstance(edited.get("data"), str):
            return BinaryContent(edited["data"].encode(), media_type=block.media_type)
        return values.edited(block, edited, Role.CONTEXT)


_content = _Content()


class Requests:
    """The format of requests. `system` is the agent's instructions."""

    def show(self, original: Request) -> Json:
        return {
            "messages": [_show(entry.item) for entry in _entries(original.messages)],
            "system": messages.joined([part.content for part in _instructions(original)]) or None,
            "tools": [_show_tool(tool) for tool in original.parameters.function_tools],
        }

    def edit(self, original: Request, shown: Json, edited: Json) -> Request:
        entries = list(_entries(original.messages))
        entries = messages.rebuilt(entries, shown["messages"], edited["messages"], _build)
        history = list(_grouped(entries))
        tools = messages.rebuilt(
            original.parameters.function_tools,
            shown["tools"],
            edited.get("tools") or [],
            _build_tool,
        )
        instructions = _instructions(original)
        system = edited.get("system")
        if system != shown["system"]:
            instructions = [InstructionPart(system)] if system else []
            history = [_with_instructions(message, system) for message in history]
        parameters = dataclasses.replace(
            original.parameters, function_tools=tools, instruction_parts=instructions
        )
        return Request(history, parameters)


class Responses:
    """The format of responses."""

    def show(self, original: ModelResponse) -> Json:
        calls = [_show_call(part) for part in original.parts if isinstance(part, ToolCallPart)]
        return _content.show(_without_calls(original)) | {"toolCalls": calls}

    def edit(self, original: ModelResponse, shown: Json, edited: Json) -> ModelResponse:
        blocks = _content.edit(_without_calls(original), edited)
        parts = [TextPart(block) if isinstance(block, str) else block for block in blocks]
        calls = [part for part in original.parts if isinstance(part, ToolCallPart)]
        new_calls = edited.get("toolCalls", [])
        parts += messages.rebuilt(calls, shown["toolCalls"], new_calls, _build_call)
        return dataclasses.replace(original, parts=parts)


def _without_calls(response: ModelResponse) -> list[Any]:
    return [part for part in response.parts if not isinstance(part, ToolCallPart)]


def _entries(history: list[ModelMessage]) -> Iterator[_Entry]:
    for message in history:
        if isinstance(message, ModelResponse):
            yield _Entry(message)
        else:
            yield from (_Entry(part, message) for part in message.parts)


def _grouped(entries: list[_Entry]) -> Iterator[ModelMessage]:
    """Puts the parts between two responses into one request again."""
    runs = itertools.groupby(entries, lambda entry: isinstance(entry.item, ModelResponse))
    for are_responses, run in runs:
        group = list(run)
        items = [entry.item for entry in group]
        if are_responses:
            yield from items
            continue
        holder = next((entry.holder for entry in group if entry.holder), ModelRequest([]))
        is_whole = list(map(id, items)) == list(map(id, holder.parts))
        yield holder if is_whole else dataclasses.replace(holder, parts=items)


def _is_result(item: Any) -> bool:
    return isinstance(item, ToolReturnPart | RetryPromptPart) and item.tool_name is not None


def _show(item: Any) -> Json:
    if isinstance(item, ModelResponse):
        fields = Responses().show(item)
        return {"role": "assistant"} | {key: fields[key] for key in fields if fields[key] != []}
    if _is_result(item):
        result = values.shown(item.content, Role.RESULT)
        return messages.tool_message(item.tool_name, item.tool_call_id, result)
    if isinstance(item, SystemPromptPart):
        return {"role": "system", "text": item.content}
    return {"role": "user"} | _content.show(item.content if _is_prompt(item) else [item])


def _is_prompt(item: Any) -> bool:
    return isinstance(item, UserPromptPart | SystemPromptPart)


def _build(entry: _Entry | None, edited: Json) -> _Entry:
    messages.check_role(edited)
    role = edited["role"]
    if role == "assistant":
        response = entry.item if entry else ModelResponse([])
        return _Entry(Responses().edit(response, Responses().show(response), edited))
    if role == "tool":
        entry = entry or _Entry(ToolReturnPart("", None))
        return entry._replace(item=_build_result(entry.item, messages.only_result(edited)))
    entry = entry or _Entry(SystemPromptPart("") if role == "system" else UserPromptPart(""))
    if _is_prompt(entry.item):
        content = _content.edit(entry.item.content, edited)
        return entry._replace(item=dataclasses.replace(entry.item, content=content))
    if edited.get("text") or len(edited.get("parts", [])) != 1:
        raise ValueError(f"a {type(entry.item).__name__} must stay alone in its message")
    return entry._replace(item=_content.build_part(entry.item, edited["parts"][0]))


def _build_result(part: Any, edited: Json) -> Any:
    result = edited.get("result")
    if not isinstance(result, str):
        result = values.edited(part.content, result, Role.RESULT)  # This keeps its images.
    return dataclasses.replace(
        part,
        content=result,
        tool_name=edited.get("toolName") or part.tool_name,
        tool_call_id=edited.get("toolCallId") or part.tool_call_id,
    )


def _show_call(part: ToolCallPart) -> Json:
    parameters = values.shown(part.args_as_dict(), Role.RESULT)
    return tool_call(part.tool_name, parameters, part.tool_call_id)


def _build_call(part: ToolCallPart | None, edited: Json) -> ToolCallPart:
    part = part or ToolCallPart(edited["toolName"])
    call_id = edited.get("toolCallId") or part.tool_call_id
    return dataclasses.replace(
        part, tool_name=edited["toolName"], args=edited["parameters"], tool_call_id=call_id
    )


def _show_tool(tool: ToolDefinition) -> Json:
    schema = values.shown(tool.parameters_json_schema, Role.CONTEXT)
    return {"name": tool.name, "description": tool.description, "inputSchema": schema}


def _build_tool(tool: ToolDefinition | None, edited: Json) -> ToolDefinition:
    if tool is None or tool.name != edited["name"]:
        tool = ToolDefinition(name=edited["name"])
    schema = edited.get("inputSchema") or {"type": "object", "properties": {}}
    return dataclasses.replace(
        tool, description=edited.get("description"), parameters_json_schema=schema
    )


def _instructions(request: Request) -> list[InstructionPart]:
    """If the parameters have none, a model reads those of the latest request."""
    if request.parameters.instruction_parts is not None:
        return request.parameters.instruction_parts
    for message in reversed(request.messages):
        if isinstance(message, ModelRequest):
            return [InstructionPart(message.instructions)] if message.instructions else []
    return []


def _with_instructions(message: ModelMessage, text: str | None) -> ModelMessage:
    if isinstance(message, ModelRequest) and message.instructions:
        return dataclasses.replace(message, instructions=text)
    return message
