"""Chooses the records that someone who follows the journal wants to see."""

from typing import NamedTuple

from hookgate._protocol.decision import Step
from hookgate_broker.journal.records import (
    AdminRecord,
    ApprovalRecord,
    DecisionRecord,
    Record,
    ShadowRecord,
    acted,
)


class Filter(NamedTuple):
    """What to show. A record must fit each field that is given, by any one of its values."""

    hook: tuple[str, ...] = ()
    plugin: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    conversation: tuple[str, ...] = ()

    def admits(self, record: Record) -> bool:
        if isinstance(record, AdminRecord):
            about_events = self.hook or self.outcome or self.conversation
            return not about_events and _fits(record.plugin, self.plugin)
        if not (_fits(record.hook, self.hook) and _fits(record.conversation, self.conversation)):
            return False
        if isinstance(record, ApprovalRecord):
            is_named = not self.plugin or any(one.plugin in self.plugin for one in record.rules)
            return is_named and _fits("ask", self.outcome)
        if isinstance(record, ShadowRecord):
            return not (self.plugin or self.outcome) or self._fits_shadow(record.step)
        return self._fits_decision(record) or any(map(self._fits_shadow, record.trace))

    def _fits_decision(self, record: DecisionRecord) -> bool:
        if not _fits(record.outcome, self.outcome):
            return False
        involved = [step.plugin for step in record.trace if acted(step) and not step.shadow]
        return not self.plugin or any(plugin in self.plugin for plugin in involved)

    def _fits_shadow(self, step: Step) -> bool:
        """For a plugin in shadow mode, the outcome is the one that it asked for."""
        is_named = step.shadow and step.plugin in self.plugin
        return is_named and acted(step) and _fits(step.result, self.outcome)


def _fits(value: str | None, wanted: tuple[str, ...]) -> bool:
    return not wanted or value in wanted
