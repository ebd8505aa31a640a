"""What every adapter sends, and what it makes of the decision.

The hook command loads this on every tool call, so it imports nothing that is slow to load.
"""

from __future__ import annotations

from hookgate._protocol.hooks import HOOKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

BEFORE, AFTER, PROMPT = "before_tool_call", "after_tool_call", "message_received"
UNCHECKED = "hookgate could not check this, so it is refused"


def origin(host: str, conversation: str | None, cwd: str | None, **context: Any) -> dict[str, Any]:
    """The part of a payload that says where an event comes from."""
    known = {key: value for key, value in {"cwd": cwd, **context}.items() if value is not None}
    return {"conversationId": conversation, "context": {"host": host, **known}}


def tool_call(name: str, parameters: dict[str, Any], call_id: str | None) -> dict[str, Any]:
    return {"toolName": name, "parameters": parameters, "toolCallId": call_id}


def mcp_name(server: str, tool: str) -> str:
    """An MCP tool has one name, whichever host calls it."""
    return f"mcp__{server}__{tool}"


class Ruling:
    """Stop if there is a `refusal`, and else ask a person if there is a `question`.

    `value` is the hook's rewritable field, as it must be used if it was `rewritten`.
    """

    def __init__(
        self, refusal: str = "", question: str = "", rewritten: bool = False, value: Any = None
    ) -> None:
        self.refusal, self.question = refusal, question
        self.rewritten, self.value = rewritten, value

    @classmethod
    def of(cls, hook: str, decision: dict[str, Any]) -> Ruling:
        outcome, reason = decision["outcome"], decision["reason"] or "no reason was given"
        if outcome in ("pass", "ask"):
            question = f"hookgate asks for approval: {reason}" if outcome == "ask" else ""
            value = decision["payload"].get(HOOKS[hook].rewritable)
            return cls("", question, decision["rewritten"], value)
        if outcome == "answer":
            answer = decision["answer"]
            text = answer.get("text", answer) if isinstance(answer, dict) else answer
            return cls(f"hookgate answered: {text}")
        if decision["failure"]:
            return cls.unchecked(reason)
        return cls(f"hookgate blocked {HOOKS[hook].subject}: {reason}")

    @classmethod
    def unchecked(cls, why: object) -> Ruling:
        return cls(f"{UNCHECKED}: {why}")


def cannot_ask(question: str, why: str) -> str:
    return f"{question} (refused, because {why})"


def cannot_rewrite(why: object) -> str:
    return f"hookgate refused this: a plugin rewrote it, and {why}"


def declined(question: str) -> str:
    return f"{question} (it was not approved)"
