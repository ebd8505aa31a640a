"""Codex CLI."""

from __future__ import annotations

import os

from hookgate.adapters.base.ruling import cannot_rewrite
from hookgate_hosts.agents.base import Agent, Form, Layout, Managed
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolResult
from hookgate_hosts.agents.host import MCP, READ, WRITE, Protected, Shell
from hookgate_hosts.agents.turn_events import SessionEnd, SessionStart, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.host import Json


class PreToolUse(ToolCall):
    """A tool is about to run. Codex runs the original call if it cannot use a rewrite."""

    def rewrite(self, parameters: Json) -> Json:
        if self.tool_name() in ("Bash", "apply_patch") and not self._only_command(parameters):
            return self.refuse(cannot_rewrite("Codex can change only the `command` of this tool"))
        if _has_lone_surrogate(parameters):
            return self.refuse(cannot_rewrite("Codex cannot read a lone surrogate"))
        return self.specific(permissionDecision="allow", updatedInput=parameters)

    def _only_command(self, parameters: Json) -> bool:
        """Whether a rewrite changes nothing but the text of `command`."""
        same_otherwise = parameters | {"command": ""} == self.tool_input() | {"command": ""}
        return bool(same_otherwise) and isinstance(parameters.get("command"), str)


class BriefSessionEnd(SessionEnd):
    """Codex waits at most three seconds for this hook, and warns of a longer timeout."""

    spare_seconds = 1

    @classmethod
    def seconds(cls, timeout: float) -> float:
        return min(timeout, 2)


class Codex(Agent):
    """OpenAI's coding agent."""

    name = "codex"
    title = "Codex"
    events: ClassVar = {
        "PreToolUse": PreToolUse,
        "PostToolUse": ToolResult,
        "UserPromptSubmit": Prompt,
        "SessionStart": SessionStart,
        "SessionEnd": BriefSessionEnd,
        "Stop": Stop,
        "SubagentStop": Stop,
    }
    layout = Layout(
        "CODEX_HOME",
        "~/.codex",
        "hooks.json",
        {"onFailure": "block"},
        manual_step="start Codex, run /hooks and trust hookgate's hooks. Codex skips them until "
        "you do, and again whenever they change",
        form=Form.CODEX,
        managed=Managed(
            "/etc/codex/requirements.toml",
            form=Form.TOML,
            section="features",
            switches={"hooks": True, "unified_exec_tty": False},
        ),
    )
    shell_tool = "Bash"
    tools: ClassVar = {
        "Bash": Shell(),
        "apply_patch": WRITE,
        "view_image": READ,
        **dict.fromkeys(["list_mcp_resources", "read_mcp_resource"], MCP),
    }
    protected = Protected(
        credentials=("~/.codex/auth.json",),
        settings=(
            "**/.codex/config.toml",
            "**/.codex/hooks.json",
            "~/.codex/config.toml",
            "~/.codex/hooks.json",
            "/etc/codex",
        ),
        moved={"CODEX_HOME": ("hooks.json", "config.toml")},
        switches={"config.toml": "hooks.json"},
    )

    def check_sender(self, fields: Json) -> None:
        if "prompt_id" in fields and "turn_id" not in fields:
            raise ValueError(
                "the hook's input has prompt_id but no turn_id, so it is from Claude Code and "
                "not from Codex: run `hookgate install claude-code`"
            )

    def project(self, fields: Json) -> str | None:
        """Codex starts the hook in the session's directory. The event's `cwd` is the command's."""
        session = os.getcwd()
        # Where the project is reached through a link, spell it as the event's paths do.
        folder = str(fields.get("cwd"))
        while folder.startswith("/") and folder.strip("/") and "\0" not in folder:
            if os.path.realpath(folder) == session:
                return folder
            folder = os.path.dirname(folder)
        return session

    def switched_off(self, path: Path, settings: Json) -> Iterator[str]:
        config_path = path.with_name("config.toml")
        try:
            config = _read_config(config_path)
        except (OSError, ValueError) as error:
            yield f"cannot read {config_path}: {error}"
            return
        match config:
            case {"features": {"hooks": False}}:
                yield f"features.hooks is false in {config_path}"

    def gaps(self, path: Path, settings: Json) -> Iterator[str]:
        yield "no hook sees output that Codex gives the model before a command has ended"
        config_path = path.with_name("config.toml")
        try:
            config = _read_config(config_path)
        except (OSError, ValueError):
            return  # `switched_off` reports it.
        match config:
            case {"features": {"unified_exec_tty": False}}:
                pass
            case _:
                yield (
                    "no hook sees what Codex types into a terminal: "
                    f"set features.unified_exec_tty = false in {config_path}"
                )
        servers = config.get("mcp_servers")
        for name, server in servers.items() if isinstance(servers, dict) else ():
            if "mcp-proxy" not in str(server):
                yield f"the MCP server {name} is not behind the proxy, so its errors are unchecked"


def _read_config(path: Path) -> Json:
    import tomllib  # Too slow to load for each tool call.

    return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}


def _has_lone_surrogate(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_lone_surrogate, [*value, *value.values()]))
    if isinstance(value, list):
        return any(map(_has_lone_surrogate, value))
    return isinstance(value, str) and value.encode(errors="replace").decode() != value


HOST = Codex()
