"""Tells from a handler's replies whether its calls stand in a queue, and how fast that moves.

The broker cannot see into a plugin. Many unanswered calls may all be running, or may have hung,
and in neither case would refusing a new call help. So only replies count as evidence of a queue:
they come roughly in order, each after several others, and each later than the last.

There is no I/O and no clock here.
"""

from collections import OrderedDict, deque
from itertools import takewhile
from statistics import median
from typing import NamedTuple

from hookgate_broker.plugins.call import Call

_MAX_SAMPLES = 1200  # Two at each check, so about a minute's worth.
_FEWEST_AHEAD = 4  # A call that saw fewer replies go by says nothing about a queue.
_FEWEST_SAMPLES = 2
_FEW_SAMPLES = 8
_QUICK = 0.2  # A reply that took under this share of the queue's latency did not wait in it.
_RISE = 1.2  # Latency must have grown by this factor.
_SHORTEST_EVIDENCE = 0.2  # Of the timeout. A plugin is often slower on its first calls.
_NEARLY_TIMED_OUT = 0.75  # Of the timeout.


class Sample(NamedTuple):
    """One reply. `ahead` counts the replies that came while its call waited, itself included."""

    call_id: int
    at: float
    latency: float
    ahead: int
    total: int  # The replies so far.

    @property
    def rate(self) -> float:
        return self.ahead / self.latency


class Queue(NamedTuple):
    """A queue that the replies prove, as of the latest one."""

    calls: list[Call]  # The oldest first.
    at: float
    latency: float
    rate: float  # The most replies a second that were seen.
    best_rate: float  # The most that the replies leave possible.
    nearly_timing_out: bool


def _rises(samples: list[Sample]) -> bool:
    """Whether latency has clearly grown, and not merely varied: the quickest of the last few
    replies took longer than the slowest of the first few.
    """
    few = min(len(samples) // 2, _FEW_SAMPLES)
    if few < _FEWEST_SAMPLES:
        return False
    earlier = [sample.latency for sample in samples[:few]]
    later = [sample.latency for sample in samples[-few:]]
    return min(later) > max(earlier) and sum(later) > sum(earlier) * _RISE


class Backlog:
    """The unanswered calls to one handler in one process, and samples of its replies."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.last_reply = 0.0
        # Each call, with the number of replies that had come when it was added.
        self._calls: OrderedDict[int, tuple[Call, int]] = OrderedDict()
        self._total = 0
        self._samples: deque[Sample] = deque(maxlen=_MAX_SAMPLES)
        self._since_check = 0
        self._timeouts: deque[float] = deque(maxlen=_MAX_SAMPLES)  # When each call expired.

    def __len__(self) -> int:
        return len(self._calls)

    def add(self, call: Call) -> None:
        self._calls[call.id] = (call, self._total)

    def remove(self, call: Call) -> None:
        del self._calls[call.id]

    def timed_out(self, call: Call) -> None:
        self._timeouts.append(call.deadline)

    def answered(self, call: Call, now: float) -> Sample | None:
        """Notes a reply, before its call is removed. Returns None if it went past the queue."""
        self.last_reply = now
        latency = max(now - call.began, 1e-6)
        if self._went_past(call, latency, now):
            return None
        self._total += 1
        _, total_before = self._calls[call.id]
        sample = Sample(call.id, now, latency, self._total - total_before, self._total)
        # The first and the last reply between two checks are enough.
        if self._since_check >= 2:
            self._samples.pop()
        self._since_check += 1
        self._samples.append(sample)
        return sample

    def _went_past(self, call: Call, latency: float, now: float) -> bool:
        """A handler may answer some events at once, while others wait for a scarce resource."""
        if not self._samples or next(iter(self._calls)) == call.id:
            return False
        latest = self._samples[-1]
        return latency < latest.latency * _QUICK and now - latest.at < 2 * latest.latency

    def _recent(self) -> list[Sample]:
        """The replies that came while the latest one's call waited, and that waited as well."""
        if not self._samples:
            return []
        latest = self._samples[-1]
        recent = takewhile(lambda s: s.at >= latest.at - latest.latency, reversed(self._samples))
        return [sample for sample in recent if sample.latency >= latest.latency * _QUICK][::-1]

    def waiting(self) -> list[Call]:
        """The calls that no reply has overtaken. The others are running, or hang."""
        front = max((sample.call_id for sample in self._recent()), default=0)
        return [call for call, _ in self._calls.values() if call.id > front]

    def check(self, now: float) -> Queue | None:
        """Returns the queue, if there is evidence of one that is long."""
        has_news = self._since_check > 0
        self._since_check = 0
        if not has_news:
            return None
        latest = self._samples[-1]
        if latest.ahead < _FEWEST_AHEAD or latest.latency < self.timeout * _SHORTEST_EVIDENCE:
            return None
        waiting = self.waiting()
        overtaken = len(self._calls) - len(waiting)
        expired = sum(at > latest.at - latest.latency for at in self._timeouts)
        if not waiting or overtaken + expired > latest.ahead:
            return None  # Calls are passed over more often than answered: they hang.
        if now - waiting[len(waiting) // 2].began < latest.latency * 0.4:
            return None  # Most have only just come, and the replies so far say nothing of them.
        recent = self._recent()
        nearly_timing_out = overtaken < latest.ahead / 2 and self._nearly_timing_out()
        if not _rises(recent) and not nearly_timing_out:
            return None
        first = recent[0]
        if latest.at - first.at < latest.latency * 0.4:
            return None  # The first replies are always the quick ones, so latency seems to rise.
        rate = max(sample.rate for sample in recent)
        # A sample's rate is too low if the plugin paused while the call waited.
        rate_between = (latest.total - first.total) / max(latest.at - first.at, 1e-6)
        best_rate = max(rate, rate_between)
        return Queue(waiting, latest.at, latest.latency, rate, best_rate, nearly_timing_out)

    def _nearly_timing_out(self) -> bool:
        """Whether latency has crept up towards the timeout, as it does under a slight overload."""
        latest = self._samples[-1]
        if latest.latency < self.timeout * _NEARLY_TIMED_OUT:
            return False
        slow = []
        for sample in reversed(self._samples):
            if sample.latency < self.timeout / 4:
                break
            slow.append(sample)
        return _rises(slow[::-1])

    def service_time(self, rate: float, short_wait: float) -> float:
        """How long a call takes with no queue: known from the last calls that met a short one."""
        few = max(rate * short_wait, 1)
        samples = [sample for sample in self._samples if sample.ahead <= few][-5:]
        times = [max(sample.latency - (sample.ahead - 1) / rate, 0.0) for sample in samples]
        # Events that the handler answers at once say nothing about those that queue.
        return median(time for time in times if time >= max(times) / 3) if times else 0.0
