"""Tells the broker when an MCP session starts and ends, and holds the notes from its start."""

import asyncio
from typing import Any

from hookgate import AsyncClient
from hookgate.adapters.base.gate import rule
from hookgate.adapters.base.ruling import END, START, Ruling

# A client kills a server that is slow to exit, and gives up on one that is slow to start.
_END_SECONDS = 1.0
_START_SECONDS = 10.0


class Conversation:
    """It starts with the client's handshake or first tool call, and ends with the server."""

    def __init__(self, gate: AsyncClient, origin: dict[str, Any]) -> None:
        self._gate = gate
        self._origin = origin
        self._start: asyncio.Task[Ruling] | None = None

    async def start(self) -> Ruling:
        """Emits session_start once, however often this is called."""
        if self._start is None:
            self._start = asyncio.create_task(rule(self._gate, START, self._origin, _START_SECONDS))
        return await asyncio.shield(self._start)

    def take_notes(self) -> list[str]:
        """The notes from the start that the model has not been given yet."""
        if self._start is None or not self._start.done():
            return []
        ruling = self._start.result()
        notes = ruling.notes
        ruling.notes = []
        return notes

    async def end(self) -> None:
        if self._start is not None:
            await rule(self._gate, END, self._origin, _END_SECONDS)
