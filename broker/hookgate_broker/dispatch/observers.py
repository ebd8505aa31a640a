"""Tells observers of decisions. Nobody waits for these calls, and their results change nothing."""

import time

from hookgate._protocol.decision import Step
from hookgate_broker.chain.replies import Failed
from hookgate_broker.dispatch import encode
from hookgate_broker.dispatch.failure_log import FailureLog
from hookgate_broker.dispatch.flight import Flight, flight_of
from hookgate_broker.dispatch.store_requests import StoreRequests
from hookgate_broker.plugins.call import Call, Result

_MAX_CAUSE = 300


class Observers:
    """Makes the calls to observers, and counts those that fail."""

    def __init__(self, store_requests: StoreRequests, failures: FailureLog) -> None:
        self._store_requests = store_requests
        self._failures = failures

    def tell(self, flight: Flight) -> None:
        now = time.monotonic()
        decision = encode.decision(flight, with_payload=False)
        for handler in flight.observers:
            pool = flight.snapshot.pools[handler.plugin]
            call = Call(
                origin=flight,
                handler=handler,
                # Each call has a step, but an observer's is part of no trace.
                step=Step(handler.plugin, handler.name, "not_awaited", microseconds=0, start=0),
                event=flight.event,
                payload=flight.run.payload,
                began=now,
                deadline=now + handler.timeout,
                done=self.take_result,
                quota=pool.observing,
                decision=decision,
            )
            failed = pool.submit(call)
            if failed:
                self.take_result(call, failed)
            elif handler.reads_labels:
                self._store_requests.read_labels(pool, call)

    def take_result(self, call: Call, result: Result) -> None:
        flight = flight_of(call)
        stats = flight.snapshot.pools[call.handler.plugin].stats
        if isinstance(result, Failed):
            stats.observer_drops += 1
            stats.observer_failure = _cause(result)
            self._failures.add(flight, call.handler, result)
        else:
            stats.observer_failure = ""


def _cause(failed: Failed) -> str:
    """The last line of a traceback has the exception's own words."""
    return failed.detail.strip().rpartition("\n")[2][:_MAX_CAUSE] or failed.why
