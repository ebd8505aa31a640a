"""How many calls an overloaded handler may have, and whose they are. No I/O and no clock."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from hookgate_broker.plugins.backlog import Sample
from hookgate_broker.plugins.call import Call

_SHORT_WAIT_SECONDS = 0.3
_SHORTEST_ROUND_SECONDS = 0.5
_CLEAR_FALL = 0.8
_CLEAR_GAIN = 1.15
_DECAY = 0.8  # Each round, so that a window which was widened by chance narrows again.


def short_wait(timeout: float) -> float:
    """The queue that is kept under overload, in seconds, so that the plugin is never idle."""
    return min(_SHORT_WAIT_SECONDS, timeout * 0.15)


class _Trial(NamedTuple):
    """How things stood before the window was widened for one round."""

    service_time: float
    rate: float


class Window:
    """Admits enough calls to keep a handler busy, and so few that each is answered soon.

    By Little's law, that number is the handler's rate of replies times the wanted latency.
    """

    def __init__(self, rate: float, service_time: float, timeout: float, now: float) -> None:
        self.last_refusal = now
        self.opened = now
        self._rate = rate  # Replies a second.
        self._best_rate = rate  # The highest since the last trial.
        self._service_time = service_time
        self._least_service_time = service_time
        self._timeout = timeout
        self._trial: _Trial | None = None
        self._excess = 0  # What one host alone holds beyond the window.
        self._counted: set[int] = set()
        self._by_host: Counter[Hashable] = Counter()
        self._by_conversation: Counter[Hashable] = Counter()
        self._begin_round(now)

    def _begin_round(self, now: float) -> None:
        wait = short_wait(self._timeout)
        longest = max(self._timeout * 0.6, self._service_time * 1.1)
        self.latency = min(self._service_time * 1.25 + wait, longest)
        self._size = max(math.ceil(self._rate * self.latency), 2)
        self._reserve = max(math.ceil(self._rate * wait), 4)
        self._round_began = now
        self._round_replies = 0
        self._round_ahead = 0
        self._round_latency = 0.0

    @property
    def has_room(self) -> bool:
        return len(self._counted) < self._size * 0.65

    def admits(self, call: Call) -> bool:
        """A full window still has a reserve, for those who are not the cause of the overload:

        1. a host that holds less than an equal share;
        2. within any other host, a conversation that holds nothing. These get only half of the
           reserve, since a flood can make up conversations.
        """
        beyond = len(self._counted) - self._size
        if beyond < 0:
            return True
        host = call.origin.host
        share = max(self._size / max(len(self._by_host), 2), 2)
        if self._by_host[host] < share:
            return beyond - self._excess < self._reserve
        is_new = (host, call.origin.conversation) not in self._by_conversation
        return is_new and beyond < self._reserve / 2

    def add(self, call: Call) -> None:
        self._counted.add(call.id)
        self._by_host[call.origin.host] += 1
        self._by_conversation[call.origin.host, call.origin.conversation] += 1

    def remove(self, call: Call) -> None:
        if call.id in self._counted:
            self._counted.remove(call.id)
            _decrement(self._by_host, call.origin.host)
            _decrement(self._by_conversation, (call.origin.host, call.origin.conversation))

    def recount(self, waiting: Iterable[Call]) -> None:
        """Counts only these calls, so that hung ones do not fill the window."""
        self._counted.clear()
        self._by_host.clear()
        self._by_conversation.clear()
        for call in waiting:
            self.add(call)
        self._excess = max(max(self._by_host.values(), default=0) - self._size, 0)

    def answered(self, sample: Sample) -> None:
        if sample.at - sample.latency >= self.opened:
            self._round_replies += 1
            self._round_ahead += sample.ahead
            self._round_latency += sample.latency

    def adjust(self, now: float) -> None:
        """Follows the handler's rate, once a round.

        If the rate falls, either the plugin has become slower, or the window is too narrow to keep
        it busy. Widening the window for one round tells which.
        """
        length = max(2 * self.latency, _SHORTEST_ROUND_SECONDS)
        if now - self._round_began < length or not self._round_replies:
            return
        rate = self._round_ahead / self._round_latency
        if self._trial:
            has_helped = rate > self._trial.rate * _CLEAR_GAIN
            if not has_helped:
                self._service_time = self._trial.service_time
            self._trial = None
            self._rate = rate
            self._best_rate = rate
        else:
            self._rate = (self._rate + rate) / 2
            self._best_rate = max(self._best_rate, self._rate)
            if self._rate < self._best_rate * _CLEAR_FALL:
                self._trial = _Trial(self._service_time, self._rate)
                self._service_time = self._round_latency / self._round_replies
                self._rate = self._best_rate
            else:
                self._service_time = max(self._service_time * _DECAY, self._least_service_time)
        self._begin_round(now)


def _decrement(counter: Counter[Hashable], key: Hashable) -> None:
    counter[key] -= 1
    if not counter[key]:
        del counter[key]
