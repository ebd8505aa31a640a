"""HostService: events in, decisions out."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterable

import grpc

from hookgate._protocol import wire
from hookgate._protocol.errors import InvalidEvent
from hookgate._transport.outbox import Outbox
from hookgate.v1 import host_pb2
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.dispatch.fairness import parts
from hookgate_broker.dispatch.flight import Flight, HostShare
from hookgate_broker.lifecycle import readiness
from hookgate_broker.server.grpc.interceptor import Context, Peers
from hookgate_broker.waiting import until

_UNREAD_BYTES = 4 << 20  # Past this, a host that does not read is not read from either.
_HALF_CLOSE_SECONDS = 2.0


class HostService:
    def __init__(self, engine: Engine, peers: Peers) -> None:
        self._engine, self._peers = engine, peers
        self._streams: set[_Stream] = set()
        self._draining = False

    async def Emit(self, request: host_pb2.EmitRequest, context: Context) -> host_pb2.EmitResponse:
        host = self._peers.identity(context, "host").name or "local"
        decision = await self._engine.dispatcher.decide(
            host, request.hook, request.payload, request.timeout_ms / 1000, request.traceparent
        )
        return host_pb2.EmitResponse(decision=decision)

    async def EmitStream(self, _: object, context: Context) -> None:
        stream = _Stream(self._engine, self._peers.identity(context, "host").name or "local")
        stream.welcome()
        if self._draining:
            stream.drain()
        self._streams.add(stream)
        try:
            with self._peers.hold(context, "host", stream.drain):
                await stream.serve(context)
        finally:
            self._streams.remove(stream)

    def welcome(self) -> None:
        for stream in self._streams:
            stream.welcome()

    async def drain(self) -> None:
        """Sends every host elsewhere, and waits for the events that they had sent."""
        self._draining = True
        for stream in self._streams:
            stream.drain()
        await until(lambda: not any(stream.reading for stream in self._streams))


class _Stream:
    def __init__(self, engine: Engine, name: str) -> None:
        self.reading = True
        self._engine = engine
        self._host = HostShare(name, self._deliver)
        self._outbox = Outbox(host_pb2.EmitStreamResponse)
        self._flights: dict[int, Flight | None] = {}
        self._frames_read = 0
        self._cutoff: asyncio.Timeout | None = None
        self._cutoff_at: float | None = None

    def welcome(self) -> None:
        registry = self._engine.registry
        welcome = self._outbox.frame().welcome
        welcome.max_payload_bytes = registry.config.limits.payload_bytes
        welcome.event_timeout_ms = wire.milliseconds(registry.config.broker.event_timeout)
        welcome.ready = not readiness.problems(self._engine)

    def drain(self) -> None:
        if self.reading and self._cutoff_at is None:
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
            self.reading = False
            if not self._flights:
                self._outbox.close()
            await writer
        finally:
            self.reading = False
            writer.cancel()
            for flight in filter(None, list(self._flights.values())):
                self._engine.dispatcher.abandon(flight)

    async def _write(self, context: Context) -> None:
        def write(frame: host_pb2.EmitStreamResponse) -> Awaitable[None]:
            frame.frames_read = self._frames_read
            return context.write(frame)

        with contextlib.suppress(grpc.aio.BaseError):
            await self._outbox.pump(write)

    async def _read(self, context: Context) -> None:
        while (frame := await context.read()) is not grpc.aio.EOF:
            self._frames_read += 1
            if frame.wants_receipt:
                self._outbox.frame()
            for events in parts(frame.events):
                await self._outbox.below(_UNREAD_BYTES)
                await self._engine.fairness.take(events)
                self._submit(events)
            for tag in set(frame.cancelled) & self._flights.keys() if frame.cancelled else ():
                if cancelled := self._flights.pop(tag):
                    self._engine.dispatcher.abandon(cancelled)
            await self._outbox.below(_UNREAD_BYTES)

    def _submit(self, events: Iterable[host_pb2.EmitRequest]) -> None:
        submit, flights = self._engine.dispatcher.submit, self._flights
        for event in events:
            tag = event.id
            if tag in flights:
                raise InvalidEvent(f"the id {tag} is already in flight on this stream")
            flights[tag] = None
            try:
                flight = submit(
                    self._host, tag, event.hook, event.payload,
                    event.timeout_ms / 1000, event.traceparent,
                )  # fmt: skip
                if tag in flights:
                    flights[tag] = flight
            except InvalidEvent as error:
                del flights[tag]
                self._outbox.frame().results.add(id=tag, error=wire.text(str(error)))

    def _deliver(self, flight: Flight) -> None:
        tag, run = flight.tag, flight.run
        if (held := self._flights.get(tag, False)) is not flight and held is not None:
            return  # It was cancelled while its decision was being logged.
        del self._flights[tag]
        rewritten = run.payload is not run.original
        size = (len(run.payload) if rewritten else 0) + len(run.answer) + len(run.reason)
        result = self._outbox.frame(size).results.add()
        result.id = tag
        flight.write_decision(result.decision, payload=rewritten)
        if not self.reading and not self._flights:
            self._outbox.close()
