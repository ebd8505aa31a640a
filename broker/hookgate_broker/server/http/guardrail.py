"""The endpoint that LiteLLM's generic guardrail posts to, on a TCP address of its own."""

import time
from typing import Any

from aiohttp import web

from hookgate._protocol import fast_json, strict_json
from hookgate._protocol.decision import Decision
from hookgate._protocol.errors import InvalidEvent
from hookgate.adapters.base.ruling import Ruling, cannot_check
from hookgate_broker.config.credentials import Presented
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import Refusal
from hookgate_broker.server.http.listener import read_body, reply
from hookgate_broker.server.sessions import Sessions
from hookgate_hosts.litellm.config import WHOLE_HEADER
from hookgate_hosts.litellm.guardrail import Guardrail, blocking

PATH = "/beta/litellm_basic_guardrail_api"


def application(engine: Engine, sessions: Sessions) -> web.Application:
    app = web.Application()
    app.router.add_post(PATH, _Endpoint(engine, sessions).post)
    return app


class _Endpoint:
    """Identifies the gateway and reads its posts. `Guardrail` decides on them.

    Any fault after that is answered with a block, since LiteLLM can be set to pass an HTTP error.
    """

    def __init__(self, engine: Engine, sessions: Sessions) -> None:
        self._engine = engine
        self._sessions = sessions
        self._guardrail = Guardrail()
        self._snapshot = engine.registry.snapshot
        self._bytes_held = 0

    async def post(self, request: web.Request) -> web.Response:
        token = request.headers.get("x-api-key")
        presented = Presented(local=False, authorization=f"Bearer {token}" if token else None)
        try:
            caller = self._sessions.name(presented, "host")
        except Refusal as refusal:
            status = 401 if refusal.status == "UNAUTHENTICATED" else 403
            return reply({"error": f"{refusal} (send it as x-api-key)"}, status)
        limits = self._engine.registry.config.limits
        limit = 2 * limits.payload_bytes  # LiteLLM sends each text twice.
        size = min(request.content_length or limit, limit)
        if self._bytes_held and self._bytes_held + size > limits.event_bytes:
            return _unchecked("too many bytes are in flight (limits.event_bytes)")
        self._bytes_held += size
        try:
            body = strict_json.read_spelled(await read_body(request, limit))
            return reply(await self._answer(caller, body, WHOLE_HEADER in request.headers))
        except web.HTTPRequestEntityTooLarge:
            return _unchecked(f"the post is over {limit:,} bytes (twice limits.payload_bytes)")
        except (InvalidEvent, strict_json.Unreadable) as error:
            return _unchecked(f"the post cannot be read: {error}")
        finally:
            self._bytes_held -= size

    async def _answer(self, caller: str, body: Any, is_whole: bool) -> dict[str, Any]:
        registry = self._engine.registry
        if registry.snapshot is not self._snapshot:  # Other plugins may decide otherwise.
            self._snapshot = registry.snapshot
            self._guardrail.results.forget_decisions()
        broker = _Broker(self._engine, caller)
        return await self._guardrail.answer(broker, body, may_be_streamed=not is_whole)


class _Broker:
    """The engine, as one post sees it. All of the post's asks share one wait for approvers."""

    def __init__(self, engine: Engine, caller: str) -> None:
        self.caller = caller
        self._engine = engine
        table = engine.registry.config.litellm
        self._wait_until = time.monotonic() + (table.wait if table else 0)

    async def wants(self, hook: str) -> bool:
        return self._engine.registry.snapshot.wants(hook)

    async def rule(self, hook: str, payload: dict[str, Any], can_ask: bool = False) -> Ruling:
        data = fast_json.encode(payload)
        wait = max(self._wait_until - time.monotonic(), 0)
        try:
            decided = await self._engine.waiting.decide(self.caller, hook, data, wait=wait)
        except InvalidEvent as error:
            return Ruling.unchecked(error)
        if not decided.rewritten:
            data = decided.payload = b"{}"  # It need not be parsed again.
        return Ruling.of(hook, Decision(decided, data)._to_spelled_dict())


def _unchecked(why: str) -> web.Response:
    return reply(blocking(cannot_check(why)))
