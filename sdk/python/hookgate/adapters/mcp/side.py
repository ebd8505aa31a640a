"""The lines to and from one side of the proxy: the client, or the server.

Threads do the reading and writing. The event loop could only do so on a pipe made non-blocking,
and the proxy's own stdio may be a file, or be shared with other processes.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from typing import IO

from hookgate import _json, _wire
from hookgate._outbox import Outbox
from hookgate.adapters.mcp.messages import Json

_CHUNK_BYTES = 1 << 16


class Side:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._outbox = Outbox(bytearray)

    async def lines(self, destination: "Side") -> AsyncIterator[bytes]:
        """Those that are not blank, no faster than `destination` reads what it is sent."""
        unfinished, chunk = bytearray(), b"?"
        while chunk:
            await destination._outbox.below(_wire.FRAME_BYTES)
            chunk = await asyncio.to_thread(self._read)
            *ends, rest = (chunk or b"\n").split(b"\n")  # The last line may lack its end.
            for end in ends:
                if line := b"".join([unfinished, end]).removeprefix(b"\xef\xbb\xbf").strip():
                    yield line
                unfinished.clear()
            unfinished += rest

    def send(self, message: Json | bytes) -> None:
        # In valid JSON a carriage return is only white space, but some readers end a line there.
        line = message.replace(b"\r", b"") if isinstance(message, bytes) else _json.encode(message)
        self._outbox.frame(len(line)).extend(line + b"\n")

    def close(self) -> None:
        self._outbox.close()

    async def deliver(self) -> None:
        """Writes what is sent. After `close`, writes the rest and hangs up."""
        await self._outbox.pump(lambda lines: asyncio.to_thread(self._write, lines))
        with contextlib.suppress(OSError):
            self._outgoing.close()

    def _read(self) -> bytes:
        try:
            return os.read(self._incoming.fileno(), _CHUNK_BYTES)
        except ConnectionResetError:  # Some clients give a socket in place of a pipe.
            return b""

    def _write(self, lines: bytearray) -> None:
        with contextlib.suppress(OSError):  # A side that has gone is noticed by its reader.
            self._outgoing.write(lines)
            self._outgoing.flush()
