"""What a handler may return."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

_FLAGS = ("block", "cancel", "ask")
_REASONS = ("reason", "blockReason", "cancelReason")


@dataclass(frozen=True, slots=True)
class Verdict:
    """Made by `block`, `cancel`, `ask` and `answer`. It counts only if the handler returns it."""

    kind: Literal["block", "ask", "answer"]
    reason: str = ""
    result: Any = None
    rule: str = ""
    approvers: tuple[str, ...] = ()
    more_asks: tuple["Verdict", ...] = ()  # From a handler that returned a list.


def block(reason: str = "", *, rule: str | None = None) -> Verdict:
    """Stop the event. A model or a user may read the reason. `rule` is a short, stable name."""
    return Verdict("block", str(reason), rule=str(rule or ""))


cancel = block


def ask(
    reason: str = "", *, rule: str | None = None, approvers: str | Iterable[str] | None = None
) -> Verdict:
    """Have a person approve the event, unless a later handler blocks it.

    With `approvers` (names or groups), one of them must, and the host's own user cannot.
    A handler with several reasons returns a list of asks, so that a grant for one hides no other.
    """
    names = [approvers] if isinstance(approvers, str) else approvers or ()
    return Verdict("ask", str(reason), rule=str(rule or ""), approvers=tuple(map(str, names)))


def answer(result: Any, reason: str = "", *, rule: str | None = None) -> Verdict:
    """Stop the event, and give the host a JSON value to use instead."""
    return Verdict("answer", str(reason), result, str(rule or ""))


def to_verdict(returned: object) -> Verdict | None:
    """Reads a handler's return value. Anything unclear is an error, never a pass."""
    if returned is None or isinstance(returned, Verdict):
        return returned
    if isinstance(returned, list) and all(map(_is_ask, returned)):
        if not returned:
            return None
        first: Verdict = returned[0]
        return replace(first, more_asks=tuple(returned[1:]))
    if not isinstance(returned, Mapping):
        raise _not_a_verdict(f"a {type(returned).__name__}")
    keys = [key for key in returned if key not in _REASONS and key != "rule"]
    rule = returned.get("rule")
    reason = next((returned[key] for key in _REASONS if returned.get(key)), "")
    if keys == ["answer"]:
        return answer(returned["answer"], reason, rule=rule)
    if keys and all(key in _FLAGS and isinstance(returned[key], bool) for key in keys):
        if returned.get("block") or returned.get("cancel"):
            return block(reason, rule=rule)
        return ask(reason, rule=rule) if returned.get("ask") else None
    raise _not_a_verdict(f"a dict with the keys {list(returned)!r:.200}")


def _is_ask(value: object) -> bool:
    return isinstance(value, Verdict) and value.kind == "ask"


def is_objection(returned: object) -> bool:
    """Whether a return value would stop an event, if it came from a handler that may do so."""
    try:
        return to_verdict(returned) is not None
    except TypeError:
        return False


def _not_a_verdict(what: str) -> TypeError:
    return TypeError(
        f"the handler returned {what}, which is not a verdict: return nothing, block(...), "
        "cancel(...), ask(...) or answer(...). To rewrite, edit the event in place"
    )
