"""The JSON interface of the console's pages. Each route does what one gRPC method does."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import Any, Literal, TypeVar

import msgspec
from aiohttp import web

from hookgate.v1 import approval_pb2, history_pb2
from hookgate_broker.approvals import encode
from hookgate_broker.approvals.model import Approval
from hookgate_broker.config.credentials import Identity
from hookgate_broker.errors import Refusal
from hookgate_broker.history.history import History
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.message_json import to_json
from hookgate_broker.server.console import live
from hookgate_broker.server.console.logins import Logins, login_kinds
from hookgate_broker.server.console.query import from_query
from hookgate_broker.server.http.listener import READ_SECONDS, reply
from hookgate_broker.telemetry import status

T = TypeVar("T")
Json = dict[str, Any]
Route = Callable[[web.Request, Identity], Awaitable[Json]]

_READERS = ("approver", "admin")
_LED_UP_TO = 10


class _Form(msgspec.Struct, forbid_unknown_fields=True):
    """The body of a POST."""


class _LoginForm(_Form):
    """A person's name and passphrase, or else a token."""

    name: str = ""
    passphrase: str = ""
    token: str = ""


class _AnswerForm(_Form):
    """An answer to the approval that was shown."""

    id: str
    digest: str
    choice: Literal["approve", "grant", "deny"]
    comment: str = ""


class _RevokeForm(_Form):
    """The grant to end."""

    id: str


class _PluginForm(_Form):
    """An action on a plugin."""

    id: str
    action: Literal["restart", "disable", "enable"]


class Api:
    """The routes under /api. Only those of the login are open to a stranger."""

    def __init__(self, control: Control, history: History, logins: Logins) -> None:
        self._control = control
        self._history = history
        self._logins = logins
        self._inbox = control.engine.approvals
        self._version = version("hookgate")

    def routes(self) -> list[web.RouteDef]:
        reads: dict[str, Route] = {
            "session": self._session,
            "decisions": self._decisions,
            "decision": self._decision,
            "conversation": self._conversation,
            "choices": self._choices,
            "rules": self._rules,
            "status": self._status,
            "approvals": self._approvals,
            "approval": self._approval,
            "grants": self._grants,
        }
        return [
            web.get("/api/login", self._login_kinds),
            web.post("/api/login", self._log_in),
            web.get("/api/live", self._live, allow_head=False),
            *(web.get(f"/api/{name}", self._for(_READERS, read)) for name, read in reads.items()),
            web.post("/api/logout", self._log_out),
            web.post("/api/answer", self._for(("approver",), self._answer)),
            web.post("/api/revoke", self._for(("approver",), self._revoke)),
            web.post("/api/plugin", self._for(("admin",), self._change_plugin)),
        ]

    def _for(self, roles: tuple[str, ...], route: Route) -> Any:
        async def handle(request: web.Request) -> web.Response:
            identity = self._logins.identify(_token(request))
            if identity.role not in roles:
                raise Refusal("PERMISSION_DENIED", f"only an {roles[0]} may do this")
            if request.method == "POST":
                # A body may come slowly, and a reload may take the credential away meanwhile.
                await _body(request)
                self._logins.identify(_token(request))
                if self._logins.is_read_only(_token(request)):
                    raise Refusal("UNAUTHENTICATED", "sign in again to make a change")
            return reply(await route(request, identity))

        return handle

    async def _login_kinds(self, request: web.Request) -> web.Response:
        return reply(login_kinds(self._control.engine.registry.config)._asdict())

    async def _log_in(self, request: web.Request) -> web.Response:
        form = await _form(request, _LoginForm)
        if bool(form.name) == bool(form.token):
            raise Refusal("INVALID_ARGUMENT", "give a name and a passphrase, or else a token")
        tokens = await self._logins.log_in(form.name, form.token or form.passphrase)
        return reply(tokens._asdict())

    async def _log_out(self, request: web.Request) -> web.Response:
        self._logins.log_out(_token(request))
        return reply({})

    async def _session(self, request: web.Request, identity: Identity) -> Json:
        who = {"name": identity.name, "role": identity.role}
        read_only = self._logins.is_read_only(_token(request))
        return {**who, "read_only": read_only, "version": self._version, "now": time.time()}

    async def _live(self, request: web.Request) -> web.StreamResponse:
        check_login = partial(self._logins.identify, _token(request))
        check_login()
        return await live.stream(request, self._history, self._inbox, check_login)

    async def _decisions(self, request: web.Request, identity: Identity) -> Json:
        asked = from_query(history_pb2.ListDecisionsRequest, request.query.items())
        return to_json(await self._history.list_decisions(asked))

    async def _decision(self, request: web.Request, identity: Identity) -> Json:
        asked = from_query(history_pb2.GetDecisionRequest, request.query.items())
        return to_json((await self._history.get_decision(asked)).decision)

    async def _conversation(self, request: web.Request, identity: Identity) -> Json:
        asked = from_query(history_pb2.GetConversationRequest, request.query.items())
        return to_json(await self._history.get_conversation(asked))

    async def _choices(self, request: web.Request, identity: Identity) -> Json:
        return to_json(await self._history.list_choices())

    async def _rules(self, request: web.Request, identity: Identity) -> Json:
        asked = from_query(history_pb2.ReportRequest, request.query.items())
        return to_json(await self._history.report(asked))

    async def _status(self, request: web.Request, identity: Identity) -> Json:
        return to_json(await status.describe(self._control))

    async def _change_plugin(self, request: web.Request, identity: Identity) -> Json:
        form = await _form(request, _PluginForm)
        await self._control.change(identity.name, form.action, form.id)
        return {}

    async def _approvals(self, request: web.Request, identity: Identity) -> Json:
        asked = from_query(approval_pb2.ListApprovalsRequest, request.query.items())
        page = await self._inbox.list(asked.closed, asked.limit, asked.offset)
        approvals = [self._card(approval, identity) for approval in page.approvals]
        return {"approvals": approvals, "total": page.total, "now": time.time()}

    async def _approval(self, request: web.Request, identity: Identity) -> Json:
        asked = from_query(approval_pb2.GetApprovalRequest, request.query.items())
        shown = await self._inbox.get(asked.id)
        return {
            "approval": self._card(shown.approval, identity),
            "payload": shown.payload.decode(),
            "original_payload": shown.original.decode(),
            "led_up_to": await self._led_up_to(shown.approval),
            "now": time.time(),
        }

    async def _led_up_to(self, approval: Approval) -> list[Json]:
        """Empty if the history cannot be read, since the call can be judged without it."""
        if not approval.conversation:
            return []
        asked = history_pb2.ListDecisionsRequest(
            caller=approval.caller,
            conversation=approval.conversation,
            until=f"{approval.opened_at:.6f}",
            limit=_LED_UP_TO + 1,
        )
        try:
            page = await self._history.list_decisions(asked)
        except Refusal:
            return []
        earlier = [each for each in page.decisions if each.event_id != approval.event_id]
        return [to_json(each) for each in earlier[:_LED_UP_TO]]

    async def _answer(self, request: web.Request, identity: Identity) -> Json:
        form = await _form(request, _AnswerForm)
        approval = await self._inbox.answer(
            form.id, form.digest, identity.name, form.choice, form.comment
        )
        return {"approval": self._card(approval, identity)}

    async def _grants(self, request: web.Request, identity: Identity) -> Json:
        return {"grants": [to_json(encode.grant(grant)) for grant in await self._inbox.grants()]}

    async def _revoke(self, request: web.Request, identity: Identity) -> Json:
        form = await _form(request, _RevokeForm)
        await self._inbox.revoke(form.id, identity.name)
        return {}

    def _card(self, approval: Approval, identity: Identity) -> Json:
        is_approver = identity.role == "approver"
        can_answer = is_approver and self._inbox.may_answer(approval, identity.name)
        return {**to_json(encode.approval(approval)), "can_answer": can_answer}


def _token(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


async def _body(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(READ_SECONDS):
            return await request.read()
    except TimeoutError:
        raise Refusal("INVALID_ARGUMENT", "the request's body did not arrive in time") from None


async def _form(request: web.Request, kind: type[T]) -> T:
    # Another site's page cannot send this type without asking first, and is never given leave.
    if request.content_type != "application/json":
        raise Refusal("INVALID_ARGUMENT", "send the body as application/json")
    try:
        return msgspec.json.decode(await _body(request), type=kind)
    except (ValueError, RecursionError) as error:
        raise Refusal("INVALID_ARGUMENT", f"the body cannot be used: {error}") from None
