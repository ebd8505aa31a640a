"""Serves MCP's Streamable HTTP to many clients, at /mcp.

A client with a handshake gets a session id from `initialize`. With no handshake, MCP has no
sessions: the requests that carry one token share a session, unless a header tells them apart.
"""

import asyncio
import secrets
import time
import uuid

from aiohttp import web

from hookgate._protocol import fast_json
from hookgate_hosts.mcp import headers, messages
from hookgate_hosts.mcp.access import Access, Refused
from hookgate_hosts.mcp.clients import HttpSession, Key, Sessions
from hookgate_hosts.mcp.exchange import Exchange, StatelessExchange
from hookgate_hosts.mcp.messages import Json, Rejected, field, is_id
from hookgate_hosts.mcp.remote import RemoteServer

PATH = "/mcp"
_SERVER_TOKEN = "Hookgate-Server-Token"
_CONVERSATION = "Hookgate-Conversation"
_MAX_OPEN_REQUESTS = 256  # In one session.
_READ_SECONDS = 60.0


class Listener:
    """`takes_tokens` says that clients supply the remote server's credential."""

    def __init__(
        self, access: Access, sessions: Sessions, max_bytes: int, *, takes_tokens: bool
    ) -> None:
        self._access = access
        self._sessions = sessions
        self._max_bytes = max_bytes
        self._takes_tokens = takes_tokens

    def application(self) -> web.Application:
        app = web.Application(client_max_size=self._max_bytes + 1)
        app.router.add_route("*", PATH, self._serve)
        return app

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        try:
            client = self._access.identify(request)
            if request.method == "POST":
                return await self._post(request, client)
            if request.method not in ("GET", "DELETE") or headers.SESSION not in request.headers:
                raise Refused(405, "send a POST; GET and DELETE are for a session")
            key, held = self._named_session(request, client)
            if request.method == "GET":
                return await _standing_stream(request, held)
            self._sessions.end(key)
            return web.Response()
        except Rejected as rejected:
            return _json(400, rejected.response)
        except Refused as refused:
            error = messages.error_response(messages.INVALID_REQUEST, str(refused), None)
            response = _json(refused.status, error)
            if refused.status == 401:
                response.headers["WWW-Authenticate"] = "Bearer"
            return response

    async def _post(self, request: web.Request, client: str) -> web.StreamResponse:
        body = await self._body(request)
        message = messages.read(body)
        if message.get("method") == "initialize" and messages.is_request(message):
            return await self._initialize(request, client, message, body)
        if messages.stateless(message) and messages.is_request(message):
            _check_mirrored(request, message)
            held = await self._stateless_session(request, client)
            exchange = StatelessExchange(message, next(held.unique_ids))
            try:
                return await self._relay(request, held, exchange.request, None, exchange)
            finally:
                # Hanging up is how these clients cancel.
                held.session.cancel(exchange.request["id"])
        if messages.stateless(message):
            return web.Response(status=202)  # No notification is defined for these revisions.
        _, held = self._named_session(request, client)
        return await self._relay(request, held, message, body, Exchange())

    async def _initialize(
        self, request: web.Request, client: str, message: Json, body: bytes
    ) -> web.StreamResponse:
        key = Key(client, secrets.token_hex(24))
        held = await self._sessions.open(key)
        exchange = Exchange()
        try:
            return await self._relay(
                request, held, message, body, exchange, {headers.SESSION: key.name}
            )
        finally:
            if not exchange.succeeded:
                self._sessions.end(key)

    async def _relay(
        self,
        request: web.Request,
        held: HttpSession,
        message: Json,
        raw: bytes | None,
        exchange: Exchange,
        response_headers: dict[str, str] | None = None,
    ) -> web.StreamResponse:
        is_request = messages.is_request(message)
        if is_request and held.session.open_requests >= _MAX_OPEN_REQUESTS:
            raise Refused(429, f"a session may have {_MAX_OPEN_REQUESTS} requests open at once")
        if self._takes_tokens and isinstance(held.server, RemoteServer):
            held.server.client_token = request.headers.get(_SERVER_TOKEN)
        held.users += 1
        try:
            await _wait_for_room(held)
            mirrored = list(request.headers.items()) if messages.stateless(message) else []
            held.session.from_client(message, raw, exchange.send, mirrored)
            if not is_request:
                _end_if_cancelled(held, message)
                return web.Response(status=202)
            held.exchanges[message["id"]] = exchange
            return await exchange.respond(request, response_headers or {})
        finally:
            exchange.end()
            if is_request and held.exchanges.get(message["id"]) is exchange:
                del held.exchanges[message["id"]]
            held.users -= 1
            held.last_used = time.monotonic()

    async def _body(self, request: web.Request) -> bytes:
        if request.content_type != "application/json":
            raise Refused(415, "send application/json")
        too_large = Refused(413, f"a message may have {self._max_bytes:,} bytes; see --max-bytes")
        if (request.content_length or 0) > self._max_bytes:
            raise too_large
        try:
            async with asyncio.timeout(_READ_SECONDS):
                return await request.read()
        except web.HTTPRequestEntityTooLarge:
            raise too_large from None
        except TimeoutError:
            raise Refused(408, "the request's body did not arrive in time") from None

    def _named_session(self, request: web.Request, client: str) -> tuple[Key, HttpSession]:
        if headers.SESSION not in request.headers:
            raise Refused(400, f"begin with initialize, and then send its {headers.SESSION}")
        key = Key(client, request.headers[headers.SESSION])
        held = self._sessions.find(key)
        if held is None:
            raise Refused(404, "there is no such session; begin again with initialize")
        return key, held

    async def _stateless_session(self, request: web.Request, client: str) -> HttpSession:
        """Its conversation outlasts it, so that a pause or a restart clears no label or count."""
        conversation = f"{client} {request.headers.get(_CONVERSATION, '')!a}"
        server_token = request.headers.get(_SERVER_TOKEN, "") if self._takes_tokens else ""
        key = Key(client, f"{conversation} {server_token!a}", stateless=True)
        held = self._sessions.find(key)
        return held or await self._sessions.open(
            key, str(uuid.uuid5(uuid.NAMESPACE_OID, conversation))
        )


async def _wait_for_room(held: HttpSession) -> None:
    try:
        async with asyncio.timeout(_READ_SECONDS):
            await held.server.room()
    except TimeoutError:
        raise Refused(503, "the server has stopped taking messages") from None


async def _standing_stream(request: web.Request, held: HttpSession) -> web.StreamResponse:
    """A session has one. A new one takes the place of the old, whose client may have vanished."""
    if held.standing_stream:
        held.standing_stream.end()
    exchange = held.standing_stream = Exchange()
    try:
        return await exchange.stream(request, {})
    finally:
        held.last_used = time.monotonic()
        if held.standing_stream is exchange:
            held.standing_stream = None


def _end_if_cancelled(held: HttpSession, notice: Json) -> None:
    id = field(notice, "params", "requestId")
    if notice.get("method") == "notifications/cancelled" and is_id(id) and id in held.exchanges:
        held.exchanges[id].end()


def _check_mirrored(request: web.Request, message: Json) -> None:
    """A gateway in front of the proxy may have trusted these headers. Raises Rejected."""
    for name, expected in headers.mirrored(message).items():
        values = request.headers.getall(name, ())
        if not values and message["method"].startswith("tasks/"):
            continue  # Tasks are an extension, whose header not every client sends.
        try:
            matches = list(map(headers.decode, values)) == [headers.decode(expected)]
        except ValueError:
            matches = False
        if not matches:
            problem = f"the header {name} does not match the request"
            raise Rejected(messages.HEADER_MISMATCH, problem, message["id"])


def _json(status: int, message: Json) -> web.Response:
    return web.Response(
        status=status, body=fast_json.encode(message), content_type="application/json"
    )
