"""What a client decides by itself on a hook such as `before_stop`, when no broker has decided.

A block there keeps the agent working, so an outage must be a pass. But a config may declare a hook
of the same name, and that one fails closed like any other.
"""

from collections.abc import Collection

from hookgate._protocol import strict_json
from hookgate._protocol.hooks import HOOKS
from hookgate.v1 import event_pb2

FAIL_OPEN_HOOKS = frozenset(name for name, spec in HOOKS.items() if spec.fails_open)
_STOP_FIELDS = frozenset({"attempt", "message", "conversationId", "context"})


def pass_outage(
    decision: event_pb2.Decision, hook: str, payload: bytes, announced: Collection[str] | None
) -> None:
    """Turns the block for an unavailable broker into a pass, if the hook is the built-in one.

    `announced` is the last broker's list of such hooks. Until a broker has been reached it is None,
    and the built-in hook is known by its payload.
    """
    if decision.failure != event_pb2.FAILURE_BROKER_UNAVAILABLE:
        return
    is_built_in = _is_agents_stop(payload) if announced is None else hook in announced
    if is_built_in:
        decision.outcome = event_pb2.OUTCOME_PASS


def _is_agents_stop(payload: bytes) -> bool:
    """Whether a payload has the fields of the built-in `before_stop`, and no others."""
    try:
        value = strict_json.read(payload)
    except strict_json.Unreadable:
        return False
    if not isinstance(value, dict) or not value.keys() <= _STOP_FIELDS:
        return False
    return type(value.get("attempt")) is int and isinstance(value.get("message"), dict | None)
