"""The queries for counters. Each needs a transaction.

A counter has a row in `hookgate_hits` for each event in its window, and keeps their number in
`total`, so counting takes the same time however large the total is. Whoever adds or deletes hits
first locks the counter's row.

A hit begins as a lease, which ends soon after its event's deadline. It is confirmed for the whole
window before the host gets the decision. So if a broker dies, its events in flight drop out.
"""

from typing import NamedTuple

from hookgate_broker.store.database import Transaction

# A million hits can expire together. Deleting them all at once could outlast the store's timeout.
_PRUNED_AT_ONCE = 5000


class Hit(NamedTuple):
    """One event in one counter, with the ends of its lease and of its window."""

    counter: bytes
    event: str
    lease_ends: float
    window_ends: float

    def later_by(self, seconds: float) -> "Hit":
        return Hit(self.counter, self.event, self.lease_ends + seconds, self.window_ends + seconds)


def lease(db: Transaction, hit: Hit, now: float) -> int:
    """Returns the counter's total, with this hit."""
    return _add(db, hit, hit.lease_ends, now)


def confirm(db: Transaction, hit: Hit, now: float) -> None:
    extended = db.change(
        "UPDATE hookgate_hits SET expires = ? WHERE counter = ? AND expires = ? AND event = ?",
        hit.window_ends,
        hit.counter,
        hit.lease_ends,
        hit.event,
    )
    if not extended:  # The lease has ended, as it may if this broker was held up.
        _add(db, hit, hit.window_ends, now)


def take_out(db: Transaction, hit: Hit) -> None:
    _adjust(db, hit.counter, 0)  # For the lock.
    deleted = db.change(
        "DELETE FROM hookgate_hits WHERE counter = ? AND expires IN (?, ?) AND event = ?",
        hit.counter,
        hit.lease_ends,
        hit.window_ends,
        hit.event,
    )
    _adjust(db, hit.counter, -deleted)


def prune(db: Transaction, counter: bytes, now: float) -> int:
    """Deletes some of a counter's expired hits, and returns how many."""
    _adjust(db, counter, 0)  # For the lock.
    deleted = _delete_expired(db, counter, now)
    _adjust(db, counter, -deleted)
    return deleted


def _add(db: Transaction, hit: Hit, expires: float, now: float) -> int:
    [(total,)] = db.rows(
        "INSERT INTO hookgate_counters AS old VALUES (?, 1, ?) ON CONFLICT (id) DO UPDATE SET"
        " total = old.total + 1,"
        " expires = CASE WHEN old.expires > excluded.expires THEN old.expires"
        " ELSE excluded.expires END"
        " RETURNING total",
        hit.counter,
        hit.window_ends,
    )
    deleted = _delete_expired(db, hit.counter, now)
    added = db.change(
        "INSERT INTO hookgate_hits VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        hit.counter,
        expires,
        hit.event,
    )
    # The first statement assumed the usual case: one hit is added, and none has expired.
    correction = added - 1 - deleted
    if correction:
        _adjust(db, hit.counter, correction)
    left_over = _count_expired(db, hit.counter, now) if deleted >= _PRUNED_AT_ONCE else 0
    return int(total) + correction - left_over


def _delete_expired(db: Transaction, counter: bytes, now: float) -> int:
    return db.change(
        "DELETE FROM hookgate_hits WHERE counter = ? AND expires IN ("
        " SELECT expires FROM hookgate_hits WHERE counter = ? AND expires <= ?"
        " ORDER BY expires LIMIT ?)",
        counter,
        counter,
        now,
        _PRUNED_AT_ONCE,
    )


def _count_expired(db: Transaction, counter: bytes, now: float) -> int:
    query = "SELECT count(*) FROM hookgate_hits WHERE counter = ? AND expires <= ?"
    return int(db.rows(query, counter, now)[0][0])


def _adjust(db: Transaction, counter: bytes, by: int) -> None:
    db.change("UPDATE hookgate_counters SET total = total + ? WHERE id = ?", by, counter)
