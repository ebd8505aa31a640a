"""What a handler may return."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Verdict:
    """Made by `block`, `cancel`, `ask` and `answer`. It counts only if the handler returns it."""

    kind: Literal["block", "ask", "answer"]
    reason: str = ""
    result: Any = None


def block(reason: str = "") -> Verdict:
    """Stop the event. A model or a user may read the reason."""
    return Verdict("block", str(reason))


cancel = block


def ask(reason: str = "") -> Verdict:
    """Have a person approve the event, unless a later handler blocks it."""
    return Verdict("ask", str(reason))


def answer(result: Any, reason: str = "") -> Verdict:
    """Stop the event, and give the host a JSON value to use instead."""
    return Verdict("answer", str(reason), result)


def to_verdict(returned: object) -> Verdict | None:
    """Reads a handler's return value. Anything unclear is an error, never a pass."""
    if returned is None or isinstance(returned, Verdict):
        return returned
    if isinstance(returned, dict) and returned.keys() <= {"block", "cancel", "reason"}:
        flags = [returned[key] for key in ("block", "cancel") if key in returned]
        if flags and all(isinstance(flag, bool) for flag in flags):
            return block(returned.get("reason") or "") if any(flags) else None
    raise TypeError(
        f"the handler returned a {type(returned).__name__} that is not a verdict: return nothing, "
        'block(...), cancel(...), ask(...), answer(...), {"block": True} or {"cancel": True}'
    )
