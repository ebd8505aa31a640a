"""Load shedding, on a simulated clock, before a plugin that has a number of workers."""

import heapq
import random
from collections import deque
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate_broker.chain.handlers import Handler
from hookgate_broker.plugins.admission import CHECK_SECONDS, Admission
from hookgate_broker.plugins.call import Call

TIMEOUT = 5.0
HANDLER = Handler("p", "h", "guard", timeout=TIMEOUT, key="h")
REPLICA = "the only replica"
HANGS = 1e9


class Event(NamedTuple):
    at: float
    seconds: float  # With 0, the handler answers without a worker.
    host: str = "flood"
    conversation: str | None = None


class Simulation:
    """`results` has each event's result, and how long that took."""

    def __init__(self, workers, events):
        self.results = {}
        self._free = workers
        self._admission = Admission()
        self._calls = {}
        self._line = deque()
        self._agenda = []
        self._now = 0.0
        self._order = 0
        for number, event in enumerate(sorted(events, key=lambda event: event.at), 1):
            self._plan(event.at, self._arrive, number, event)
        for tick in range(int((max(event.at for event in events) + TIMEOUT) / CHECK_SECONDS)):
            self._plan(tick * CHECK_SECONDS + 0.013, self._check)
        while self._agenda:
            self._now, _, action, arguments = heapq.heappop(self._agenda)
            action(*arguments)

    def of(self, host="flood", since=0.0):
        return [
            result
            for (_, event), result in self.results.items()
            if event.host == host and event.at >= since
        ]

    def _plan(self, when, action, *arguments):
        self._order += 1
        heapq.heappush(self._agenda, (when, self._order, action, arguments))

    def _arrive(self, number, event):
        now = self._now
        call = Call(event, HANDLER, None, None, b"", now, now + TIMEOUT, None, None, id=number)
        if self._admission.refuses(call, REPLICA, now):
            self.results[number, event] = SimpleNamespace(kind="shed", after=0.0)
            return
        call.replica = REPLICA
        self._calls[number] = call
        self._admission.sent(call)
        self._plan(call.deadline, self._end, call, "timeout")
        if event.seconds:
            self._line.append(call)
            self._work()
        else:
            self._plan(now + 0.001, self._end, call, "verdict")

    def _work(self):
        while self._free and self._line:
            call = self._line.popleft()
            if call.id in self._calls:
                self._free -= 1
                self._plan(self._now + call.origin.seconds, self._finish, call)

    def _finish(self, call):
        self._free += 1
        self._end(call, "verdict")
        self._work()

    def _end(self, call, kind):
        if self._calls.pop(call.id, None):
            if kind == "verdict":
                self._admission.answered(call, self._now)
            elif kind == "timeout":
                self._admission.timed_out(call)
            self._admission.ended(call)
            after = self._now - call.began
            self.results[call.id, call.origin] = SimpleNamespace(kind=kind, after=after)

    def _check(self):
        for call in self._admission.check(self._calls.values(), self._now):
            self._end(call, "shed")


def steady(rate, start, end, seconds, dice, **more):
    events = []
    at = start
    while (at := at + dice.expovariate(rate)) < end:
        events.append(Event(at, seconds(), **more))
    return events


def kinds(results):
    return {result.kind for result in results}


def costs(mean, spread, dice):
    return lambda: mean * dice.uniform(1 - spread, 1 + spread)


@pytest.mark.parametrize("load", [1.2, 2, 10])
@pytest.mark.parametrize("spread", [0, 0.9])
@pytest.mark.parametrize(("workers", "seconds"), [(1, 0.02), (1, 0.2), (4, 0.1), (32, 1)])
def test_under_overload_the_plugin_stays_busy_and_others_are_served(workers, seconds, spread, load):
    dice = random.Random(1)
    cost = costs(seconds, spread, dice)
    capacity = workers / seconds
    end = 20 if load > 1.5 else 50
    events = steady(capacity * load, 0, end, cost, dice)
    events += steady(capacity / 20, 0, end, cost, dice, host="other")
    events += steady(5, 0, end, lambda: 0, dice, host="cheap")
    events += [Event(end + 1, seconds, "afterwards")] * int(capacity * 2)
    run = Simulation(workers, events)
    flood = run.of("flood") + run.of("other")
    assert sum(result.kind == "verdict" for result in flood) >= 0.85 * capacity * end
    assert sum(result.kind == "timeout" for result in flood) <= 0.02 * len(flood)
    if load == 10:
        assert all(r.after == 0 for r in run.of("flood", since=end - 5) if r.kind != "verdict")
    others = run.of("other") + run.of("cheap")
    assert sum(result.kind == "verdict" for result in others) >= 0.97 * len(others)
    # An overload of a few events a second comes and goes, and may just have filled the queue.
    if capacity * (load - 1) > 20:
        assert kinds(run.of("afterwards")) == {"verdict"}


def test_a_flood_in_one_conversation_leaves_the_hosts_other_conversations_served():
    dice = random.Random(1)
    events = steady(400, 0, 10, lambda: 0.1, dice, conversation="flood")
    quiet = [Event(second, 0.1, conversation="quiet") for second in range(10)]
    run = Simulation(4, events + quiet)
    assert {result.kind for (_, event), result in run.results.items() if event in quiet} == {
        "verdict"
    }


def test_of_a_burst_that_is_too_large_the_plugin_answers_what_it_can():
    results = Simulation(4, [Event(0, 0.1)] * 2000).of()
    assert sum(result.kind == "verdict" for result in results) >= 190
    assert sum(result.kind == "shed" and result.after < 2.8 for result in results) >= 1700


@settings(max_examples=40)
@given(
    workers=st.sampled_from([1, 4, 64, 10_000]),
    seconds=st.sampled_from([0.02, 0.1, 0.5, 1, 2]),
    spread=st.sampled_from([0, 0.3, 0.9]),
    size=st.floats(0.1, 1),
    lasts=st.sampled_from([0, 0.5, 2]),
    before=st.sampled_from([0.01, 0.3]),
    seed=st.integers(0, 1000),
)
def test_a_burst_that_the_plugin_can_finish_is_not_shed(
    workers, seconds, spread, size, lasts, before, seed
):
    dice = random.Random(seed)
    cost = costs(seconds, spread, dice)
    capacity = min(workers / seconds, 100)
    count = max(int(capacity * (TIMEOUT - 2 * seconds) * size * 0.9 * (1 - before)), 1)
    events = steady(capacity * before, 0, 10, cost, dice)
    events += [Event(5 + dice.uniform(0, lasts), cost()) for _ in range(count)]
    assert "shed" not in kinds(Simulation(workers, events).of())


@settings(max_examples=20)
@given(
    hanging=st.sampled_from([1, 20, 100]),
    healthy=st.sampled_from([1, 10, 50]),
    seconds=st.sampled_from([0.01, 1, 2.5]),
    spread=st.sampled_from([0, 0.5, 0.9]),
    seed=st.integers(0, 1000),
)
def test_events_that_hang_get_no_healthy_event_shed(hanging, healthy, seconds, spread, seed):
    dice = random.Random(seed)
    events = steady(hanging, 0, 12, lambda: HANGS, dice, conversation="hangs")
    events += [Event(dice.uniform(0, 12), HANGS, conversation="hangs")] * 300
    events += steady(healthy, 0, 12, costs(seconds, spread, dice), dice)
    run = Simulation(10**6, events)
    healthy_results = [result for (_, event), result in run.results.items() if event.seconds < 5]
    assert kinds(healthy_results) <= {"verdict"}


@pytest.mark.parametrize(("workers", "slow", "seconds"), [(1, 6, 0.3), (10, 30, 0.5)])
def test_a_burst_whose_first_calls_are_slow_is_not_shed(workers, slow, seconds):
    events = [Event(0, seconds)] * slow + [Event(0, 0.002)] * 600
    assert kinds(Simulation(workers, events).of()) == {"verdict"}
