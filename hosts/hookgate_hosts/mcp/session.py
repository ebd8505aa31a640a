"""One MCP conversation between a client and a server, on any transport.

Messages come in and messages go out. Every check is a task of its own, so that none delays another.
"""

import asyncio
import contextlib
import dataclasses
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from hookgate import AsyncClient
from hookgate.adapters.base.ruling import cannot_rewrite
from hookgate_hosts.mcp import headers, messages, tasks
from hookgate_hosts.mcp.approvals import Approvals
from hookgate_hosts.mcp.catalog import Catalog, Listed
from hookgate_hosts.mcp.conversation import Conversation
from hookgate_hosts.mcp.elicitation import Question
from hookgate_hosts.mcp.jobs import Jobs
from hookgate_hosts.mcp.link import Link, Sent, Server
from hookgate_hosts.mcp.messages import CALL_TOOL, CALLS, Json, Rejected, Send, field, is_id
from hookgate_hosts.mcp.responses import SAMPLING, Responses
from hookgate_hosts.mcp.results import Call, Results
from hookgate_hosts.mcp.rulings import Withheld


@dataclasses.dataclass(frozen=True)
class Options:
    """What all of a proxy's sessions share.

    `log` takes a note for the operator. With `errors_only`, only failed calls are checked: the
    client's own hook checks the rest. `timeout` is for the server, and `wait` for an approver.
    """

    gate: AsyncClient
    server_name: str
    log: Callable[[str], None]
    errors_only: bool = False
    timeout: float | None = None
    wait: float | None = None


@dataclasses.dataclass(eq=False)
class _Request:
    """A request that the client waits on. `reply` takes its response, and what belongs to it."""

    message: Json
    reply: Send
    http_headers: headers.Headers
    began: float = dataclasses.field(default_factory=time.monotonic)
    call: Call | None = None  # Once plugins have seen it as a tool call.
    tool: Listed | None = None
    checking: asyncio.Task[None] | None = None  # Until it goes to the server.
    sent: Sent | None = None


class Session:
    """Decides what each side gets for each message from the other.

    `to_client` takes the messages that belong to no request. The server's transport feeds `link`.
    """

    def __init__(
        self, options: Options, server: Server, to_client: Send, conversation_id: str | None = None
    ) -> None:
        gate = options.gate
        self.link = Link(server, self._from_server, options.log, options.timeout)
        self._options = options
        self._to_client = to_client
        self._requests: dict[object, _Request] = {}  # By the client's id.
        self._call_checks = Jobs()
        self._response_checks = Jobs()
        conversation = Conversation(gate, options.server_name, conversation_id or str(uuid.uuid4()))
        self._conversation = conversation
        self._approvals = Approvals(gate, options.wait)
        self._catalog = Catalog(gate, conversation, self.link, errors_only=options.errors_only)
        results = Results(gate, errors_only=options.errors_only)
        self._responses = Responses(
            results, conversation, self._catalog, errors_only=options.errors_only
        )

    @property
    def open_requests(self) -> int:
        return len(self._requests)

    def from_client(
        self, message: Json, raw: bytes | None, reply: Send, http_headers: headers.Headers = ()
    ) -> None:
        """Takes a message that `messages.read` has accepted. Raises Rejected."""
        method = message.get("method")
        if self._approvals.elicitation.take_response(message):
            return
        if method == "notifications/cancelled":
            params = message.get("params")
            self.cancel(field(params, "requestId"), field(params, "reason"))
            return
        if method is None or not messages.is_request(message):
            self.link.server.send(message, raw)
            return
        id = message["id"]
        if id in self._requests:
            raise Rejected(messages.INVALID_REQUEST, f"the id {id!r} is already in flight")
        request = _Request(message, reply, http_headers)
        self._requests[id] = request
        if method == "initialize":
            self._approvals.elicitation.capabilities = field(message, "params", "capabilities")
        if method in CALLS and self._responses.is_checked(method):
            request.checking = self._call_checks.start(self._check(request, self._before))
            return
        with self._contained(request):
            is_about_tasks = tasks.is_about_tasks(method)
            own_answer = self._responses.refused_tasks.answer(message) if is_about_tasks else None
            if own_answer is None:
                self._to_server(request, raw)
            else:
                self._respond(request, own_answer)

    def cancel(self, id: object, reason: object = None) -> None:
        """A call that is still being checked never reaches the server. No response follows."""
        request = self._requests.pop(id, None) if is_id(id) else None
        if request and request.sent:
            self.link.cancel(request.sent, reason)
        elif request and request.checking:
            request.checking.cancel()

    async def client_closed(self) -> None:
        """Returns once each call has gone to the server or been refused. Nobody is waited for."""
        self._approvals.close()
        await self._call_checks.finish()

    async def server_closed(self, problem: str) -> None:
        """Returns once the client has been sent all that the server said."""
        self.link.close(problem)
        await self._response_checks.finish()

    async def end(self) -> None:
        for request in list(self._requests.values()):
            self.cancel(request.message["id"])
        self._response_checks.cancel()
        await self._conversation.end()

    async def _before(self, request: _Request) -> None:
        """Checks a call, and then sends it to the server. Raises Withheld."""
        message = request.message
        params = message["params"]
        is_tool = message["method"] == CALL_TOOL
        if not self._options.errors_only:
            await self._conversation.start()
        if is_tool:
            request.tool = await self._catalog.admit(message)
            if self._refuses_headers(request):
                return
        call = request.call = self._call_for(request)
        if not self._options.errors_only:
            try:
                rewritten = await self._approvals.decide(message, call, request.reply)
            except Question as question:
                self._respond(request, messages.response(message, question.result))
                return
            if rewritten is not None:
                call.payload["parameters"] = rewritten
                params.update({"arguments": rewritten} if is_tool else _read(message, rewritten))
        self._to_server(request)

    def _refuses_headers(self, request: _Request) -> bool:
        """A gateway in front may have trusted them, and the server gets only the proxy's own."""
        if not request.http_headers or not request.tool:
            return False
        schema = request.tool.definition.get("inputSchema")
        arguments = request.message["params"].get("arguments")
        name = headers.false_parameter(request.http_headers, schema, arguments)
        if name is None:
            return False
        self._catalog.changed()  # The client may know a newer schema.
        problem = f"the header {name} does not match the request"
        id = request.message["id"]
        self._respond(request, messages.error_response(messages.HEADER_MISMATCH, problem, id))
        return True

    def _call_for(self, request: _Request) -> Call:
        method = request.message["method"]
        params = request.message["params"]
        call_id = str(request.message["id"])
        if method != CALL_TOOL:
            return self._conversation.call(method, _read(request.message, params), call_id)
        context = {}
        if request.tool and self._catalog.is_watched:
            context = {"server": self._options.server_name, "definition": request.tool.definition}
        arguments = params.get("arguments") or {}
        return self._conversation.call(params["name"], arguments, call_id, **context)

    def _to_server(self, request: _Request, raw: bytes | None = None) -> None:
        checked = self._responses.is_checked(request.message["method"])
        on_response = partial(self._on_response, request, checked)
        request.sent = Sent(
            request.message, on_response, partial(self._fail, request), request.reply
        )
        schema = request.tool.definition.get("inputSchema") if request.tool else None
        self.link.request(request.sent, raw, checked=checked, schema=schema)

    def _on_response(
        self, request: _Request, checked: bool, message: Json, raw: bytes | None = None
    ) -> None:
        if checked:
            after = partial(self._after, response=message)
            self._response_checks.start(self._check(request, after))
            return
        with self._contained(request):
            self._respond(request, message, raw)

    async def _after(self, request: _Request, response: Json) -> None:
        call = request.call
        if field(response, "error", "code") == messages.HEADER_MISMATCH:
            self._catalog.changed()  # The schema from which the headers were made is out of date.
        checked = await self._responses.check(request.message, call, response, request.began)
        if call and call.was_approved and request.tool and request.tool.rewritten:
            # The approval may have changed what plugins let the client see of this tool.
            self._catalog.changed()
            if not messages.stateless(request.message):
                request.reply(messages.notification("tools/list_changed"))
        self._respond(request, checked)

    def _from_server(self, message: Json, raw: bytes | None, reply: Send | None) -> None:
        """Takes one of the server's notifications or requests."""
        method = str(message.get("method"))
        send = reply or self._to_client
        if method == "notifications/tools/list_changed":
            self._catalog.changed()
        if method == SAMPLING or tasks.is_about_tasks(method):
            self._response_checks.start(self._check_from_server(message, send))
            return
        with self._contained(None):
            send(message, raw)

    async def _check_from_server(self, message: Json, send: Send) -> None:
        with self._contained(None):
            try:
                if message["method"] == SAMPLING:
                    await self._responses.check_sampling(message)
                else:
                    await self._responses.check_task(message.get("params"))
            except Withheld:
                if messages.is_request(message):
                    problem = "this request was not passed to the client"
                    refusal = messages.error_response(
                        messages.INTERNAL_ERROR, problem, message["id"]
                    )
                    self.link.server.send(refusal)
                return
            send(message)

    def _respond(self, request: _Request, response: Json, raw: bytes | None = None) -> None:
        """Does nothing if the request has been cancelled."""
        id = request.message["id"]
        if self._requests.get(id) is request:
            request.reply(response, raw)
            del self._requests[id]

    def _fail(self, request: _Request, problem: str) -> None:
        id = request.message["id"]
        self._respond(request, messages.error_response(messages.INTERNAL_ERROR, problem, id))

    async def _check(self, request: _Request, step: Callable[[_Request], Awaitable[None]]) -> None:
        with self._contained(request):
            try:
                await step(request)
            except Withheld as withheld:
                refusal = self._responses.refusal(request.message, str(withheld), request.call)
                self._respond(request, refusal)

    @contextlib.contextmanager
    def _contained(self, request: _Request | None) -> Iterator[None]:
        """An error fails only one message. Its text may quote the message, so it is only logged."""
        try:
            yield
        except Exception as error:
            if request is None:
                self._options.log(f"dropped a message from the server: {error!r:.200}")
                return
            self._options.log(f"the request {request.message['id']!r:.80} failed: {error!r:.200}")
            problem = "the proxy could not handle this request or its response; its log says why"
            self._fail(request, problem)


def _read(request: Json, values: Json) -> Json:
    """The parameters of a read of a resource or a prompt, out of `values`."""
    target = CALLS[request["method"]]
    if not isinstance(values.get(target), str):
        raise Withheld(cannot_rewrite(f"{request['method']} needs a `{target}`"))
    if request["method"] == messages.READ_RESOURCE:
        return {target: values[target]}
    return {target: values[target], "arguments": values.get("arguments") or {}}
