"""Counters that cost little to keep. `status` and the metrics read them."""

import bisect
import itertools
import typing
from collections import Counter

from hookgate._protocol.decision import Result, Step

# Upper bounds in microseconds, each about 1.5 times the last: 100 µs to 30 s.
BUCKETS = [int(step * 10**power) for power in range(2, 8) for step in (1, 1.5, 2, 3, 5, 7)][:-2]


class Histogram:
    """A distribution of latencies. `counts` has an entry for each of BUCKETS, and one for more."""

    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKETS) + 1)
        self.total = 0

    def add(self, microseconds: int) -> None:
        self.counts[bisect.bisect_left(BUCKETS, microseconds)] += 1
        self.total += microseconds

    def quantile(self, fraction: float) -> int:
        """The upper bound of the bucket that holds it, or 0 if nothing was counted."""
        running = list(itertools.accumulate(self.counts))
        if running[-1] == 0:
            return 0
        index = bisect.bisect_left(running, fraction * running[-1])
        return BUCKETS[min(index, len(BUCKETS) - 1)]


class PluginStats:
    """What one plugin's calls have come to, over all its processes."""

    def __init__(self) -> None:
        self.results: dict[str, int] = dict.fromkeys(typing.get_args(Result), 0)
        self.failures: Counter[str] = Counter()
        self.latency = Histogram()
        self.failures_in_a_row = 0
        self.observer_drops = 0
        self.observer_failure = ""  # Why its observers' latest call failed, if it did.
        self.last_called: float | None = None

    def count(self, step: Step, now: float) -> None:
        self.results[step.result] += 1
        if step.failure:
            self.failures[step.failure] += 1
            self.failures_in_a_row += 1
        else:
            self.failures_in_a_row = 0
        self.latency.add(step.microseconds)
        self.last_called = now
