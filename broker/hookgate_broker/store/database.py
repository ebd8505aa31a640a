"""What the store needs from a database, so that each query is written once for all of them.

A query marks its parameters with `?`, and keeps to what SQLite 3.35 and PostgreSQL have in common.
"""

from collections.abc import Sequence
from typing import Any, Protocol

Parameter = bytes | str | int | float

TOO_SLOW = "it did not answer in time"
REFUSED = "it gave an error"  # To one statement. Any other cause is an outage, which will pass.


class StoreError(Exception):
    """The store could not answer.

    `why` may reach a host, so it is one of a few fixed phrases. `detail` is for the operator.
    A transaction that failed with a `transient` error may succeed if it is run again at once.
    """

    def __init__(self, why: str, detail: str = "", *, transient: bool = False) -> None:
        super().__init__(f"{why} ({detail})" if detail else why)
        self.why = why
        self.detail = detail
        self.transient = transient


class Transaction(Protocol):
    """Runs statements. Each method raises StoreError, and never an error of the driver's.

    `skew` is the number of seconds by which the database's clock is ahead of this machine's. Rows
    are stamped with the database's time, so that brokers agree on it even if their clocks differ.
    """

    skew: float

    def rows(self, query: str, *parameters: Parameter) -> Sequence[Sequence[Any]]:
        """Runs a statement that returns rows."""

    def change(self, query: str, *parameters: Parameter) -> int:
        """Runs a statement that returns none. The result is the number of rows that it changed."""

    def erase_deleted(self) -> bool:
        """Clears deleted rows from the disk, outside a transaction. False means: try again."""


class Connection(Transaction, Protocol):
    """A connection, used by one thread. Outside `begin` and COMMIT, each statement stands alone."""

    def prepare(self) -> None:
        """Applies the store's settings. Until then, the connection has changed nothing."""

    def begin(self) -> None:
        """Begins a transaction that will write."""

    def lock_schema(self) -> None:
        """Keeps other brokers from migrating until the transaction ends."""

    def has_table(self, name: str) -> bool: ...

    def create(self, statement: str) -> None:
        """Runs a statement of a migration."""

    def is_stale(self) -> bool:
        """Whether it is known to lead to something that is no longer the store."""

    def interrupt(self) -> None:
        """Frees the thread from a statement that hangs. Any thread may call this."""

    def close(self) -> None: ...


class Database(Protocol):
    """Where a store is."""

    url: str  # It has no password, so it may be shown.
    connections: int  # How many are worth using at once.

    def exists(self) -> bool:
        """False if connecting would create it."""

    def connect(self) -> Connection: ...
