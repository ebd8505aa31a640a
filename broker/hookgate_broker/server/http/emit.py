"""The host service over HTTP, on a Unix socket: for callers that cannot afford to load gRPC."""

import math
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
from aiohttp import web

from hookgate._protocol import fast_json, strict_json
from hookgate._protocol.decision import Decision
from hookgate._protocol.errors import InvalidEvent
from hookgate.v1 import event_pb2
from hookgate_broker.approvals.encode import host_answer_record
from hookgate_broker.config.credentials import Presented
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import Refusal
from hookgate_broker.journal.records import one_line
from hookgate_broker.server.http.listener import read_body
from hookgate_broker.server.sessions import Sessions

Endpoint = Callable[[Engine, str, web.Request], Awaitable[object]]

_HTTP_STATUSES = {"UNAUTHENTICATED": 401, "NOT_FOUND": 404, "UNAVAILABLE": 503}


class _HostAnswer(msgspec.Struct):
    """The fields of the proto's ReportAnswerRequest."""

    event_id: str
    approved: bool
    conversation: str | None = None


def application(engine: Engine, sessions: Sessions) -> web.Application:
    app = web.Application()
    endpoints: dict[str, Endpoint] = {
        "/v1/emit/{hook:.*}": _emit,
        "/v1/wants/{hook}": _wants,
        "/v1/wait/{id}": _wait,
        "/v1/report-answer": _report_answer,
    }
    for path, endpoint in endpoints.items():
        app.router.add_post(path, partial(_serve, engine, sessions, endpoint))
    app.router.add_route("*", "/{path:.*}", _not_found)
    return app


async def _serve(
    engine: Engine, sessions: Sessions, endpoint: Endpoint, request: web.Request
) -> web.Response:
    limit = engine.registry.config.limits.payload_bytes
    try:
        # The peer is identified first, so that a stranger's body is never kept.
        presented = Presented(local=True, authorization=request.headers.get("Authorization"))
        reply = await endpoint(engine, sessions.name(presented, "host"), request)
        if "Hookgate-Wait" in request.headers:
            sessions.identify(presented, "host")  # A reload may have removed it meanwhile.
    except Refusal as refusal:
        return _failure(_HTTP_STATUSES.get(refusal.status, 403), str(refusal))
    except web.HTTPRequestEntityTooLarge:
        return _failure(
            413, f"the payload is over the limit of {limit:,} bytes (limits.payload_bytes)"
        )
    except InvalidEvent as error:
        return _failure(400, str(error))
    return _reply(200, reply)


async def _emit(engine: Engine, host: str, request: web.Request) -> object:
    timeout = _timeout(request)
    wait = _time_to_wait(request)
    payload = await read_body(request, engine.registry.config.limits.payload_bytes)
    decided = await engine.waiting.decide(
        host,
        request.match_info["hook"],
        payload,
        timeout=timeout,
        traceparent=_traceparent(request),
        wait=wait,
    )
    is_minimal = request.headers.get("Prefer") == "return=minimal"
    return _as_json(decided, is_minimal)


async def _wants(engine: Engine, host: str, request: web.Request) -> object:
    """The same as a probe over gRPC."""
    return {"wanted": engine.registry.snapshot.wants(request.match_info["hook"])}


async def _wait(engine: Engine, host: str, request: web.Request) -> object:
    decided = await engine.waiting.wait(
        host,
        request.match_info["id"],
        seconds=_time_to_wait(request) or 0,
        timeout=_timeout(request),
        traceparent=_traceparent(request),
    )
    return _as_json(decided)


def _as_json(decided: event_pb2.Decision, is_minimal: bool = False) -> object:
    """The broker has checked the payload and the answer, so they are passed on unparsed.

    A minimal reply leaves out a payload that is just as the host sent it.
    """
    decision = Decision(decided, b"{}")
    payload = {} if is_minimal and not decision.rewritten else one_line(decision.payload_bytes)
    return decision._to_dict(payload, one_line(decided.answer or b"null"))


async def _report_answer(engine: Engine, host: str, request: web.Request) -> object:
    body = await read_body(request, engine.registry.config.limits.payload_bytes)
    try:
        answer = msgspec.convert(strict_json.read(body), _HostAnswer)
    except (strict_json.Unreadable, msgspec.ValidationError) as error:
        raise InvalidEvent(f"the body is not an answer: {error}") from None
    record = host_answer_record(host, answer.event_id, answer.approved, answer.conversation or "")
    engine.journal.add(record)
    return {}


async def _not_found(request: web.Request) -> web.Response:
    return _failure(404, "POST a payload to /v1/emit/HOOK")


def _traceparent(request: web.Request) -> str:
    traceparent = request.headers.get("traceparent", "")
    return traceparent if traceparent.isascii() else ""


def _timeout(request: web.Request) -> float:
    """The time that the host allows, or 0 if it leaves that to the broker."""
    header = request.headers.get("Hookgate-Timeout")
    if header is None:
        return 0
    if not 0 < _number(header) < math.inf:
        raise InvalidEvent("Hookgate-Timeout must be a positive number of seconds")
    return float(header)


def _time_to_wait(request: web.Request) -> float | None:
    header = request.headers.get("Hookgate-Wait")
    if header is None:
        return None
    if not 0 <= _number(header) < math.inf:
        raise InvalidEvent("Hookgate-Wait must be a number of seconds, 0 or more")
    return float(header)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _failure(status: int, message: str) -> web.Response:
    return _reply(status, {"error": message})


def _reply(status: int, value: object) -> web.Response:
    body = fast_json.encode(value) + b"\n"
    response = web.Response(status=status, body=body, content_type="application/json")
    response.force_close()  # Each connection carries one event, so a client may read to its end.
    return response
