"""When rows expire, and the sweep that deletes them.

Every query leaves out rows that have expired, so the sweep only frees space.
"""

from typing import NamedTuple

from hookgate_broker.store.database import Transaction

# The sweep deletes this many rows of a table at a time, and events get their turn in between.
BATCH = 250


class Lifetime(NamedTuple):
    """The time now, and for how long an unused row is kept.

    A row is given a hundredth more than that, so that most reads do not have to renew it.
    """

    now: float
    seconds: float

    @property
    def expires(self) -> float:
        return self.now + self.seconds * 1.01

    def needs_renewal(self, expires: float) -> bool:
        return expires < self.now + self.seconds


def renew(db: Transaction, table: str, row: bytes, lifetime: Lifetime) -> None:
    db.change(
        f"UPDATE {table} SET expires = ? WHERE id = ? AND expires < ?",
        lifetime.expires,
        row,
        lifetime.expires,
    )


def sweep(db: Transaction, now: float) -> bool:
    """Deletes some of the expired rows. Returns whether there may be more."""
    labels = _delete_expired(db, "hookgate_labels", now)
    values = _delete_expired(db, "hookgate_values", now)
    counters = _delete_expired(db, "hookgate_counters", now)
    if counters:
        marks = ", ".join("?" * len(counters))
        db.change(f"DELETE FROM hookgate_hits WHERE counter IN ({marks})", *counters)
    return BATCH in (len(labels), len(values), len(counters))


def _delete_expired(db: Transaction, table: str, now: float) -> list[bytes]:
    # The time is tested twice, since another broker may renew a row after it has been selected.
    rows = db.rows(
        f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE expires <= ? LIMIT ?)"
        " AND expires <= ? RETURNING id",
        now,
        BATCH,
        now,
    )
    return [row[0] for row in rows]
