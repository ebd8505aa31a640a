"""Runs a plugin's handlers on the calls from one broker. Frames come in and frames go out."""

import asyncio
import contextlib
import inspect
import time
import traceback
from collections.abc import Awaitable
from functools import partial
from typing import Any

from hookgate import _json, _wire
from hookgate._decision import Decision
from hookgate._declaration import Declaration, Registered
from hookgate._outbox import Outbox
from hookgate._threads import Threads
from hookgate._verdicts import to_verdict
from hookgate.events import Event
from hookgate.v1 import plugin_pb2

_VERDICTS = _wire.numbers(plugin_pb2.Verdict)
_NO_OPINION = {"verdict": plugin_pb2.VERDICT_NO_OPINION}
_CLOCK_DRIFT = 0.001  # More than two machines' clocks drift apart, in seconds per second.

# Apart, so that slow observers cannot starve the handlers that a host waits for.
_deciding_threads, _observing_threads = Threads(), Threads()


class Runner:
    def __init__(self, plugin: Declaration) -> None:
        self.outbox = Outbox(plugin_pb2.AttachRequest)
        self.outbox.frame().register.CopyFrom(plugin._registration())
        self._plugin = plugin
        self._loop = asyncio.get_running_loop()
        self._running: dict[int, asyncio.Task[None] | None] = {}
        self._max_payload_bytes = 0
        self._lead = self._lead_at = 0.0

    def receive(self, frame: plugin_pb2.AttachResponse) -> None:
        now = time.monotonic()
        if frame.HasField("accepted"):
            self._max_payload_bytes = frame.accepted.max_payload_bytes
            self._lead, self._lead_at = now - frame.accepted.sent_at, now
            self._plugin._configure(_json.decode(frame.accepted.settings))
        if calls := frame.calls:
            # The least lead of our clock over the broker's belongs to a frame that did not wait.
            # It shows how long the others did, say while this process was stopped.
            drift = (now - self._lead_at) * _CLOCK_DRIFT
            self._lead, self._lead_at = min(self._lead + drift, now - calls[-1].sent_at), now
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
        running, self._running = self._running, {}
        for task in filter(None, running.values()):
            task.cancel()

    def _start(self, call: plugin_pb2.Call) -> None:
        call_id, name, wire = call.id, call.handler, call.event
        deadline = call.sent_at + self._lead + call.timeout_ms / 1000
        handler = self._plugin._handlers[wire.hook, name]
        event = handler.event_type(wire)
        arguments = (event, Decision(call.decision, wire.payload)) if handler.observes else (event,)
        if handler.is_async:
            # One task for many calls would be quicker, but libraries keep state by the task.
            run = self._run_async(call_id, handler, arguments, deadline)
            self._running[call_id] = asyncio.Task(run, loop=self._loop, name=name)
        else:
            self._running[call_id] = None
            threads = _observing_threads if handler.observes else _deciding_threads
            threads.submit(partial(self._run_sync, call_id, handler, arguments), deadline)

    async def _run_async(
        self, call_id: int, handler: Registered, arguments: tuple[Any, ...], deadline: float
    ) -> None:
        if time.monotonic() >= deadline:
            return  # The broker's cancellation follows.
        try:
            reply = self._reply(handler, arguments[0], await handler.function(*arguments))
        except BaseException as error:
            reply = _failed(error)
        self._send(call_id, reply)

    def _run_sync(self, call_id: int, handler: Registered, arguments: tuple[Any, ...]) -> None:
        if call_id not in self._running:
            return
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
            return _NO_OPINION
        verdict = None if returned is None else to_verdict(returned)
        try:
            if payload := event._rewrite():
                self._limited(payload)
        except Exception:
            if verdict is None:
                raise
            payload = b"null"  # No payload, so the broker rejects the edit but sees the verdict.
        if verdict is None and not payload:
            return _NO_OPINION
        reply: dict[str, Any] = {**_NO_OPINION, "payload": payload}
        if verdict:
            reply["verdict"] = _VERDICTS[verdict.kind]
            reply["reason"] = _wire.text(verdict.reason[: _wire.MAX_REASON])
            if verdict.kind == "answer":
                reply["answer"] = self._limited(_json.encode(verdict.result))
        return reply

    def _limited(self, data: bytes) -> bytes:
        if len(data) > self._max_payload_bytes:
            raise ValueError(f"the reply is over the limit of {self._max_payload_bytes:,} bytes")
        return data

    def _send(self, call_id: int, reply: dict[str, Any]) -> None:
        if self._running.pop(call_id, False) is False:
            return
        if reply is _NO_OPINION:
            sent = self.outbox.frame().replies.add()  # Twice as fast as with keywords.
            sent.id, sent.verdict = call_id, plugin_pb2.VERDICT_NO_OPINION
        else:
            size = sum(len(value) for value in reply.values() if not isinstance(value, int))
            self.outbox.frame(size).replies.add(id=call_id, **reply)


def _failed(error: BaseException) -> dict[str, Any]:
    own = error.__traceback__.tb_next if error.__traceback__ else None
    lines = traceback.format_exception(type(error), error, own)
    return {"error": _wire.text("".join(lines)[-_wire.MAX_REASON :])}


async def _await(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
