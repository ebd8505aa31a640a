"""The store's threads, and the queue of transactions that they work on."""

import asyncio
import contextlib
import itertools
import math
import queue
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hookgate_broker.store import schema
from hookgate_broker.store.database import Connection, Database, StoreError, Transaction

_RETRY_SECONDS = 0.005


@dataclass(eq=False, slots=True)
class Job:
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


class Jobs:
    """The jobs that wait for a thread. Those of the oldest event go first.

    An event needs several jobs, one after another. If each waited behind all the others, then under
    overload every event would get some of them done and none would finish.
    """

    def __init__(self) -> None:
        self._queue: queue.PriorityQueue[tuple[float, int, Job | None]] = queue.PriorityQueue()
        self._numbers = itertools.count()

    def add(self, job: Job, since: float) -> None:
        self._queue.put((since, next(self._numbers), job))

    def end_a_thread(self) -> None:
        self._queue.put((math.inf, next(self._numbers), None))

    def take(self) -> Job | None:
        """Waits for a job. None tells the thread to end."""
        return self._queue.get()[2]


class Worker:
    """One thread's connection. `end` is called on a job's event loop, with its result or error."""

    def __init__(
        self,
        database: Database,
        jobs: Jobs,
        end: Callable[[Job, object, Exception | None], None],
    ) -> None:
        self._database = database
        self._jobs = jobs
        self._end = end
        self._connection: Connection | None = None

    def run(self) -> None:
        for job in iter(self._jobs.take, None):
            self._serve(job)
        self._disconnect()

    def _serve(self, job: Job) -> None:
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

    def _attempt(self, job: Job) -> object:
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

    def _connect(self, job: Job) -> Connection:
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

    def _report(self, job: Job, result: object, error: Exception | None) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, and nobody waits.
            job.future.get_loop().call_soon_threadsafe(self._end, job, result, error)


class _Unwanted(Exception):
    """A job ran out of time while it ran, so it must not commit."""
