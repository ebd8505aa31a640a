"""Tells observers of decisions. Nobody waits for these calls, and their results change nothing."""

import time
from functools import partial

from hookgate._protocol.decision import Step
from hookgate_broker.chain.replies import Failed
from hookgate_broker.dispatch import encode
from hookgate_broker.dispatch.failure_log import FailureLog
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.dispatch.store_requests import StoreRequests
from hookgate_broker.plugins.call import Call, Result
from hookgate_broker.plugins.pool import Pool

_MAX_CAUSE = 300


def tell_observers(flight: Flight, store_requests: StoreRequests, failures: FailureLog) -> None:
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
            done=partial(_on_result, flight, pool, failures),
            quota=pool.observing,
            decision=decision,
        )
        failed = pool.submit(call)
        if failed:
            call.done(call, failed)
        elif handler.reads_labels:
            store_requests.read_labels(pool, call)


def _on_result(
    flight: Flight, pool: Pool, failures: FailureLog, call: Call, result: Result
) -> None:
    if isinstance(result, Failed):
        pool.stats.observer_drops += 1
        pool.stats.observer_failure = _cause(result)
        failures.add(flight, call.handler, result)
    else:
        pool.stats.observer_failure = ""


def _cause(failed: Failed) -> str:
    """The last line of a traceback has the exception's own words."""
    return failed.detail.strip().rpartition("\n")[2][:_MAX_CAUSE] or failed.why
