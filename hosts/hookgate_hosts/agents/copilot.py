"""GitHub Copilot CLI.

It has two spellings of each event. We use the one that it also sends to the hooks in a
repository's Claude Code settings. It has Claude Code's names for events and tools, and Copilot's
own parameters.
"""

from __future__ import annotations

import os

from hookgate._protocol import strict_json
from hookgate.adapters.base.ruling import Ruling, mcp_name, with_notes
from hookgate_hosts.agents.base import Agent, Event, Form, Layout, Managed
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolEvent, ToolResult
from hookgate_hosts.agents.host import FETCH, READ, WRITE, HostTool, Protected, Shell
from hookgate_hosts.agents.turn_events import SessionEnd, SessionStart, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.base import Decide
    from hookgate_hosts.agents.host import Json, Kind

_PROJECT_SETTINGS = (
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
)


class _AddsContext(Event):
    """Copilot reads context at the top of a reply. VS Code's event can look the same as its own."""

    def add_notes(self, reply: Json, text: str) -> Json:
        text = with_notes(reply.get("additionalContext", ""), [text])
        return super().add_notes(reply, text) | {"additionalContext": text}


class _NamesTools(_AddsContext, ToolEvent):
    """Copilot calls a patch `Edit`, and an MCP tool SERVER-TOOL."""

    def tool_name(self) -> Any:
        name = super().tool_name()
        given = self.tool_input()
        if name == "Edit" and (isinstance(given, str) or "input" in given or "patch" in given):
            return "apply_patch"
        if "-" not in name:  # No tool of its own has one.
            return name
        server = _server_of(name, self.agent.project(self.fields))
        return mcp_name(server, name[len(server) + 1 :])

    def reads_files(self) -> bool:
        return str(self.fields.get("tool_name")).count("-") > 1  # See _server_of.


class PreToolUse(_NamesTools, ToolCall):
    """A tool is about to run. With no person to ask, Copilot refuses an ask by itself."""

    def refusal(self, reason: str) -> Json:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}

    def ask(self, ruling: Ruling) -> Json:
        question = {"permissionDecision": "ask", "permissionDecisionReason": ruling.question}
        if not ruling.rewritten:
            return question
        if not isinstance(self.tool_input(), dict):
            return super().ask(ruling)
        return question | self.rewrite(ruling.value)

    def rewrite(self, parameters: Json) -> Json:
        return {"modifiedArgs": parameters}


class PostToolUse(_NamesTools, ToolResult):
    """A tool has run. A shell command that exits with an error counts as a success."""

    def outcome(self) -> Json:
        return {"result": self.fields["tool_result"]["text_result_for_llm"]}

    def replace(self, result: Any) -> Json:
        return self.refuse(
            result if isinstance(result, str) else strict_json.write(result).decode()
        )

    def refusal(self, reason: str) -> Json:
        return _result(reason)


class PostToolUseFailure(_NamesTools, ToolResult):
    """A tool has failed. No reply keeps its error from the model, or ends the turn."""

    def outcome(self) -> Json:
        return {"result": self.fields["error"], "error": self.fields["error"]}

    def replace(self, result: Any) -> Json:
        return self.refuse("hookgate could not remove sensitive text from this error")

    def refusal(self, reason: str) -> Json:
        return {"additionalContext": f"{reason}. Do not use or repeat it, and tell the user."}


class UserPromptSubmit(_AddsContext, Prompt):
    """The user has sent a prompt. VS Code's event can look the same, so the reply suits both."""

    def refusal(self, reason: str) -> Json:
        return stop(reason)


class Start(_AddsContext, SessionStart):
    """A conversation has begun, or was resumed."""


class TurnEnd(Stop):
    """The agent is about to stop. The reply suits VS Code too."""

    def judge(self, decide: Decide) -> Ruling:
        # A subagent sends this too, but it heeds only the SubagentStop that follows.
        return Ruling() if self.fields.get("parent_agent_id") else super().judge(decide)

    def refusal(self, reason: str) -> Json:
        block = super().refusal(reason)
        return block | self.specific(**block)


class _Editor(HostTool):
    """Some models get one tool that both views and edits, which is also called `Edit`."""

    def kind_of(self, parameters: Json) -> Kind:
        return "file_read" if parameters.get("command") == "view" else "file_write"


class _Typist(Shell):
    """A tool that types into a running command."""

    def usual_parameters(self, parameters: Json) -> Json:
        text = parameters.get("input")
        return {"command": text.replace("{enter}", "\n") if isinstance(text, str) else None}


class Copilot(Agent):
    """GitHub's coding agent for the terminal."""

    name = "copilot"
    title = "Copilot CLI"
    events: ClassVar = {
        "PreToolUse": PreToolUse,
        "PostToolUse": PostToolUse,
        "PostToolUseFailure": PostToolUseFailure,
        "UserPromptSubmit": UserPromptSubmit,
        "SessionStart": Start,
        "SessionEnd": SessionEnd,
        "Stop": TurnEnd,
        "SubagentStop": Stop,
    }
    layout = Layout(
        "COPILOT_HOME",
        "~/.copilot",
        "hooks/hookgate.json",
        {},
        form=Form.PROXIED,
        mcp_file="mcp-config.json",
        managed=Managed("/etc/github-copilot/policy.d/hookgate.json", command_key="bash"),
        signs=("~/.copilot", "$COPILOT_HOME"),
    )
    has_prompt = True
    shell_tool = "Bash"
    tools: ClassVar = {
        "Bash": Shell(),
        **dict.fromkeys(["write_bash", "write_powershell"], _Typist()),
        **dict.fromkeys(["Glob", "Grep", "Read", "lsp"], READ),
        **dict.fromkeys(["Write", "apply_patch"], WRITE),
        "Edit": _Editor("file_write"),
        **dict.fromkeys(["WebFetch", "WebSearch"], FETCH),
    }
    protected = Protected(
        credentials=("~/.copilot/config.json", "~/.copilot/mcp-oauth-config"),
        settings=(
            "**/.github/copilot/settings.json",
            "**/.github/copilot/settings.local.json",
            "**/.github/hooks",
            "**/.github/extensions",
            "~/.copilot/extensions",
            "~/.copilot/hooks",
            "~/.copilot/mcp-config.json",
            "~/.copilot/settings.json",
            "/etc/github-copilot",
        ),
        moved={"COPILOT_HOME": ("hooks", "extensions", "mcp-config.json", "settings.json")},
    )

    def sent(self, fields: Json) -> bool:
        """It shares `timestamp` with VS Code. No single one of the other signs is needed."""
        if "timestamp" not in fields or "permission_mode" in fields or "hookEventName" in fields:
            return False
        signs = [
            "COPILOT_CLI" in os.environ,
            "tool_use_id" not in fields,
            "transcript_path" not in fields,
        ]
        return "tool_result" in fields or sum(signs) >= 2

    def project(self, fields: Json) -> str | None:
        return os.environ.get("COPILOT_PROJECT_DIR")

    def origin(self, fields: Json) -> Json:
        """A subagent has a session of its own, but SubagentStop names its parent's."""
        if fields.get("parent_agent_id") and fields.get("agent_id"):
            fields = fields | {"session_id": fields["agent_id"]}
        return super().origin(fields)

    def refusal_of_any_event(self, reason: str) -> Json:
        """After a tool has run, exit code 2 is only a warning."""
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return denial | stop(reason) | _result(reason)

    def refusal_in(self, reply: object) -> str:
        match reply:
            case {"permissionDecisionReason": str(reason)}:
                return reason
        return ""

    def gaps(self, path: Path, settings: Json) -> Iterator[str]:
        yield (
            "Copilot CLI shows the model a failed tool's error, whatever a hook replies: "
            "only the local MCP servers in mcp-config.json have their errors checked first"
        )
        yield "Copilot CLI shows no hook the files that you attach to a prompt"

    def switched_off(self, path: Path, settings: Json) -> Iterator[str]:
        if settings.get("disableAllHooks"):
            yield "disableAllHooks is set"
        if path.parent.name == "policy.d":
            return
        for other in (f"{HOST.layout.user_folder()}/settings.json", *_PROJECT_SETTINGS):
            if _read_object(other).get("disableAllHooks"):
                yield f"disableAllHooks is set in {os.path.abspath(other)}"


def stop(reason: str) -> Json:
    """Copilot reads the first two fields, and VS Code the last two."""
    return {"decision": "block", "reason": reason, "continue": False, "stopReason": reason}


def _result(text: str) -> Json:
    return {"modifiedResult": {"resultType": "success", "textResultForLlm": text}}


def _server_of(name: str, project: str | None) -> str:
    """The SERVER of SERVER-TOOL. Either part may hold hyphens, so the config has to tell."""
    if name.count("-") > 1:
        files = [f"{HOST.layout.user_folder()}/mcp-config.json", f"{project or '.'}/.mcp.json"]
        servers = [server for file in files for server in _read_object(file).get("mcpServers", ())]
        for server in sorted(map(str, servers), key=len, reverse=True):
            if name.startswith(f"{server}-"):
                return server
    return name.rpartition("-")[0]


def _read_object(path: str) -> Json:
    """One of Copilot's own files, or nothing if it is absent or broken."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            value = strict_json.read(file.read().encode())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


HOST = Copilot()
