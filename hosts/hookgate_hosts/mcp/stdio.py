"""Carries a session's messages as lines, between the proxy's own stdio and a server's.

Threads do the reading and writing. The event loop could only do so on a pipe made non-blocking,
and the proxy's own stdio may be a file, or be shared with other processes. Those may have made
it non-blocking already, so the threads cope with either mode.
"""

import asyncio
import codecs
import contextlib
import os
import select
import sys
from collections.abc import AsyncIterator, Callable
from typing import IO

from hookgate import AsyncClient
from hookgate._protocol import fast_json, wire
from hookgate._transport.outbox import Outbox
from hookgate_hosts.mcp.messages import Json
from hookgate_hosts.mcp.session import Session

_CHUNK_BYTES = 1 << 16


class Unwritable(Exception):
    """Output was lost, although its side has not hung up."""


def log(text: str) -> None:
    """Writes a note to standard error, which MCP clients keep as the server's log."""
    with contextlib.suppress(OSError):  # A client need not keep the log open.
        print(f"hookgate mcp-proxy: {text}", file=sys.stderr, flush=True)


class Pipe:
    """The lines to and from one side of the proxy: the client, or the server."""

    def __init__(self, name: str, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._name = name
        self._incoming = incoming
        self._outgoing = outgoing
        self._gone = False
        self._outbox = Outbox(bytearray)

    async def lines(self, destination: "Pipe") -> AsyncIterator[bytes]:
        """The lines that are not blank, no faster than `destination` reads what it is sent."""
        unfinished = bytearray()
        at_end = False
        while not at_end:
            await destination._outbox.below(wire.FRAME_BYTES)
            chunk = await asyncio.to_thread(self._read)
            at_end = not chunk
            if at_end:
                chunk = b"\n"  # The last line may lack its end.
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                line = b"".join([unfinished, end]).removeprefix(codecs.BOM_UTF8).strip()
                unfinished.clear()
                if line:
                    yield line
            unfinished += rest

    def send(self, message: Json | bytes) -> None:
        # In valid JSON a carriage return is only white space, but some readers end a line there.
        line = (
            message.replace(b"\r", b"") if isinstance(message, bytes) else fast_json.encode(message)
        )
        self._outbox.frame(len(line)).extend(line + b"\n")

    def close(self) -> None:
        self._outbox.close()

    async def deliver(self) -> None:
        """Writes what is sent. After `close`, writes the rest and hangs up."""
        try:
            await self._outbox.pump(lambda lines: asyncio.to_thread(self._write, lines))
            self._outgoing.close()
        except OSError as error:
            raise Unwritable(f"cannot write to the {self._name}: {error.strerror}") from None

    def _read(self) -> bytes:
        while True:
            try:
                return os.read(self._incoming.fileno(), _CHUNK_BYTES)
            except BlockingIOError:
                select.select([self._incoming], [], [])
            except ConnectionResetError:  # Some clients give a socket in place of a pipe.
                return b""

    def _write(self, lines: bytearray) -> None:
        rest = memoryview(lines)
        while rest and not self._gone:
            try:
                written = os.write(self._outgoing.fileno(), rest)
                rest = rest[written:]
            except BlockingIOError:
                select.select([], [self._outgoing], [])
            except ConnectionError:  # What it has written is still to be relayed.
                self._gone = True
                log(f"the {self._name} has stopped reading, so messages for it are dropped")


async def relay(
    gate: AsyncClient,
    server_name: str,
    client: Pipe,
    server: Pipe,
    wait_for_exit: Callable[[], int],
    *,
    errors_only: bool = False,
) -> int:
    """Runs one session. Returns the server's exit code, once the client has all of its output."""
    session = Session(
        gate,
        server_name,
        to_client=client.send,
        to_server=server.send,
        log=log,
        errors_only=errors_only,
    )
    async with asyncio.TaskGroup() as tasks:
        reading_client = tasks.create_task(_read_client(session, client, server))
        writing_server = tasks.create_task(server.deliver())
        tasks.create_task(_read_server(session, client, server))
        await client.deliver()
        code = await asyncio.to_thread(wait_for_exit)
        reading_client.cancel()
        writing_server.cancel()
    await session.end()
    return code


async def _read_client(session: Session, client: Pipe, server: Pipe) -> None:
    async with asyncio.TaskGroup() as checks:
        async for line in client.lines(server):
            session.from_client(line, checks)
        session.client_closed()
    server.close()


async def _read_server(session: Session, client: Pipe, server: Pipe) -> None:
    async with asyncio.TaskGroup() as checks:
        async for line in server.lines(client):
            session.from_server(line, checks)
    client.close()
