"""POST /v1/emit/HOOK, on a Unix socket: for callers that cannot afford to load gRPC."""

import asyncio
import codecs
import math
from functools import partial

from aiohttp import web

from hookgate._protocol import fast_json
from hookgate._protocol.decision import Decision
from hookgate._protocol.errors import InvalidEvent
from hookgate_broker.config.credentials import Presented
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import Refusal
from hookgate_broker.server.http.listener import READ_SECONDS
from hookgate_broker.server.sessions import Sessions


def application(engine: Engine, sessions: Sessions) -> web.Application:
    app = web.Application()
    app.router.add_post("/v1/emit/{hook:.*}", partial(_emit, engine, sessions))
    app.router.add_post("/v1/wants/{hook}", partial(_wants, engine, sessions))
    app.router.add_route("*", "/{path:.*}", _not_found)
    return app


async def _emit(engine: Engine, sessions: Sessions, request: web.Request) -> web.Response:
    headers = request.headers
    limit = engine.registry.config.limits.payload_bytes
    try:
        # The peer is identified first, so that a stranger's body is never kept.
        presented = Presented(local=True, authorization=headers.get("Authorization"))
        host = sessions.name(presented, "host")
        timeout = _seconds(headers.get("Hookgate-Timeout"))
        payload = await _payload(request, limit)
        traceparent = headers.get("traceparent", "")
        decided = await engine.dispatcher.decide(
            host,
            request.match_info["hook"],
            payload,
            timeout=timeout,
            traceparent=traceparent if traceparent.isascii() else "",
        )
    except Refusal as refusal:
        return _failure(401 if refusal.status == "UNAUTHENTICATED" else 403, str(refusal))
    except web.HTTPRequestEntityTooLarge:
        return _failure(
            413, f"the payload is over the limit of {limit:,} bytes (limits.payload_bytes)"
        )
    except InvalidEvent as error:
        return _failure(400, str(error))
    return _reply(200, Decision(decided, payload)._to_spelled_dict())


async def _wants(engine: Engine, sessions: Sessions, request: web.Request) -> web.Response:
    """The same as a probe over gRPC."""
    presented = Presented(local=True, authorization=request.headers.get("Authorization"))
    try:
        sessions.name(presented, "host")
    except Refusal as refusal:
        return _failure(401 if refusal.status == "UNAUTHENTICATED" else 403, str(refusal))
    return _reply(200, {"wanted": engine.registry.snapshot.wants(request.match_info["hook"])})


async def _not_found(request: web.Request) -> web.Response:
    return _failure(404, "POST a payload to /v1/emit/HOOK")


async def _payload(request: web.Request, limit: int) -> bytes:
    announced = request.content_length or 0
    if announced > limit:
        raise web.HTTPRequestEntityTooLarge(limit, announced)
    try:
        async with asyncio.timeout(READ_SECONDS):
            body = await request.clone(client_max_size=limit).read()
    except TimeoutError:
        raise InvalidEvent(f"the payload did not arrive within {READ_SECONDS:g} s") from None
    return body.removeprefix(codecs.BOM_UTF8)


def _seconds(header: str | None) -> float:
    """The time that the host allows, or 0 if it leaves that to the broker."""
    if header is None:
        return 0
    try:
        seconds = float(header)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise InvalidEvent("Hookgate-Timeout must be a positive number of seconds")
    return seconds


def _failure(status: int, message: str) -> web.Response:
    return _reply(status, {"error": message})


def _reply(status: int, value: object) -> web.Response:
    body = fast_json.encode(value) + b"\n"
    response = web.Response(status=status, body=body, content_type="application/json")
    response.force_close()  # Each connection carries one event, so a client may read to its end.
    return response
