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
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import IO, TYPE_CHECKING, Any

from hookgate._protocol import wire
from hookgate._transport.outbox import Outbox
from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.messages import Json, Rejected
from hookgate_hosts.mcp.session import Options, Session

if TYPE_CHECKING:  # HTTP's libraries are slow to load.
    from hookgate_hosts.mcp.endpoint import Endpoint

_CHUNK_BYTES = 1 << 16


class Unwritable(Exception):
    """Output was lost, although its side has not hung up."""


def log(text: str) -> None:
    """Writes a note to standard error, which MCP clients keep as the server's log."""
    with contextlib.suppress(OSError):  # A client need not keep the log open.
        print(f"hookgate mcp-proxy: {text}", file=sys.stderr, flush=True)


class Pipe:
    """The lines to and from one side of the proxy: the client, or the server."""

    mirrors_arguments = False

    def __init__(self, name: str, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._name = name
        self._incoming = incoming
        self._outgoing = outgoing
        self._gone = False
        self._outbox = Outbox(bytearray)

    async def lines(self, room: Callable[[], Awaitable[None]]) -> AsyncIterator[bytes]:
        """The lines that are not blank, each batch once their destination has `room`."""
        unfinished = bytearray()
        at_end = False
        while not at_end:
            await room()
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

    async def room(self) -> None:
        """Waits until this side can take more."""
        await self._outbox.below(wire.FRAME_BYTES)

    def send(self, message: Json, raw: bytes | None = None, *, schema: Any = None) -> None:
        line = messages.encode(message, raw)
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
    options: Options, client: Pipe, server: Pipe, wait_for_exit: Callable[[], int]
) -> int:
    """Runs one session. Returns the server's exit code, once the client has all of its output."""
    session = Session(options, server, client.send)

    async def read_client() -> None:
        await _read_client(session, client, server.room)
        server.close()

    async def read_server() -> None:
        async for line in server.lines(client.room):
            session.link.receive(line)
        await session.server_closed("the server has exited")
        client.close()

    async with asyncio.TaskGroup() as tasks:
        reading_client = tasks.create_task(read_client())
        writing_server = tasks.create_task(server.deliver())
        tasks.create_task(read_server())
        await client.deliver()
        code = await asyncio.to_thread(wait_for_exit)
        reading_client.cancel()
        writing_server.cancel()
    await session.end()
    return code


async def relay_to_remote(
    options: Options, client: Pipe, endpoint: "Endpoint", stopped: asyncio.Event
) -> None:
    """Runs a session until `stopped`, or until the client's input has ended and been answered."""
    from hookgate_hosts.mcp.remote import RemoteServer

    server = RemoteServer(endpoint, client.room)
    session = Session(options, server, client.send)
    server.link = session.link

    async def read_client() -> None:
        await _read_client(session, client, server.room)
        await server.finish()
        stopped.set()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(client.deliver())
        reading_client = tasks.create_task(read_client())
        await stopped.wait()
        reading_client.cancel()
        await session.server_closed("the proxy is stopping")
        await asyncio.gather(session.end(), server.close())
        client.close()


async def _read_client(session: Session, client: Pipe, room: Callable[[], Awaitable[None]]) -> None:
    async for line in client.lines(room):
        try:
            session.from_client(messages.read(line), line, client.send)
        except Rejected as rejected:
            client.send(rejected.response)
    await session.client_closed()
