"""Serves an aiohttp application, with the limits that all of the broker's HTTP listeners have.

aiohttp is slow to import, so only a broker that is starting imports this module and its users.
"""

import asyncio
import codecs
import contextlib
import logging
import socket
import ssl
from collections.abc import AsyncIterator
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError, HttpVersion11, RawRequestMessage

from hookgate._protocol import fast_json
from hookgate._protocol.errors import InvalidEvent

READ_SECONDS = 10.0  # The time that a peer gets to send a request's head, and again its body.
_SHUTDOWN_SECONDS = 0.5
_MAX_CONNECTIONS = 1024


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A malformed request gets a 400. Its text, which may hold a token, stays out of the log."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError)


_log = logging.getLogger("hookgate.http")
_log.addFilter(_is_our_fault)


async def read_body(request: web.Request, limit: int) -> bytes:
    announced = request.content_length or 0
    if announced > limit:
        raise web.HTTPRequestEntityTooLarge(limit, announced)
    try:
        async with asyncio.timeout(READ_SECONDS):
            body = await request.clone(client_max_size=limit).read()
    except TimeoutError:
        raise InvalidEvent(f"the payload did not arrive within {READ_SECONDS:g} s") from None
    return body.removeprefix(codecs.BOM_UTF8)


def reply(value: object, status: int = 200) -> web.Response:
    body = fast_json.encode(value)
    return web.Response(status=status, body=body, content_type="application/json")


class _Refuse(asyncio.Protocol):
    """Closes a connection at once, so that idle peers cannot use up the broker's descriptors."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


def _answer_as_http_1_1(server: web.Server) -> None:
    """aiohttp repeats a request's version, but clients that send 1.0 look for "HTTP/1.1 200"."""
    make_request = server.request_factory

    def make_1_1_request(message: RawRequestMessage, *rest: Any) -> web.BaseRequest:
        return make_request(message._replace(version=HttpVersion11), *rest)

    server.request_factory = make_1_1_request


@contextlib.asynccontextmanager
async def serving(
    app: web.Application, listener: socket.socket, tls: ssl.SSLContext | None = None
) -> AsyncIterator[asyncio.Server]:
    """Closing the server that this yields stops new connections. Open ones end with the `with`."""
    runner = web.AppRunner(
        app,
        handler_cancellation=True,  # A peer that hangs up frees its event.
        keepalive_timeout=READ_SECONDS,
        shutdown_timeout=_SHUTDOWN_SECONDS,
        auto_decompress=False,
        access_log=None,
        logger=_log,
    )
    await runner.setup()
    protocols = runner.server
    assert protocols
    _answer_as_http_1_1(protocols)

    def accept() -> asyncio.Protocol:
        if len(protocols.connections) >= _MAX_CONNECTIONS:
            return _Refuse()
        return protocols()

    loop = asyncio.get_running_loop()
    server = await loop.create_server(
        accept,
        sock=listener,
        backlog=_MAX_CONNECTIONS,
        ssl=tls,
        ssl_handshake_timeout=READ_SECONDS if tls else None,
    )
    try:
        yield server
    finally:
        server.close()
        await runner.cleanup()
