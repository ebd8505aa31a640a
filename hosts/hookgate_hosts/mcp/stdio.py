"""The lines to and from one side of the proxy: the client, or the server.

Threads do the reading and writing. The event loop could only do so on a pipe made non-blocking,
and the proxy's own stdio may be a file, or be shared with other processes. Those may have made
it non-blocking already, so the threads cope with either mode.
"""

import asyncio
import os
import select
from collections.abc import AsyncIterator
from typing import IO

from hookgate._protocol import fast_json, wire
from hookgate._transport.outbox import Outbox
from hookgate_hosts.mcp.log import log
from hookgate_hosts.mcp.messages import Json

_CHUNK_BYTES = 1 << 16


class Unwritable(Exception):
    """Output was lost, although its side has not hung up."""


class Side:
    def __init__(self, name: str, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._name, self._incoming, self._outgoing = name, incoming, outgoing
        self._gone = False
        self._outbox = Outbox(bytearray)

    async def lines(self, destination: "Side") -> AsyncIterator[bytes]:
        """Those that are not blank, no faster than `destination` reads what it is sent."""
        unfinished, chunk = bytearray(), b"?"
        while chunk:
            await destination._outbox.below(wire.FRAME_BYTES)
            chunk = await asyncio.to_thread(self._read)
            *ends, rest = (chunk or b"\n").split(b"\n")  # The last line may lack its end.
            for end in ends:
                if line := b"".join([unfinished, end]).removeprefix(b"\xef\xbb\xbf").strip():
                    yield line
                unfinished.clear()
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
                rest = rest[os.write(self._outgoing.fileno(), rest) :]
            except BlockingIOError:
                select.select([], [self._outgoing], [])
            except ConnectionError:  # What it has written is still to be relayed.
                self._gone = True
                log(f"the {self._name} has stopped reading, so messages for it are dropped")
