"""When labels and values expire. Every query leaves out the rows that have."""

from typing import NamedTuple

from hookgate_broker.store.database import Transaction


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
