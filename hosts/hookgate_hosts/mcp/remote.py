"""Carries a session's messages to a server over Streamable HTTP.

Each message is a POST. A request's response comes as JSON, or at the end of a stream of events.
The revisions with a handshake add a session id, a GET stream for the server's other messages, and
the resumption of a broken stream. A request is never sent twice, since it may have run.
"""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import aiohttp
import httpx2

from hookgate._protocol import fast_json
from hookgate_hosts.mcp import headers, messages
from hookgate_hosts.mcp.endpoint import Endpoint
from hookgate_hosts.mcp.jobs import Jobs
from hookgate_hosts.mcp.link import Failed, Link
from hookgate_hosts.mcp.messages import Json, field

_EVENTS = "text/event-stream"
_HANDSHAKE = ("initialize", "notifications/initialized")
_RESUMPTIONS = 3  # In a row, with no new event.
_RETRY_SECONDS = 1.0
_MAX_RETRY_SECONDS = 30.0
_LINGER_SECONDS = 1.0  # For a stream to end after its response, and for a goodbye.
_NOTICE_SECONDS = 30.0
_MAX_POSTS = 1024
_BROKEN = (aiohttp.ClientError, OSError)


@dataclasses.dataclass
class _Stream:
    """Where a stream of events has got to. `about` is the id of the request that opened it."""

    about: object = None
    last_event: str = ""
    retry_seconds: float = _RETRY_SECONDS


class RemoteServer:
    """One session's transport to a remote server. Set `link` before the first message.

    `room` waits until the client can take more. `client_token` is the credential for the server,
    if the client supplies it.
    """

    mirrors_arguments = True
    link: Link

    def __init__(
        self, endpoint: Endpoint, room: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self.client_token: str | None = None
        self._endpoint = endpoint
        self._room = room
        self._jobs = Jobs()
        self._posts: dict[object, asyncio.Task[None]] = {}  # Of the open requests, by their ids.
        self._stateless: set[object] = set()  # Those of the ids that need no notice to cancel them.
        self._handshake: asyncio.Task[None] | None = None  # Later messages wait for it.
        self._initialize: Json | None = None
        self._session: dict[str, str] = {}  # The headers that the handshake has settled.
        self._is_forgotten = False  # The server no longer knows the session.
        self._listening: asyncio.Task[None] | None = None

    def send(self, message: Json, raw: bytes | None = None, *, schema: Any = None) -> None:
        method = message.get("method")
        if method == "notifications/cancelled":
            id = message["params"]["requestId"]
            if id in self._posts:
                self._posts[id].cancel()
            if id in self._stateless:
                return
        if method == "initialize":
            self._initialize = message
        elif self._is_forgotten:
            self._is_forgotten = False
            self._handshake = self._jobs.start(self._start_again())
        mirrored = None
        if method and method != "initialize" and messages.stateless(message):
            mirrored = headers.mirrored(message, schema)
        body = raw or fast_json.encode(message)
        after = None if method == "initialize" else self._handshake
        post = self._jobs.start(self._deliver(message, body, mirrored, after))
        if method in _HANDSHAKE and asyncio.current_task() is not self._handshake:
            self._handshake = post
        if messages.is_request(message):
            id = message["id"]
            self._posts[id] = post
            if mirrored:
                self._stateless.add(id)
            post.add_done_callback(lambda _: self._forget_post(id, post))

    async def room(self) -> None:
        """Waits until the server can take more."""
        await self._jobs.fewer_than(_MAX_POSTS)

    async def finish(self) -> None:
        """Waits for the responses that are due. A subscription has none."""
        due = [post for id, post in self._posts.items() if self.link.is_due(id)]
        if due:
            await asyncio.wait(due)

    async def close(self) -> None:
        """Gives the last notices a moment to arrive, and ends the session."""
        if self._listening:
            self._listening.cancel()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await self._jobs.finish()
        self._jobs.cancel()
        if headers.SESSION in self._session:
            with contextlib.suppress(Failed, *_BROKEN):
                async with asyncio.timeout(_LINGER_SECONDS), self._request("DELETE", self._session):
                    pass

    def _forget_post(self, id: object, post: asyncio.Task[None]) -> None:
        if self._posts.get(id) is post:
            del self._posts[id]
            self._stateless.discard(id)

    async def _deliver(
        self,
        message: Json,
        body: bytes,
        mirrored: dict[str, str] | None,
        after: asyncio.Task[None] | None,
    ) -> None:
        """Posts a message. A request that gets no response by this has failed."""
        if after and not after.done():
            await asyncio.wait([after])
        id = message["id"] if messages.is_request(message) else None
        try:
            async with asyncio.timeout(_NOTICE_SECONDS if id is None else None):
                await self._post(message, body, mirrored, _Stream(id))
            if not self.link.is_waiting_for(id):
                return
            problem = "the server ended its response without an answer"
        except Failed as error:
            problem = str(error)
        except Exception as error:
            problem = _describe(error)
        if id is None or self.link.is_waiting_for(id):
            self.link.log(f"{message.get('method', 'a response')!r:.80} failed: {problem}")
            self.link.fail(id, problem)

    async def _post(
        self, message: Json, body: bytes, mirrored: dict[str, str] | None, stream: _Stream
    ) -> None:
        method = message.get("method")
        if method == "initialize":
            self._session = {}
        session = self._session
        async with self._request("POST", mirrored or session, body) as response:
            if response.status == 404 and not mirrored and headers.SESSION in session:
                self._session_lost(session)
                raise Failed("the server has ended the session, or has restarted; try again")
            if method == "initialize" and headers.SESSION in response.headers:
                session[headers.SESSION] = response.headers[headers.SESSION]
            if response.status == 200 and response.content_type == _EVENTS:
                await self._read_events(response, stream)
            else:
                await self._read_json(response, stream)
        if not mirrored and stream.last_event:
            await self._resume(stream)
        if method == "notifications/initialized":
            if self._listening:
                self._listening.cancel()
            self._listening = self._jobs.start(self._listen())

    async def _read_json(self, response: aiohttp.ClientResponse, stream: _Stream) -> None:
        status = response.status
        if status in (401, 403):
            raise Failed(f"the server refused the proxy's credentials (HTTP {status})")
        if response.content_type == "application/json" and stream.about is not None:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > self._endpoint.max_bytes:
                    raise self._too_large()
            self._receive(bytes(body), stream)
        if status >= 300:
            raise Failed(f"the server answered with HTTP {status}")

    async def _read_events(self, response: aiohttp.ClientResponse, stream: _Stream) -> None:
        """Returns when the stream ends or breaks."""
        try:
            async with asyncio.timeout(None) as deadline:
                async for event in _events(response, self._endpoint.max_bytes):
                    stream.last_event = event.id or stream.last_event
                    if event.retry is not None:
                        stream.retry_seconds = min(event.retry / 1000, _MAX_RETRY_SECONDS)
                    if event.event == "message" and event.data:
                        self._receive(event.data.encode(), stream)
                    if stream.about is None or self.link.is_waiting_for(stream.about):
                        if self._room:
                            await self._room()
                    elif deadline.when() is None:
                        # A connection can be used again only if it is read to its end.
                        deadline.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)
        except httpx2.SSEError:
            raise self._too_large() from None
        except _BROKEN:
            return

    def _receive(self, data: bytes, stream: _Stream) -> None:
        data = self._endpoint.without_tokens(data, self.client_token)
        if self._initialize and headers.VERSION not in self._session:
            with contextlib.suppress(ValueError):
                version = field(fast_json.decode(data), "result", "protocolVersion")
                if isinstance(version, str):
                    self._session[headers.VERSION] = version
        self.link.receive(data, stream.about)

    async def _resume(self, stream: _Stream) -> None:
        """Asks for the rest of a request's stream, which the server may end early on purpose."""
        fruitless = 0
        while fruitless < _RESUMPTIONS and self.link.is_waiting_for(stream.about):
            await asyncio.sleep(stream.retry_seconds)
            last_event = stream.last_event
            if not await self._get(stream):
                return
            fruitless = fruitless + 1 if stream.last_event == last_event else 0

    async def _listen(self) -> None:
        """Reads the messages that belong to no request, for as long as the server offers them."""
        stream = _Stream()
        try:
            while await self._get(stream):
                await asyncio.sleep(max(stream.retry_seconds, _RETRY_SECONDS))
        except Failed as error:
            self.link.log(f"stopped reading the server's notifications: {error}")

    async def _get(self, stream: _Stream) -> bool:
        """Reads a stream. Returns whether it is worth asking for it again."""
        session = self._session
        position = {"Last-Event-ID": stream.last_event} if stream.last_event else {}
        with contextlib.suppress(*_BROKEN):
            async with self._request("GET", session | position) as response:
                if response.status != 200 or response.content_type != _EVENTS:
                    return response.status >= 500 or response.status == 409
                await self._read_events(response, stream)
        return True

    def _session_lost(self, session: dict[str, str]) -> None:
        if session is self._session:
            self._is_forgotten = True
            # A server that has restarted may have other tools.
            self.link.receive(fast_json.encode(messages.notification("tools/list_changed")))

    async def _start_again(self) -> None:
        """Repeats the client's handshake, which a client on stdio would never know to do."""
        assert self._initialize
        lost = self._session
        try:
            response = await self.link.ask("initialize", self._initialize.get("params", {}))
        except Failed:
            response = {}
        if "result" not in response:
            self._session = lost  # The next message finds it lost, and tries again.
            return
        notice = messages.notification("initialized")
        await self._deliver(notice, fast_json.encode(notice), None, after=None)

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, own_headers: dict[str, str], body: bytes | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async with await self._endpoint.request(
            method, own_headers, body, self.client_token
        ) as response:
            yield response

    def _too_large(self) -> Failed:
        return Failed(f"the server sent a message of over {self._endpoint.max_bytes:,} bytes")


def _events(response: aiohttp.ClientResponse, max_bytes: int) -> httpx2.EventSource:
    """aiohttp is the quicker client, but only httpx2 has a reader of events."""
    readable = httpx2.Response(
        200,
        headers={"Content-Type": _EVENTS},
        content=response.content.iter_any(),
        default_encoding="utf-8-sig",
        request=httpx2.Request("GET", ""),  # It is never sent. The reader's errors refer to one.
    )
    return httpx2.EventSource(readable, max_event_size=max_bytes)


def _describe(error: Exception) -> str:
    """An error's own text may quote the address or a header, and so a credential."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "the server's certificate is not trusted"
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return "the server cannot be reached"
    return f"the connection to the server failed ({type(error).__name__})"
