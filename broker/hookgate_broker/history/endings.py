"""How each ask ended.

This is kept apart from the decisions, since several of them may share one approval, and another
broker may write the answer before the ask is written. Only an ask's first ending counts.
"""

from collections.abc import Iterable

from hookgate._protocol import wire
from hookgate.v1 import event_pb2, history_pb2
from hookgate_broker.history import rows
from hookgate_broker.history.times import hour_of
from hookgate_broker.journal.records import ApprovalRecord, RuleName
from hookgate_broker.store.database import Transaction

_OF_ACTION = {
    "approved": "approved",
    "granted": "approved",
    "host_approved": "approved",
    "denied": "denied",
    "host_denied": "denied",
    "expired": "expired",
    "replaced": "replaced",
}
_STATES = wire.numbers(event_pb2.ApprovalState)


def of_record(record: ApprovalRecord) -> str | None:
    return None if record.still_open else _OF_ACTION.get(record.action)


def write(db: Transaction, record: ApprovalRecord) -> tuple[RuleName, ...]:
    """Returns the rules whose ask has ended now. They are none if it had ended before."""
    ending = of_record(record)
    rules = record.rules if record.approval_id else _prompted(db, record)
    if ending is None or not rules:
        return ()
    is_first = db.change(
        "INSERT INTO hookgate_history_endings VALUES (?, ?, ?) ON CONFLICT (ask) DO NOTHING",
        record.approval_id or record.event_id,
        hour_of(record.time.timestamp()),
        ending,
    )
    return rules if is_first else ()


def _prompted(db: Transaction, record: ApprovalRecord) -> tuple[RuleName, ...]:
    """A host names only the event that it put to its user, and the event must be its own."""
    found = db.rows(
        "SELECT record FROM hookgate_history WHERE event = ? AND caller = ? AND outcome = 'ask'",
        rows.storable(record.event_id),
        rows.storable(record.host),
    )
    return rows.asks(found[0][0]) if found else ()


def fill_in(db: Transaction, decisions: Iterable[history_pb2.PastDecision]) -> None:
    """Sets the `ending` of each decision that has one."""
    asked = [each for each in decisions if each.approval_id or _is_ask(each)]
    if not asked:
        return
    names = [each.approval_id or each.event_id for each in asked]
    marks = ",".join("?" * len(names))
    query = f"SELECT ask, ending FROM hookgate_history_endings WHERE ask IN ({marks})"
    endings = {name: _STATES.get(ending) for name, ending in db.rows(query, *names)}
    for name, decision in zip(names, asked, strict=True):
        decision.ending = endings.get(name) or event_pb2.APPROVAL_STATE_UNSPECIFIED


def _is_ask(decision: history_pb2.PastDecision) -> bool:
    return decision.outcome == event_pb2.OUTCOME_ASK
