"""HostService: events in, decisions out."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterable

import grpc

from hookgate._protocol import wire
from hookgate._protocol.errors import InvalidEvent
from hookgate._transport.outbox import Outbox
from hookgate.v1 import event_pb2, host_pb2
from hookgate_broker.approvals.encode import host_answer_record
from hookgate_broker.dispatch import encode
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.dispatch.fairness import parts
from hookgate_broker.dispatch.flight import Flight, HostShare
from hookgate_broker.lifecycle import readiness
from hookgate_broker.server.grpc.interceptor import Context, presented
from hookgate_broker.server.sessions import Sessions

_UNREAD_BYTES = 4 << 20  # Past this, a host that does not read is not read from either.
_HALF_CLOSE_SECONDS = 2.0


class HostService:
    """Takes hosts' events over gRPC, one to a call or many on a stream."""

    def __init__(self, engine: Engine, sessions: Sessions) -> None:
        self._engine = engine
        self._sessions = sessions
        self._streams: set[_Stream] = set()
        self._draining = False

    async def Emit(self, request: host_pb2.EmitRequest, context: Context) -> host_pb2.EmitResponse:
        host = self._sessions.name(presented(context), "host")
        if request.probe:
            return host_pb2.EmitResponse(decision=_answer_probe(self._engine, request.hook))
        decision = await self._engine.dispatcher.decide(
            host,
            request.hook,
            request.payload,
            timeout=request.timeout_ms / 1000,
            traceparent=request.traceparent,
            opens_approval=request.opens_approval,
        )
        return host_pb2.EmitResponse(decision=decision)

    async def Wait(self, request: host_pb2.WaitRequest, context: Context) -> host_pb2.WaitResponse:
        decision = await self._engine.waiting.wait(
            self._sessions.name(presented(context), "host"),
            request.approval_id,
            seconds=request.wait_ms / 1000,
            timeout=request.timeout_ms / 1000,
            traceparent=request.traceparent,
        )
        self._sessions.identify(presented(context), "host")  # A reload may have removed it.
        return host_pb2.WaitResponse(decision=decision)

    async def ReportAnswer(
        self, request: host_pb2.ReportAnswerRequest, context: Context
    ) -> host_pb2.ReportAnswerResponse:
        host = self._sessions.name(presented(context), "host")
        record = host_answer_record(host, request.event_id, request.approved, request.conversation)
        self._engine.journal.add(record)
        return host_pb2.ReportAnswerResponse()

    async def EmitStream(self, _: object, context: Context) -> None:
        stream = _Stream(self._engine, self._sessions.name(presented(context), "host"))
        stream.welcome()
        if self._draining:
            stream.drain()
        self._streams.add(stream)
        try:
            with self._sessions.hold(presented(context), "host", stream.drain):
                await stream.serve(context)
        finally:
            self._streams.remove(stream)

    def welcome(self) -> None:
        for stream in self._streams:
            stream.welcome()

    async def drain(self) -> None:
        """Sends every host elsewhere, and waits until the last of their events has been read."""
        self._draining = True
        for stream in self._streams:
            stream.drain()
        # A stream may open meanwhile, and then begins to drain at once.
        while reading := [stream for stream in self._streams if not stream.all_read.is_set()]:
            await reading[0].all_read.wait()


def _answer_probe(engine: Engine, hook: str) -> event_pb2.Decision:
    if engine.registry.snapshot.wants(hook):
        return event_pb2.Decision(outcome=event_pb2.OUTCOME_BLOCK, reason="emit the event")
    return event_pb2.Decision(outcome=event_pb2.OUTCOME_PASS)


class _Stream:
    """One host's `EmitStream`, with the events that it has in flight, by the host's ids for them.

    When it drains, the host is asked to stop sending, and reading ends at a cutoff soon afterwards.
    The stream closes once reading has ended and every event is decided.
    """

    def __init__(self, engine: Engine, name: str) -> None:
        self.all_read = asyncio.Event()
        self._engine = engine
        self._host = HostShare(name, self._deliver)
        self._outbox = Outbox(host_pb2.EmitStreamResponse)
        self._flights: dict[int, Flight] = {}
        self._frames_read = 0
        self._cutoff: asyncio.Timeout | None = None
        self._cutoff_at: float | None = None

    def welcome(self) -> None:
        registry = self._engine.registry
        welcome = self._outbox.frame().welcome
        welcome.max_payload_bytes = registry.config.limits.payload_bytes
        welcome.event_timeout_ms = wire.milliseconds(registry.config.broker.event_timeout)
        welcome.ready = not readiness.problems(self._engine)
        welcome.wanted_hooks[:] = registry.snapshot.wanted_hooks()
        welcome.has_approvers = bool(registry.config.approvers)
        hooks = registry.config.hooks.values()
        welcome.fail_open_hooks[:] = [hook.name for hook in hooks if hook.fails_open]

    def drain(self) -> None:
        if not self.all_read.is_set() and self._cutoff_at is None:
            self._outbox.frame().draining = True
            self._cutoff_at = asyncio.get_running_loop().time() + _HALF_CLOSE_SECONDS
            if self._cutoff:
                self._cutoff.reschedule(self._cutoff_at)

    async def serve(self, context: Context) -> None:
        writer = asyncio.create_task(self._write(context))
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(self._cutoff_at) as self._cutoff:
                    await self._read(context)
            self.all_read.set()
            if not self._flights:
                self._outbox.close()
            await writer
        finally:
            self.all_read.set()
            writer.cancel()
            for flight in list(self._flights.values()):
                self._engine.dispatcher.abandon(flight)

    async def _write(self, context: Context) -> None:
        def write(frame: host_pb2.EmitStreamResponse) -> Awaitable[None]:
            frame.frames_read = self._frames_read
            return context.write(frame)

        with contextlib.suppress(grpc.aio.BaseError):
            await self._outbox.pump(write)

    async def _read(self, context: Context) -> None:
        while True:
            frame = await context.read()
            if frame is grpc.aio.EOF:
                return
            self._frames_read += 1
            if frame.wants_receipt:
                self._outbox.frame()  # Any frame is a receipt, since each carries `frames_read`.
            for events in parts(frame.events):
                await self._outbox.below(_UNREAD_BYTES)
                await self._engine.fairness.take_turn(events)
                self._submit(events)
            if frame.cancelled:
                for tag in self._flights.keys() & frame.cancelled:
                    self._engine.dispatcher.abandon(self._flights.pop(tag))
            await self._outbox.below(_UNREAD_BYTES)

    def _submit(self, events: Iterable[host_pb2.EmitRequest]) -> None:
        dispatcher = self._engine.dispatcher
        admitted = []
        for event in events:
            tag = event.id
            if tag in self._flights:
                raise InvalidEvent(f"the id {tag} is already in flight on this stream")
            if event.probe:
                answer = _answer_probe(self._engine, event.hook)
                self._outbox.frame().results.add(id=tag, decision=answer)
                continue
            try:
                flight = dispatcher.admit(
                    self._host,
                    tag=tag,
                    hook=event.hook,
                    payload=event.payload,
                    timeout=event.timeout_ms / 1000,
                    traceparent=event.traceparent,
                )
            except InvalidEvent as error:
                self._outbox.frame().results.add(id=tag, error=wire.text(str(error)))
                continue
            if event.opens_approval:
                flight.opens_approval = True
            self._flights[tag] = flight
            admitted.append(flight)
        dispatcher.start(admitted)

    def _deliver(self, flight: Flight) -> None:
        if self._flights.get(flight.tag) is not flight:
            return  # It was cancelled while its decision was being logged.
        del self._flights[flight.tag]
        if flight.invalid:
            self._outbox.frame().results.add(id=flight.tag, error=wire.text(flight.invalid))
        else:
            self._write_decision(flight)
        if not self._flights and self.all_read.is_set():
            self._outbox.close()

    def _write_decision(self, flight: Flight) -> None:
        run = flight.run
        rewritten = run.rewritten  # Otherwise the host has the payload already.
        size = len(run.answer) + len(run.reason)
        for note in run.notes:
            size += len(note.text)
        if rewritten:
            size += len(run.payload)
        result = self._outbox.frame(size).results.add()
        result.id = flight.tag
        encode.write_decision(flight, result.decision, with_payload=rewritten)
