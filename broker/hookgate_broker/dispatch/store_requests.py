"""Serves a call's needs from the store: its labels beforehand, and its requests while it runs.

The event, the caller and the plugin are taken from the call, so a plugin can reach nothing else.
A request that cannot be served fails its call, and so no reply can rest on a missing answer.
The one exception is the state of a plugin with `on_store_failure = "forget"`.
"""

import asyncio
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

from hookgate._protocol import wire
from hookgate._protocol.errors import InvalidEvent
from hookgate.v1 import plugin_pb2
from hookgate_broker.chain.payload import parse
from hookgate_broker.dispatch.flight import Flight, flight_of
from hookgate_broker.dispatch.ledgers import Ledgers, failure_of
from hookgate_broker.plugins.call import Call
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.plugins.replica import Replica
from hookgate_broker.state.keys import Scope
from hookgate_broker.state.ledger import Draft
from hookgate_broker.state.limits import MAX_REQUESTS, MAX_WINDOW_DAYS, OverLimit
from hookgate_broker.store.database import StoreError

_SCOPES: dict[int, Scope] = wire.words(plugin_pb2.Scope)
_STATE_OPERATIONS = ("get_state", "set_state")


class StoreRequests:
    """The broker's end of what plugins ask of the store."""

    def __init__(self, ledgers: Ledgers) -> None:
        self._ledgers = ledgers

    def read_labels(self, pool: Pool, call: Call) -> None:
        """For a call that its pool holds back until it has the labels."""
        reading = self._ledgers.of(flight_of(call)).labels()
        self._ledgers.when_done(reading, partial(self._send_with_labels, pool, call))

    def receive(
        self, pool: Pool, replica: Replica, requests: Iterable[plugin_pb2.StoreRequest]
    ) -> None:
        for request in requests:
            call = pool.sent_call(request.call_id, replica)
            if call is None:
                continue
            if call.draft is None:
                ledger = self._ledgers.of(flight_of(call))
                call.draft = ledger.new_draft(call.handler, keeps_state=pool.entry.keeps_state)
            try:
                serving = self._serve(call, call.draft, request)
            except OverLimit as error:
                pool.fail(call, failure_of(error))
                continue
            if pool.entry.may_forget and request.WhichOneof("operation") in _STATE_OPERATIONS:
                serving = asyncio.create_task(self._or_forgotten(serving, call))
            call.draft.unanswered += 1
            answer = partial(self._answer, pool, call, call.draft, request.id)
            self._ledgers.when_done(serving, answer)

    async def _or_forgotten(self, serving: asyncio.Future[Any], call: Call) -> Any:
        """The request's result, or no value if the store fails or would use up the call's time."""
        # It is never cancelled, so that the store still learns of an outage, and logs it.
        self._ledgers.when_done(serving, _ignore)
        await asyncio.wait([serving], timeout=(call.deadline - time.monotonic()) / 4)
        if not serving.done() or isinstance(serving.exception(), StoreError):
            return b""
        return serving.result()

    def _send_with_labels(self, pool: Pool, call: Call, reading: asyncio.Future[Any]) -> None:
        error = reading.exception()
        if error is None:
            pool.send_with_labels(call, _visible_labels(call, reading.result()))
        else:
            pool.fail(call, failure_of(error))

    def _serve(
        self, call: Call, draft: Draft, request: plugin_pb2.StoreRequest
    ) -> asyncio.Future[Any]:
        """Raises OverLimit for a request that breaks a rule."""
        flight = flight_of(call)
        ledger = self._ledgers.of(flight)
        operation = request.WhichOneof("operation")
        draft.requests += 1
        if draft.requests > MAX_REQUESTS:
            raise OverLimit(f"a call may make at most {MAX_REQUESTS} requests")
        if call.handler.kind == "observe" and operation in ("count", "set_state"):
            raise OverLimit("an observer may only read")
        if operation == "get_labels":
            return ledger.labels()
        if operation == "count":
            count = request.count
            return ledger.count(draft, _name(count.name), _window(count.per), _scope(count.scope))
        if operation == "get_state":
            get = request.get_state
            return asyncio.create_task(ledger.get(draft, _name(get.key), _scope(get.scope)))
        if operation == "set_state":
            put = request.set_state
            value = _value(put.value, flight)
            return asyncio.create_task(ledger.set(draft, _name(put.key), _scope(put.scope), value))
        raise OverLimit("this broker does not know the operation")

    def _answer(
        self, pool: Pool, call: Call, draft: Draft, request_id: int, served: asyncio.Future[Any]
    ) -> None:
        error = served.exception()
        if call.draft is not draft:
            return  # The process that asked has died, and the call has moved to another.
        draft.unanswered -= 1
        if error is not None:
            pool.fail(call, failure_of(error))
            return
        if call.replica is None or pool.sent_call(call.id, call.replica) is None:
            return
        found = served.result()
        result = plugin_pb2.StoreResult(id=request_id, call_id=call.id)
        if isinstance(found, int):
            result.total = found
        elif isinstance(found, bytes):
            result.value = found
        elif isinstance(found, frozenset):
            result.labels.MergeFrom(plugin_pb2.Labels(names=_visible_labels(call, found)))
        call.replica.outbox.frame(result.ByteSize()).store_results.append(result)


def _ignore(served: asyncio.Future[Any]) -> None:
    served.exception()  # Otherwise asyncio would log that nobody looked.


def _visible_labels(call: Call, stored: frozenset[str]) -> list[str]:
    return sorted(stored | flight_of(call).run.labels_for(call.handler))


def _name(name: str) -> str:
    if not 0 < len(name) <= wire.MAX_KEY:
        raise OverLimit(f"a name or a key must have 1 to {wire.MAX_KEY:,} characters")
    return name


def _window(seconds: float) -> float:
    if not 0 < seconds <= MAX_WINDOW_DAYS * 86_400:
        raise OverLimit(f"a window must be more than 0 s, and at most {MAX_WINDOW_DAYS} days")
    return seconds


def _scope(number: int) -> Scope:
    if number not in _SCOPES:
        raise OverLimit("the scope must be conversation, caller or all")
    return _SCOPES[number]


def _value(value: bytes, flight: Flight) -> bytes:
    if len(value) > wire.MAX_VALUE_BYTES:
        raise OverLimit(f"a value may have at most {wire.MAX_VALUE_BYTES:,} bytes")
    if value:
        try:
            parse(value, flight.snapshot.config.limits)
        except InvalidEvent:
            raise OverLimit("a value must be JSON within the limits on payloads") from None
    return value
