"""The HTTP response to one of a client's requests: JSON, or a stream of events."""

import asyncio
import contextlib
from collections import deque

from aiohttp import web

from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.messages import META, Json, field

_KEEPALIVE_SECONDS = 15.0
_BACKLOG_BYTES = 8 << 20  # With more than this unread, only a response is still taken.
_EVENT_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",
}
# With no handshake, these errors have a status of their own.
_STATUS = {-32020: 400, -32021: 400, -32022: 400, -32601: 404}


class Exchange:
    """Collects the messages for one HTTP request, until a response ends it."""

    def __init__(self) -> None:
        self.is_over = False
        self.succeeded = False
        self._status = 200
        self._unwritten: deque[bytes] = deque()
        self._backlog = 0
        self._is_only_a_response = False
        self._news = asyncio.Event()

    def send(self, message: Json, raw: bytes | None = None) -> None:
        is_response = messages.is_response(message)
        if self.is_over or (self._backlog > _BACKLOG_BYTES and not is_response):
            return
        line = messages.encode(message, raw)
        self._is_only_a_response = is_response and not self._unwritten
        self._unwritten.append(line)
        self._backlog += len(line)
        self.is_over = is_response
        self.succeeded = "result" in message
        self._news.set()

    def end(self) -> None:
        """Ends it with no response."""
        self.is_over = True
        self._news.set()

    async def respond(self, request: web.Request, headers: dict[str, str]) -> web.StreamResponse:
        """Plain JSON if the response comes first and soon. Otherwise a stream."""
        await self._wait()
        if not self._is_only_a_response:
            return await self.stream(request, headers)
        body = self._unwritten.pop()
        return web.Response(
            body=body, status=self._status, headers=headers, content_type="application/json"
        )

    async def stream(self, request: web.Request, headers: dict[str, str]) -> web.StreamResponse:
        response = web.StreamResponse(headers=headers | _EVENT_HEADERS)
        with contextlib.suppress(ConnectionError):
            await response.prepare(request)
            await response.write(b":\n\n")
            while self._unwritten or not self.is_over:
                await self._wait()
                if not self._unwritten:
                    await response.write(b":\n\n")  # A comment keeps the connection open.
                    continue
                line = self._unwritten.popleft()
                self._backlog -= len(line)
                await response.write(b"event: message\ndata: %s\n\n" % line)
        return response

    async def _wait(self) -> None:
        if self._unwritten or self.is_over:
            return
        self._news.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_KEEPALIVE_SECONDS):
                await self._news.wait()


class StatelessExchange(Exchange):
    """For a request with no session, whose id and progress token another request may have too.

    The server gets `request`, which has `unique_id` for both. The client gets its own back.
    """

    def __init__(self, original: Json, unique_id: int) -> None:
        super().__init__()
        self._id = original["id"]
        self._progress_token = messages.progress_token(original)
        self.request: Json = original | {"id": unique_id}
        if self._progress_token is not None:
            self.request["params"]["_meta"]["progressToken"] = unique_id

    def send(self, message: Json, raw: bytes | None = None) -> None:
        if messages.is_request(message):
            return  # These revisions have no requests from the server.
        meta = field(message, "params", "_meta") or field(message, "result", "_meta")
        if field(meta, META + "subscriptionId") is not None:
            meta[META + "subscriptionId"] = self._id
        if field(message, "params", "progressToken") is not None:
            message["params"]["progressToken"] = self._progress_token
        if messages.is_response(message):
            message = message | {"id": self._id}
            code = field(message, "error", "code")
            self._status = _STATUS.get(code, 200) if isinstance(code, int) else 200
        super().send(message)
