"""The threads that run `def` handlers.

Python cannot stop a thread. So these are daemons, which a stuck handler cannot keep from exiting,
and the pool can tell when stuck handlers have taken all of it.
"""

import queue
import threading
import time
from collections.abc import Callable

MAX_THREADS = 64


class Threads:
    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], None], float]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._unfinished = 0
        self._count = 0
        self._deadlines: dict[int, float] = {}

    def submit(self, job: Callable[[], None], deadline: float) -> None:
        """Runs `job`, which must not raise, unless its deadline passes first."""
        self._jobs.put((job, deadline))
        with self._lock:
            self._unfinished += 1
            if self._count < min(self._unfinished, MAX_THREADS):
                self._count += 1
                threading.Thread(target=self._work, name="hookgate-handler", daemon=True).start()

    @property
    def stuck(self) -> bool:
        deadlines = list(self._deadlines.values())
        return len(deadlines) == MAX_THREADS and max(deadlines) < time.monotonic()

    def _work(self) -> None:
        thread = threading.get_ident()
        while True:
            job, deadline = self._jobs.get()
            if time.monotonic() < deadline:
                self._deadlines[thread] = deadline
                job()
                del self._deadlines[thread]
            del job  # It holds a payload.
            with self._lock:
                self._unfinished -= 1
