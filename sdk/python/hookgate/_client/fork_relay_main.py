"""The relay process. fork_relay.py says why it exists, and what travels on its pipe."""

import asyncio
import contextlib
import os
import time
import traceback
from multiprocessing.connection import Connection

from hookgate._client.async_client import AsyncClient
from hookgate._client.fork_relay import Emit, Job, Report, Wait
from hookgate._protocol.decision import Decision
from hookgate._protocol.errors import InvalidEvent
from hookgate.v1 import event_pb2, host_pb2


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
                    number, job = await asyncio.to_thread(self._pipe.recv)
                except (EOFError, OSError):
                    os._exit(0)  # The broker cancels the events of a host that hangs up.
                if job is not None:
                    self._running[number] = tasks.create_task(self._run(number, job))
                elif number in self._running:
                    self._running.pop(number).cancel()

    async def _run(self, number: int, job: Job) -> None:
        reply: bytes | InvalidEvent
        try:
            reply = await _do(self._client(job), job.work)
        except InvalidEvent as error:
            reply = error
        self._running.pop(number, None)
        with contextlib.suppress(OSError):  # `serve` finds that the host has gone.
            self._pipe.send((number, reply))

    def _client(self, job: Job) -> AsyncClient:
        """Clients with the same settings share one stream."""
        key = (job.brokers, job.connect_timeout, *vars(job.credentials).values())
        if key not in self._clients:
            self._clients[key] = AsyncClient(
                list(job.brokers),
                connect_timeout=job.connect_timeout,
                credentials=job.credentials,
            )
        return self._clients[key]


async def _do(client: AsyncClient, work: Emit | Wait | Report) -> bytes:
    """Returns a serialized decision."""
    if isinstance(work, Report):
        await client._report(host_pb2.ReportAnswerRequest.FromString(work.request))
        return b""
    if isinstance(work, Wait):
        decision = Decision(event_pb2.Decision.FromString(work.decision), b"")
        decision = await client._wait(decision, work.seconds, work.timeout, work.traceparent)
    else:
        timeout = work.deadline and max(work.deadline - time.monotonic(), 0.001)
        decision = await client._send(
            work.hook, work.payload, timeout, work.traceparent, work.probe, work.opens_approval
        )
    return decision._wire.SerializeToString()


if __name__ == "__main__":
    try:
        asyncio.new_event_loop().run_until_complete(_Server(Connection(0)).serve())
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # An orderly exit would wait for the thread that reads the pipe.
