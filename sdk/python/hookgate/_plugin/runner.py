"""Runs a plugin's handlers on the calls from one broker. Frames come in and frames go out."""

import asyncio
import contextlib
import inspect
import time
import traceback
from collections import deque
from collections.abc import Awaitable
from functools import partial
from typing import Any

from hookgate._plugin.declaration import Declaration, Registered
from hookgate._plugin.slips import OBSERVER_VERDICT
from hookgate._plugin.thread_pool import THREADS, Job, Threads
from hookgate._protocol import fast_json, wire
from hookgate._protocol.decision import Decision
from hookgate._protocol.verdicts import is_objection, to_verdict
from hookgate._transport.outbox import Outbox
from hookgate.events import Event
from hookgate.v1 import plugin_pb2

_VERDICTS = wire.numbers(plugin_pb2.Verdict)
_NO_OPINION = {"verdict": plugin_pb2.VERDICT_NO_OPINION}
_CLOCK_DRIFT = 0.001  # More than two machines' clocks drift apart, in seconds per second.
# Not a payload, so the broker rejects the edit but still sees the verdict beside it.
_BAD_EDIT = b"null"

# Handlers that compute hold the event loop. After this long, no more are started until the
# replies so far have been written. Otherwise a long burst would be answered all at once, too late.
_SLICE_SECONDS = 0.02
_PAUSE_SECONDS = 0.001

# Apart, so that slow observers cannot starve the handlers that a host waits for.
_deciding_threads = Threads()
_observing_threads = Threads(most=THREADS)


class Runner:
    """The plugin's end of one stream, without the stream itself."""

    def __init__(self, plugin: Declaration) -> None:
        self.outbox = Outbox(plugin_pb2.AttachRequest)
        self.outbox.frame().register.CopyFrom(plugin._registration())
        self._plugin = plugin
        self._loop = asyncio.get_running_loop()
        # The calls that the broker still waits for, each with its task if it has one.
        self._running: dict[int, asyncio.Task[None] | None] = {}
        self._slice_ends = 0.0
        self._deferred: deque[tuple[int, Registered, tuple[Any, ...], float]] = deque()
        self._starter: asyncio.Task[None] | None = None  # It runs while calls are deferred.
        self._max_payload_bytes = 0
        self._clock_offset = 0.0  # Our clock minus the broker's.
        self._offset_at = 0.0
        self._warnings_sent = 0
        self._send_warnings()

    def receive(self, frame: plugin_pb2.AttachResponse) -> None:
        now = time.monotonic()
        if frame.HasField("accepted"):
            self._max_payload_bytes = frame.accepted.max_payload_bytes
            self._clock_offset = now - frame.accepted.sent_at
            self._offset_at = now
            self._plugin._configure(fast_json.decode(frame.accepted.settings))
        if calls := frame.calls:
            # Estimate the clock offset as the smallest (our time - sent_at) so far. It shows how
            # long a call waited to be read, for example while this process was stopped.
            drift = (now - self._offset_at) * _CLOCK_DRIFT
            self._clock_offset = min(self._clock_offset + drift, now - calls[-1].sent_at)
            self._offset_at = now
            self._slice_ends = now + _SLICE_SECONDS
            for call in calls:
                self._start(call)
        for call_id in frame.cancelled:
            if task := self._running.pop(call_id, None):
                task.cancel()
        if frame.HasField("ping"):
            self.outbox.frame().pong.stuck = self.stuck

    @property
    def stuck(self) -> bool:
        return _deciding_threads.stuck

    def close(self) -> None:
        tasks = [self._starter, *self._running.values()]
        self._running = {}
        for task in filter(None, tasks):
            task.cancel()

    def _start(self, call: plugin_pb2.Call) -> None:
        call_id, name, wire = call.id, call.handler, call.event
        timeout = call.timeout_ms / 1000
        deadline = call.sent_at + self._clock_offset + timeout
        handler = self._plugin._handlers.get((wire.hook, name))
        if handler is None:
            self._running[call_id] = None
            self._send(call_id, {"error": f'there is no handler "{name}" on {wire.hook}'})
            return
        event = handler.event_type(wire)
        arguments = (event, Decision(call.decision, wire.payload)) if handler.observes else (event,)
        if handler.is_async:
            # One task for many calls would be quicker, but libraries keep state by the task.
            run = self._run_async(call_id, handler, arguments, deadline)
            self._running[call_id] = asyncio.Task(run, loop=self._loop, name=name)
        else:
            self._running[call_id] = None
            threads = _observing_threads if handler.observes else _deciding_threads
            work = partial(self._run_sync, call_id, handler, arguments)
            threads.submit(Job(work, partial(self._is_wanted, call_id), timeout, deadline))

    def _is_wanted(self, call_id: int) -> bool:
        return call_id in self._running

    async def _run_async(
        self,
        call_id: int,
        handler: Registered,
        arguments: tuple[Any, ...],
        deadline: float,
        may_defer: bool = True,
    ) -> None:
        now = time.monotonic()
        if now >= deadline:
            return  # The broker's cancellation follows.
        if (now > self._slice_ends or self._starter) and may_defer:
            self._deferred.append((call_id, handler, arguments, deadline))
            self._starter = self._starter or self._loop.create_task(self._start_deferred())
            return
        try:
            reply = self._reply(handler, arguments[0], await handler.function(*arguments))
        except BaseException as error:
            reply = _failed(error)
        self._send(call_id, reply)

    async def _start_deferred(self) -> None:
        """Starts the deferred calls in order, with a pause for the stream after each slice."""
        slice_ends = 0.0
        while self._deferred:
            if time.monotonic() > slice_ends:
                await asyncio.sleep(_PAUSE_SECONDS)
                slice_ends = time.monotonic() + _SLICE_SECONDS
            call_id, handler, arguments, deadline = self._deferred.popleft()
            if call_id in self._running:
                run = self._run_async(call_id, handler, arguments, deadline, may_defer=False)
                self._running[call_id] = self._loop.create_task(run)
                await asyncio.sleep(0)  # It runs now, up to its first wait.
        self._starter = None

    def _run_sync(self, call_id: int, handler: Registered, arguments: tuple[Any, ...]) -> None:
        try:
            returned = handler.function(*arguments)
            if returned is not None and inspect.isawaitable(returned):  # A wrapped async handler.
                returned = asyncio.run_coroutine_threadsafe(_await(returned), self._loop).result()
            reply = self._reply(handler, arguments[0], returned)
        except BaseException as error:
            reply = _failed(error)
        with contextlib.suppress(RuntimeError):  # The loop has closed, and nobody waits.
            self._loop.call_soon_threadsafe(self._send, call_id, reply)

    def _reply(self, handler: Registered, event: Event, returned: object) -> dict[str, Any]:
        if handler.observes:
            if returned is not None and is_objection(returned):
                self._plugin._warn(f"{handler.place}: {OBSERVER_VERDICT}")
                self._loop.call_soon_threadsafe(self._send_warnings)
            return _NO_OPINION
        verdict = None if returned is None else to_verdict(returned)
        try:
            if payload := event._rewrite():
                self._limited(payload)
        except Exception:
            if verdict is None:
                raise
            payload = _BAD_EDIT
        if verdict is None and not payload:
            return _NO_OPINION
        reply: dict[str, Any] = {**_NO_OPINION, "payload": payload}
        if verdict:
            reply["verdict"] = _VERDICTS[verdict.kind]
            reply["reason"] = wire.text(verdict.reason[: wire.MAX_REASON])
            if verdict.kind == "answer":
                reply["answer"] = self._limited(fast_json.encode_strict(verdict.result))
        return reply

    def _send_warnings(self) -> None:
        for text in self._plugin._warnings[self._warnings_sent :]:
            self.outbox.frame(len(text)).warnings.append(wire.text(text))
            self._warnings_sent += 1

    def _limited(self, data: bytes) -> bytes:
        if len(data) > self._max_payload_bytes:
            raise ValueError(f"the reply is over the limit of {self._max_payload_bytes:,} bytes")
        return data

    def _send(self, call_id: int, reply: dict[str, Any]) -> None:
        if call_id not in self._running:
            return  # The broker has cancelled it.
        del self._running[call_id]
        if reply is _NO_OPINION:
            sent = self.outbox.frame().replies.add()  # Faster than with keywords.
            sent.id, sent.verdict = call_id, plugin_pb2.VERDICT_NO_OPINION
        else:
            size = sum(len(value) for value in reply.values() if not isinstance(value, int))
            self.outbox.frame(size).replies.add(id=call_id, **reply)


def _failed(error: BaseException) -> dict[str, Any]:
    own = error.__traceback__.tb_next if error.__traceback__ else None
    lines = traceback.format_exception(type(error), error, own)
    return {"error": wire.text("".join(lines)[-wire.MAX_REASON :])}


async def _await(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
