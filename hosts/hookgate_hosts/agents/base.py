"""The coding agents' hook contracts: what each sends, and how it must be answered.

No reply is safe on all of them. "allow" only marks a rewrite on Codex, and skips the user's
prompt on Claude Code. "ask" prompts on Claude Code, runs the tool on Codex, and overrides a
policy's denial on Gemini CLI.

The hook command loads this on every tool call, so it imports nothing that is slow to load.
"""

from __future__ import annotations

from hookgate._protocol import strict_json
from hookgate.adapters.base.ruling import (
    AFTER,
    BEFORE,
    PROMPT,
    Ruling,
    cannot_ask,
    cannot_rewrite,
    mcp_name,
    origin,
    tool_call,
)
from hookgate_hosts.agents import claude_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    Json = dict[str, Any]

_QUOTED = 2000  # Characters of a rewritten prompt to show.


class Agent:
    """`events` maps the agent's event names to hooks. An empty reply is no opinion."""

    name: ClassVar[str]
    title: ClassVar[str]
    events: ClassVar[dict[str, str]]

    def sent(self, event: Json) -> bool:
        """Whether an event is this agent's, and not that of one with the same event names."""
        return True

    def payload(self, hook: str, event: Json) -> Json:
        where = origin(
            self.name,
            event.get("session_id"),
            event.get("cwd"),
            permissionMode=event.get("permission_mode"),
            agentType=event.get("agent_type"),
        )
        if hook == PROMPT:
            return {"message": {"text": event["prompt"]}, "channel": self.name, **where}
        given = event["tool_input"]
        parameters = given if isinstance(given, dict) else {"input": given}
        call = tool_call(self.tool_name(event), parameters, event.get("tool_use_id"))
        return call | where | (self.result(event) if hook == AFTER else {})

    def tool_name(self, event: Json) -> Any:
        return event["tool_name"]

    def result(self, event: Json) -> Json:
        return {"result": event["tool_response"]}

    def reply(self, hook: str, event: Json, ruling: Ruling) -> Json:
        if ruling.refusal:
            return self.refuse(hook, event, ruling.refusal)
        if ruling.question:
            return self.ask(event, ruling)
        if not ruling.rewritten:
            return {}
        if hook == AFTER:
            return self.replace_result(event, ruling.value)
        if hook == PROMPT:
            accepted = (ruling.value.get("text") or "")[:_QUOTED]
            why = f"{self.title} cannot change a prompt. The plugin's version: {accepted}"
        elif isinstance(event["tool_input"], dict):
            return self.rewrite(event, ruling.value)
        else:
            why = f"{self.title} cannot change this tool's input"
        return self.refuse(hook, event, cannot_rewrite(why))

    def refuse(self, hook: str, event: Json, reason: str) -> Json:
        # Half an emoji would make the whole reply unreadable to Codex.
        return self.refusal(hook, event, reason.encode(errors="replace").decode())

    def refusal(self, hook: str, event: Json, reason: str) -> Json:
        if hook == BEFORE:
            return _specific(event, permissionDecision="deny", permissionDecisionReason=reason)
        return {"decision": "block", "reason": reason}

    def ask(self, event: Json, ruling: Ruling) -> Json:
        why = f"a hook cannot ask a person in {self.title}"
        return self.refuse(BEFORE, event, cannot_ask(ruling.question, why))

    def rewrite(self, event: Json, parameters: Json) -> Json:
        raise NotImplementedError

    def replace_result(self, event: Json, result: Any) -> Json:
        """The model reads a refusal's reason in place of the result."""
        text = result if isinstance(result, str) else strict_json.write(result).decode()
        return self.refuse(AFTER, event, f"The tool ran. hookgate rewrote its result:\n{text}")


class ClaudeCode(Agent):
    name, title = "claude-code", "Claude Code"
    events: ClassVar = {
        "PreToolUse": BEFORE,
        "PostToolUse": AFTER,
        "PostToolUseFailure": AFTER,
        "UserPromptSubmit": PROMPT,
    }

    def sent(self, event: Json) -> bool:
        return not AGENTS["codex"].sent(event)

    def result(self, event: Json) -> Json:
        if _failed(event):
            return {"result": event["error"], "error": event["error"]}
        return super().result(event)

    def refusal(self, hook: str, event: Json, reason: str) -> Json:
        if hook != AFTER:
            return super().refusal(hook, event, reason)
        stop = {"continue": False, "stopReason": reason}
        if _failed(event):
            return stop  # Nothing can replace an error's text.
        # "block" alone would add the reason and leave the output where it is.
        output, certain = claude_output.withheld(event, reason)
        reply = super().refusal(hook, event, reason) | _specific(event, updatedToolOutput=output)
        return reply if certain else reply | stop

    def ask(self, event: Json, ruling: Ruling) -> Json:
        if (mode := event.get("permission_mode")) in ("bypassPermissions", "dontAsk"):
            why = f"Claude Code is in {mode} mode"
            return self.refuse(BEFORE, event, cannot_ask(ruling.question, why))
        rewrite = {"updatedInput": ruling.value} if ruling.rewritten else {}
        return _specific(
            event, permissionDecision="ask", permissionDecisionReason=ruling.question, **rewrite
        )

    def rewrite(self, event: Json, parameters: Json) -> Json:
        return _specific(event, updatedInput=parameters)

    def replace_result(self, event: Json, result: Any) -> Json:
        if not _failed(event) and claude_output.accepted(event, result):
            return _specific(event, updatedToolOutput=result)
        return self.refuse(AFTER, event, cannot_rewrite("Claude Code would ignore the new result"))


class Codex(Agent):
    name, title = "codex", "Codex"
    events: ClassVar = {"PreToolUse": BEFORE, "PostToolUse": AFTER, "UserPromptSubmit": PROMPT}

    def sent(self, event: Json) -> bool:
        return "turn_id" in event and "model" in event

    def rewrite(self, event: Json, parameters: Json) -> Json:
        if event["tool_name"] in ("Bash", "apply_patch") and (
            not isinstance(parameters.get("command"), str)
            or parameters | {"command": ""} != event["tool_input"] | {"command": ""}
        ):
            why = "Codex can change only the `command` of this tool"
            return self.refuse(BEFORE, event, cannot_rewrite(why))
        if _has_lone_surrogate(parameters):
            return self.refuse(BEFORE, event, cannot_rewrite("Codex cannot read a lone surrogate"))
        return _specific(event, permissionDecision="allow", updatedInput=parameters)


class Gemini(Agent):
    name, title = "gemini", "Gemini CLI"
    events: ClassVar = {"BeforeTool": BEFORE, "AfterTool": AFTER, "BeforeAgent": PROMPT}

    def tool_name(self, event: Json) -> Any:
        if mcp := event.get("mcp_context"):
            return mcp_name(mcp["server_name"], mcp["tool_name"])
        return super().tool_name(event)

    def result(self, event: Json) -> Json:
        response = event["tool_response"]
        output = response.get("llmContent")  # The rest is for the screen.
        if error := response.get("error"):
            message = error.get("message")
            return {"result": {"output": output, "error": message}, "error": message}
        return {"result": output}

    def refusal(self, hook: str, event: Json, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def rewrite(self, event: Json, parameters: Json) -> Json:
        return _specific(event, tool_input=parameters)


def _specific(event: Json, **fields: Any) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **fields}}


def _has_lone_surrogate(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_lone_surrogate, [*value, *value.values()]))
    if isinstance(value, list):
        return any(map(_has_lone_surrogate, value))
    return isinstance(value, str) and value.encode(errors="replace").decode() != value


def _failed(event: Json) -> bool:
    return bool(event["hook_event_name"] == "PostToolUseFailure")


AGENTS = {agent.name: agent for agent in (ClaudeCode(), Codex(), Gemini())}
