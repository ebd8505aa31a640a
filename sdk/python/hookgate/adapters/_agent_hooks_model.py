"""The messages of agent-hooks as the model hooks show them, and back.

agent-hooks leaves the shape of a message's blocks to the host. Those of Microsoft Agent Framework
are read as calls and results. Any other block is shown as a part.
"""

from typing import Any

from hookgate.adapters.base import messages
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.ruling import tool_call

_CALL = "function_call"
_RESULT = "function_result"
# How Microsoft Agent Framework begins a result under `include_detailed_errors`.
_DETAILED_ERRORS = (
    "Error: Function failed. Exception: ",
    "Error: Argument parsing failed. Exception: ",
)
_blocks = messages.Blocks()


class Requests:
    """The format of requests. A verdict can change only the messages, and not the `tools`."""

    def __init__(self, tools: list[Json]) -> None:
        self._tools = tools

    def show(self, original: list[Json]) -> Json:
        return {"messages": [_show(message) for message in original], "tools": self._tools}

    def edit(self, original: list[Json], shown: Json, edited: Json) -> list[Json]:
        if _described(edited.get("tools") or []) != _described(self._tools) or edited.get("system"):
            raise ValueError("agent-hooks can change only the messages of a request")
        return messages.rebuilt(original, shown["messages"], edited["messages"], _build)


class Responses:
    """The format of responses."""

    def show(self, original: Json) -> Json:
        calls = [tool_call(one["name"], one["args"], one["id"]) for one in original["tool_calls"]]
        return {"toolCalls": calls} | _blocks.show(_response_blocks(original["content"]))

    def edit(self, original: Json, shown: Json, edited: Json) -> Json:
        content = original["content"]
        if any(edited.get(key) != shown.get(key) for key in ("text", "parts")):
            blocks = _blocks.edit(_response_blocks(content), edited)
            is_wrapped = is_message_list(content)
            content = [{"role": "assistant", "content": blocks}] if is_wrapped else blocks
        calls = [
            {
                "id": call.get("toolCallId") or "",
                "name": call["toolName"],
                "args": call["parameters"],
            }
            for call in edited["toolCalls"]
        ]
        return original | {"content": content, "tool_calls": calls}


def detailed_errors(request: list[Json]) -> list[Json]:
    """The results in a request that hold an exception's text, as plugins see them."""
    blocks = [block for message in request for block in _of_type(message.get("content"), _RESULT)]
    texts = [block for block in blocks if isinstance(block.get("result"), str)]
    return [_show_result(block) for block in texts if block["result"].startswith(_DETAILED_ERRORS)]


def call_of(request: list[Json], result: Json) -> Json:
    """The call that a result belongs to. Its name is unknown if the provider keeps the history."""
    for message in reversed(request):
        for block in _of_type(message.get("content"), _CALL):
            if block.get("call_id") == result["toolCallId"]:
                return _show_call(block)
    return tool_call("unknown", {}, result["toolCallId"])


def with_result(request: list[Json], old: Json, text: str) -> list[Json]:
    """A copy of the request with this text in place of a result from `detailed_errors`."""
    new = _build_result(None, old | {"result": text})

    def replaced(block: Any) -> Any:
        return new if _type(block) == _RESULT and _show_result(block) == old else block

    return [
        message | {"content": list(map(replaced, _as_blocks(message["content"])))}
        if _of_type(message.get("content"), _RESULT)
        else message
        for message in request
    ]


def is_message_list(content: Any) -> bool:
    if not content or not isinstance(content, list):
        return False
    return all(isinstance(item, dict) and {"role", "content"} <= item.keys() for item in content)


def _described(tools: list[Json]) -> list[Json]:
    return [{key: value for key, value in tool.items() if value is not None} for tool in tools]


def _response_blocks(content: Any) -> Any:
    if is_message_list(content):
        return [block for message in content for block in _as_blocks(message["content"])]
    return [content] if isinstance(content, dict) else content


def _as_blocks(content: Any) -> list[Any]:
    if content is None:
        return []
    return content if isinstance(content, list) else [content]


def _of_type(content: Any, kind: str) -> list[Json]:
    return [block for block in _as_blocks(content) if _type(block) == kind]


def _type(block: Any) -> Any:
    return block.get("type") if isinstance(block, dict) else None


def _own_content(content: Any) -> Any:
    """The content without its calls and results."""
    if isinstance(content, str):
        return content
    return [block for block in _as_blocks(content) if _type(block) not in (_CALL, _RESULT)]


def _show(message: Json) -> Json:
    content = message.get("content")
    shown = {"role": message["role"]} | _blocks.show(_own_content(content))
    calls = list(map(_show_call, _of_type(content, _CALL)))
    if calls:
        shown["toolCalls"] = calls
    results = list(map(_show_result, _of_type(content, _RESULT)))
    if results:
        shown["toolResults"] = results
    return shown


def _show_call(block: Json) -> Json:
    arguments = block.get("arguments") or {}
    parameters = messages.parameters_of(arguments) if isinstance(arguments, str) else arguments
    return tool_call(block.get("name") or "", parameters, block.get("call_id"))


def _show_result(block: Json) -> Json:
    """A result is in `items`, and its text is in `result` too."""
    items = block.get("items") or []
    is_text = all(_type(item) == "text" for item in items)
    return {"toolCallId": block.get("call_id"), "result": block.get("result") if is_text else items}


def _build(original: Json | None, edited: Json) -> Json:
    messages.check_role(edited)
    old = original.get("content") if original else ""
    content = _blocks.edit(_own_content(old), edited)
    calls = _rebuilt(_of_type(old, _CALL), _show_call, edited.get("toolCalls"), _build_call)
    results = _rebuilt(
        _of_type(old, _RESULT), _show_result, edited.get("toolResults"), _build_result
    )
    if calls or results:
        content = [*_as_blocks(content or None), *calls, *results]
    return (original or {}) | {"role": edited["role"], "content": content}


def _rebuilt(blocks: list[Json], show: Any, edited: list[Json] | None, build: Any) -> list[Json]:
    return messages.rebuilt(blocks, list(map(show, blocks)), edited or [], build)


def _build_call(original: Json | None, edited: Json) -> Json:
    return (original or {"type": _CALL}) | {
        "call_id": edited.get("toolCallId"),
        "name": edited["toolName"],
        "arguments": edited["parameters"],
    }


def _build_result(original: Json | None, edited: Json) -> Json:
    """A new block, so that no second copy of the old result stays in it."""
    content = messages.result_as_content(edited.get("result"))
    items = [{"type": "text", "text": content}] if isinstance(content, str) else content
    text = _blocks.show(items).get("text", "")
    return {"type": _RESULT, "call_id": edited.get("toolCallId"), "result": text, "items": items}
