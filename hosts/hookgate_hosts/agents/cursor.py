"""Cursor. It also runs the hooks in Claude Code's settings, and sends them its own events."""

from __future__ import annotations

from hookgate._protocol import strict_json
from hookgate.adapters.base.ruling import (
    AFTER,
    Ruling,
    cannot_ask,
    cannot_rewrite,
    origin,
    with_notes,
)
from hookgate_hosts.agents import included
from hookgate_hosts.agents.base import Agent, Event, Form, Layout, Managed
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolEvent, ToolResult
from hookgate_hosts.agents.host import FETCH, MCP, WRITE, HostTool, Protected, Shell
from hookgate_hosts.agents.turn_events import SessionEnd, SessionStart, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.base import Decide, Json

# Cursor takes a reply with no permission for a failed hook, so this is its "no objection".
_ALLOW = {"permission": "allow"}
_CLAUDE_EVENTS = {
    "PreToolUse": "preToolUse",
    "PostToolUse": "postToolUse",
    "PostToolUseFailure": "postToolUseFailure",
    "UserPromptSubmit": "beforeSubmitPrompt",
    "SessionStart": "sessionStart",
    "SessionEnd": "sessionEnd",
    "Stop": "stop",
}
_PATH_KEYS = ("file_path", "path", "paths", "target_file", "target_directory", "target_notebook")


class _AddsContext(Event):
    """An event whose reply has a field for context."""

    def add_notes(self, reply: Json, text: str) -> Json:
        earlier = reply.get("additional_context", "")
        return reply | {"additional_context": with_notes(earlier, [text])}


class _Tool(ToolEvent):
    """An event about a tool. An MCP tool is called MCP:TOOL, with no word of its server."""

    def tool_input(self) -> Any:
        return _parsed(super().tool_input())

    def is_mcp(self) -> bool:
        return str(self.fields.get("tool_name")).startswith("MCP:")


class PreToolUse(_Tool, ToolCall):
    """Any tool is about to run. Cursor would run it without asking if the reply were "ask"."""

    def reply(self, ruling: Ruling) -> Json:
        return _ALLOW | super().reply(ruling)

    def refusal(self, reason: str) -> Json:
        return _denial(reason)

    def rewrite(self, parameters: Json) -> Json:
        return {"updated_input": parameters}

    def takes_notes(self, reply: Json) -> bool:
        return "agent_message" in reply

    def add_notes(self, reply: Json, text: str) -> Json:
        return reply | {"agent_message": with_notes(reply["agent_message"], [text])}


class PostToolUse(_AddsContext, _Tool, ToolResult):
    """A tool has succeeded. Only an MCP tool's result can be replaced."""

    def outcome(self) -> Json:
        return {"result": _parsed(self.fields["tool_output"])}

    def replace(self, result: Any) -> Json:
        if self.is_mcp() and isinstance(result, dict):
            return {"updated_mcp_tool_output": result}
        if self.is_mcp():
            return super().replace(result)
        return self.refuse(cannot_rewrite("Cursor cannot change this tool's result"))

    def refusal(self, reason: str) -> Json:
        if self.is_mcp():
            return _mcp_output(reason)
        return {"additional_context": f"{reason}. Do not use or repeat it, and tell the user."}


class PostToolUseFailure(_Tool, ToolResult):
    """A tool has failed. Cursor reads no reply, but plugins still see the error."""

    def outcome(self) -> Json:
        return {"result": self.fields["error_message"], "error": self.fields["error_message"]}

    def reply(self, ruling: Ruling) -> Json:
        return {}

    def takes_notes(self, reply: Json) -> bool:
        return False


class BeforeReadFile(Event):
    """A file's text is about to go to the model, for a tool, an attachment or a completion.

    This is the only event that can keep that text back, so both the path and the text are checked.
    """

    hook = AFTER

    def judge(self, decide: Decide) -> Ruling:
        file = _file(self.fields["file_path"], self.fields["content"])

        def all_or_nothing(hook: str, payload: Json) -> Ruling:
            ruling = decide(hook, payload)
            if ruling.question:
                return Ruling(cannot_ask(ruling.question, "a hook cannot ask a person in Cursor"))
            if ruling.rewritten:
                return Ruling(cannot_rewrite("Cursor cannot change a file that it reads"))
            return ruling

        return included.judge(self, all_or_nothing, [file])

    def reply(self, ruling: Ruling) -> Json:
        return _denial(ruling.refusal) if ruling.refusal else _ALLOW


class BeforeSubmitPrompt(Prompt):
    """The user has sent a prompt, perhaps with files."""

    def judge(self, decide: Decide) -> Ruling:
        files = [
            _file(attachment["file_path"])
            for attachment in self.fields.get("attachments") or ()
            if attachment.get("type") == "file" and "file_path" in attachment
        ]
        ruling = included.judge(self, decide, files)
        return ruling if ruling.refusal else super().judge(decide)

    def reply(self, ruling: Ruling) -> Json:
        return {"continue": True} | super().reply(ruling)

    def refusal(self, reason: str) -> Json:
        return {"continue": False, "user_message": reason}


class Start(_AddsContext, SessionStart):
    """A conversation has begun."""


class TurnEnd(Stop):
    """The agent has stopped. Cursor sends a follow-up to the model as the next prompt."""

    def is_first_attempt(self) -> bool:
        return self.fields.get("loop_count") == 0

    def judge(self, decide: Decide) -> Ruling:
        if self.fields.get("status") != "completed":  # The user stopped it, or it failed.
            return Ruling()
        return super().judge(decide)

    def refusal(self, reason: str) -> Json:
        return {"followup_message": reason}


class _Search(HostTool):
    """A tool that finds files by a pattern."""

    def usual_parameters(self, parameters: Json) -> Json:
        folder = parameters.get("target_directory") or parameters.get("path")
        return {"path": folder, "glob": parameters.get("glob_pattern") or parameters.get("pattern")}


class Cursor(Agent):
    """Anysphere's editor, and its agent for the terminal."""

    name = "cursor"
    title = "Cursor"
    events: ClassVar = {
        "preToolUse": PreToolUse,
        "postToolUse": PostToolUse,
        "postToolUseFailure": PostToolUseFailure,
        "beforeReadFile": BeforeReadFile,
        "beforeTabFileRead": BeforeReadFile,
        "beforeSubmitPrompt": BeforeSubmitPrompt,
        "sessionStart": Start,
        "sessionEnd": SessionEnd,
        "stop": TurnEnd,
    }
    needs_memory = True
    layout = Layout(
        "",
        "~/.cursor",
        "hooks.json",
        {"failClosed": True},
        allows_comments=True,
        form=Form.PROXIED,
        mcp_file="mcp.json",
        managed=Managed(
            "/etc/cursor/hooks.json", macos="/Library/Application Support/Cursor/hooks.json"
        ),
    )
    shell_tool = "Shell"
    tools: ClassVar = {
        "Shell": Shell(directory=("working_directory", "cwd")),
        "Grep": HostTool("file_read"),
        "Glob": _Search("file_read"),
        **dict.fromkeys(["LS", "List", "Read", "ReadLints"], HostTool("file_read", _PATH_KEYS)),
        **dict.fromkeys(
            ["Delete", "Edit", "EditNotebook", "StrReplace", "Write"],
            HostTool("file_write", _PATH_KEYS),
        ),
        "ApplyPatch": WRITE,
        **dict.fromkeys(["Fetch", "WebFetch", "WebSearch"], FETCH),
        **dict.fromkeys(["FetchMcpResource", "ListMcpResources"], MCP),
    }
    protected = Protected(
        credentials=("~/.config/cursor/auth.json", "~/.cursor/auth.json"),
        settings=(
            "**/.cursor/hooks.json",
            "~/.cursor/hooks.json",
            "~/.cursor/mcp.json",
            "/etc/cursor",
            "/Library/Application Support/Cursor",
        ),
    )

    def event_name(self, fields: Json) -> object:
        name = str(fields.get("hook_event_name"))
        return _CLAUDE_EVENTS.get(name, name)

    def sent(self, fields: Json) -> bool:
        signs = {"cursor_version", "workspace_roots", "generation_id", "conversation_id"}
        return len(signs & fields.keys()) >= 2

    def stamp(self, fields: Json) -> object:
        return fields.get("generation_id")

    def project(self, fields: Json) -> str | None:
        """The root that holds the event's directory, or else the first."""
        roots: list[str] = fields.get("workspace_roots") or []
        inside = [root for root in roots if f"{fields.get('cwd')}/".startswith(f"{root}/")]
        return next(iter(inside or roots), None)

    def origin(self, fields: Json) -> Json:
        project = self.project(fields)
        cwd = fields.get("cwd") or project
        return origin(self.name, fields.get("conversation_id"), cwd, projectDir=project)

    def no_objection(self) -> Json:
        return _ALLOW | {"continue": True}

    def refusal_of_any_event(self, reason: str) -> Json:
        return _denial(reason) | {"continue": False} | _mcp_output(reason)

    def refusal_in(self, reply: object) -> str:
        match reply:
            case {"permission": "deny", "agent_message": str(reason)}:
                return reason
        return ""

    def gaps(self, path: Path, settings: Json) -> Iterator[str]:
        yield (
            "Cursor lets no hook withhold the output of a command or a search, or a failed "
            "tool's error: only the local MCP servers in mcp.json have their errors checked first"
        )


def _denial(reason: str) -> Json:
    return {"permission": "deny", "user_message": reason, "agent_message": reason}


def _mcp_output(text: str) -> Json:
    return {"updated_mcp_tool_output": {"content": [{"type": "text", "text": text}]}}


def _file(path: str, text: str = "") -> included.Inclusion:
    return included.Inclusion(path, "Read", {"file_path": path}, text)


def _parsed(value: Any) -> Any:
    """Cursor sends some objects as JSON text. Plugins must see their strings without escapes."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return strict_json.read_spelled(value.encode(errors="replace"))
    except strict_json.Unreadable:
        return value


HOST = Cursor()
