"""Steady events whose right decisions are known, for brokers with the guard in access.keys."""

import collections
import itertools
import threading

from rig import tool_call, wait_until


def is_right(client, number=0):
    return not fault(client, number)


def fault(client, number):
    bad = number % 2
    decision = client.emit("before_tool_call", tool_call("bad" if bad else "good", n=number))
    if (decision.outcome, decision.failure) != ("block" if bad else "pass", None):
        return f"{decision.outcome}: {decision.reason}"
    return None


class Traffic:
    """Emits for as long as its `with` lasts, and then asserts that every decision was right."""

    def __init__(self, *clients, threads=4):
        self.count = 0
        self._faults = collections.Counter()
        self._numbers = itertools.count()
        self._done = threading.Event()
        self._threads = [
            threading.Thread(target=self._emit, args=(client,)) for client in clients * threads
        ]

    def _emit(self, client):
        while not self._done.is_set():
            try:
                found = fault(client, next(self._numbers))
            except Exception as error:
                found = repr(error)
            if found:
                self._faults[found] += 1
            self.count += 1

    def flow(self, events=200):
        goal = self.count + events
        wait_until(lambda: self.count >= goal or self._faults)

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.flow()
        return self

    def __exit__(self, kind, *_):
        try:
            if kind is None:
                self.flow()
        finally:
            self._done.set()
            for thread in self._threads:
                thread.join()
        print(f"{self.count:,} events, {self._faults.total()} failed")
        assert not self._faults
