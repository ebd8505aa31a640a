"""Tells the broker when an MCP session starts and ends, and holds the notes from its start."""

import asyncio
import os

from hookgate import AsyncClient
from hookgate.adapters.base.ruling import END, START, Ruling, mcp_name, origin, tool_call
from hookgate_hosts.mcp.messages import Json
from hookgate_hosts.mcp.results import Call
from hookgate_hosts.mcp.rulings import rule

# A client kills a server that is slow to exit, and gives up on one that is slow to start.
_END_SECONDS = 1.0
_START_SECONDS = 10.0


class Conversation:
    """It starts with the client's handshake or first tool call, and ends with the server."""

    def __init__(self, gate: AsyncClient, server_name: str, id: str) -> None:
        self.server_name = server_name
        self._gate = gate
        self._origin = origin("mcp-proxy", id, os.getcwd())
        self._start: asyncio.Task[Ruling] | None = None

    def payload(self, fields: Json, **context: object) -> Json:
        """An event's payload, with where it comes from."""
        return fields | self._origin | {"context": self._origin["context"] | context}

    def call(
        self, tool: str, arguments: Json, call_id: str | None = None, **context: object
    ) -> Call:
        fields = tool_call(mcp_name(self.server_name, tool), arguments, call_id)
        return Call(self.payload(fields, **context))

    async def start(self) -> None:
        """Emits session_start once, however often this is called."""
        if self._start is None:
            self._start = asyncio.create_task(rule(self._gate, START, self._origin, _START_SECONDS))
        if not self._start.done():
            await asyncio.shield(self._start)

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
