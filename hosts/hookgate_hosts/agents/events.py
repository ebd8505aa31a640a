"""The kinds of event that agents share. An agent's module overrides what differs for it."""

from __future__ import annotations

from hookgate._protocol import strict_json
from hookgate.adapters.base.ruling import (
    AFTER,
    BEFORE,
    PROMPT,
    Ruling,
    cannot_ask,
    cannot_rewrite,
    tool_call,
)
from hookgate_hosts.agents.base import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hookgate_hosts.agents.base import Json

_QUOTED = 2000  # Characters of a rewritten prompt to show.


class ToolEvent(Event):
    """An event about one call of a tool."""

    def tool_name(self) -> Any:
        return self.fields["tool_name"]

    def tool_input(self) -> Any:
        return self.fields["tool_input"]

    def payload(self) -> Json:
        given = self.tool_input()
        parameters = given if isinstance(given, dict) else {"input": given}
        return tool_call(self.tool_name(), parameters, self.fields.get("tool_use_id"))

    def takes_notes(self, reply: Json) -> bool:
        return True


class ToolCall(ToolEvent):
    """A tool is about to run."""

    hook = BEFORE
    waits = True

    def can_ask(self) -> bool:
        return self.agent.has_prompt

    def reply(self, ruling: Ruling) -> Json:
        if ruling.refusal:
            return self.refuse(ruling.refusal)
        if ruling.question:
            return self.ask(ruling)
        if not ruling.rewritten:
            return {}
        if not isinstance(self.tool_input(), dict):
            why = f"{self.agent.title} cannot change this tool's input"
            return self.refuse(cannot_rewrite(why))
        return self.rewrite(ruling.value)

    def refusal(self, reason: str) -> Json:
        return self.specific(permissionDecision="deny", permissionDecisionReason=reason)

    def ask(self, ruling: Ruling) -> Json:
        why = f"a hook cannot ask a person in {self.agent.title}, and hookgate has no approver"
        return self.refuse(cannot_ask(ruling.question, why))

    def ask_user(self, ruling: Ruling) -> Json:
        """The reply that opens the prompt of an agent that has one."""
        rewrite = {"updatedInput": ruling.value} if ruling.rewritten else {}
        return self.specific(
            permissionDecision="ask", permissionDecisionReason=ruling.question, **rewrite
        )

    def rewrite(self, parameters: Json) -> Json:
        raise NotImplementedError


class ToolResult(ToolEvent):
    """A tool has run, and the model has not yet seen its result."""

    hook = AFTER

    def payload(self) -> Json:
        return super().payload() | self.outcome()

    def outcome(self) -> Json:
        """The payload's `result`, and its `error` if the call failed."""
        return {"result": self.fields["tool_response"]}

    def reply(self, ruling: Ruling) -> Json:
        if ruling.refusal or ruling.question:
            return self.refuse(ruling.refusal or ruling.question)
        return self.replace(ruling.value) if ruling.rewritten else {}

    def replace(self, result: Any) -> Json:
        """The model reads a refusal's reason in place of the result."""
        text = result if isinstance(result, str) else strict_json.write(result).decode()
        return self.refuse(f"The tool ran. hookgate rewrote its result:\n{text}")


class Prompt(Event):
    """The user has sent a prompt, and the model has not yet seen it."""

    hook = PROMPT

    def reads_files(self) -> bool:
        return True

    def payload(self) -> Json:
        return {"message": {"text": self.fields["prompt"]}, "channel": self.agent.name}

    def takes_notes(self, reply: Json) -> bool:
        return not reply  # The model never gets a prompt that was refused.

    def reply(self, ruling: Ruling) -> Json:
        if ruling.refusal or ruling.question:
            return self.refuse(ruling.refusal or ruling.question)
        if not ruling.rewritten:
            return {}
        accepted = (ruling.value.get("text") or "")[:_QUOTED]
        why = f"{self.agent.title} cannot change a prompt. The plugin's version: {accepted}"
        return self.refuse(cannot_rewrite(why))
