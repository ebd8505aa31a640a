"""One timer for many deadlines, since most are met and a timer each is costly."""

import asyncio
import math
import time
from collections.abc import Callable

_NOT_SET = math.inf
_SHORTEST_DELAY_SECONDS = 0.005  # Deadlines that are closer together share one ring.


class Alarm:
    """A timer that rings at the earliest time that it was set to.

    `ring` gets the time. It must deal with the deadlines that have passed, and `set` the next.
    """

    def __init__(self, ring: Callable[[float], None]) -> None:
        self._ring = ring
        self._when = _NOT_SET
        self._timer: asyncio.TimerHandle | None = None

    def set(self, when: float) -> None:
        if when < self._when:
            self.cancel()
            self._when = when
            delay = max(when - time.monotonic(), _SHORTEST_DELAY_SECONDS)
            self._timer = asyncio.get_running_loop().call_later(delay, self._fire)

    def cancel(self) -> None:
        self._when = _NOT_SET
        if self._timer:
            self._timer.cancel()

    def _fire(self) -> None:
        self._when = _NOT_SET
        self._ring(time.monotonic())
