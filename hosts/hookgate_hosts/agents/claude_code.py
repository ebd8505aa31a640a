"""Claude Code."""

from __future__ import annotations

import os

from hookgate._protocol.strict_json import Number
from hookgate.adapters.base.ruling import (
    AFTER,
    PROMPT,
    Ruling,
    cannot_ask,
    cannot_rewrite,
    tool_call,
)
from hookgate_hosts.agents import included
from hookgate_hosts.agents.base import Agent, Event, Layout, Managed
from hookgate_hosts.agents.claude_held import FOLDER as HELD_FOLDER
from hookgate_hosts.agents.claude_held import Hold
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolResult
from hookgate_hosts.agents.host import FETCH, MCP, READ, WRITE, HostTool, Protected, Shell
from hookgate_hosts.agents.turn_events import SessionEnd, SessionStart, Stop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path
    from typing import Any, ClassVar

    from hookgate_hosts.agents.base import Decide
    from hookgate_hosts.agents.host import Json, Kind

_IGNORED = cannot_rewrite("Claude Code would ignore the new result")
# Keys of a tool's output whose values come from a fixed list.
_ENUMS = frozenset({"action", "kind", "mode", "source", "status", "type"})


class PreToolUse(ToolCall):
    """A tool is about to run. Claude Code can ask the user, and takes any rewrite."""

    def reads_files(self) -> bool:
        return self.fields.get("tool_name") == "Skill"

    def judge(self, decide: Decide) -> Ruling:
        ruling = super().judge(decide)
        if self.tool_name() not in ("SendMessage", "Skill") or ruling.refusal:
            return ruling
        call = ruling.value if ruling.rewritten else self.tool_input()
        if self.tool_name() == "SendMessage":
            refusal = _hold(self.fields).refusal_of_message(str(call.get("to")))
            return Ruling(refusal=refusal) if refusal else ruling
        mentioned = _judge_mentions(self, decide, str(call.get("args")), str(call.get("skill")))
        return mentioned if mentioned.refusal else ruling

    def can_ask(self) -> bool:
        return self.fields.get("permission_mode") not in ("bypassPermissions", "dontAsk")

    def ask(self, ruling: Ruling) -> Json:
        if not self.can_ask():
            mode = self.fields["permission_mode"]
            return self.refuse(cannot_ask(ruling.question, f"Claude Code is in {mode} mode"))
        return self.ask_user(ruling)

    def rewrite(self, parameters: Json) -> Json:
        return self.specific(updatedInput=parameters)


class PreSkillShellCommand(ToolCall):
    """A skill or a slash command is about to run a command that is written in its text."""

    def can_ask(self) -> bool:
        return False

    def ask(self, ruling: Ruling) -> Json:
        why = "a hook cannot ask about a skill's own command"
        return self.refuse(cannot_ask(ruling.question, why))

    def rewrite(self, parameters: Json) -> Json:
        return self.refuse(cannot_rewrite("Claude Code cannot change a skill's own command"))

    def takes_notes(self, reply: Json) -> bool:
        return False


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
    """A tool has failed. No reply can replace its output, so a refusal holds the conversation."""

    def outcome(self) -> Json:
        return {"result": self.fields["error"], "error": self.fields["error"]}

    def replace(self, result: Any) -> Json:
        return self.refuse(cannot_rewrite("Claude Code cannot change a failed tool's output"))

    def refusal(self, reason: str) -> Json:
        hold = _hold(self.fields)
        if hold.can_be_placed():
            hold.place(reason)
        return _end_turn(reason)


class PostToolBatch(Event):
    """The results of a step are about to go to the model. Each had an event of its own."""

    hook = AFTER

    def judge(self, decide: Decide) -> Ruling:
        hold = _hold(self.fields)
        if hold.can_be_placed():
            return Ruling(refusal=hold.reason())
        # No refusal could be remembered, so the broker is asked again.
        for call in self.fields["tool_calls"]:
            if call.get("tool_response") is not None:
                ruling = ToolResult(self.agent, self.fields | call).judge(decide)
                if ruling.refusal or ruling.rewritten:
                    return Ruling(refusal=ruling.refusal or _IGNORED)
        return Ruling()

    def reply(self, ruling: Ruling) -> Json:
        if not ruling.refusal:
            return {}
        return _end_turn(f"{ruling.refusal}\n{_hold(self.fields).advice()}")


class PreCompact(Event):
    """The conversation is about to go to the model, to be summarised."""

    hook = PROMPT

    def judge(self, decide: Decide) -> Ruling:
        return Ruling(refusal=_hold(self.fields).reason())

    def reply(self, ruling: Ruling) -> Json:
        if not ruling.refusal:
            return {}
        return self.refuse(f"{ruling.refusal}\n{_hold(self.fields).advice()}")


class UserPromptSubmit(Prompt):
    """The user's prompt, or a notice that brings the output of a task in the background."""

    def judge(self, decide: Decide) -> Ruling:
        text = self.fields["prompt"]
        hold = _hold(self.fields)
        hold.lift_if_asked(text)
        if reason := hold.reason():
            return Ruling(refusal=f"{reason}\n{hold.advice()}")
        ruling = super().judge(decide)
        if ruling.refusal or ruling.rewritten:
            return ruling
        if "<task-notification>" in text:
            ruling = self._judge_notice(decide, text)
            if ruling.refusal:
                return ruling
        skill = text.split()[0] if text.startswith("/") else ""
        return _judge_mentions(self, decide, text, skill)

    def _judge_notice(self, decide: Decide, text: str) -> Ruling:
        notice = tool_call("TaskOutput", {}, None) | self.agent.origin(self.fields)
        ruling = decide(AFTER, notice | {"result": text})
        if ruling.rewritten and not ruling.refusal:
            return Ruling(refusal=cannot_rewrite("Claude Code cannot change a task's notice"))
        return ruling


class TurnEnd(Stop):
    """Claude Code or one of its subagents is about to stop."""

    def judge(self, decide: Decide) -> Ruling:
        # Claude Code's own helpers, such as the one that suggests a prompt, have an empty type.
        if self.fields.get("agent_id") and self.fields.get("agent_type") == "":
            return Ruling()
        # To go on would send the refused output to the model.
        if _hold(self.fields).reason():
            return Ruling()
        return super().judge(decide)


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
        "PreSkillShellCommand": PreSkillShellCommand,
        "PostToolUse": PostToolUse,
        "PostToolUseFailure": PostToolUseFailure,
        "PostToolBatch": PostToolBatch,
        "PreCompact": PreCompact,
        "UserPromptSubmit": UserPromptSubmit,
        "SessionStart": SessionStart,
        "SessionEnd": SessionEnd,
        "Stop": TurnEnd,
        "SubagentStop": TurnEnd,
    }
    layout = Layout(
        "CLAUDE_CONFIG_DIR",
        "~/.claude",
        "settings.json",
        {"onFailure": "block"},
        managed=Managed(
            "/etc/claude-code/managed-settings.d/hookgate.json",
            macos="/Library/Application Support/ClaudeCode/managed-settings.d/hookgate.json",
        ),
    )
    has_prompt = True
    shell_tool = "Bash"
    tools: ClassVar = {
        "Bash": Shell(),
        "Monitor": Monitor(),
        "PowerShell": Shell(),
        **dict.fromkeys(["Glob", "Grep", "LS", "LSP", "NotebookRead", "Read"], READ),
        # These three upload a file, or run it as a script.
        "Artifact": HostTool("file_read", ("file_path", "file_paths")),
        "Projects": HostTool("file_read", ("local_path",)),
        "Workflow": HostTool("file_read", ("scriptPath",)),
        "TaskOutput": HostTool("other"),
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
            f"~/.claude/{HELD_FOLDER}",
            "/etc/claude-code",
            "/Library/Application Support/ClaudeCode",
        ),
        moved={"CLAUDE_CONFIG_DIR": ("settings.json", "settings.local.json", HELD_FOLDER)},
        switches={"settings.local.json": "settings.json"},
    )

    def check_sender(self, fields: Json) -> None:
        if "turn_id" in fields and "model" in fields and "prompt_id" not in fields:
            raise ValueError(
                "the hook's input has turn_id and model but no prompt_id, so it is from Codex and "
                "not from Claude Code: run `hookgate install codex`"
            )

    def project(self, fields: Json) -> str | None:
        return os.environ.get("CLAUDE_PROJECT_DIR")

    def origin(self, fields: Json) -> Json:
        """A script that was written for Claude Code may read the transcript."""
        origin = super().origin(fields)
        if fields.get("transcript_path"):
            origin["context"]["transcriptPath"] = fields["transcript_path"]
        return origin

    def switched_off(self, path: Path, settings: Json) -> Iterator[str]:
        if settings.get("disableAllHooks"):
            yield "disableAllHooks is set"

    def gaps(self, path: Path, settings: Json) -> Iterator[str]:
        yield (
            "--bare, --safe-mode and a project's disableAllHooks skip a user's hooks: "
            "`hookgate install claude-code --managed` makes them mandatory"
        )
        if not settings.get("disableSkillShellExecution"):
            yield (
                "a skill's inline command is checked, but no hook sees its output: "
                "set disableSkillShellExecution to forbid such commands"
            )


def _hold(fields: Json) -> Hold:
    return Hold(HOST.layout.user_folder(), fields)


def _judge_mentions(event: Event, decide: Decide, text: str, skill: str) -> Ruling:
    """Checks the files that a text names with `@`, and those that a skill's own text names."""
    if "@" not in text and not skill:
        return Ruling()
    from hookgate_hosts.agents import claude_mentions  # It loads `re`, which is slow.

    cwd = event.fields.get("cwd") or os.getcwd()
    files = list(claude_mentions.in_text(text, cwd))
    if skill:
        project = HOST.project(event.fields) or cwd
        files += claude_mentions.in_skill(skill, cwd, project, HOST.layout.user_folder())
    return included.judge(event, decide, files)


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
