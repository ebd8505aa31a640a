"""Puts a decision in the journal on its way to the host."""

import time
from collections.abc import Callable
from functools import partial
from math import floor

from hookgate_broker.dispatch import encode
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.dispatch.ledgers import Ledgers
from hookgate_broker.journal.journal import Journal
from hookgate_broker.journal.records import DecisionRecord
from hookgate_broker.summary import summarize


class Recording:
    """The last step before `deliver`. A decision that cannot be recorded becomes a refusal."""

    def __init__(
        self, journal: Journal, ledgers: Ledgers, deliver: Callable[[Flight], None]
    ) -> None:
        self._journal = journal
        self._ledgers = ledgers
        self._deliver = deliver

    def record(self, flight: Flight) -> None:
        """Delivers the decision. If there is a log, the decision must be written there first."""
        flight.microseconds = floor((time.monotonic() - flight.began) * 1e6)
        if flight.run.asks:
            flight.run.withhold_named_asks()
        journal = self._journal
        if not journal.log and not journal.followers:
            self._deliver(flight)
            return
        try:
            with_payloads = journal.log is not None and journal.payloads
            record = encode.decision_record(flight, with_payloads=with_payloads)
            if journal.summaries:
                record.summary = summarize(flight.event)
                record.agent = encode.label(flight.agent)
        except Exception:
            flight.fail()
            self._deliver(flight)
            return
        if journal.log:
            journal.add(record, partial(self._logged, flight, record))
        else:
            # In this order, the host's frame is written before the journal's followers work.
            self._deliver(flight)
            journal.add(record)

    def _logged(self, flight: Flight, record: DecisionRecord, error: str | None) -> None:
        if error:
            flight.run.refuse("error", error)
            self._ledgers.undo_counts(flight)
            # The journal's followers get the record next, and must see what the host is told.
            assert flight.run.outcome
            record.outcome = flight.run.outcome
            record.failure = "error"
            record.reason = error
            record.plugin = None
            record.rule = None
            record.approved_by = None
        self._deliver(flight)
