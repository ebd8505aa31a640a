"""The items of OpenAI's Responses API as the model hooks show them, and back."""

import copy
import dataclasses
import json
import uuid
from typing import Any

from agents import FunctionTool, Handoff
from openai.types.responses import (
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

from hookgate.adapters.base import messages, values
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.ruling import tool_call
from hookgate.adapters.base.values import Role

# The field that holds the arguments of each kind of call that runs locally.
_CALLS = {
    "function_call": "arguments",
    "custom_tool_call": "input",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "computer_call": "action",
}


@dataclasses.dataclass
class Request:
    """The parts of a request that plugins see. `tools` holds the handoffs too."""

    system: str | None
    items: list[Json]
    tools: list[Any]


class _Content(messages.Blocks):
    """A message's content, in which the type of a text depends on who wrote it."""

    def __init__(self, text_type: str) -> None:
        self._text_type = text_type

    def with_text(self, block: Any, text: str) -> Any:
        return super().with_text(block or {"type": self._text_type}, text)


_input = _Content("input_text")
_output = _Content("output_text")


class Requests:
    """The format of requests. Each item is one message."""

    def show(self, original: Request) -> Json:
        calls = [item for item in original.items if item.get("type") in _CALLS]
        names = {call.get("call_id"): _tool_name(call) for call in calls}
        return {
            "messages": [_show_item(item, names) for item in original.items],
            "system": original.system,
            "tools": [_show_tool(tool) for tool in original.tools],
        }

    def edit(self, original: Request, shown: Json, edited: Json) -> Request:
        pairs = zip(shown["tools"], original.tools, strict=True)
        by_name = {entry["name"]: tool for entry, tool in pairs}

        def build_tool(_: Any, entry: Json) -> Any:
            return _build_tool(by_name.get(entry["name"]), entry)

        tools = edited.get("tools") or []
        return Request(
            edited.get("system"),
            messages.rebuilt(original.items, shown["messages"], edited["messages"], _build_item),
            messages.rebuilt(original.tools, shown["tools"], tools, build_tool),
        )


class Responses:
    """The format of a response's output, whose items together are one message."""

    def show(self, original: list[Any]) -> Json:
        texts, calls, others = _by_kind(original)
        shown: Json = {"toolCalls": [_show_call(_as_json(call)) for call in calls]}
        if texts:
            shown["text"] = messages.joined(list(map(_text, texts)))
        if others:
            shown["parts"] = list(map(_as_json, others))
        return shown

    def edit(self, original: list[Any], shown: Json, edited: Json) -> list[Any]:
        texts, calls, others = _by_kind(original)
        text = edited.get("text") or ""
        if text != shown.get("text", ""):
            texts = [output_message(text)]
        return [
            *messages.rebuilt(others, shown.get("parts", []), edited.get("parts") or [], _no_edit),
            *texts,
            *messages.rebuilt(calls, shown["toolCalls"], edited["toolCalls"], _build_output_call),
        ]


def output_message(text: str) -> ResponseOutputMessage:
    return ResponseOutputMessage(
        id="__fake_id__",  # The SDK leaves this id out of later requests.
        type="message",
        role="assistant",
        status="completed",
        content=[ResponseOutputText(type="output_text", text=text, annotations=[])],
    )


def final_text(output: list[Any]) -> str | None:
    """The text with which a model ends its run, or None if this output does not end it."""
    texts, calls, others = _by_kind(output)
    if calls or not texts or any(item.type == "mcp_approval_request" for item in others):
        return None
    return _text(texts[-1])


def _by_kind(output: list[Any]) -> tuple[list[Any], list[Any], list[Any]]:
    texts = [item for item in output if item.type == "message"]
    calls = [item for item in output if item.type in _CALLS]
    others = [item for item in output if item.type != "message" and item.type not in _CALLS]
    return texts, calls, others


def _text(message: ResponseOutputMessage) -> str:
    parts = message.content
    return "".join(part.text if part.type == "output_text" else part.refusal for part in parts)


def _as_json(item: Any) -> Json:
    fields: Json = item.model_dump(mode="json", exclude_none=True)
    return fields


def _show_item(item: Json, tool_names: dict[Any, str]) -> Json:
    kind = item.get("type") or "message"
    if kind == "message":
        role = "system" if item["role"] == "developer" else item["role"]
        return {"role": role} | _input.show(item.get("content"))
    if kind in _CALLS:
        return {"role": "assistant", "toolCalls": [_show_call(item)]}
    if kind.endswith("_call_output"):
        result = values.shown(item.get("output"), Role.RESULT)
        call_id = item.get("call_id")
        return messages.tool_message(tool_names.get(call_id), call_id, result)
    return {"role": "assistant", "parts": [values.shown(item, Role.CONTEXT)]}


def _show_call(item: Json) -> Json:
    kind = item["type"]
    given = item.get(_CALLS[kind])
    if kind == "function_call":
        parameters = messages.parameters_of(given or "")
    elif kind == "custom_tool_call":
        parameters = {"input": given}
    elif given is None:  # Several actions or operations come as a list, under a plural name.
        parameters = {key: item[key] for key in ("actions", "operations") if key in item}
    else:
        parameters = given
    return tool_call(_tool_name(item), values.shown(parameters, Role.RESULT), item.get("call_id"))


def _tool_name(call: Json) -> str:
    return str(call.get("name") or call["type"].removesuffix("_call"))


def _build_item(original: Json | None, edited: Json) -> Json:
    messages.check_role(edited)
    role = edited["role"]
    if role == "tool":
        return _build_result(original, messages.only_result(edited))
    if edited.get("toolCalls"):
        if len(edited["toolCalls"]) > 1 or edited.get("text") or edited.get("parts"):
            raise ValueError("a message with a tool call can hold nothing else")
        return _build_call(original, edited["toolCalls"][0])
    if original is not None and "role" not in original:
        if len(edited.get("parts", ())) != 1 or edited.get("text"):
            raise ValueError(f"an item of the type {original.get('type')} cannot become that")
        part: Json = edited["parts"][0]
        return part
    message = original or {"role": role}
    content = _output if role == "assistant" else _input
    return message | {"content": content.edit(message.get("content"), edited)}


def _build_result(original: Json | None, edited: Json) -> Json:
    item = original or {"type": "function_call_output"}
    output = edited.get("result")
    if item["type"] not in ("shell_call_output", "computer_call_output"):
        output = messages.result_as_content(output)
    rebuilt = item | {"call_id": edited.get("toolCallId"), "output": output}
    rebuilt.pop("shell_output", None)  # The SDK's second copy of a shell's output.
    return rebuilt


def _build_call(original: Json | None, edited: Json) -> Json:
    item = original if original and original.get("type") in _CALLS else {"type": "function_call"}
    item = item | {"call_id": edited.get("toolCallId") or f"call_{uuid.uuid4().hex}"}
    name = edited["toolName"]
    parameters = edited["parameters"]
    if item["type"] == "function_call":
        return item | {"name": name, "arguments": json.dumps(parameters)}
    if item["type"] == "custom_tool_call" and parameters.keys() == {"input"}:
        return item | {"name": name, "input": parameters["input"]}
    field = _CALLS[item["type"]]
    if name != item["type"].removesuffix("_call") or not isinstance(item.get(field), dict):
        raise ValueError(f"a {item['type']} cannot take that change")
    return item | {field: parameters}


def _build_output_call(original: Any, edited: Json) -> Any:
    item = _build_call(None if original is None else _as_json(original), edited)
    model = ResponseFunctionToolCall if original is None else type(original)
    return model.model_validate(item)


def _no_edit(original: Any, edited: Json) -> Any:
    raise ValueError("a part of a response can be removed, but not changed")


def _show_tool(tool: Any) -> Json:
    if isinstance(tool, Handoff):
        name = tool.tool_name
        return {"name": name, "description": tool.tool_description} | _schema(tool)
    return {"name": tool.name, "description": getattr(tool, "description", None)} | _schema(tool)


def _schema(tool: Any) -> Json:
    schema = getattr(tool, "params_json_schema", None) or getattr(tool, "input_json_schema", None)
    return {"inputSchema": schema}


def _build_tool(original: Any, edited: Json) -> Any:
    """The model is offered a copy. The agent still runs its own tool of that name."""
    if not isinstance(original, FunctionTool):
        raise ValueError("a tool can be removed, but only a function tool can be changed")
    tool = copy.copy(original)
    tool.description = edited.get("description") or ""
    tool.params_json_schema = edited.get("inputSchema") or {"type": "object", "properties": {}}
    return tool
