"""The agent that is built into VS Code, which it calls the Local harness.

VS Code reads hooks from Copilot CLI's folder and from Claude Code's settings. It sends Claude
Code's event names with tools of its own.
"""

from __future__ import annotations

from hookgate.adapters.base.ruling import Ruling, cannot_rewrite, mcp_name
from hookgate_hosts.agents import copilot
from hookgate_hosts.agents.base import Agent, Form, Layout
from hookgate_hosts.agents.events import ToolCall, ToolEvent, ToolResult
from hookgate_hosts.agents.host import FETCH, WRITE, HostTool, Protected, Shell
from hookgate_hosts.agents.turn_events import Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.host import Json

_USER_FOLDERS = ("~/.config/Code/User", "~/Library/Application Support/Code/User")
_PATH_KEYS = ("filePath", "filePaths", "path", "dirPath", "files", "uri", "repositoryPath")


class _NamesMcpTools(ToolEvent):
    """VS Code calls an MCP tool mcp_SERVER_TOOL, and does not say where the server's name ends."""

    def tool_name(self) -> Any:
        name = super().tool_name()
        server, _, tool = name.removeprefix("mcp_").partition("_")
        return mcp_name(server, tool) if name.startswith("mcp_") and server and tool else name


class PreToolUse(_NamesMcpTools, ToolCall):
    """A tool is about to run. VS Code runs the original call if a rewrite fails its schema."""

    def specific(self, **fields: Any) -> Json:
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}

    def ask(self, ruling: Ruling) -> Json:
        if ruling.rewritten and not _fits(ruling.value, self.tool_input()):
            return self.rewrite(ruling.value)
        return self.ask_user(ruling)

    def rewrite(self, parameters: Json) -> Json:
        if not _fits(parameters, self.tool_input()):
            return self.refuse(cannot_rewrite("VS Code may ignore a change of keys or types"))
        return self.specific(updatedInput=parameters)


class PostToolUse(_NamesMcpTools, ToolResult):
    """A tool has succeeded. No reply replaces its result, so the most we can ask for is a stop."""

    def replace(self, result: Any) -> Json:
        return self.refuse(cannot_rewrite("VS Code cannot change a result"))

    def refusal(self, reason: str) -> Json:
        return copilot.stop(f"{reason}. The result stays in this chat, so start a new one.")


class UserPromptSubmit(copilot.UserPromptSubmit):
    """The user has sent a prompt. VS Code's manual gives this event no way to add context."""

    def takes_notes(self, reply: Json) -> bool:
        return False


class _FileTool(HostTool):
    """A tool whose paths have VS Code's own keys, and may be in a list of edits."""

    def usual_parameters(self, parameters: Json) -> Json:
        edits = parameters.get("replacements")
        paths: list[object] = []
        for holder in [parameters, *(edits if isinstance(edits, list) else ())]:
            for key in _PATH_KEYS if isinstance(holder, dict) else ():
                value = holder.get(key)
                paths += value if isinstance(value, list) else [value]
        return {"paths": paths, "glob": parameters.get("includePattern")}


class _FileSearch(HostTool):
    """The tool that finds files by a pattern."""

    def usual_parameters(self, parameters: Json) -> Json:
        return {"glob": parameters.get("query")}


class _Task(Shell):
    """The tool that adds a task to the workspace, and runs it in a shell."""

    def usual_parameters(self, parameters: Json) -> Json:
        task = parameters.get("task")
        if not isinstance(task, dict):
            return {}
        arguments = task.get("args") or []
        words = [task.get("command"), *arguments] if isinstance(arguments, list) else [None]
        if not all(isinstance(word, str) for word in words):
            return {}
        import shlex

        # VS Code quotes an argument that has a space, and leaves the others to the shell.
        quoted = [shlex.quote(word) if " " in word else word for word in arguments]
        command = " ".join([task["command"], *quoted])
        return {"command": command, "workspaceFolder": parameters.get("workspaceFolder")}


class VsCode(Agent):
    """Microsoft's editor."""

    name = "vscode"
    title = "VS Code"
    events: ClassVar = {
        "PreToolUse": PreToolUse,
        "PostToolUse": PostToolUse,
        "UserPromptSubmit": UserPromptSubmit,
        "SessionStart": copilot.Start,
        "Stop": copilot.TurnEnd,
        "SubagentStop": Stop,
    }
    needs_memory = True
    layout = Layout(
        "",
        "~/.copilot",
        "hooks/hookgate-vscode.json",
        {},
        form=Form.HANDLERS,
        signs=("~/.vscode", "~/.vscode-server", "~/.vscode-insiders"),
    )
    has_prompt = True
    shell_tool = "run_in_terminal"
    tools: ClassVar = {
        **dict.fromkeys(["run_in_terminal", "send_to_terminal"], Shell()),
        "create_and_run_task": _Task(directory=("workspaceFolder",)),
        **dict.fromkeys(
            [
                "copilot_getNotebookSummary", "get_changed_files", "get_errors", "grep_search",
                "list_code_usages", "list_dir", "read_file", "read_notebook_cell_output",
                "view_image",
            ],
            _FileTool("file_read"),
        ),
        "file_search": _FileSearch("file_read"),
        **dict.fromkeys(
            [
                "create_directory", "create_file", "editFiles", "edit_files", "edit_notebook_file",
                "insert_edit_into_file", "multi_replace_string_in_file", "replace_string_in_file",
            ],
            _FileTool("file_write"),
        ),
        "apply_patch": WRITE,
        **dict.fromkeys(
            [
                "fetch_webpage", "github_repo", "github_text_search", "navigate_page",
                "open_browser_page", "open_simple_browser",
            ],
            FETCH,
        ),
    }  # fmt: skip
    # A workspace's settings are ordinary work, and VS Code asks before its agent edits them.
    protected = Protected(settings=tuple(f"{folder}/settings.json" for folder in _USER_FOLDERS))

    def event_name(self, fields: Json) -> object:
        """Its manual and its source spell the common fields differently."""
        return fields.get("hook_event_name") or fields.get("hookEventName")

    def origin(self, fields: Json) -> Json:
        return super().origin({"session_id": fields.get("sessionId")} | fields)

    def sent(self, fields: Json) -> bool:
        if "timestamp" not in fields or copilot.HOST.sent(fields):
            return False
        return "permission_mode" not in fields or str(fields.get("tool_name")) in self.tools

    def refusal_of_any_event(self, reason: str) -> Json:
        """Copilot CLI runs this hook too."""
        denial = PreToolUse(self, {}).refusal(reason)
        return denial | copilot.HOST.refusal_of_any_event(reason)

    def gaps(self, path: Path, settings: Json) -> Iterator[str]:
        yield (
            "VS Code lets no hook withhold a result: put each MCP server behind "
            "`hookgate mcp-proxy`, and start a new chat when hookgate reports a result"
        )
        yield (
            "VS Code shows no hook the code that run_task, runTests, run_notebook_cell or "
            "run_vscode_command runs: do not approve these tools automatically"
        )
        yield "keep VS Code's settings chat.useHooks on, and ~/.copilot/hooks in its hook locations"


def _fits(new: Any, old: Any) -> bool:
    """Whether a value has the keys and types of one that is known to fit the tool's schema."""
    if type(new) is not type(old):
        return False
    if isinstance(new, dict):
        return new.keys() == old.keys() and all(_fits(new[key], old[key]) for key in new)
    if isinstance(new, list):
        return len(new) == len(old) and all(map(_fits, new, old))
    return True


HOST = VsCode()
