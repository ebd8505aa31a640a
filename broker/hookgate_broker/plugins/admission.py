"""Load shedding: refuses the calls that a plugin could not answer in time, so that it can answer
the others.

Each handler of each process is in one of three states:

               a call is unanswered            a queue keeps growing,
               at a check                      and has become too long
    UNWATCHED ----------------------> WATCHED -------------------------> SHEDDING
              <----------------------         <-------------------------
               no call is left                 nothing was refused for a moment,
                                               or the replies have stopped

An unwatched handler costs nothing. A watched one has a `Backlog`, and still gets every call, so a
burst that it can finish is never refused. A shedding one also has a `Window`.

There is no I/O and no clock here.
"""

from collections import Counter
from collections.abc import Iterable

from hookgate_broker.plugins.backlog import Backlog, Queue
from hookgate_broker.plugins.call import Call
from hookgate_broker.plugins.replica import Replica
from hookgate_broker.plugins.window import Window, short_wait

CHECK_SECONDS = 0.1

_WATCH_AFTER_SECONDS = 0.05
# Shedding ends after so long without a refusal: the less the handler has to do, the sooner.
_CALM_AND_IDLE_SECONDS = 0.2
_CALM_SECONDS = 0.8
_CALM_BUT_BUSY_SECONDS = 3.0
_ARRIVAL_SECONDS = 0.5
# How many times too long a queue must look before any of it is shed. A burst gets more room for
# doubt than a lasting overload, since no later call suffers from it.
_LASTING_MARGIN = 1.25
_BURST_MARGIN = 2.0
# A burst waits for this share of its timeout first. Its first calls may be the only slow ones,
# as when a cache is cold, and shedding sooner would get no other call an earlier verdict.
_BURST_WAIT_SHARE = 0.5


class _Watch:
    """One handler of one process, while it is watched or shedding."""

    def __init__(self, timeout: float) -> None:
        self.backlog = Backlog(timeout)
        self.window: Window | None = None

    def check(self, now: float) -> list[Call]:
        """Moves between watching and shedding. Returns the calls to shed now."""
        queue = self.backlog.check(now)
        if self.window and queue and queue.at < self.window.opened + self.window.latency:
            queue = None  # These replies are to calls from before the window.
        if queue and _is_lasting_overload(queue, now):
            return self._start_shedding(queue, now)
        too_late = _too_late(queue) if queue else []
        if too_late:
            return too_late
        if self.window and self._overload_is_over(self.window, now):
            self.window = None
        if self.window:
            self.window.recount(self.backlog.waiting())
            self.window.adjust(now)
        return []

    def _start_shedding(self, queue: Queue, now: float) -> list[Call]:
        """Cuts the queue down to a window. New calls will keep the plugin busy."""
        timeout = self.backlog.timeout
        service_time = self.backlog.service_time(queue.rate, short_wait(timeout))
        self.window = Window(queue.rate, service_time, timeout, now)
        shed = []
        by_host = Counter(call.origin.host for call in queue.calls)
        small_share = len(queue.calls) / len(by_host) / 2
        for call in queue.calls:
            in_time = call.deadline > queue.at + service_time
            if by_host[call.origin.host] < small_share or (in_time and self.window.admits(call)):
                self.window.add(call)
            else:
                shed.append(call)
        return shed

    def _overload_is_over(self, window: Window, now: float) -> bool:
        calm = now - window.last_refusal
        if not self.backlog:
            return calm > _CALM_AND_IDLE_SECONDS
        # Without replies there is no evidence: the calls in the window may all have hung.
        silent = now - self.backlog.last_reply > max(2 * window.latency, _CALM_SECONDS)
        return silent or calm > (_CALM_SECONDS if window.has_room else _CALM_BUT_BUSY_SECONDS)


def _is_lasting_overload(queue: Queue, now: float) -> bool:
    """Whether calls keep coming so fast that a new one would not be reached in time."""
    arrivals = sum(call.began > now - _ARRIVAL_SECONDS for call in queue.calls)
    arrival_rate = arrivals / _ARRIVAL_SECONDS
    if queue.nearly_timing_out and arrival_rate >= queue.rate * 0.75:
        return True
    # What this rate does not explain is an earlier burst, which may be of calls that hang.
    length = min(len(queue.calls), arrival_rate * (now - queue.calls[0].began))
    time_left = max(call.deadline for call in queue.calls) - queue.at
    return length / queue.best_rate > time_left * _LASTING_MARGIN


def _too_late(queue: Queue) -> list[Call]:
    """The calls of a burst that will not be reached in time, once that is beyond doubt."""
    middle = queue.calls[len(queue.calls) // 2]
    if queue.at - middle.began < queue.latency * 0.8:
        return []
    if queue.at - middle.began < middle.handler.timeout * _BURST_WAIT_SHARE:
        return []
    hopeless = sum(
        place / queue.best_rate > (call.deadline - queue.at) * _BURST_MARGIN
        for place, call in enumerate(queue.calls)
    )
    if hopeless <= len(queue.calls) / 10:
        return []
    too_late = []
    kept = 0
    for call in queue.calls:
        if kept / queue.best_rate > call.deadline - queue.at:
            too_late.append(call)
        else:
            kept += 1
    return too_late


class Admission:
    """Decides which of one plugin's calls are shed.

    While `watches` is empty, the pool need call nothing but `check`.
    """

    def __init__(self) -> None:
        self.watches: dict[tuple[Replica | None, str], _Watch] = {}

    @property
    def shedding(self) -> bool:
        return any(watch.window for watch in self.watches.values())

    def refuses(self, call: Call, replica: Replica, now: float) -> bool:
        watch = self.watches.get((replica, call.handler.key))
        if watch is None or watch.window is None or watch.window.admits(call):
            return False
        watch.window.last_refusal = now
        return True

    def sent(self, call: Call) -> None:
        watch = self._watch(call)
        if watch:
            watch.backlog.add(call)
            if watch.window:
                watch.window.add(call)

    def answered(self, call: Call, now: float) -> None:
        watch = self._watch(call)
        if watch:
            sample = watch.backlog.answered(call, now)
            if sample and watch.window:
                watch.window.answered(sample)

    def timed_out(self, call: Call) -> None:
        watch = self._watch(call)
        if watch:
            watch.backlog.timed_out(call)

    def ended(self, call: Call) -> None:
        watch = self._watch(call)
        if watch:
            watch.backlog.remove(call)
            if watch.window:
                watch.window.remove(call)

    def check(self, calls: Iterable[Call], now: float) -> list[Call]:
        """To be given all calls in flight, every CHECK_SECONDS. Returns those to shed."""
        unwatched: dict[tuple[Replica | None, str], list[Call]] = {}
        for call in calls:
            key = (call.replica, call.handler.key)
            if call.replica and key not in self.watches:
                unwatched.setdefault(key, []).append(call)
        for key, pending in unwatched.items():
            if now - pending[0].began > _WATCH_AFTER_SECONDS:
                self.watches[key] = _Watch(pending[0].handler.timeout)
                for call in pending:
                    self.sent(call)
        shed = []
        for key, watch in list(self.watches.items()):
            shed += watch.check(now)
            if not watch.backlog and not watch.window:
                del self.watches[key]
        return shed

    def _watch(self, call: Call) -> _Watch | None:
        return self.watches.get((call.replica, call.handler.key))
