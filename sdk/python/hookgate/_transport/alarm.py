"""One timer for many deadlines, since most are met and a timer each is costly."""

import asyncio
import math
import time
from collections.abc import Callable


class Alarm:
    """`ring` must deal with the deadlines that have passed, and `set` the others again."""

    def __init__(self, ring: Callable[[float], None]) -> None:
        self._ring = ring
        self._when = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, when: float) -> None:
        if when < self._when:
            self.cancel()
            self._when = when
            delay = max(when - time.monotonic(), 0.005)
            self._timer = asyncio.get_running_loop().call_later(delay, self._fire)

    def cancel(self) -> None:
        self._when = math.inf
        if self._timer:
            self._timer.cancel()

    def _fire(self) -> None:
        self._when = math.inf
        self._ring(time.monotonic())
