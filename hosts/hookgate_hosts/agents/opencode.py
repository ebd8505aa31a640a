"""OpenCode. It has no hook commands, so a plugin file of ours runs the hook for it.

That file is install/opencode_plugin.js, and the events and replies here are agreed with it alone.
A reply has a `reason` to refuse, or a `value` to use in place of the original, or neither.
Beside these it may have `notes`, which is a text for the model.
"""

from __future__ import annotations

import re

from hookgate.adapters.base.ruling import UNCHECKED, Ruling, mcp_name
from hookgate_hosts.agents.base import Agent, Event, Form, Layout, Managed
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolEvent, ToolResult
from hookgate_hosts.agents.host import FETCH, MCP, READ, WRITE, HostTool, Protected, Shell
from hookgate_hosts.agents.turn_events import SessionEnd, SessionStart

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.host import Json

# OpenCode runs the code in these folders inside its own process, beside our plugin.
_CODE = ("plugin", "plugins", "tool", "tools")
_CONFIGS = ("config.json", "opencode.json", "opencode.jsonc")


class _Replies(Event):
    """An event whose reply our plugin reads."""

    def takes_notes(self, reply: Json) -> bool:
        return True

    def add_notes(self, reply: Json, text: str) -> Json:
        return reply | {"notes": text}

    def refusal(self, reason: str) -> Json:
        """The plugin remembers a refusal, unless it came from a failure that may pass."""
        return {"reason": reason, "failure": reason.startswith(UNCHECKED)}


class _NamesMcpTools(ToolEvent):
    """OpenCode calls an MCP tool SERVER_TOOL. The plugin sends the names of the servers."""

    def tool_name(self) -> Any:
        name = super().tool_name()
        if name in self.agent.tools:
            return name
        for server in sorted(self.fields.get("mcp_servers", ()), key=len, reverse=True):
            prefix = re.sub(r"[^a-zA-Z0-9_-]", "_", server)
            if name.startswith(f"{prefix}_"):
                return mcp_name(server, name[len(prefix) + 1 :])
        return name


class Call(_Replies, _NamesMcpTools, ToolCall):
    """A tool is about to run, or a prompt has a file attached."""

    def rewrite(self, parameters: Json) -> Json:
        return {"value": parameters}


class Result(_Replies, _NamesMcpTools, ToolResult):
    """A tool has succeeded or failed."""

    def outcome(self) -> Json:
        result = self.fields["tool_response"]
        if self.fields.get("failed"):
            return {"result": result, "error": result}
        if code := self.fields.get("exit_code"):
            return {"result": result, "error": f"Exit code {code}"}
        return {"result": result}

    def replace(self, result: Any) -> Json:
        return {"value": result}


class Message(_Replies, Prompt):
    """The user has sent a prompt. OpenCode is the one agent that lets a plugin change it."""

    def reply(self, ruling: Ruling) -> Json:
        if ruling.rewritten and not (ruling.refusal or ruling.question):
            return {"value": ruling.value.get("text") or ""}
        return super().reply(ruling)


class Start(_Replies, SessionStart):
    """A conversation has got its first prompt since OpenCode started."""


class _Patch(HostTool):
    """The tool that applies a patch."""

    def usual_parameters(self, parameters: Json) -> Json:
        return {"patch": parameters.get("patchText")}


class OpenCode(Agent):
    """An open-source coding agent for the terminal."""

    name = "opencode"
    title = "OpenCode"
    events: ClassVar = {
        "call": Call,
        "result": Result,
        "message": Message,
        "start": Start,
        "end": SessionEnd,
    }
    layout = Layout(
        "XDG_CONFIG_HOME",
        "~/.config",
        "opencode/plugins/hookgate.js",
        {},
        form=Form.PLUGIN,
        managed=Managed(
            "/etc/opencode/hookgate.js",
            macos="/Library/Application Support/opencode/hookgate.js",
            form=Form.LISTED_PLUGIN,
        ),
        signs=("~/.config/opencode", "$XDG_CONFIG_HOME/opencode"),
    )
    shell_tool = "bash"
    tools: ClassVar = {
        "bash": Shell(directory=("workdir",)),
        **dict.fromkeys(["glob", "grep", "list", "lsp", "read"], READ),
        **dict.fromkeys(["edit", "multiedit", "write"], WRITE),
        "apply_patch": _Patch("file_write"),
        **dict.fromkeys(["codesearch", "webfetch", "websearch"], FETCH),
        **dict.fromkeys(["list_mcp_resources", "read_mcp_resource"], MCP),
    }
    protected = Protected(
        credentials=("~/.local/share/opencode/auth.json", "~/.local/share/opencode/mcp-auth.json"),
        settings=(
            "**/opencode.json",
            "**/opencode.jsonc",
            *(f"**/.opencode/{name}" for name in _CODE),
            *(f"~/.config/opencode/{name}" for name in (*_CODE, *_CONFIGS)),
            "/etc/opencode",
            "/Library/Application Support/opencode",
        ),
        moved={
            "OPENCODE_CONFIG_DIR": (*_CODE, *_CONFIGS),
            "XDG_CONFIG_HOME": tuple(f"opencode/{name}" for name in (*_CODE, *_CONFIGS)),
        },
    )

    def stamp(self, fields: Json) -> object:
        """A session's start and end have no id but that of the session."""
        if fields.get("hook_event_name") in ("start", "end"):
            return fields.get("session_id")
        return super().stamp(fields)

    def gaps(self, path: Path, settings: Json) -> Iterator[str]:
        yield "OpenCode loads no plugins with --pure or OPENCODE_PURE: use neither"
        yield (
            "OpenCode runs a custom command's !`...` before any plugin sees it: "
            "read a command's file before you use it"
        )


HOST = OpenCode()
