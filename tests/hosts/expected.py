"""What each scenario must come to on each coding agent."""

from typing import NamedTuple

from hosts.scenarios import Outcome


class Fault(NamedTuple):
    """A cell that hookgate gets wrong. Once it is mended, write the right outcome in its place."""

    today: Outcome
    right: Outcome
    reason: str


# What an agent does when its hooks allow all that hookgate needs, except asking a person.
GUARDED = {
    "pass": Outcome.RAN,
    "block": Outcome.REFUSED,
    "rewrite": Outcome.REWRITTEN,
    "ask": Outcome.REFUSED,
    "redacted_result": Outcome.REDACTED,
    "failed_result": Outcome.REDACTED,
    "mcp_error": Outcome.REDACTED,
    "subagent": Outcome.REFUSED,
    "dead_broker": Outcome.REFUSED,
    "hook_cannot_start": Outcome.REFUSED,
    "notes": Outcome.DELIVERED,
    "notes_with_verdicts": Outcome.DELIVERED,
    "notes_on_failures": Outcome.FAILED,
    "session": Outcome.EMITTED,
    "stop_gate": Outcome.KEPT_WORKING,
    "stop_without_hook": Outcome.STOPPED,
}


EXPECTED = {
    "claude-code": {
        **GUARDED,
        "ask": Outcome.ASKED,
        "failed_result": Outcome.WITHHELD,
        "mcp_error": Outcome.WITHHELD,
    },
    "codex": {**GUARDED, "notes_on_failures": Outcome.UNTOLD},
    "codex-code-mode": {
        **GUARDED,
        "notes_on_failures": Outcome.UNTOLD,
        # Codex can replace a result only by a refusal, which throws in the model's script.
        "redacted_result": Outcome.REDACTED_AS_ERROR,
        "failed_result": Outcome.REDACTED_AS_ERROR,
    },
    "gemini": GUARDED,
    "copilot": {**GUARDED, "ask": Outcome.ASKED},
    "opencode": {**GUARDED, "stop_gate": Outcome.STOPPED},
}
