"""The store as a SQLite file, or in memory."""

import contextlib
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hookgate_broker.store.database import REFUSED, Parameter, StoreError

# SQLite waits this long for a lock. The store then tries again, for as long as there is time.
_BUSY_SECONDS = 0.05

_SETTINGS = (
    "journal_mode = WAL",
    # A commit survives the death of the process, and does not wait for the disk.
    "synchronous = NORMAL",
    "secure_delete = ON",
    "journal_size_limit = 8388608",
)
_CAUSES = {
    sqlite3.SQLITE_BUSY: "it is locked",
    sqlite3.SQLITE_LOCKED: "it is locked",
    sqlite3.SQLITE_FULL: "it is full",
    sqlite3.SQLITE_CORRUPT: "it is corrupt",
    sqlite3.SQLITE_NOTADB: "it is corrupt",
    sqlite3.SQLITE_READONLY: "it is read-only",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened",
    sqlite3.SQLITE_IOERR: "its disk is full or failing",
}


class Sqlite:
    """A SQLite database. With no path, it is in memory, and lasts as long as its connection."""

    connections = 1  # SQLite has one writer at a time.

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.url = f"sqlite:{path or ':memory:'}"

    def exists(self) -> bool:
        return self.path is not None and os.path.exists(self.path)

    def connect(self) -> "_Connection":
        if self.path is not None and not self.exists():
            try:
                # SQLite would let everyone read the file. It gives its side files this one's mode.
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            except OSError as error:
                raise StoreError("it cannot be created", str(error.strerror)) from None
        return _Connection(self.path)


class _Connection:
    """See `database.Connection`."""

    skew = 0.0

    def __init__(self, path: Path | None) -> None:
        self._path = None if path is None else str(path)
        self._file = self._identify_file()
        try:
            self._sqlite = sqlite3.connect(
                self._path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None
            )
        except sqlite3.Error as error:
            raise _translated(error) from None

    def prepare(self) -> None:
        for setting in _SETTINGS:
            self.rows(f"PRAGMA {setting}")

    def rows(self, query: str, *parameters: Parameter) -> Sequence[Sequence[Any]]:
        try:
            return self._sqlite.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise _translated(error) from None

    def change(self, query: str, *parameters: Parameter) -> int:
        try:
            return self._sqlite.execute(query, parameters).rowcount
        except sqlite3.Error as error:
            raise _translated(error) from None

    def erase_deleted(self) -> bool:
        """`secure_delete` has cleared their pages, but the write-ahead log has older copies."""
        is_busy = self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
        return not is_busy

    def begin(self) -> None:
        self.change("BEGIN IMMEDIATE")

    def lock_schema(self) -> None:
        """`begin` has locked the whole database."""

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def create(self, statement: str) -> None:
        # Only a key whose type is spelled INTEGER orders the table itself, with no index beside it.
        self.change(statement.replace("BIGINT PRIMARY KEY", "INTEGER PRIMARY KEY"))

    def is_stale(self) -> bool:
        """Whether the file was deleted or replaced. SQLite would go on using the old one."""
        return self._identify_file() != self._file

    def interrupt(self) -> None:
        """No statement waits for longer than `_BUSY_SECONDS`, except for the disk itself."""

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):
            self._sqlite.close()

    def _identify_file(self) -> int | None:
        if self._path is None:
            return None
        try:
            return os.stat(self._path).st_ino
        except OSError:
            return None


def _translated(error: sqlite3.Error) -> StoreError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # The higher bits only refine it.
    why = _CAUSES.get(code, REFUSED)
    return StoreError(why, str(error), transient=code == sqlite3.SQLITE_BUSY)
