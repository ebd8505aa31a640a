"""Runs transactions on threads of their own, so that the event loop never waits for a database.

Nothing is opened, and no thread is started, until the first transaction. After an error the
connection is opened again, so a store that has been repaired works without a restart.
"""

import asyncio
import contextlib
import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from hookgate_broker.store import schema
from hookgate_broker.store.database import TOO_SLOW, Connection, Database, StoreError, Transaction

T = TypeVar("T")
Health = Literal["unused", "ok", "failing"]

_log = logging.getLogger("hookgate")

# While the store is failing, one transaction at a time gets its whole timeout. The others get only
# this long, so that handlers do not pile up behind an outage.
_SECONDS_WHILE_FAILING = 0.25
_RETRY_SECONDS = 0.005
_CLOSE_SECONDS = 1.0


@dataclass(eq=False, slots=True)
class _Job:
    """A transaction, from the moment that it is asked for until its future is done."""

    work: Callable[[Transaction], Any]
    atomic: bool
    deadline: float
    future: asyncio.Future[Any]
    timer: asyncio.TimerHandle | None = None
    connection: Connection | None = None  # Set while it runs.
    last_error: StoreError | None = None  # From the latest attempt, if it is being retried.

    @property
    def is_wanted(self) -> bool:
        return time.monotonic() < self.deadline and not self.future.done()


class Store:
    """A database, with the threads that use it. It may serve one event loop after another.

    `clock` gives the time that rows are stamped with and expire by.
    """

    def __init__(
        self, database: Database, timeout: float, clock: Callable[[], float] = time.time
    ) -> None:
        self.url = database.url
        self.timeout = timeout
        self.clock = clock
        self.error: StoreError | None = None  # That of the latest transaction to end.
        self.operations = 0
        self.failures = 0
        self._database = database
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()  # None ends a thread.
        self._threads: list[threading.Thread] = []
        self._next_full_try = 0.0

    @property
    def health(self) -> Health:
        if self.error:
            return "failing"
        return "ok" if self.operations else "unused"

    def submit(
        self,
        work: Callable[[Transaction], T],
        *,
        atomic: bool,
        timeout: float = math.inf,
        is_probe: bool = False,
    ) -> asyncio.Future[T]:
        """The future gets what `work` returns or raises, or a StoreError within the timeout.

        `atomic` puts the statements in one transaction, which is undone if `work` raises or runs
        out of time. `work` may be run again after a commit that was not acknowledged, so it must
        be idempotent. A probe is work that no event waits for, to learn whether an outage is over.
        """
        if not self._threads:
            self._start_threads()
        loop = asyncio.get_running_loop()
        now = time.monotonic()
        seconds = min(timeout, self.timeout)
        if is_probe:
            # A long probe would keep events from the one connection that SQLite has.
            seconds = min(seconds, _SECONDS_WHILE_FAILING * self._database.connections)
        elif self.error is not None:
            seconds = self._time_while_failing(now, seconds)
        job = _Job(work, atomic, now + seconds, loop.create_future())
        job.timer = loop.call_later(seconds, self._time_out, job)
        self.operations += 1
        self._jobs.put(job)
        return job.future

    def close(self) -> None:
        """Ends the threads once the transactions so far are over, and does not wait for that."""
        for _ in self._threads:
            self._jobs.put(None)

    async def aclose(self) -> None:
        """Also waits a moment, so that SQLite can fold its side files into the store."""
        self.close()
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in self._threads:
            await asyncio.to_thread(thread.join, max(0, deadline - time.monotonic()))

    def _start_threads(self) -> None:
        for _ in range(self._database.connections):
            # They are daemons, so that a database that hangs cannot keep the broker from exiting.
            worker = _Worker(self._database, self._jobs, self._end)
            thread = threading.Thread(target=worker.run, name="hookgate-store", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _time_while_failing(self, now: float, timeout: float) -> float:
        if now < self._next_full_try:
            return min(timeout, _SECONDS_WHILE_FAILING)
        self._next_full_try = now + timeout
        return timeout

    def _time_out(self, job: _Job) -> None:
        connection = job.connection
        if connection is not None:
            connection.interrupt()
        self._end(job, None, job.last_error or self.error or StoreError(TOO_SLOW))

    def _end(self, job: _Job, result: object, error: Exception | None) -> None:
        if job.timer is not None:
            job.timer.cancel()
        if job.future.done():
            return
        if isinstance(error, StoreError):
            self.failures += 1
            if self.error is None:
                _log.error("the store %s is failing: %s", self.url, error)
            self.error = StoreError(error.why, error.detail)  # This copy gathers no traceback.
            error = StoreError(error.why, error.detail)
        elif self.error is not None:
            _log.info("the store %s works again", self.url)
            self.error = None
        if error is None:
            job.future.set_result(result)
        else:
            job.future.set_exception(error)
            job.future.exception()  # If its call has ended, asyncio would log that nobody looked.


class _Worker:
    """One thread's connection. `end` is called on a job's event loop, with its result or error."""

    def __init__(
        self,
        database: Database,
        jobs: queue.SimpleQueue[_Job | None],
        end: Callable[[_Job, object, Exception | None], None],
    ) -> None:
        self._database = database
        self._jobs = jobs
        self._end = end
        self._connection: Connection | None = None

    def run(self) -> None:
        for job in iter(self._jobs.get, None):
            self._serve(job)
        self._disconnect()

    def _serve(self, job: _Job) -> None:
        """A job that runs out of time is left to its timer."""
        while job.is_wanted:
            try:
                result = self._attempt(job)
            except StoreError as error:
                self._disconnect()  # This also undoes the transaction.
                if not error.transient:
                    self._report(job, None, error)
                    return
                job.last_error = error
                time.sleep(_RETRY_SECONDS)
            except _Unwanted:
                return
            except Exception as error:
                self._report(job, None, error)
                return
            else:
                self._report(job, result, None)
                return

    def _attempt(self, job: _Job) -> object:
        try:
            connection = self._connect(job)
            if not job.atomic:
                return job.work(connection)
            connection.begin()
            try:
                result = job.work(connection)
                if not job.is_wanted:
                    raise _Unwanted
            except StoreError:
                raise
            except Exception:
                connection.change("ROLLBACK")
                raise
            connection.change("COMMIT")
            return result
        finally:
            job.connection = None

    def _connect(self, job: _Job) -> Connection:
        if self._connection is not None and self._connection.is_stale():
            self._disconnect()
        if self._connection is None:
            self._connection = self._database.connect()
            job.connection = self._connection
            if not job.is_wanted:  # Its timer has gone by, and would interrupt nothing.
                self._disconnect()
                raise _Unwanted
            self._connection.prepare()
            schema.migrate(self._connection)
        job.connection = self._connection
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _report(self, job: _Job, result: object, error: Exception | None) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, and nobody waits.
            job.future.get_loop().call_soon_threadsafe(self._end, job, result, error)


class _Unwanted(Exception):
    """A job ran out of time while it ran, so it must not commit."""
