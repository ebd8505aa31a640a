"""Runs a plugin's handlers on the calls from one broker. Frames come in and frames go out.

A call ends in one of three ways:

1. Its handler returns or raises, and the reply is sent.
2. The broker cancels it. An `async` handler is cancelled too. A `def` handler runs on, and its
   reply is dropped.
3. Its deadline passes before it can start. It is never run, and the broker cancels it.
"""

import asyncio
import contextlib
import inspect
import time
import traceback
from collections import deque
from collections.abc import Awaitable, Collection
from functools import partial
from typing import Any, cast

from msgspec import Struct

from hookgate._plugin.broker_clock import BrokerClock
from hookgate._plugin.declaration import Declaration, Registered
from hookgate._plugin.slips import OBSERVER_VERDICT
from hookgate._plugin.store_client import LABELS_NOT_SENT, CallStore, StoreClient
from hookgate._plugin.thread_pool import THREADS, Job, ThreadPool
from hookgate._protocol import fast_json, wire
from hookgate._protocol.decision import Decision
from hookgate._protocol.errors import HandlerError, StoreError
from hookgate._protocol.verdicts import Verdict, is_objection, to_verdict
from hookgate._transport.outbox import Outbox
from hookgate.events import Event
from hookgate.v1 import event_pb2, plugin_pb2

_VERDICTS = wire.numbers(plugin_pb2.Verdict)
# This is not a payload, so the broker rejects the edit but still sees the verdict beside it.
_BAD_EDIT = b"null"
_OBSERVER_NOTE = "an observer's note is ignored, since the host has its decision; use guard or on"

# Handlers that compute hold the event loop. After this long, no more are started until the
# replies so far have been written. Otherwise a long burst would be answered all at once, too late.
_SLICE_SECONDS = 0.02
_PAUSE_SECONDS = 0.001
# A frame costs both ends more than a quick handler does. So while more `def` handlers are about
# to return, a reply waits up to this long to share their frame.
_HOLD_SECONDS = 0.01

# There are two pools, so that observers and shadows cannot starve the handlers that hosts wait for.
_deciding_threads = ThreadPool()
_observing_threads = ThreadPool(max_threads=THREADS)


class _Call(Struct):
    """One call from the broker. It has a `task` only while the event loop works on it."""

    id: int
    handler: Registered
    event: Event
    decision: Decision | None  # Only an observer is told the decision.
    deadline: float
    task: asyncio.Task[None] | None = None

    @property
    def store(self) -> CallStore:
        """Only for a call whose handler has used the store."""
        return cast(CallStore, self.event._store)

    def invoke(self) -> Any:
        if self.decision is None:
            return self.handler.function(self.event)
        return self.handler.function(self.event, self.decision)


class _Reply(Struct):
    """What a handler said. The fields are those of the proto's Reply."""

    verdict: plugin_pb2.Verdict = plugin_pb2.VERDICT_NO_OPINION
    reason: str = ""
    payload: bytes = b""
    answer: bytes = b""
    error: str = ""
    rule: str = ""
    notes: tuple[str, ...] = ()
    add_labels: Collection[str] = ()
    approvers: tuple[str, ...] = ()
    more_asks: tuple[event_pb2.Ask, ...] = ()


# The usual reply. Knowing it by identity saves 1 µs a call, in building and in sending.
_NO_OPINION = _Reply()


class Runner:
    """The plugin's end of one stream, without the stream itself."""

    def __init__(self, plugin: Declaration) -> None:
        self.outbox = Outbox(plugin_pb2.AttachRequest)
        self.outbox.frame().register.CopyFrom(plugin._registration())
        self._plugin = plugin
        self._loop = asyncio.get_running_loop()
        self._calls: dict[int, _Call] = {}  # Those that the broker still waits for.
        self._store = StoreClient(self.outbox, self._calls.__contains__)
        self._open_store = self._store.open
        self._slice_ends = 0.0
        self._deferred: deque[_Call] = deque()
        self._starter: asyncio.Task[None] | None = None  # It runs while calls are deferred.
        self._returned: deque[tuple[_Call, _Reply]] = deque()  # From the threads, not yet sent.
        self._is_holding = False  # Whether a timer will send those.
        # The broker's first frame sets these two.
        self._max_payload_bytes = 0
        self._clock = BrokerClock(sent_at=0, now=0)
        self._warnings_sent = 0
        self._send_warnings()

    def receive(self, frame: plugin_pb2.AttachResponse) -> None:
        now = time.monotonic()
        if frame.HasField("accepted"):
            self._max_payload_bytes = frame.accepted.max_payload_bytes
            self._store.revision = frame.accepted.revision
            self._clock = BrokerClock(frame.accepted.sent_at, now)
            self._plugin._configure(fast_json.decode(frame.accepted.settings))
        requests = frame.calls
        if requests:
            self._clock.update(requests[-1].sent_at, now)
            self._slice_ends = now + _SLICE_SECONDS
            for request in requests:
                self._start(request)
        if frame.store_results:
            self._store.receive(frame.store_results)
        for call_id in frame.cancelled:
            self._cancel(call_id)
        if frame.HasField("ping"):
            self.outbox.frame().pong.stuck = self.stuck

    @property
    def stuck(self) -> bool:
        """Whether hung `def` handlers hold every thread, so that no other can run."""
        return _deciding_threads.stuck

    def close(self) -> None:
        """Cancels every call, because the stream has ended."""
        if self._starter:
            self._starter.cancel()
        for call_id in list(self._calls):
            self._cancel(call_id)

    def _start(self, request: plugin_pb2.Call) -> None:
        name = request.handler
        event = request.event
        handler = self._plugin._handlers.get((event.hook, name))
        if handler is None:
            self._send(request.id, _error(f'there is no handler "{name}" on {event.hook}'))
            return
        timeout = request.timeout_ms / 1000
        call = _Call(
            id=request.id,
            handler=handler,
            event=handler.event_type(event, request, self._open_store),
            decision=Decision(request.decision, event.payload) if handler.observes else None,
            deadline=self._clock.to_local(request.sent_at) + timeout,
        )
        self._calls[call.id] = call
        if handler.is_async:
            # One task for a whole frame would save 1.3 µs a call, but libraries keep state by
            # the task, and that state would reach the next call.
            call.task = asyncio.Task(self._run_or_defer(call), loop=self._loop, name=name)
        else:
            is_awaited = not (handler.observes or handler.is_shadow)
            threads = _deciding_threads if is_awaited else _observing_threads
            run = partial(self._run_sync, call, threads)
            is_wanted = partial(self._is_wanted, call)
            threads.submit(Job(run, is_wanted, timeout=timeout, deadline=call.deadline))

    def _cancel(self, call_id: int) -> None:
        call = self._calls.pop(call_id, None)
        if call and call.task:
            call.task.cancel()
        self._store.end(call_id)

    def _is_wanted(self, call: _Call) -> bool:
        return call.id in self._calls

    async def _run_or_defer(self, call: _Call) -> None:
        """Runs a call now, unless the slice is used up or older calls wait for the next one."""
        if self._starter is None and time.monotonic() <= self._slice_ends:
            await self._run_async(call)
            return
        self._deferred.append(call)
        if self._starter is None:
            self._starter = self._loop.create_task(self._start_deferred())

    async def _start_deferred(self) -> None:
        """Starts the deferred calls in order, with a pause for the stream after each slice."""
        slice_ends = 0.0
        while self._deferred:
            if time.monotonic() > slice_ends:
                await asyncio.sleep(_PAUSE_SECONDS)
                slice_ends = time.monotonic() + _SLICE_SECONDS
            call = self._deferred.popleft()
            if self._is_wanted(call):
                call.task = self._loop.create_task(self._run_async(call))
                await asyncio.sleep(0)  # The handler runs now, up to its first wait.
        self._starter = None

    async def _run_async(self, call: _Call) -> None:
        if time.monotonic() >= call.deadline:
            return  # The broker's cancellation follows.
        try:
            reply = self._reply(call, await call.invoke())
        except BaseException as error:
            reply = _failed(error)
        if call.event._store is not None and self._may_run_again(call):
            await self._run_again_with_labels(call)
        else:
            self._finish(call, reply)

    def _may_run_again(self, call: _Call) -> bool:
        """Whether a guard stopped for want of the labels. Only a guard is safe to call twice."""
        return call.store.missed_labels and call.handler.is_guard and not call.store.has_set

    async def _run_again_with_labels(self, call: _Call) -> None:
        self._plugin._warn(f"{call.handler.place}: {LABELS_NOT_SENT}, or it runs twice each time")
        self._send_warnings()
        try:
            await call.store.fetch_labels()
        except StoreError:
            return  # The broker has cancelled the call.
        first = call.event
        call.event = call.handler.event_type(first._wire, first._call, self._open_store)
        await self._run_async(call)

    def _run_sync(self, call: _Call, threads: ThreadPool) -> None:
        """Runs on a thread of the pool."""
        try:
            returned = call.invoke()
            if returned is not None and inspect.isawaitable(returned):
                # A plain function wraps an `async` handler.
                returned = asyncio.run_coroutine_threadsafe(_await(returned), self._loop).result()
            reply = self._reply(call, returned)
        except BaseException as error:
            reply = _failed(error)
        self._returned.append((call, reply))
        with contextlib.suppress(RuntimeError):  # The loop has closed, and nobody waits.
            if not threads.has_quick_jobs_waiting:
                self._loop.call_soon_threadsafe(self._finish_returned)
            elif not self._is_holding:
                self._is_holding = True
                self._loop.call_soon_threadsafe(self._hold)

    def _hold(self) -> None:
        self._loop.call_later(_HOLD_SECONDS, self._end_hold)

    def _end_hold(self) -> None:
        self._is_holding = False  # This comes first, so that a later reply starts another timer.
        self._finish_returned()

    def _finish_returned(self) -> None:
        while self._returned:
            self._finish(*self._returned.popleft())

    def _reply(self, call: _Call, returned: object) -> _Reply:
        """The reply for what a handler returned, and for its edits. Raises if either is invalid."""
        event = call.event
        if returned is None and event._store is None and not event._notes:
            return self._reply_without_verdict(call)
        reply = _Reply()
        if call.event._store is not None:
            if call.store.failure is not None:
                raise call.store.failure  # The handler caught it.
            reply.add_labels = call.store.added_labels
        if call.handler.observes:
            if returned is not None and is_objection(returned):
                self._warn(call, OBSERVER_VERDICT)
            if call.event._notes:
                self._warn(call, _OBSERVER_NOTE)
            return reply
        verdict = to_verdict(returned)
        if call.event._notes:
            reply.notes = _just_over_the_bounds(call.event._notes)
        try:
            reply.payload = self._limited(call.event._rewrite())
        except Exception:
            if verdict is None:
                raise
            reply.payload = _BAD_EDIT
        if verdict is not None:
            reply.verdict = _VERDICTS[verdict.kind]
            reply.reason = wire.text(verdict.reason[: wire.MAX_REASON])
            # The broker judges the name. An error here could get the objection skipped.
            reply.rule = wire.text(verdict.rule[: wire.MAX_RULE + 1])
            if verdict.approvers or verdict.more_asks:
                _add_to_ask(reply, verdict, self._store.revision)
            if verdict.kind == "answer":
                reply.answer = self._limited(fast_json.encode_strict(verdict.result))
        return reply

    def _reply_without_verdict(self, call: _Call) -> _Reply:
        payload = b"" if call.handler.observes else call.event._rewrite()
        return _Reply(payload=self._limited(payload)) if payload else _NO_OPINION

    def _warn(self, call: _Call, problem: str) -> None:
        """Any thread may call this."""
        self._plugin._warn(f"{call.handler.place}: {problem}")
        self._loop.call_soon_threadsafe(self._send_warnings)

    def _limited(self, data: bytes) -> bytes:
        if len(data) > self._max_payload_bytes:
            raise ValueError(f"the reply is over the limit of {self._max_payload_bytes:,} bytes")
        return data

    def _finish(self, call: _Call, reply: _Reply) -> None:
        if call.event._store is not None and call.store.unsent:
            call.task = self._loop.create_task(self._write_and_finish(call, reply))
        elif self._calls.pop(call.id, None):
            if call.event._store is not None:
                self._store.end(call.id)
            self._send(call.id, reply)

    async def _write_and_finish(self, call: _Call, reply: _Reply) -> None:
        try:
            await call.store.send_unsent_async()
        except StoreError:
            return  # The broker has cancelled the call.
        self._finish(call, reply)

    def _send(self, call_id: int, reply: _Reply) -> None:
        if reply is _NO_OPINION:
            sent = self.outbox.frame().replies.add()
            sent.id = call_id
            sent.verdict = plugin_pb2.VERDICT_NO_OPINION
            return
        size = len(reply.reason) + len(reply.payload) + len(reply.answer) + len(reply.error)
        if reply.add_labels:
            size += sum(map(len, reply.add_labels))
        for ask in reply.more_asks:
            size += ask.ByteSize()
        if reply.notes:
            size += sum(map(len, reply.notes))
        sent = self.outbox.frame(size).replies.add(
            id=call_id,
            verdict=reply.verdict,
            reason=reply.reason,
            payload=reply.payload,
            answer=reply.answer,
            error=reply.error,
        )
        if reply.rule:
            sent.rule = reply.rule
        if reply.approvers or reply.more_asks:
            sent.approvers.extend(reply.approvers)
            sent.more_asks.extend(reply.more_asks)
        if reply.notes:
            sent.notes.extend(reply.notes)
        if reply.add_labels:
            sent.add_labels.extend(reply.add_labels)

    def _send_warnings(self) -> None:
        for text in self._plugin._warnings[self._warnings_sent :]:
            self.outbox.frame(len(text)).warnings.append(wire.text(text))
            self._warnings_sent += 1


def _add_to_ask(reply: _Reply, verdict: Verdict, revision: int) -> None:
    """Adds the ask's approvers, and the asks that came in a list with it."""
    asks = [verdict, *verdict.more_asks[: wire.MAX_ASKS]]  # The broker judges their number.
    if revision == 0:
        # Such a broker reads one reason, and would let the host's own user approve.
        reply.reason = wire.text("; ".join(ask.reason for ask in asks)[: wire.MAX_REASON])
        if any(ask.approvers for ask in asks):
            reply.verdict = plugin_pb2.VERDICT_BLOCK
        return
    messages = [
        event_pb2.Ask(
            reason=wire.text(ask.reason[: wire.MAX_REASON]),
            rule=wire.text(ask.rule[: wire.MAX_RULE + 1]),
            approvers=map(wire.text, ask.approvers[: wire.MAX_APPROVERS]),
        )
        for ask in asks
    ]
    reply.approvers = tuple(messages[0].approvers)
    reply.more_asks = tuple(messages[1:])


def _just_over_the_bounds(notes: tuple[str, ...]) -> tuple[str, ...]:
    """Keeps a reply small, but lets the broker see that it must cut the notes, and warn of that."""
    return tuple(wire.text(note[: wire.MAX_NOTE + 1]) for note in notes[: wire.MAX_NOTES + 1])


def _failed(error: BaseException) -> _Reply:
    """The reply for a handler that raised. Its traceback starts in the author's code."""
    if isinstance(error, HandlerError) and str(error):
        return _error(str(error))
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    report = "".join(traceback.format_exception(type(error), error, frames))
    return _error(report[-wire.MAX_REASON :])


def _error(text: str) -> _Reply:
    return _Reply(verdict=plugin_pb2.VERDICT_UNSPECIFIED, error=wire.text(text))


async def _await(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
