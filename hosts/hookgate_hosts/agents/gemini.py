"""Gemini CLI."""

from __future__ import annotations

import os

from hookgate.adapters.base.ruling import Ruling, mcp_name, with_notes
from hookgate_hosts.agents import included
from hookgate_hosts.agents.base import Agent, Event, Layout, Managed
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolEvent, ToolResult
from hookgate_hosts.agents.gemini_model import AfterModel, BeforeModel
from hookgate_hosts.agents.host import FETCH, MCP, READ, WRITE, Protected, Shell
from hookgate_hosts.agents.turn_events import SessionEnd, SessionStart, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.base import Decide
    from hookgate_hosts.agents.host import Json


class _Denies(Event):
    """Gemini CLI takes one form of refusal for every event."""

    def refusal(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def add_notes(self, reply: Json, text: str) -> Json:
        if "reason" in reply:  # It ignores context beside a refusal.
            return self.refusal(with_notes(reply["reason"], [text]))
        return super().add_notes(reply, text)


class _NamesMcpTools(ToolEvent):
    """Gemini CLI's own name for an MCP tool does not show where the server's name ends."""

    def tool_name(self) -> Any:
        if mcp := self.fields.get("mcp_context"):
            return mcp_name(mcp["server_name"], mcp["tool_name"])
        return super().tool_name()


class BeforeTool(_Denies, _NamesMcpTools, ToolCall):
    """A tool is about to run."""

    def rewrite(self, parameters: Json) -> Json:
        return self.specific(tool_input=parameters)

    def takes_notes(self, reply: Json) -> bool:
        return "reason" in reply


class AfterTool(_Denies, _NamesMcpTools, ToolResult):
    """A tool has succeeded or failed."""

    def outcome(self) -> Json:
        response = self.fields["tool_response"]
        output = response.get("llmContent")  # The rest is for the screen.
        if error := response.get("error"):
            message = error.get("message")
            return {"result": {"output": output, "error": message}, "error": message}
        return {"result": output}

    def add_notes(self, reply: Json, text: str) -> Json:
        error = self.fields["tool_response"].get("error")
        if error and "reason" not in reply:
            # Of a failure, the model gets only the error's message, and no context.
            reply = self.refuse(f"The tool ran, and failed: {error.get('message')}")
        return super().add_notes(reply, text)


class BeforeAgent(_Denies, Prompt):
    """The user has sent a prompt, and Gemini CLI has filled in its files and commands."""

    def judge(self, decide: Decide) -> Ruling:
        from hookgate_hosts.agents import gemini_prompts  # Too slow to load for each tool call.

        prompt = self.fields["prompt"]
        cwd = self.fields.get("cwd") or os.getcwd()
        home = self.agent.layout.user_folder()
        folders = [f"{root}/.gemini/commands" for root in (cwd, home)]
        inclusions = [
            *gemini_prompts.files(prompt, cwd),
            *gemini_prompts.from_custom_commands(prompt, cwd, folders),
        ]
        # These come first, so that a refusal of the prompt does not quote a protected file.
        ruling = included.judge(self, decide, inclusions)
        return ruling if ruling.refusal else super().judge(decide)


class AfterAgent(_Denies, Stop):
    """The model has given its last reply of a turn."""

    message_field = "prompt_response"

    def is_first_attempt(self) -> bool:
        """Gemini CLI forgets `stop_hook_active` as soon as the model calls a tool."""
        return False


class Gemini(Agent):
    """Google's coding agent."""

    name = "gemini"
    title = "Gemini CLI"
    events: ClassVar = {
        "BeforeTool": BeforeTool,
        "AfterTool": AfterTool,
        "BeforeAgent": BeforeAgent,
        "BeforeModel": BeforeModel,
        "AfterAgent": AfterAgent,
        "SessionStart": SessionStart,
        "SessionEnd": SessionEnd,
    }
    extra_events: ClassVar = {"AfterModel": AfterModel}  # It starts the hook for each fragment.
    needs_memory = True
    layout = Layout(
        "GEMINI_CLI_HOME",
        "~",
        ".gemini/settings.json",
        {},
        extra={"name": "hookgate"},
        timeout_units_per_second=1000,
        allows_comments=True,
        manual_step="trust each folder that you use Gemini CLI in. It runs no hooks in any other",
        managed=Managed(
            "/etc/gemini-cli/settings.json",
            macos="/Library/Application Support/GeminiCli/settings.json",
            section="hooksConfig",
            switches={"enabled": True},
            gap="a user can still turn this hook off, by listing it in hooksConfig.disabled",
        ),
    )
    shell_tool = "run_shell_command"
    tools: ClassVar = {
        "run_shell_command": Shell(directory=("dir_path",)),
        **dict.fromkeys(["glob", "grep_search", "list_directory", "search_file_content"], READ),
        **dict.fromkeys(["read_file", "read_many_files"], READ),
        **dict.fromkeys(["replace", "write_file"], WRITE),
        **dict.fromkeys(["google_web_search", "web_fetch"], FETCH),
        **dict.fromkeys(["list_mcp_resources", "read_mcp_resource"], MCP),
    }
    protected = Protected(
        credentials=("~/.gemini/oauth_creds.json",),
        settings=(
            "**/.gemini/settings.json",
            "~/.gemini/settings.json",
            "/etc/gemini-cli",
            "/Library/Application Support/GeminiCli",
        ),
    )

    def switched_off(self, path: Path, settings: Json) -> Iterator[str]:
        match settings.get("hooksConfig"):
            case {"enabled": False}:
                yield "hooksConfig.enabled is false"
            case {"disabled": [*names]} if "hookgate" in names:
                yield "hooksConfig.disabled lists hookgate"

    def gaps(self, path: Path, settings: Json) -> Iterator[str]:
        yield (
            "a custom command's !{...} runs before any hook, so hookgate can only withhold its "
            "output: read each one when Gemini CLI asks you to allow it"
        )


HOST = Gemini()
