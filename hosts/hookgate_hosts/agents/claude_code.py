"""Claude Code."""

from __future__ import annotations

import os

from hookgate._protocol.strict_json import Number
from hookgate.adapters.base.ruling import Ruling, cannot_ask, cannot_rewrite
from hookgate_hosts.agents.base import Agent, Layout
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolResult
from hookgate_hosts.agents.host import FETCH, MCP, READ, WRITE, Protected, Shell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.host import Json, Kind

_IGNORED = cannot_rewrite("Claude Code would ignore the new result")
# Keys of a tool's output whose values come from a fixed list.
_ENUMS = frozenset({"action", "kind", "mode", "source", "status", "type"})


class PreToolUse(ToolCall):
    """A tool is about to run. Claude Code can ask the user, and takes any rewrite."""

    def ask(self, ruling: Ruling) -> Json:
        mode = self.fields.get("permission_mode")
        if mode in ("bypassPermissions", "dontAsk"):
            return self.refuse(cannot_ask(ruling.question, f"Claude Code is in {mode} mode"))
        rewrite = {"updatedInput": ruling.value} if ruling.rewritten else {}
        return self.specific(
            permissionDecision="ask", permissionDecisionReason=ruling.question, **rewrite
        )

    def rewrite(self, parameters: Json) -> Json:
        return self.specific(updatedInput=parameters)


class PostToolUse(ToolResult):
    """A tool has succeeded.

    If a replacement does not fit a built-in tool's schema, Claude Code shows the model the
    original. The schemas are not known here, but the original output is known to fit.
    """

    def replace(self, result: Any) -> Json:
        if self._is_mcp():
            fits = result is not None
        else:
            fits = _same_shape(result, self.fields["tool_response"])
        return self.specific(updatedToolOutput=result) if fits else self.refuse(_IGNORED)

    def refusal(self, reason: str) -> Json:
        # "block" alone would add the reason and leave the output where it is.
        block = super().refusal(reason)
        if output := self._documented_output(reason):
            return block | self.specific(updatedToolOutput=output)
        blank = _blank(self.fields.get("tool_response"))
        return block | self.specific(updatedToolOutput=blank) | _end_turn(reason)

    def _documented_output(self, text: str) -> Any:
        """An output that holds only this text, or None if the tool's shape is not documented."""
        if self._is_mcp():
            return [{"type": "text", "text": text}]
        if self.fields.get("tool_name") == "Bash":
            return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
        if self.fields.get("tool_name") == "Read":
            file = {"filePath": "", "content": text, "numLines": 1, "startLine": 1, "totalLines": 1}
            return {"type": "text", "file": file}
        return None

    def _is_mcp(self) -> bool:
        return str(self.fields.get("tool_name")).startswith("mcp__")


class PostToolUseFailure(ToolResult):
    """A tool has failed. Nothing can replace an error's text."""

    def outcome(self) -> Json:
        return {"result": self.fields["error"], "error": self.fields["error"]}

    def replace(self, result: Any) -> Json:
        return self.refuse(_IGNORED)

    def refusal(self, reason: str) -> Json:
        return _end_turn(reason)


class Monitor(Shell):
    """The tool that watches either a command or a WebSocket."""

    def kind_of(self, parameters: Json) -> Kind:
        return "fetch" if "ws" in parameters and "command" not in parameters else "shell"


class ClaudeCode(Agent):
    """Anthropic's coding agent."""

    name = "claude-code"
    title = "Claude Code"
    events: ClassVar = {
        "PreToolUse": PreToolUse,
        "PostToolUse": PostToolUse,
        "PostToolUseFailure": PostToolUseFailure,
        "UserPromptSubmit": Prompt,
    }
    layout = Layout("CLAUDE_CONFIG_DIR", "~/.claude", "settings.json", {"onFailure": "block"})
    shell_tool = "Bash"
    tools: ClassVar = {
        "Bash": Shell(),
        "Monitor": Monitor(),
        "PowerShell": Shell(),
        **dict.fromkeys(["Glob", "Grep", "LS", "LSP", "NotebookRead", "Read"], READ),
        **dict.fromkeys(["Edit", "MultiEdit", "NotebookEdit", "Write"], WRITE),
        **dict.fromkeys(["WebFetch", "WebSearch"], FETCH),
        **dict.fromkeys(["ListMcpResourcesTool", "ReadMcpResourceTool"], MCP),
    }
    protected = Protected(
        credentials=("~/.claude/.credentials.json",),
        settings=(
            "**/.claude/settings.json",
            "**/.claude/settings.local.json",
            "~/.claude/settings.json",
            "/etc/claude-code",
            "/Library/Application Support/ClaudeCode",
            "**/.cursor/hooks.json",  # Cursor runs these beside Claude Code's.
        ),
        moved={"CLAUDE_CONFIG_DIR": ("settings.json", "settings.local.json")},
        switches={"settings.local.json": "settings.json"},
    )

    def sent(self, fields: Json) -> bool:
        return not ("turn_id" in fields and "model" in fields)  # Codex sends both.

    def project(self, fields: Json) -> str | None:
        return os.environ.get("CLAUDE_PROJECT_DIR")

    def switched_off(self, path: Path, settings: Json) -> Iterator[str]:
        if settings.get("disableAllHooks"):
            yield "disableAllHooks is set"


def _end_turn(reason: str) -> Json:
    return {"continue": False, "stopReason": reason}


def _same_shape(new: Any, old: Any, key: str = "") -> bool:
    if type(old) in (float, Number):
        return type(new) in (float, Number)
    if type(new) is not type(old):
        return False
    if isinstance(new, dict):
        return new.keys() == old.keys() and all(_same_shape(new[k], old[k], k) for k in new)
    if isinstance(new, list):
        return len(new) <= len(old) and all(map(_same_shape, new, old))
    return key not in _ENUMS or bool(new == old)


def _blank(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _blank(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return []
    return "[withheld]" if isinstance(value, str) and key not in _ENUMS else value


HOST = ClaudeCode()
