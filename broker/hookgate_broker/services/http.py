"""A small HTTP/1.1 server on h11, for the emit endpoint and for monitoring."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar

import h11

from hookgate import _json

_PATIENCE = 10.0  # For a request's head, for its body, and for the response to be read.
_MAX_CONNECTIONS = 1024

T = TypeVar("T")


class Response(NamedTuple):
    status: int
    body: bytes
    content_type: str = "application/json"


def failure(status: int, message: str) -> Response:
    return Response(status, _json.encode({"error": message}) + b"\n")


class TooLarge(Exception):
    """The body is over the limit that the route gave."""


class Request:
    def __init__(self, head: h11.Request, connection: "_Connection") -> None:
        self.method = head.method.decode()
        self.path = head.target.decode().partition("?")[0]
        self.headers = {name.decode(): value.decode("latin-1") for name, value in head.headers}
        self._connection = connection

    async def body(self, limit: int) -> bytes:
        """Read only on request, so that a route can refuse a stranger first."""
        if int(self.headers.get("content-length", 0)) > limit:
            raise TooLarge
        connection, body = self._connection, bytearray()
        if connection.h11.they_are_waiting_for_100_continue:
            connection.send(h11.InformationalResponse(status_code=100, headers=[]))
        async with asyncio.timeout(_PATIENCE):
            while isinstance(event := await connection.next_event(), h11.Data):
                body += event.data
                if len(body) > limit:
                    raise TooLarge
        return bytes(body)

    async def unless_closed(self, work: Awaitable[T]) -> T:
        """Waits for `work`, but cancels it if the peer hangs up. For after `body`."""
        task, closed = asyncio.ensure_future(work), asyncio.create_task(self._connection.closed())
        try:
            await asyncio.wait([task, closed], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise ConnectionResetError
            return task.result()
        finally:
            task.cancel()
            closed.cancel()
            await asyncio.wait([closed])


Route = Callable[[Request], Awaitable[Response]]


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.h11 = h11.Connection(h11.SERVER)
        self._reader, self._writer = reader, writer

    async def next_event(self) -> Any:
        while (event := self.h11.next_event()) is h11.NEED_DATA:
            self.h11.receive_data(await self._reader.read(1 << 18))
        return event

    async def closed(self) -> None:
        with contextlib.suppress(OSError):
            while await self._reader.read(1 << 18):
                pass

    def send(self, *events: h11.Event) -> None:
        self._writer.write(b"".join(self.h11.send(event) or b"" for event in events))

    async def serve(self, route: Route) -> None:
        """One request: the hook command makes no more, and a scraper loses nothing."""
        head = None
        try:
            async with asyncio.timeout(_PATIENCE):
                head = await self.next_event()
            if not isinstance(head, h11.Request):
                return
            status, body, content_type = await route(Request(head, self))
        except h11.RemoteProtocolError as error:
            status, body, content_type = failure(400, f"bad HTTP: {error}")
        headers = [
            ("content-type", content_type),
            ("content-length", str(len(body))),
            ("connection", "close"),
        ]
        response = h11.Response(
            status_code=status, headers=headers, reason=HTTPStatus(status).phrase
        )
        if isinstance(head, h11.Request) and head.method == b"HEAD":
            body = b""
        self.send(response, h11.Data(body), h11.EndOfMessage())
        self._writer.write_eof()
        async with asyncio.timeout(_PATIENCE):
            # Closing on an unread body would reset the connection, and lose the response.
            await self.closed()
            self._writer.close()
            await self._writer.wait_closed()


@contextlib.asynccontextmanager
async def serving(route: Route, listener: socket.socket) -> AsyncIterator[asyncio.Server]:
    tasks: set[asyncio.Task[None]] = set()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            if len(tasks) <= _MAX_CONNECTIONS:
                with contextlib.suppress(OSError, h11.ProtocolError):
                    await _Connection(reader, writer).serve(route)
        finally:
            writer.transport.abort()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.add(task := asyncio.create_task(serve(reader, writer)))
        task.add_done_callback(tasks.discard)

    server = await asyncio.start_server(accept, sock=listener, backlog=_MAX_CONNECTIONS)
    try:
        yield server
    finally:
        server.close()
        if tasks:
            await asyncio.wait(tasks, timeout=0.5)
        for task in tasks:
            task.cancel()
