"""The threads that run `def` handlers.

Python cannot stop a thread. So these are daemons, which a stuck handler cannot keep from exiting.
Three rules decide how many jobs run at once:

1. Normally up to `THREADS` do, and the rest wait in order.
2. A job that has used a quarter of its time may have hung, and so may those behind it. Each such
   job adds threads, up to `MAX_THREADS`, so that healthy jobs do not wait for hung ones.
3. Jobs that compute gain nothing from threads, since they share one interpreter lock: many at
   once would all finish late. So while the lock is in demand, new jobs start slowly. To find out
   whether it is, a thread probes it: it sleeps briefly, and measures what the others did meanwhile.
   Many short jobs also keep the lock busy, but harm nobody. So the end of one lets others start.
"""

import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

THREADS = 64
MAX_THREADS = 1024

_OVERDUE_SHARE = 0.25
_THREADS_PER_OVERDUE_JOB = 16
_GROWTH_CHECK_SECONDS = 0.05

_UNPACED_JOBS = 2  # This many may run without a probe of the interpreter lock.
_LONGEST_PAUSE_SECONDS = 0.25  # A job that computes for ever must not keep the others out.
_SHORTEST_PROBE_SECONDS = 0.0001
_TRUSTED_PROBE_SECONDS = 0.001
_LONGEST_PROBE_SECONDS = 0.04
_IDLE_SECONDS = 0.002
_SHORT_JOB_SECONDS = 0.005  # Of computing. Time spent waiting does not count.
_LOCK_WAIT_SECONDS = 0.002  # A thread that computes keeps the lock for 5 ms at a time.
_CPU_SECONDS = 0.0005
_BUSY_SHARE = 0.5


class Job(NamedTuple):
    """Work for a thread. `run` must not raise. It is skipped once `is_wanted` says no."""

    run: Callable[[], None]
    is_wanted: Callable[[], bool]
    timeout: float
    deadline: float


class _Running(NamedTuple):
    """A job that a thread is running. After `overdue_at`, it may have hung."""

    overdue_at: float
    deadline: float


class ThreadPool:
    """A pool of threads that starts jobs in the order in which they came."""

    def __init__(self, max_threads: int = MAX_THREADS) -> None:
        self._max_threads = max_threads
        self._jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._unfinished = 0  # Jobs that wait or run.
        self._count = 0  # Of threads.
        self._limit = THREADS
        self._growing = False
        self._running: dict[int, _Running] = {}  # By the thread's id.
        self._pacing = threading.Lock()
        self._has_room = threading.Event()  # It wakes the thread that probes.
        self._probe_seconds = _LONGEST_PROBE_SECONDS / 8
        self._idle_until = 0.0  # Until then, the interpreter lock is taken to be idle.

    def submit(self, job: Job) -> None:
        """Runs a job, unless its deadline passes first."""
        self._jobs.put(job)
        with self._lock:
            self._unfinished += 1
            if self._count < self._unfinished and not self._growing:
                threading.Thread(target=self._grow, name="hookgate-threads", daemon=True).start()
                self._growing = True

    @property
    def stuck(self) -> bool:
        """Whether jobs that are past their deadlines hold every thread that there can be."""
        deadlines = [job.deadline for job in list(self._running.values())]
        return len(deadlines) == self._max_threads and max(deadlines) < time.monotonic()

    def _grow(self) -> None:
        """Adds threads for as long as a job has none. This is slow, so no event loop does it."""
        while True:
            self._limit = min(
                THREADS + _THREADS_PER_OVERDUE_JOB * self._overdue(), self._max_threads
            )
            with self._lock:
                if self._count >= self._unfinished:
                    self._growing = False
                    self._limit = THREADS
                    return
                # Threads that hold a job and have not started it show that there are enough.
                most = min(self._limit, len(self._running) + THREADS)
                wanted = min(self._unfinished, most) - self._count
            for _ in range(wanted):
                try:
                    threading.Thread(
                        target=self._work, name="hookgate-handler", daemon=True
                    ).start()
                except RuntimeError:  # The system allows no more threads for now.
                    time.sleep(_GROWTH_CHECK_SECONDS)
                    break
                with self._lock:
                    self._count += 1
            if wanted <= 0:
                time.sleep(_GROWTH_CHECK_SECONDS)

    def _overdue(self) -> int:
        now = time.monotonic()
        return sum(now > job.overdue_at for job in list(self._running.values()))

    def _work(self) -> None:
        thread = threading.get_ident()
        while True:
            job = self._jobs.get()
            is_crowded = len(self._running) >= _UNPACED_JOBS or self._pacing.locked()
            if is_crowded and time.monotonic() > self._idle_until and job.is_wanted():
                self._pace(job)
            now = time.monotonic()
            if now < job.deadline and job.is_wanted():
                self._running[thread] = _Running(now + job.timeout * _OVERDUE_SHARE, job.deadline)
                cpu_before = time.thread_time()
                job.run()
                del self._running[thread]
                self._make_room(time.thread_time() - cpu_before)
            del job  # It holds a payload.
            with self._lock:
                self._unfinished -= 1
                if self._count > self._limit:
                    self._count -= 1
                    return

    def _make_room(self, cpu_seconds: float) -> None:
        """After a job, lets those that wait begin, unless others may still be computing."""
        is_short = cpu_seconds < _SHORT_JOB_SECONDS
        if is_short:
            self._idle_until = time.monotonic() + _IDLE_SECONDS
        if self._pacing.locked() and (is_short or len(self._running) < _UNPACED_JOBS):
            self._has_room.set()

    def _pace(self, job: Job) -> None:
        """Waits, behind the other threads that do, until there is time to run one more job."""
        with self._pacing:
            latest = min(time.monotonic() + _LONGEST_PAUSE_SECONDS, job.deadline)
            self._has_room.clear()
            while len(self._running) >= _UNPACED_JOBS and job.is_wanted():
                now = time.monotonic()
                if now <= self._idle_until or now >= latest:
                    return
                # On a busy machine, one probe can miss the threads that compute. So a busy
                # probe makes the next ones longer, and it takes several idle ones to undo that.
                is_busy = _interpreter_is_busy(self._probe_seconds, until=self._has_room)
                if self._has_room.is_set():
                    return
                if is_busy:
                    self._probe_seconds = min(self._probe_seconds * 4, _LONGEST_PROBE_SECONDS)
                    continue
                self._probe_seconds = max(self._probe_seconds / 2, _SHORTEST_PROBE_SECONDS)
                if self._probe_seconds == _SHORTEST_PROBE_SECONDS:
                    self._idle_until = time.monotonic() + _IDLE_SECONDS
                if self._probe_seconds < _TRUSTED_PROBE_SECONDS:
                    return


def _interpreter_is_busy(seconds: float, until: threading.Event) -> bool:
    """Lets go of the interpreter lock, and sees whether another thread computes meanwhile."""
    began = time.monotonic()
    cpu_before = time.process_time()
    until.wait(seconds)
    elapsed = time.monotonic() - began
    cpu = time.process_time() - cpu_before
    if cpu > elapsed * _BUSY_SHARE:
        return True  # Code that makes many system calls hands the lock over without delay.
    # Without the second test, a busy machine would look like a busy lock.
    return elapsed - seconds > _LOCK_WAIT_SECONDS and cpu > _CPU_SECONDS
