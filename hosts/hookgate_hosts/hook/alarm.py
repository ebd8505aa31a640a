"""The hook's time. Many agents go ahead when a hook outlasts their timeout, so it never may."""

import signal
import time

from hookgate_hosts.hook.process import Process

_DAY = 86_400


class OutOfTime(Exception):
    """Not a TimeoutError, which code that handles OSError would swallow."""


class Alarm:
    """Raises OutOfTime in whatever the hook is doing when its time is over.

    The broker has `timeout` seconds for a decision, and a person has `wait` seconds for an answer.
    However often the alarm is set again, it rings when the sum of the two has passed.
    `deadline` is the broker's. It is a little earlier, so that a reason can name the slow plugin.
    """

    def __init__(self, process: Process) -> None:
        self.process = process
        self.has_rung = False

    def __enter__(self) -> "Alarm":
        signal.signal(signal.SIGALRM, self._ring)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def begin(self, timeout: float, wait: float = 0) -> None:
        if not 0 < timeout <= _DAY:
            raise ValueError("--timeout must be a positive number of seconds, a day at most")
        if not 0 <= wait <= _DAY:
            raise ValueError("--wait must be a number of seconds, a day at most")
        self._timeout = timeout
        self.wait_until = time.monotonic() + wait
        self.set()

    def set(self, extra_seconds: float = 0) -> None:
        """Gives the next step the timeout, and `extra_seconds` of the person's time."""
        now = time.monotonic()
        seconds = min(extra_seconds, self.wait_until - now) + self._timeout
        self.process.expect_outcome(max(seconds, 0))
        signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
        self.deadline = now + seconds - min(1, self._timeout / 4)

    def set_to_end(self) -> None:
        """For a step that may take all of the time."""
        self.set(_DAY)

    def stop(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def _ring(self, *_: object) -> None:
        self.has_rung = True
        raise OutOfTime(f"there was no decision within {self._timeout:g} s")
