"""The events around an agent's work: a session's start and end, and the end of a turn.

They fail open. Whatever goes wrong with one of them, the agent goes on as it would with no hook.
"""

from __future__ import annotations

from hookgate._protocol.hooks import HOOKS
from hookgate.adapters.base.ruling import END, START, STOP, Ruling, reason_to_continue
from hookgate_hosts.agents.base import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar

    from hookgate_hosts.agents.base import Decide, Json

_STOP_SECONDS = 600.0  # Enough for a test suite. The broker's own timeouts still apply.


class _Session(Event):
    """A notification about a whole conversation."""

    fails_open = True
    cause_field: ClassVar[str]  # Says why the conversation has begun or ended.

    def judge(self, decide: Decide) -> Ruling:
        payload = self.agent.origin(self.fields)
        if self.cause_field in self.fields:
            payload["context"][self.cause_field] = self.fields[self.cause_field]
        return decide(self.hook, payload)

    def reply(self, ruling: Ruling) -> Json:
        return {}


class SessionStart(_Session):
    """A conversation has begun, or was resumed."""

    hook = START
    cause_field = "source"

    def takes_notes(self, reply: Json) -> bool:
        return True


class SessionEnd(_Session):
    """A conversation has ended."""

    hook = END
    cause_field = "reason"
    needs_broker = False


class Stop(Event):
    """An agent or a subagent is about to end its turn. To refuse is to keep it working."""

    hook = STOP
    fails_open = True
    message_field = "last_assistant_message"

    @classmethod
    def seconds(cls, timeout: float) -> float:
        return max(timeout, _STOP_SECONDS)

    def is_first_attempt(self) -> bool:
        """Whether the agent itself says that no hook has kept it working in this turn."""
        return self.fields.get("stop_hook_active") is False

    def payload(self) -> Json:
        text = self.fields.get(self.message_field)
        return {"message": {"text": text}} if isinstance(text, str) else {}

    def judge(self, decide: Decide) -> Ruling:
        turn = self.turn()
        attempt = 1 if self.is_first_attempt() else turn.attempts() + 1
        ruling = decide(
            STOP, self.payload() | self.agent.origin(self.fields) | {"attempt": attempt}
        )
        reason = reason_to_continue(ruling, attempt)
        # Past the limit the count stays, since another hook may still keep the agent working.
        if reason or attempt >= (HOOKS[STOP].last_attempt or 0):
            turn.record_attempts(attempt)  # If this fails, there is no block that was not counted.
        else:
            turn.forget()
        return Ruling(refusal=reason)

    def reply(self, ruling: Ruling) -> Json:
        return self.refuse(ruling.refusal) if ruling.refusal else {}
