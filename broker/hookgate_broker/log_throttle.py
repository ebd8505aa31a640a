"""Keeps one noisy source from filling the broker's log, or taking its time."""

import logging
import time
from collections.abc import Hashable

from hookgate_broker.masking import masked
from hookgate_broker.safe_text import printable


class Throttle:
    """Lets each key log `burst` lines a second, and later says how many it left out.

    The lines may quote a payload, so credentials in them are masked.
    """

    def __init__(self, logger: logging.Logger, burst: int = 10) -> None:
        self._logger = logger
        self._burst = burst
        self._windows: dict[Hashable, tuple[float, int]] = {}

    def log(self, key: Hashable, level: int, message: str) -> None:
        now = time.monotonic()
        began, count = self._windows.get(key, (now, 0))
        if now - began >= 1:
            if count > self._burst:
                self._logger.warning("left out %d lines like the next", count - self._burst)
            began = now
            count = 0
        self._windows[key] = began, count + 1
        if count < self._burst:
            # Indented, a later line cannot pass for one of the broker's own.
            lines = masked(message).splitlines()
            self._logger.log(level, "%s", "\n    ".join(map(printable, lines)))


def plugin_log(plugin_id: str) -> Throttle:
    """Where a plugin's own lines go, whether it sent them or printed them."""
    return Throttle(logging.getLogger(f"hookgate.output.{plugin_id}"), burst=1000)
