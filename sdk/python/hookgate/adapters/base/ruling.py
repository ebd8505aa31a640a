"""What every adapter sends, and what it makes of the decision.

The hook command loads this on every tool call, so it imports nothing that is slow to load.
"""

from __future__ import annotations

from hookgate._protocol.hooks import HOOKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

BEFORE, AFTER, PROMPT = "before_tool_call", "after_tool_call", "message_received"
START, END, STOP = "session_start", "session_end", "before_stop"
UNCHECKED = "hookgate could not check this, so it is refused"
WAIT_SECONDS = 300  # How long an adapter waits for an approver, unless it is told otherwise.


def origin(host: str, conversation: str | None, cwd: str | None, **context: Any) -> dict[str, Any]:
    """The part of a payload that says where an event comes from."""
    known = {key: value for key, value in {"cwd": cwd, **context}.items() if value is not None}
    return {"conversationId": conversation, "context": {"host": host, **known}}


def tool_call(name: str, parameters: dict[str, Any], call_id: str | None) -> dict[str, Any]:
    return {"toolName": name, "parameters": parameters, "toolCallId": call_id}


def mcp_name(server: str, tool: str) -> str:
    """An MCP tool has one name, whichever host calls it."""
    return f"mcp__{server}__{tool}"


def is_waiting(decision: dict[str, Any]) -> bool:
    """Whether the call is before the broker's approvers, who have not answered yet."""
    return decision.get("approval_state") == "open"  # A 0.1.0 broker's HTTP reply has no such key.


class Ruling:
    """Stop if there is a `refusal`, and else ask a person if there is a `question`.

    `value` is the hook's rewritable field, as it must be used if it was `rewritten`. `notes` are
    for the model, whatever the outcome. If a plugin has answered a prompt, `answer` is its text.
    A call that still waits for an approver has a refusal, and is never the host's to ask about.
    """

    def __init__(
        self, refusal: str = "", question: str = "", rewritten: bool = False, value: Any = None
    ) -> None:
        self.refusal = refusal
        self.question = question
        self.rewritten = rewritten
        self.value = value
        self.notes: list[str] = []
        self.answer: str | None = None
        self.event_id = ""
        # With a question, a `Gate` sets this. It has the broker log what the host's user answered.
        self.report_answer: Callable[[bool], Awaitable[None]] | None = None

    @classmethod
    def of(cls, hook: str, decision: dict[str, Any]) -> Ruling:
        ruling = cls._of_outcome(hook, decision)
        ruling.event_id = decision.get("event_id") or ""
        for note in decision.get("notes", ()):  # A 0.1.0 broker's HTTP reply has no such key.
            ruling.notes.append(f"Note from hookgate ({note['plugin']}): {note['text']}")
        return ruling

    @classmethod
    def _of_outcome(cls, hook: str, decision: dict[str, Any]) -> Ruling:
        outcome = decision["outcome"]
        reason = decision["reason"] or "no reason was given"
        if is_waiting(decision):
            return cls(f"hookgate has not let this run yet: {reason}")
        if outcome in ("pass", "ask"):
            question = f"hookgate asks for approval: {reason}" if outcome == "ask" else ""
            value = decision["payload"].get(HOOKS[hook].rewritable)
            return cls("", question, decision["rewritten"], value)
        if outcome == "answer":
            answer = decision["answer"]
            text = answer.get("text", answer) if isinstance(answer, dict) else answer
            ruling = cls(f"hookgate answered: {text}")
            ruling.answer = str(text)
            return ruling
        if decision["failure"]:
            return cls.unchecked(reason)
        return cls(f"hookgate blocked {HOOKS[hook].subject}: {reason}")

    @classmethod
    def unchecked(cls, why: object) -> Ruling:
        return cls(cannot_check(why))


def with_notes(text: str, notes: list[str]) -> str:
    """The text, and then each note as a paragraph."""
    return "\n\n".join([text, *notes] if text else notes)


def reason_to_continue(ruling: Ruling, attempt: int) -> str:
    """What to tell a model that wants to stop, or "" if it may.

    Only a plugin's own block keeps it working. A failure does not, and neither does a broker that
    is too old to know the hook. The broker applies the limit too, unless its config declares a
    hook of the same name.
    """
    last_attempt = HOOKS[STOP].last_attempt or 0
    if not ruling.refusal or ruling.refusal.startswith(UNCHECKED) or attempt >= last_attempt:
        return ""
    return with_notes(ruling.refusal, ruling.notes)


def cannot_check(why: object) -> str:
    return f"{UNCHECKED}: {why}"


def cannot_ask(question: str, why: str) -> str:
    return f"{question} (refused, because {why})"


def cannot_rewrite(why: object) -> str:
    return f"hookgate refused this: a plugin rewrote it, and {why}"


def declined(question: str) -> str:
    return f"{question} (it was not approved)"
