"""A stdio server that the listener runs for one of its sessions."""

import asyncio
import codecs
import contextlib
import os
import signal
from collections.abc import Sequence
from subprocess import PIPE
from typing import Any, Self

from hookgate._protocol import environment
from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.link import Failed, Link
from hookgate_hosts.mcp.messages import Json

_EXIT_SECONDS = 2.0  # After its input ends, and again after SIGTERM.


class LocalServer:
    """One session's transport to a process of its own."""

    mirrors_arguments = False

    def __init__(self, process: asyncio.subprocess.Process, max_bytes: int) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._input = process.stdin
        self._output = process.stdout
        self._max_bytes = max_bytes

    @classmethod
    async def start(cls, command: Sequence[str], max_bytes: int) -> Self:
        """Raises Failed. The server gets none of the proxy's credentials."""
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=PIPE,
                stdout=PIPE,
                env=environment.stripped(),
                limit=max_bytes,
                start_new_session=True,  # So that what it starts can be ended with it.
            )
        except OSError as error:
            raise Failed(f"cannot start {command[0]}: {error.strerror}") from None
        return cls(process, max_bytes)

    def send(self, message: Json, raw: bytes | None = None, *, schema: Any = None) -> None:
        if not self._input.is_closing():
            self._input.write(messages.encode(message, raw) + b"\n")

    async def room(self) -> None:
        """Waits until the server can take more."""
        with contextlib.suppress(ConnectionError, RuntimeError):
            await self._input.drain()

    async def read_into(self, link: Link) -> str:
        """Returns why there is no more to read."""
        try:
            async for line in self._output:
                text = line.removeprefix(codecs.BOM_UTF8).strip()
                if text:
                    link.receive(text)
        except ValueError:
            return f"the server sent a message of over {self._max_bytes:,} bytes"
        return "the server has exited"

    async def close(self) -> None:
        self._input.close()
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _EXIT_SECONDS)
            try:
                os.killpg(self._process.pid, number)
            except (ProcessLookupError, PermissionError):
                return
