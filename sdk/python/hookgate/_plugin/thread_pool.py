"""The threads that run `def` handlers.

Python cannot stop a thread. So these are daemons, which a stuck handler cannot keep from exiting.
Jobs start in the order in which they came, and four rules decide how many run at once:

1. Normally up to `THREADS` do.
2. A job that has used a quarter of its time may have hung, and so may those behind it. Each such
   job adds threads, up to `MAX_THREADS`, so that healthy jobs do not wait for hung ones.
3. A quick job takes less time than threads would lose in passing the interpreter lock around. So
   while jobs are quick, each has a head start in which no other begins, and one thread runs them
   in a row. A job that waits or is slow delays the next by that head start.
4. Jobs that compute gain nothing from threads, since they share the interpreter lock: many at
   once would all finish late. So while the lock is in demand, new jobs start slowly. To find out
   whether it is, a thread probes it: it sleeps briefly, and measures what the others did meanwhile.
   Many short jobs also keep the lock busy, but harm nobody. So the end of one lets others start.

A thread that ends a job takes the next one, if the rules allow that. For as long as jobs wait, one
more thread, the starter, watches for room. When it takes a job, another becomes the starter.
"""

import enum
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

THREADS = 64
MAX_THREADS = 1024

_OVERDUE_SHARE = 0.25
_THREADS_PER_OVERDUE_JOB = 16
_GROWTH_CHECK_SECONDS = 0.05

_HEAD_START_SECONDS = 0.002
_SLOW_STREAK = 16  # After this many jobs in a row that were not quick, none gets a head start.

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


class _Obstacle(enum.Enum):
    """Why the next job may not start now."""

    LIMIT = "as many jobs run as may"
    HEAD_START = "the latest job may end in a moment"
    BUSY_LOCK = "the jobs that run may be computing"


class ThreadPool:
    """A pool of threads that starts jobs in the order in which they came."""

    def __init__(self, max_threads: int = MAX_THREADS) -> None:
        self._max_threads = max_threads
        self._lock = threading.Lock()
        self._jobs: deque[Job] = deque()  # Those that wait.
        self._running: dict[int, _Running] = {}  # By the thread's id.
        self._count = 0  # Of threads.
        # What wakes each idle thread. The last to fall asleep is the first to wake, since the C
        # library keeps freed memory by the thread, and taking turns would fill every such store.
        self._asleep: list[queue.SimpleQueue[None]] = []
        self._has_starter = False
        self._job_ended = threading.Event()  # It ends the starter's wait.
        self._latest_thread = 0  # The one that started the latest job.
        self._latest_start = 0.0
        self._slow_streak = 0
        self._probe_seconds = _LONGEST_PROBE_SECONDS / 8
        self._idle_until = 0.0  # Until then, the interpreter lock is taken to be idle.

    def submit(self, job: Job) -> None:
        """Runs a job, unless its deadline passes first."""
        with self._lock:
            self._jobs.append(job)
        self._appoint_starter()

    @property
    def has_quick_jobs_waiting(self) -> bool:
        """Whether more jobs are likely to end in a moment."""
        return bool(self._jobs) and self._slow_streak < _SLOW_STREAK

    @property
    def stuck(self) -> bool:
        """Whether jobs that are past their deadlines hold every thread that there can be."""
        deadlines = [job.deadline for job in list(self._running.values())]
        return len(deadlines) == self._max_threads and max(deadlines) < time.monotonic()

    def _appoint_starter(self) -> None:
        """Wakes a thread or adds one, if jobs wait and no thread watches for room."""
        with self._lock:
            if self._has_starter or not self._jobs:
                return
            if self._asleep:
                self._has_starter = True
                self._asleep.pop().put(None)
                return
            if self._count == self._max_threads:
                return
            self._has_starter = True
            self._count += 1
        try:
            threading.Thread(target=self._work, name="hookgate-handler", daemon=True).start()
        except RuntimeError:  # The system allows no more threads. The next job tries again.
            with self._lock:
                self._has_starter = False
                self._count -= 1

    def _work(self) -> None:
        """A thread's life. It begins as the starter, and is the starter again whenever it wakes."""
        alarm: queue.SimpleQueue[None] = queue.SimpleQueue()
        while True:
            job = self._wait_for_room()
            while job:
                self._appoint_starter()
                job = self._run(job)
            with self._lock:
                if self._jobs and not self._has_starter:
                    self._has_starter = True
                    continue
                if self._count > THREADS:
                    self._count -= 1
                    return
                self._asleep.append(alarm)
            alarm.get()

    def _wait_for_room(self) -> Job | None:
        """The starter's task. It ends with a job to run, or when no job waits any more."""
        may_crowd = False
        while True:
            with self._lock:
                obstacle = self._obstacle() if self._jobs else None
                if obstacle is None or (obstacle is _Obstacle.BUSY_LOCK and may_crowd):
                    self._has_starter = False
                    return self._take()
                if obstacle is not _Obstacle.HEAD_START:
                    self._job_ended.clear()
            may_crowd = False
            if obstacle is _Obstacle.HEAD_START:
                time.sleep(_HEAD_START_SECONDS)
            elif obstacle is _Obstacle.LIMIT:
                self._job_ended.wait(_GROWTH_CHECK_SECONDS)
            else:
                pause = time.monotonic() - self._latest_start
                may_crowd = pause > _LONGEST_PAUSE_SECONDS or self._probe_finds_room()

    def _run(self, job: Job) -> Job | None:
        """Returns the job that this thread is to run next, if any."""
        began = time.monotonic()
        cpu_before = time.thread_time()
        job.run()
        cpu_seconds = time.thread_time() - cpu_before
        now = time.monotonic()
        seconds = now - began
        is_quick = seconds < _HEAD_START_SECONDS and cpu_seconds >= seconds * _BUSY_SHARE
        is_short = cpu_seconds < _SHORT_JOB_SECONDS
        with self._lock:
            del self._running[threading.get_ident()]
            self._slow_streak = 0 if is_quick else self._slow_streak + 1
            if is_short:
                self._idle_until = now + _IDLE_SECONDS
            obstacle = self._obstacle()
            if obstacle is not _Obstacle.BUSY_LOCK and not self._job_ended.is_set():
                self._job_ended.set()
            return None if obstacle else self._take()

    def _obstacle(self) -> _Obstacle | None:
        """Applies the four rules. The caller holds the lock."""
        now = time.monotonic()
        running = len(self._running)
        if running >= THREADS:
            overdue = sum(now > job.overdue_at for job in self._running.values())
            if running >= THREADS + _THREADS_PER_OVERDUE_JOB * overdue:
                return _Obstacle.LIMIT
        is_new = now < self._latest_start + _HEAD_START_SECONDS
        if is_new and self._latest_thread in self._running and self._slow_streak < _SLOW_STREAK:
            return _Obstacle.HEAD_START
        if running >= _UNPACED_JOBS and now > self._idle_until:
            return _Obstacle.BUSY_LOCK
        return None

    def _take(self) -> Job | None:
        """Gives this thread the oldest job that is still wanted. The caller holds the lock."""
        now = time.monotonic()
        while self._jobs:
            job = self._jobs.popleft()
            if now < job.deadline and job.is_wanted():
                thread = threading.get_ident()
                self._running[thread] = _Running(now + job.timeout * _OVERDUE_SHARE, job.deadline)
                self._latest_thread = thread
                self._latest_start = now
                return job
        return None

    def _probe_finds_room(self) -> bool:
        """Probes the interpreter lock once, and says whether there is time for one more job."""
        is_busy = _interpreter_is_busy(self._probe_seconds, until=self._job_ended)
        if self._job_ended.is_set():
            return False  # The probe was cut short, and the rules are applied anew.
        # On a busy machine, one probe can miss the threads that compute. So a busy probe makes
        # the next ones longer, and it takes several idle ones to undo that.
        if is_busy:
            self._probe_seconds = min(self._probe_seconds * 4, _LONGEST_PROBE_SECONDS)
            return False
        self._probe_seconds = max(self._probe_seconds / 2, _SHORTEST_PROBE_SECONDS)
        if self._probe_seconds == _SHORTEST_PROBE_SECONDS:
            self._idle_until = time.monotonic() + _IDLE_SECONDS
        return self._probe_seconds < _TRUSTED_PROBE_SECONDS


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
