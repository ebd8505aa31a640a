"""Runs transactions on threads of their own, so that the event loop never waits for a database.

Nothing is opened, and no thread is started, until the first transaction. After an error the
connection is opened again, so a store that has been repaired works without a restart.
"""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Literal, TypeVar

from hookgate_broker.store.database import TOO_SLOW, Database, StoreError, Transaction
from hookgate_broker.store.worker import Job, Jobs, Worker

T = TypeVar("T")
Health = Literal["unused", "ok", "failing"]

_log = logging.getLogger("hookgate")

# While the store is failing, one transaction at a time gets its whole timeout. The others get only
# this long, so that handlers do not pile up behind an outage.
_SECONDS_WHILE_FAILING = 0.25
_CLOSE_SECONDS = 1.0


class Store:
    """A database, with the threads that use it. It may serve one event loop after another.

    `clock` gives the time that rows are stamped with and expire by. There are as many `threads` as
    the database has use for, unless a number is given.
    """

    def __init__(
        self,
        database: Database,
        timeout: float,
        clock: Callable[[], float] = time.time,
        threads: int | None = None,
    ) -> None:
        self.url = database.url
        self.timeout = timeout
        self.clock = clock
        self.error: StoreError | None = None  # It stands until a write succeeds.
        self.operations = 0
        self.failures = 0
        self._database = database
        self._thread_count = threads or database.connections
        self._jobs = Jobs()
        self._threads: list[threading.Thread] = []
        self._next_full_try = 0.0
        self._last_success = -math.inf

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
        since: float = math.inf,
        is_probe: bool = False,
    ) -> asyncio.Future[T]:
        """The future gets what `work` returns or raises, or a StoreError within the timeout.

        `atomic` puts the statements in one transaction, which is undone if `work` raises or runs
        out of time. `work` may be run again after a commit that was not acknowledged, so it must
        be idempotent.

        `since` is when its event began to use the store, on the steady clock. A probe is work that
        no event waits for, to learn whether an outage is over.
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
        job = Job(work, atomic, now + seconds, loop.create_future())
        job.timer = loop.call_later(seconds, self._time_out, job)
        self.operations += 1
        self._jobs.add(job, min(since, now))
        return job.future

    def close(self) -> None:
        """Ends the threads once the transactions so far are over, and does not wait for that."""
        for _ in self._threads:
            self._jobs.end_a_thread()

    async def aclose(self) -> None:
        """Also waits a moment, so that SQLite can fold its side files into the store."""
        self.close()
        deadline = time.monotonic() + _CLOSE_SECONDS
        for thread in self._threads:
            await asyncio.to_thread(thread.join, max(0, deadline - time.monotonic()))

    def _start_threads(self) -> None:
        for _ in range(self._thread_count):
            # They are daemons, so that a database that hangs cannot keep the broker from exiting.
            worker = Worker(self._database, self._jobs, self._end)
            thread = threading.Thread(target=worker.run, name="hookgate-store", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _time_while_failing(self, now: float, timeout: float) -> float:
        if now < self._next_full_try:
            return min(timeout, _SECONDS_WHILE_FAILING)
        self._next_full_try = now + timeout
        return timeout

    def _time_out(self, job: Job) -> None:
        connection = job.connection
        serves_others = time.monotonic() - self._last_success < _SECONDS_WHILE_FAILING
        if serves_others and self.error is None and job.last_error is None:
            self._finish(job, None, StoreError("it is overloaded"))
        else:
            self._end(job, None, job.last_error or self.error or StoreError(TOO_SLOW))
        if connection is not None:
            connection.interrupt()

    def _end(self, job: Job, result: object, error: Exception | None) -> None:
        """Notes what a job's end says about the store's health, and finishes it."""
        if job.future.done():
            return
        if isinstance(error, StoreError):
            if self.error is None:
                _log.error("the store %s is failing: %s", self.url, error)
            # Each has a copy of its own, since an exception gathers tracebacks.
            self.error = StoreError(error.why, error.detail)
            error = StoreError(error.why, error.detail)
        else:
            self._last_success = time.monotonic()
            # A store that is locked or full can still be read.
            if self.error is not None and job.atomic:
                _log.info("the store %s works again", self.url)
                self.error = None
        self._finish(job, result, error)

    def _finish(self, job: Job, result: object, error: Exception | None) -> None:
        if job.future.done():
            return
        if job.timer is not None:
            job.timer.cancel()
        if error is None:
            job.future.set_result(result)
            return
        self.failures += isinstance(error, StoreError)
        job.future.set_exception(error)
        job.future.exception()  # If its call has ended, asyncio would log that nobody looked.
