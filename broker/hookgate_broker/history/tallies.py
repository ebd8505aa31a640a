"""Says which figures of which rules a record adds to."""

from typing import Literal, NamedTuple

from hookgate._protocol.decision import Step
from hookgate_broker.journal.records import DecisionRecord, RuleName

# Each is a field of the RuleFigures message.
Figure = Literal[
    "blocks", "asks", "failures", "approved", "denied", "expired", "shadow_blocks", "shadow_asks"
]
STOPS: tuple[Figure, ...] = ("blocks", "asks", "failures")
SHADOW_STOPS: tuple[Figure, ...] = ("shadow_blocks", "shadow_asks")

_OF_SHADOW: dict[str, Figure] = {"block": "shadow_blocks", "ask": "shadow_asks"}
_OF_ENDING: dict[str | None, Figure] = {
    "approved": "approved",
    "denied": "denied",
    "expired": "expired",
}


class Tally(NamedTuple):
    """One figure of one rule."""

    plugin: str
    rule: str
    figure: Figure


def is_stop(record: DecisionRecord) -> bool:
    return record.outcome in ("block", "ask")


def of_decision(record: DecisionRecord) -> set[Tally]:
    tallies = set()
    for step in record.trace:
        if step.shadow:
            tallies |= of_shadow(step)
    return tallies | _of_stop(record) if is_stop(record) else tallies


def of_shadow(step: Step) -> set[Tally]:
    if step.result not in _OF_SHADOW:
        return set()
    return {Tally(step.plugin, step.rule or "", _OF_SHADOW[step.result])}


def of_ending(ending: str | None, rules: tuple[RuleName, ...]) -> set[Tally]:
    if ending not in _OF_ENDING:
        return set()
    return {Tally(asked.plugin, asked.rule or "", _OF_ENDING[ending]) for asked in rules}


def _of_stop(record: DecisionRecord) -> set[Tally]:
    """A block is the work of one rule. An ask is the work of all that asked."""
    if record.failure:
        return {Tally(record.plugin or "", "", "failures")}
    if record.asks:  # If one of them names its approvers, the outcome is a block.
        return {Tally(asked.plugin, asked.rule or "", "asks") for asked in record.asks}
    figure: Figure = "asks" if record.outcome == "ask" else "blocks"
    return {Tally(record.plugin or "", record.rule or "", figure)}
