"""The store as a PostgreSQL database. Only a config that names one imports this module."""

import contextlib
import math
import os
import re
import socket
import time
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from hookgate_broker.store.database import REFUSED, TOO_SLOW, Parameter, StoreError

_MIGRATION_LOCK = int.from_bytes(b"hookgate")
_BAD_URL = (
    "it is not a URL like postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
    'In a password, write "@" as %40, "/" as %2F and "%" as %25'
)
# By the start of the SQLSTATE.
_CAUSES = {
    "25006": "it is read-only",
    "40": "it is locked",
    "42501": "it denies permission",
    "53100": "it is full",
    "55P03": "it is locked",
    "57014": TOO_SLOW,
    "XX": "it is corrupt",
}


class Postgres:
    """A PostgreSQL database. A bad URL raises ValueError, which quotes no part of it."""

    connections = 4

    def __init__(self, url: str, timeout: float) -> None:
        try:
            given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
        except (psycopg.Error, UnicodeError):
            raise ValueError(_BAD_URL) from None
        host = given.get("host", "")
        port = given.get("port", "")
        name = given.get("dbname", "")
        # After a special character, a password is read as part of what follows it.
        if "@" in host + name or not re.fullmatch(r"[\d,]*", port):
            raise ValueError(_BAD_URL)
        user = f"{given['user']}@" if "user" in given else ""
        self.url = f"postgresql://{user}{host}{':' if port else ''}{port}/{name}"
        self._timeout = timeout
        defaults = {"application_name": "hookgate", "connect_timeout": str(math.ceil(timeout))}
        self._options: dict[str, Any] = defaults | given

    def exists(self) -> bool:
        return True

    def connect(self) -> "_Connection":
        try:
            postgres = psycopg.connect(autocommit=True, **self._options)
        except psycopg.Error as error:
            raise StoreError("it cannot be reached", _first_line(error)) from None
        return _Connection(postgres, self._timeout)


class _Connection:
    """See `database.Connection`."""

    def __init__(self, postgres: psycopg.Connection[Any], timeout: float) -> None:
        self.skew = 0.0
        self._postgres = postgres
        self._cursor = postgres.cursor()
        self._socket = socket.socket(fileno=os.dup(postgres.fileno()))
        self._milliseconds = math.ceil(timeout * 1000)

    def rows(self, query: str, *parameters: Parameter) -> Sequence[Sequence[Any]]:
        return self._execute(query, parameters).fetchall()

    def change(self, query: str, *parameters: Parameter) -> int:
        return self._execute(query, parameters).rowcount

    def erase_deleted(self) -> bool:
        """That is up to the server's vacuum and its backups."""
        return True

    def prepare(self) -> None:
        """With these, the server also gives up on what the broker has stopped waiting for.

        A wait for a lock ends early and is tried again, so that the error can name the cause.
        """
        self._run_and_read_clock(
            f"SET statement_timeout = {self._milliseconds};"
            f"SET idle_in_transaction_session_timeout = {self._milliseconds};"
            f"SET lock_timeout = {math.ceil(self._milliseconds / 10)};"
            # The queries lock the rows that they depend on, and need nothing stricter.
            "SET default_transaction_isolation = 'read committed'"
        )

    def begin(self) -> None:
        self._run_and_read_clock("BEGIN")

    def lock_schema(self) -> None:
        self.rows("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)

    def has_table(self, name: str) -> bool:
        query = (
            "SELECT 1 FROM pg_tables"
            " WHERE tablename = ? AND schemaname = ANY(current_schemas(false))"
        )
        return bool(self.rows(query, name))

    def create(self, statement: str) -> None:
        self.change(statement.removesuffix(" WITHOUT ROWID"))

    def is_stale(self) -> bool:
        return self._postgres.closed

    def interrupt(self) -> None:
        """A request to cancel would need an answer from the server, so this cuts the line."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._postgres.close()
        self._socket.close()

    def _run_and_read_clock(self, statements: str) -> None:
        """Both take one round trip."""
        cursor = self._execute(f"{statements}; SELECT date_part('epoch', clock_timestamp())", ())
        while cursor.nextset():
            pass
        [(server_time,)] = cursor.fetchall()
        self.skew = server_time - time.time()

    def _execute(self, query: str, parameters: tuple[Parameter, ...]) -> psycopg.Cursor[Any]:
        """Results are binary, since as text a value's bytes would come in hexadecimal.

        Several statements in one query need text, and have no parameters.
        """
        try:
            query = query.replace("?", "%s")
            return self._cursor.execute(query, parameters or None, binary=bool(parameters))
        except psycopg.Error as error:
            raise self._translated(error) from None

    def _translated(self, error: psycopg.Error) -> StoreError:
        detail = _first_line(error)
        if self._postgres.closed:
            # The server may have restarted since this connection was last used.
            return StoreError("it cannot be reached", detail, transient=True)
        for start, why in _CAUSES.items():
            if (error.sqlstate or "").startswith(start):
                return StoreError(why, detail, transient=why == "it is locked")
        return StoreError(REFUSED, detail)


def _first_line(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0]
