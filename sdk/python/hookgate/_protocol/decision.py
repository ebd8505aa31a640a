"""The decision, as hosts and observers read it."""

from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn

import msgspec

from hookgate._protocol import fast_json, strict_json, wire
from hookgate.v1 import event_pb2

Outcome = Literal["pass", "block", "ask", "answer"]
Failure = Literal[
    "timeout", "unavailable", "error", "invalid_reply", "overloaded", "broker_unavailable"
]
Result = Literal[
    "no_opinion", "rewrite", "block", "ask", "answer", "failed", "not_reached", "not_awaited"
]
ApprovalState = Literal["open", "approved", "denied", "expired", "redeemed", "replaced"]

_APPROVAL_STATES: dict[int, ApprovalState] = wire.words(event_pb2.ApprovalState)
_OUTCOMES: dict[int, Outcome] = wire.words(event_pb2.Outcome)
_FAILURES: dict[int, Failure] = wire.words(event_pb2.Failure)
_RESULTS: dict[int, Result] = wire.words(event_pb2.Result)


class Step(msgspec.Struct, omit_defaults=True, gc=False):
    """What one handler did. `start` is in microseconds after the event reached the broker."""

    plugin: str
    handler: str
    result: Result
    microseconds: int
    start: int
    failure: Failure | None = None
    reason: str = ""
    rewrote: bool = False
    second_look: bool = False
    shadow: bool = False
    rule: str | None = None


class Ask(NamedTuple):
    """One handler's request that a person approve the event."""

    plugin: str
    reason: str
    rule: str | None = None
    approvers: tuple[str, ...] = ()  # Names or groups. With none, any person may approve.


class Note(msgspec.Struct, frozen=True, gc=False):
    """Words that a plugin left for the model."""

    plugin: str
    text: str


def is_open(decision: event_pb2.Decision) -> bool:
    """Whether its approval still waits for an answer."""
    return decision.approval_state == event_pb2.APPROVAL_STATE_OPEN


class Decision:
    """What to do with an event. Go ahead only if `proceed` is true, and then with `payload`."""

    def __init__(self, wire: event_pb2.Decision, payload: bytes) -> None:
        self._wire = wire
        self._unchanged = payload

    @property
    def proceed(self) -> bool:
        """True only for a pass."""
        return self._wire.outcome == event_pb2.OUTCOME_PASS

    @property
    def outcome(self) -> Outcome:
        return _OUTCOMES.get(self._wire.outcome, "block")

    @property
    def reason(self) -> str:
        """Why, in words that a person or a model may read. Empty if nobody objected."""
        return self._wire.reason

    @property
    def plugin(self) -> str | None:
        """The plugin whose verdict or failure gave the outcome."""
        return self._wire.plugin or None

    @property
    def rule(self) -> str | None:
        """The name of the rule that gave the outcome. With several asks, that of the first."""
        return self._wire.rule or None

    @property
    def notes(self) -> list[Note]:
        """Words for the model, in the chain's order. They may come with any outcome."""
        return [Note(note.plugin, note.text) for note in self._wire.notes]

    @property
    def failure(self) -> Failure | None:
        """What went wrong. None when a plugin chose the outcome, or nobody objected."""
        return _FAILURES.get(self._wire.failure)

    @property
    def event_id(self) -> str:
        return self._wire.event_id

    @property
    def rewritten(self) -> bool:
        return self._wire.rewritten

    @property
    def payload_bytes(self) -> bytes:
        """The final payload as JSON: the host's own bytes, unless a handler rewrote it."""
        return self._wire.payload or self._unchanged

    @cached_property
    def payload(self) -> dict[str, Any]:
        """The final payload."""
        payload: dict[str, Any] = fast_json.decode(self.payload_bytes)
        return payload

    @property
    def answer(self) -> Any:
        """With the outcome "answer", the result to use instead."""
        return fast_json.decode(self._wire.answer) if self._wire.answer else None

    @property
    def asks(self) -> list[Ask]:
        """With the outcome "ask", or an open approval, every request for approval."""
        return [
            Ask(ask.plugin, ask.reason, ask.rule or None, tuple(ask.approvers))
            for ask in self._wire.asks
        ]

    @property
    def approval_id(self) -> str | None:
        """The approval that the event opened, joined or used."""
        return self._wire.approval_id or None

    @property
    def approval_state(self) -> ApprovalState | None:
        """Where that approval stands. While it is "open", the same call may be repeated later."""
        return _APPROVAL_STATES.get(self._wire.approval_state)

    @property
    def approved_by(self) -> str | None:
        """With a pass, the approvers whose answers or grants allowed it, joined by ", "."""
        return self._wire.approved_by or None

    @property
    def microseconds(self) -> int:
        """The event's time in the broker."""
        return self._wire.microseconds

    @property
    def trace(self) -> list[Step]:
        """A step for each handler that matched, and one more for each guard's second look."""
        return [
            Step(
                step.plugin,
                step.handler,
                _RESULTS.get(step.result, "failed"),
                step.microseconds,
                step.start,
                _FAILURES.get(step.failure),
                step.reason,
                step.rewrote,
                step.second_look,
                step.shadow,
                step.rule or None,
            )
            for step in self._wire.trace
        ]

    def to_dict(self) -> dict[str, Any]:
        """The decision as plain JSON values."""
        return self._to_dict(self.payload, self.answer)

    def _to_spelled_dict(self) -> dict[str, Any]:
        """For passing the decision on as JSON, with each number spelled as it came."""
        payload = strict_json.read_spelled(self.payload_bytes)
        return self._to_dict(payload, strict_json.read_spelled(self._wire.answer or b"null"))

    def _to_dict(self, payload: Any, answer: Any) -> dict[str, Any]:
        return {
            "event_id": self.event_id,
            "outcome": self.outcome,
            "reason": self.reason,
            "plugin": self.plugin,
            "rule": self.rule,
            "failure": self.failure,
            "payload": payload,
            "rewritten": self.rewritten,
            "answer": answer,
            "asks": [ask._asdict() | {"approvers": list(ask.approvers)} for ask in self.asks],
            "approval_id": self.approval_id,
            "approval_state": self.approval_state,
            "approved_by": self.approved_by,
            "notes": msgspec.to_builtins(self.notes),
            "microseconds": self.microseconds,
            "trace": msgspec.to_builtins(self.trace),
        }

    def __bool__(self) -> NoReturn:
        # Either truth value would let a block through somewhere: `if decision:` on one side,
        # `if decision and not decision.proceed:` on the other.
        raise TypeError("a Decision is neither true nor false: test decision.proceed")

    def __repr__(self) -> str:
        return (
            f"Decision(outcome={self.outcome!r}, plugin={self.plugin!r}, "
            f"failure={self.failure!r}, reason={self.reason!r})"
        )
