"""Carries handlers' requests to the broker's store, and brings the results back.

A request has no error result. If the store cannot answer, the broker fails the call and cancels it.
What only the SDK can know to be wrong is kept as the call's `failure`. Either way, a handler that
catches the exception has still failed.
"""

import asyncio
import concurrent.futures
import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import NoReturn

from hookgate._protocol import wire
from hookgate._protocol.errors import StoreError
from hookgate._transport.outbox import Outbox
from hookgate.v1 import plugin_pb2
from hookgate.v1.plugin_pb2 import StoreRequest, StoreResult

_Waiter = asyncio.Future[StoreResult] | concurrent.futures.Future[StoreResult]

_ENDED = "the call has ended: the store failed, the time ran out, or the event is decided"
LABELS_NOT_SENT = (
    "this async handler reads event.labels where the SDK could not see it: "
    "subscribe it with labels=True"
)


class StoreClient:
    """The requests of one stream. Other threads may call `open`, `send` and `is_under_way`."""

    def __init__(
        self, outbox: Outbox[plugin_pb2.AttachRequest], is_under_way: Callable[[int], bool]
    ) -> None:
        self.revision = 0  # The broker's, from its first frame.
        self.loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._outbox = outbox
        self.is_under_way = is_under_way
        self._ids = itertools.count(1)
        self._waiters: dict[int, dict[int, _Waiter]] = {}  # By call, and then by request.

    @property
    def on_loop(self) -> bool:
        """Whether the current thread is the one that reads the stream, and so must not wait."""
        return threading.get_ident() == self._loop_thread

    def open(self, call: plugin_pb2.Call) -> "CallStore":
        return CallStore(self, call)

    def send(self, request: StoreRequest, waiter: _Waiter) -> None:
        if self.on_loop:
            self._send(request, waiter)
            return
        try:
            self.loop.call_soon_threadsafe(self._send, request, waiter)
        except RuntimeError:  # The loop has closed.
            raise StoreError(_ENDED) from None

    def receive(self, results: Iterable[StoreResult]) -> None:
        for result in results:
            waiter = self._waiters.get(result.call_id, {}).pop(result.id, None)
            if waiter is not None and not waiter.done():
                waiter.set_result(result)

    def end(self, call_id: int) -> None:
        """Wakes whatever still waits on behalf of a call that has ended."""
        for waiter in self._waiters.pop(call_id, {}).values():
            if not waiter.done():
                waiter.set_exception(StoreError(_ENDED))

    def _send(self, request: StoreRequest, waiter: _Waiter) -> None:
        if not self.is_under_way(request.call_id):
            if not waiter.done():
                waiter.set_exception(StoreError(_ENDED))
            return
        request.id = next(self._ids)
        self._waiters.setdefault(request.call_id, {})[request.id] = waiter
        self._outbox.frame(request.ByteSize()).store_requests.append(request)


class CallStore:
    """One call's use of the store. It exists only once the handler has used it."""

    def __init__(self, client: StoreClient, call: plugin_pb2.Call) -> None:
        self.added_labels: set[str] = set()
        self.failure: StoreError | None = None
        self.missed_labels = False
        self.has_set = False
        self._client = client
        self._call = call
        self.unsent: deque[StoreRequest] = deque()  # See `write`.

    def require_revision(self, revision: int, feature: str) -> None:
        """An older broker ignores what it does not know, which could let an event through."""
        if self._client.revision < revision:
            self._fail(f"this broker is too old for {feature}: upgrade it")

    def labels(self) -> frozenset[str]:
        """If the call did not carry them, a thread can wait for them, but the event loop cannot.

        The handler then fails here. The runner may call `fetch_labels`, and run it again.
        """
        if not self._call.HasField("labels"):
            if self._client.on_loop:
                self.missed_labels = True
                self._fail(LABELS_NOT_SENT)
            self._call.labels.MergeFrom(self.request(_get_labels()).labels)
        return frozenset(self._call.labels.names) | self.added_labels

    async def fetch_labels(self) -> None:
        result = await self.request_async(_get_labels())
        self._call.labels.MergeFrom(result.labels)

    def add_label(self, name: str) -> None:
        if self._call.HasField("decision"):
            self._fail("an observer is called after the decision, so it cannot add a label")
        if name not in self.added_labels and len(self.added_labels) == wire.MAX_LABELS:
            self._fail(f"a conversation may have at most {wire.MAX_LABELS} labels")
        self.added_labels.add(name)

    def write(self, request: StoreRequest) -> None:
        """A write has no result, so the handler's thread need not wait for the broker.

        It is sent before the call's next request, or else once the handler has returned. The
        runner waits for the store then, so a write that fails still fails the call.
        """
        self._refuse_on_loop()
        if not self._client.is_under_way(self._call.id):
            raise StoreError(_ENDED)
        self._send_unsent()
        self.has_set = True
        self.unsent.append(request)

    def request(self, request: StoreRequest) -> StoreResult:
        self._refuse_on_loop()
        self._send_unsent()
        return self._exchange(request)

    async def request_async(self, request: StoreRequest) -> StoreResult:
        if not self._client.on_loop:  # A `def` handler runs an event loop of its own.
            return await asyncio.to_thread(self.request, request)
        await self.send_unsent_async()
        return await self._exchange_async(request)

    async def send_unsent_async(self) -> None:
        while self.unsent:
            await self._exchange_async(self.unsent.popleft())

    def _send_unsent(self) -> None:
        with contextlib.suppress(IndexError):  # A handler may share its event between threads.
            while True:
                self._exchange(self.unsent.popleft())

    def _exchange(self, request: StoreRequest) -> StoreResult:
        waiter: concurrent.futures.Future[StoreResult] = concurrent.futures.Future()
        self._send(request, waiter)
        return waiter.result()

    async def _exchange_async(self, request: StoreRequest) -> StoreResult:
        waiter: asyncio.Future[StoreResult] = self._client.loop.create_future()
        self._send(request, waiter)
        return await waiter

    def _refuse_on_loop(self) -> None:
        if self._client.on_loop:
            self._fail(
                "this would stop the event loop: in an async handler, await event.count_async, "
                "event.state.get_async or event.state.set_async"
            )

    def _send(self, request: StoreRequest, waiter: _Waiter) -> None:
        request.call_id = self._call.id
        self.has_set |= request.HasField("set_state")
        self._client.send(request, waiter)

    def _fail(self, message: str) -> NoReturn:
        self.failure = StoreError(message)
        raise self.failure


def _get_labels() -> StoreRequest:
    return StoreRequest(get_labels=plugin_pb2.GetLabels())
