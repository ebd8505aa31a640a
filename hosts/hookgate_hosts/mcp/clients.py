"""The listener's sessions. Each belongs to one client's token, and has a server of its own."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from typing import NamedTuple

from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.access import Refused
from hookgate_hosts.mcp.endpoint import Endpoint
from hookgate_hosts.mcp.exchange import Exchange
from hookgate_hosts.mcp.jobs import Jobs
from hookgate_hosts.mcp.link import Failed
from hookgate_hosts.mcp.local import LocalServer
from hookgate_hosts.mcp.messages import Json
from hookgate_hosts.mcp.remote import RemoteServer
from hookgate_hosts.mcp.session import Options, Session

IDLE_SECONDS = 3600.0


class Key(NamedTuple):
    """Finds a session. Since it holds the client, nobody can use another's session id."""

    client: str
    name: str
    stateless: bool = False


class HttpSession:
    """A Session, its server, and the HTTP responses that its client has open."""

    def __init__(
        self, options: Options, server: LocalServer | RemoteServer, conversation_id: str | None
    ) -> None:
        self.server = server
        self.session = Session(options, server, self._to_client, conversation_id)
        self.exchanges: dict[object, Exchange] = {}  # By their requests' ids.
        self.standing_stream: Exchange | None = None  # The response to a GET.
        self.unique_ids = itertools.count(1)
        self.last_used = time.monotonic()
        self.users = 0  # The POSTs that are being served.
        self._is_stateless = conversation_id is not None

    def _to_client(self, message: Json, raw: bytes | None = None) -> None:
        """Takes a message that belongs to no request. With no handshake, it has no recipient."""
        if self._is_stateless or "method" not in message:
            return
        for exchange in (self.standing_stream, *reversed(self.exchanges.values())):
            if exchange and not exchange.is_over:
                exchange.send(message, raw)
                return

    async def close(self, problem: str) -> None:
        await self.session.server_closed(problem)
        for id, exchange in self.exchanges.items():
            exchange.send(messages.error_response(messages.INTERNAL_ERROR, problem, id))
        if self.standing_stream:
            self.standing_stream.end()
        await self.session.end()
        await self.server.close()


class Sessions:
    """Opens and ends sessions. `upstream` is a remote server, or the command of a local one."""

    def __init__(
        self, options: Options, upstream: Endpoint | Sequence[str], limit: int, max_bytes: int
    ) -> None:
        self._options = options
        self._upstream = upstream
        self._limit = limit  # For each client, so that one cannot crowd out another.
        self._max_bytes = max_bytes
        self._open: dict[Key, HttpSession] = {}
        self._opening = asyncio.Lock()
        self._jobs = Jobs()

    def find(self, key: Key) -> HttpSession | None:
        return self._open.get(key)

    async def open(self, key: Key, conversation_id: str | None = None) -> HttpSession:
        """The session with this key, which is made if there is none. Raises Refused."""
        async with self._opening:
            if key not in self._open:
                self._make_room(key.client)
                self._open[key] = await self._start(key, conversation_id)
            return self._open[key]

    def end(self, key: Key, problem: str = "the session has ended") -> None:
        ended = self._open.pop(key, None)
        if ended:
            self._jobs.start(ended.close(problem))

    def end_idle(self) -> None:
        """A client that holds its GET stream open is still there."""
        for key, held in list(self._open.items()):
            is_in_use = held.users or held.standing_stream
            if not is_in_use and time.monotonic() - held.last_used > IDLE_SECONDS:
                self.end(key)

    async def close(self) -> None:
        for key in list(self._open):
            self.end(key, "the proxy is stopping")
        await self._jobs.finish()

    def _make_room(self, client: str) -> None:
        """Many clients never end their sessions, so the one that has rested longest gives way."""
        own = {key: held for key, held in self._open.items() if key.client == client}
        if len(own) < self._limit:
            return
        idle = [key for key, held in own.items() if not held.users and not held.standing_stream]
        if not idle:
            raise Refused(429, f"this client has {self._limit} sessions in use; see --max-sessions")
        self.end(min(idle, key=lambda key: own[key].last_used))

    async def _start(self, key: Key, conversation_id: str | None) -> HttpSession:
        if isinstance(self._upstream, Endpoint):
            remote = RemoteServer(self._upstream)
            held = HttpSession(self._options, remote, conversation_id)
            remote.link = held.session.link
            return held
        try:
            local = await LocalServer.start(self._upstream, self._max_bytes)
        except Failed as error:
            self._options.log(str(error))
            raise Refused(502, str(error)) from None
        held = HttpSession(self._options, local, conversation_id)
        self._jobs.start(self._read(key, held, local))
        return held

    async def _read(self, key: Key, held: HttpSession, local: LocalServer) -> None:
        problem = await local.read_into(held.session.link)
        if self._open.get(key) is held:
            self._options.log(f"a session has ended: {problem}")
            self.end(key, problem)
