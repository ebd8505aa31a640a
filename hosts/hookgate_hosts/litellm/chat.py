"""Messages and tool calls in OpenAI's chat format, into which LiteLLM translates every API."""

from typing import Any

from hookgate._protocol import strict_json
from hookgate.adapters.base import messages
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.ruling import tool_call

_ROLES = {"developer": "system", "function": "tool"}
_blocks = messages.Blocks()


def is_result(row: Json) -> bool:
    return row["role"] in ("tool", "function")


def show_message(row: Json) -> Json:
    if is_result(row):
        return messages.tool_message(row.get("name"), row.get("tool_call_id"), row.get("content"))
    shown = {"role": _ROLES.get(row["role"], row["role"])} | _blocks.show(row.get("content"))
    if row.get("tool_calls"):
        shown["toolCalls"] = [show_call(call) for call in row["tool_calls"]]
    return shown


def build_message(row: Json | None, edited: Json) -> Json:
    messages.check_role(edited)
    row = dict(row or {"role": edited["role"]})
    if edited["role"] == "tool":
        result = messages.only_result(edited)
        if result.get("toolCallId"):
            row["tool_call_id"] = result["toolCallId"]
        return row | {"content": messages.result_as_content(result.get("result"))}
    calls = row.pop("tool_calls", None) or []
    shown = [show_call(call) for call in calls]
    calls = messages.rebuilt(calls, shown, edited.get("toolCalls", []), _build_call)
    if calls:
        row["tool_calls"] = calls
    content = _blocks.edit(row.get("content"), edited)
    return row | {"content": None if calls and not content else content}


def show_call(call: Json, *, strict: bool = False) -> Json:
    """Arguments that are no JSON object are shown as `input`, as for a tool that takes free text.

    With `strict`, a broken object raises ValueError, since a lenient client might still run it.
    """
    tool = _tool_of(call)
    text = tool.get("arguments", tool.get("input")) or "{}"
    try:
        parameters = strict_json.read_spelled(text.encode(errors="backslashreplace"))
    except strict_json.Unreadable as error:
        if strict and "arguments" in tool and text.lstrip().startswith("{"):
            raise ValueError(
                f"the arguments of {tool['name']!r:.80} are not JSON: {error}"
            ) from None
        parameters = None
    if not isinstance(parameters, dict):
        parameters = {"input": text}
    return tool_call(tool["name"], parameters, call.get("id"))


def _tool_of(call: Json) -> Json:
    tool: Json = call.get("custom") or call["function"]
    return tool


def _build_call(call: Json | None, edited: Json) -> Json:
    call = (call or {"type": "function"}) | {"id": edited.get("toolCallId")}
    parameters: Any = edited["parameters"]
    if call.get("custom"):
        return call | {"custom": {"name": edited["toolName"], "input": parameters.get("input", "")}}
    arguments = strict_json.write(parameters).decode()
    return call | {"function": {"name": edited["toolName"], "arguments": arguments}}
