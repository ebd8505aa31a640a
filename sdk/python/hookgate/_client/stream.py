"""A host's stream to one broker, and the events in flight on it."""

import asyncio
import itertools
import time

import grpc

from hookgate._protocol import wire
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.errors import InvalidEvent
from hookgate._transport.alarm import Alarm
from hookgate._transport.channel import Target, call_metadata, explain, open_channel, writing
from hookgate._transport.outbox import Outbox
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc

_GRACE = 1.0  # For a decision to arrive, after the broker's own limit on an event.
_WORTH_A_FRAME = 32  # Events that cost about as much as a frame's trip down a chain.


def unavailable(why: str) -> event_pb2.Decision:
    return event_pb2.Decision(
        outcome=event_pb2.OUTCOME_BLOCK,
        failure=event_pb2.FAILURE_BROKER_UNAVAILABLE,
        reason=wire.text(f"the hookgate broker is unavailable: {why}"),
    )


class Link:
    """`welcomed` resolves to None once events can be sent, or to the reason that none can.

    It is cancelled if we hang up first.
    """

    def __init__(self, target: Target, credentials: Credentials) -> None:
        self.target = target
        self.open = False
        self.ready = False
        self._loop = asyncio.get_running_loop()
        self.welcomed: asyncio.Future[str | None] = self._loop.create_future()
        self._outbox = Outbox(host_pb2.EmitStreamRequest, _ask_for_receipt)
        self._pending: dict[int, tuple[asyncio.Future[event_pb2.Decision], float]] = {}
        self._ids = itertools.count(1)
        self._alarm = Alarm(self._expire)
        self._max_payload_bytes = 0
        self._event_timeout = 0.0
        self.task = asyncio.create_task(self._run(credentials))

    def send(
        self, hook: str, payload: bytes, timeout: float | None, traceparent: str
    ) -> tuple[int, asyncio.Future[event_pb2.Decision]]:
        if len(payload) > self._max_payload_bytes:
            raise InvalidEvent(
                f"the payload is {len(payload):,} bytes, over the limit of "
                f"{self._max_payload_bytes:,} (limits.payload_bytes)"
            )
        event_id = next(self._ids)
        events = self._outbox.frame(len(payload)).events
        event = events.add()
        event.id, event.hook, event.payload = event_id, hook, payload
        wait = self._event_timeout + _GRACE
        if timeout is not None:
            # The broker gives up a little sooner, so that its decision can say who was slow.
            event.timeout_ms = wire.milliseconds(timeout - min(timeout / 5, 0.25))
            wait = min(wait, timeout)
        if traceparent:
            event.traceparent = traceparent
        future, deadline = self._loop.create_future(), time.monotonic() + wait
        self._pending[event_id] = future, deadline
        self._alarm.set(deadline)
        # With all its events in one frame, the host, the broker and the plugins would take turns.
        if (count := len(events)) >= _WORTH_A_FRAME and count * 2 >= len(self._pending):
            self._outbox.seal()
        return event_id, future

    def cancel(self, event_id: int) -> None:
        if self._pending.pop(event_id, None):
            self._outbox.frame().cancelled.append(event_id)
            if not self.open:
                self.retire()

    def retire(self) -> None:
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
            # The task would keep the error, whose traceback keeps the call and so its socket.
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
            self._event_timeout = frame.welcome.event_timeout_ms / 1000
            self.ready = frame.welcome.ready
            if not self.welcomed.done():
                self.open = True
                self.welcomed.set_result(None)
        for result in frame.results:
            if (entry := self._pending.pop(result.id, None)) and not entry[0].done():
                if result.error:
                    entry[0].set_exception(InvalidEvent(result.error))
                else:
                    entry[0].set_result(result.decision)
        if frame.draining or not self.open:
            self.retire()

    def _expire(self, now: float) -> None:
        expired = [event_id for event_id, (_, due) in self._pending.items() if due <= now]
        for event_id in expired:
            self._fail(event_id, "no decision came in time")
        if self._pending:
            self._alarm.set(min(due for _, due in self._pending.values()))
        if expired:
            self.retire()  # A working broker answers in time, if only to say who did not.

    def _fail(self, event_id: int, why: str) -> None:
        future, _ = self._pending.pop(event_id)
        if not future.done():
            future.set_result(unavailable(f"{self.target.address}: {why}"))


def _ask_for_receipt(frame: host_pb2.EmitStreamRequest) -> None:
    frame.wants_receipt = True
