"""The JSON that Claude Code would have given a script for an event."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from hookgate import events
from hookgate_guards.hook_script import tools
from hookgate_guards.hook_script.script import Script

Json = dict[str, Any]


class Input(NamedTuple):
    """One run's `fields`. `replace` puts the script's new input or result into the event."""

    fields: Json
    replace: Callable[[Any], None] = lambda value: None


def of(event: events.Event, script: Script) -> list[Input]:
    """None if the script does not match. Several if, say, one call edits several files."""
    if not script.covers(event):
        return []
    common = _common(event, script.event)
    if isinstance(event, events.ToolEvent):
        return _of_tool(event, script, common)
    own, subject = _of_turn(event, script.event)
    if own is None or not script.matches(subject):
        return []
    return [Input(common | own)]


def _common(event: events.Event, name: str) -> Json:
    context = event.context
    fields = {
        "hook_event_name": name,
        "session_id": event.conversation_id or "",
        "transcript_path": context.get("transcriptPath", ""),
        "cwd": context.get("cwd", ""),
        "permission_mode": context.get("permissionMode", "default"),
    }
    for key, own_key in ("agent_id", "agentId"), ("agent_type", "agentType"):
        if own_key in context:
            fields[key] = context[own_key]
    return fields


def _of_turn(event: events.Event, name: str) -> tuple[Json | None, str]:
    """The event's own fields, if it is one of this name, and what a matcher is compared with."""
    context = event.context
    if isinstance(event, events.MessageReceived):
        return {"prompt": event.message.text or ""}, ""
    if isinstance(event, events.BeforeStop):
        if ("agentId" in context) != (name == "SubagentStop"):
            return None, ""
        last_message = event.message.text if event.message else None
        fields = {
            "stop_hook_active": event.attempt > 1,
            "last_assistant_message": last_message or "",
        }
        return fields, str(context.get("agentType", ""))
    key, default = ("source", "startup") if name == "SessionStart" else ("reason", "other")
    subject = str(context.get(key, default))
    return {key: subject}, subject


def _of_tool(event: events.ToolEvent, script: Script, common: Json) -> list[Input]:
    has_run = isinstance(event, events.AfterToolCall)
    if has_run and event.failed != (script.event == "PostToolUseFailure"):
        return []
    found = []
    for call in tools.calls(event, script.matches):
        fields = common | {
            "cwd": event.cwd or "",
            "tool_name": call.name,
            "tool_input": call.input,
            "tool_use_id": event.tool_call_id or event.id,
        }
        if not isinstance(event, events.AfterToolCall):
            found.append(Input(fields, partial(call.rewrite, event)))
        elif event.failed:
            found.append(Input(fields | {"error": event.error or str(event.result)}))
        else:
            found.append(_of_result(event, call, fields))
    return found


def _of_result(event: events.AfterToolCall, call: tools.Call, fields: Json) -> Input:
    """Most hosts give a result as text, where Claude Code gives an object."""
    text = _as_text(event.result)
    response = None if text is None else _response(call, text)

    def replace(result: Any) -> None:
        if response is not None and isinstance(result, dict):
            result = _text_in(result)
            if not isinstance(event.result, str):
                result = {"content": [{"type": "text", "text": result}]}
        event.result = result

    return Input(fields | {"tool_response": response or event.result}, replace)


def _as_text(result: Any) -> str | None:
    """A result that is one text, or holds only blocks of text, as OpenClaw's results do."""
    match result:
        case str():
            return result
        case {"content": list(blocks)}:
            texts = [block.get("text") if isinstance(block, dict) else None for block in blocks]
            if all(isinstance(text, str) for text in texts):
                return "\n".join(map(str, texts))
    return None


def _response(call: tools.Call, text: str) -> Json | None:
    """What Claude Code's own tool would have given. None for a tool that has no such form."""
    path = call.input.get("file_path")
    match call.name:
        case "Bash":
            return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        case "Read":
            return {"type": "text", "file": {"filePath": path, "content": text}}
        case "Write" | "Edit":
            return {"filePath": path, "result": text}
        case "WebFetch":
            return {"url": call.input.get("url"), "result": text}
    return None


def _text_in(response: Json) -> str:
    match response:
        case {"file": {"content": text}} | {"result": text}:
            return str(text)
    return f"{response.get('stdout', '')}{response.get('stderr', '')}"
