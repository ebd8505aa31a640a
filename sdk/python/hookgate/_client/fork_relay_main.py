"""The relay process. fork_relay.py says why it exists, and what travels on its pipe."""

import asyncio
import contextlib
import os
import time
import traceback
from multiprocessing.connection import Connection

from hookgate._client.async_client import AsyncClient
from hookgate._client.fork_relay import Emit
from hookgate._protocol.errors import InvalidEvent


class _Server:
    """Emits each event that comes down the pipe, and sends its decision back."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._clients: dict[object, AsyncClient] = {}
        self._running: dict[int, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    number, event = await asyncio.to_thread(self._pipe.recv)
                except (EOFError, OSError):
                    os._exit(0)  # The broker cancels the events of a host that hangs up.
                if event is not None:
                    self._running[number] = tasks.create_task(self._emit(number, event))
                elif number in self._running:
                    self._running.pop(number).cancel()

    async def _emit(self, number: int, event: Emit) -> None:
        timeout = event.deadline and max(event.deadline - time.monotonic(), 0.001)
        reply: bytes | InvalidEvent
        try:
            decision = await self._client(event)._send(
                event.hook, event.payload, timeout, event.traceparent, event.probe
            )
            reply = decision._wire.SerializeToString()
        except InvalidEvent as error:
            reply = error
        self._running.pop(number, None)
        with contextlib.suppress(OSError):  # `serve` finds that the host has gone.
            self._pipe.send((number, reply))

    def _client(self, event: Emit) -> AsyncClient:
        """Clients with the same settings share one stream."""
        key = (event.brokers, event.connect_timeout, *vars(event.credentials).values())
        if key not in self._clients:
            self._clients[key] = AsyncClient(
                list(event.brokers),
                connect_timeout=event.connect_timeout,
                credentials=event.credentials,
            )
        return self._clients[key]


if __name__ == "__main__":
    try:
        asyncio.new_event_loop().run_until_complete(_Server(Connection(0)).serve())
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # An orderly exit would wait for the thread that reads the pipe.
