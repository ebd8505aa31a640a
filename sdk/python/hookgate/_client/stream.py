"""A host's stream to one broker, and the events in flight on it."""

import asyncio
import itertools
import time

import grpc
from msgspec import Struct

from hookgate._client.pacing import Pacer
from hookgate._protocol import wire
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.errors import InvalidEvent
from hookgate._protocol.request import check_size
from hookgate._transport.alarm import Alarm
from hookgate._transport.channel import Target, call_metadata, explain, open_channel, writing
from hookgate._transport.outbox import Outbox
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc

_GRACE_SECONDS = 1.0  # For a decision to arrive, after the broker's own limit on an event.
_SPLIT_THRESHOLD = 32  # So many events cost about as much as one frame's trip down a chain.


def unavailable(why: str) -> event_pb2.Decision:
    """The decision for an event that no broker has decided."""
    return event_pb2.Decision(
        outcome=event_pb2.OUTCOME_BLOCK,
        failure=event_pb2.FAILURE_BROKER_UNAVAILABLE,
        reason=wire.text(f"the hookgate broker is unavailable: {why}"),
    )


class _Pending(Struct):
    """An event that has been sent, and has no decision yet."""

    decision: asyncio.Future[event_pb2.Decision]
    deadline: float


class BrokerStream:
    """A host's stream to one broker. It connects as soon as it is made.

    It is `open` while it takes events, and `ready` while its broker says that it is ready.
    `welcomed` resolves to None once the stream opens, or to the reason why it never will.
    It is cancelled if the host hangs up first.
    """

    def __init__(self, target: Target, credentials: Credentials) -> None:
        self.target = target
        self.open = False
        self.ready = False
        self.fail_open_hooks: tuple[str, ...] = ()
        self.wanted_hooks: tuple[str, ...] = ()
        self._loop = asyncio.get_running_loop()
        self.welcomed: asyncio.Future[str | None] = self._loop.create_future()
        self._pending: dict[int, _Pending] = {}
        self._outbox = Outbox(host_pb2.EmitStreamRequest, _ask_for_receipt, Pacer(self._pending))
        self._ids = itertools.count(1)
        self._alarm = Alarm(self._expire)
        self._max_payload_bytes = 0
        self.event_timeout = 0.0
        self.task = asyncio.create_task(self._run(credentials))

    def send(
        self,
        hook: str,
        payload: bytes,
        timeout: float | None,
        traceparent: str,
        probe: bool,
        opens_approval: bool,
    ) -> tuple[int, asyncio.Future[event_pb2.Decision]]:
        """Sends an event. Returns its id on this stream, and its decision to come."""
        check_size(payload, self._max_payload_bytes)
        event_id = next(self._ids)
        events = self._outbox.frame(len(payload)).events
        event = events.add()  # With keywords, this would take 0.3 µs more.
        event.id = event_id
        event.hook = hook
        event.payload = payload
        if traceparent:
            event.traceparent = traceparent
        if probe:
            event.probe = True
        if opens_approval:
            event.opens_approval = True
        wait = self.event_timeout + _GRACE_SECONDS
        if timeout is not None:
            # The broker gives up a little sooner, so that its decision can say who was slow.
            event.timeout_ms = wire.milliseconds(timeout - min(timeout / 5, 0.25))
            wait = min(wait, timeout)
        future = self._loop.create_future()
        deadline = time.monotonic() + wait
        self._pending[event_id] = _Pending(future, deadline)
        self._alarm.set(deadline)
        # A burst is split in two frames. With one, the host, the broker and the plugins would
        # work in turn, and never at the same time.
        count = len(events)
        if count >= _SPLIT_THRESHOLD and count * 2 >= len(self._pending):
            self._outbox.seal()
        return event_id, future

    def cancel(self, event_id: int) -> None:
        if self._pending.pop(event_id, None):
            self._outbox.frame().cancelled.append(event_id)
            if not self.open:
                self.drain()

    def drain(self) -> None:
        """Takes no more events, and ends once those in flight have their decisions."""
        self.open = False
        self._outbox.close()
        if not self._pending:
            self.task.cancel()

    async def _run(self, credentials: Credentials) -> None:
        why = "the connection was closed"
        try:
            metadata = call_metadata(credentials)
            async with open_channel(self.target, credentials) as channel:
                stream = host_pb2_grpc.HostServiceStub(channel).EmitStream(metadata=metadata)
                async with writing(self._outbox, stream):
                    while (frame := await stream.read()) is not grpc.aio.EOF:
                        self._receive(frame)
        except (grpc.aio.AioRpcError, OSError, ValueError) as error:
            why = explain(error)
        except asyncio.CancelledError:
            # It is not raised again: the task would keep its traceback, and so the call's socket.
            self.welcomed.cancel()
        finally:
            self.open = False
            self._alarm.cancel()
            if not self.welcomed.done():
                self.welcomed.set_result(why)
            # They are never sent again, since an `on` handler may already have run.
            for event_id in list(self._pending):
                self._fail(event_id, why)

    def _receive(self, frame: host_pb2.EmitStreamResponse) -> None:
        self._outbox.acknowledge(frame.frames_read)
        if frame.HasField("welcome"):
            self._max_payload_bytes = frame.welcome.max_payload_bytes
            self.event_timeout = frame.welcome.event_timeout_ms / 1000
            self.ready = frame.welcome.ready
            self.fail_open_hooks = tuple(frame.welcome.fail_open_hooks)
            self.wanted_hooks = tuple(frame.welcome.wanted_hooks)
            if not self.welcomed.done():
                self.open = True
                self.welcomed.set_result(None)
        for result in frame.results:
            pending = self._pending.pop(result.id, None)
            if pending is None or pending.decision.done():
                continue  # It has been cancelled, or has timed out.
            if result.error:
                pending.decision.set_exception(InvalidEvent(result.error))
            else:
                pending.decision.set_result(result.decision)
        if frame.draining or not self.open:
            self.drain()

    def _expire(self, now: float) -> None:
        expired = [event_id for event_id, one in self._pending.items() if one.deadline <= now]
        for event_id in expired:
            self._fail(event_id, "no decision came in time")
        if self._pending:
            self._alarm.set(min(one.deadline for one in self._pending.values()))
        if expired:
            # A working broker always answers in time, even if a plugin does not.
            self.drain()

    def _fail(self, event_id: int, why: str) -> None:
        future = self._pending.pop(event_id).decision
        if not future.done():
            future.set_result(unavailable(f"{self.target.address}: {why}"))


def _ask_for_receipt(frame: host_pb2.EmitStreamRequest) -> None:
    frame.wants_receipt = True
