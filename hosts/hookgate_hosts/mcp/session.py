"""One MCP conversation between a client and a server, with its tool calls checked.

Messages come in and messages go out; stdio.py carries them. Every check is a task of its own, so
that none delays another. The server's response reaches the client only if it answers a request
that the server was sent.
"""

import asyncio
import contextlib
import dataclasses
import os
import uuid
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from hookgate import AsyncClient
from hookgate._protocol import strict_json
from hookgate.adapters.base.gate import rule_spelled
from hookgate.adapters.base.ruling import BEFORE, mcp_name, origin, tool_call, with_notes
from hookgate_hosts.mcp import messages, tasks
from hookgate_hosts.mcp.conversation import Conversation
from hookgate_hosts.mcp.elicitation import Approvals
from hookgate_hosts.mcp.ids import Ids
from hookgate_hosts.mcp.messages import Json, Rejected, field, is_id, text_result
from hookgate_hosts.mcp.results import Call, Results, has_output

Send = Callable[[Json | bytes], None]  # Bytes are a message that is passed on as it was written.

_REMEMBERED_TASKS = 4096
_HANDSHAKES = ("initialize", "server/discover")  # Their results have `instructions` for the model.


@dataclasses.dataclass
class _Request:
    """A request that the client waits on.

    `call` is the tool call, if the response is a tool's result. `server_id` is the id
    under which it went to the server, once it has.
    """

    message: Json
    call: Call | None = None
    server_id: object = None

    @property
    def gives_result(self) -> bool:
        """Whether its response may hold what a tool returned."""
        return self.call is not None or _is_about_tasks(self.message["method"])


class Session:
    """Decides what each side gets for each message from the other.

    `log` takes a note for the operator. The `checks` of each message run in the given task group.
    With `errors_only`, calls and good results pass: the client's own hook checks those.
    """

    def __init__(
        self,
        gate: AsyncClient,
        server_name: str,
        *,
        to_client: Send,
        to_server: Send,
        log: Callable[[str], None],
        errors_only: bool = False,
    ) -> None:
        self._gate = gate
        self._name = server_name
        self._send_to_client = to_client
        self._send_to_server = to_server
        self._log = log
        self._errors_only = errors_only
        self._origin = origin("mcp-proxy", str(uuid.uuid4()), os.getcwd())
        self._approvals = Approvals(to_client)
        self._requests: dict[object, _Request] = {}  # By the client's id.
        self._at_server: dict[object, _Request] = {}  # By the id that the server was given.
        self._ids = Ids()
        self._tasks: dict[str, Call] = {}  # The call behind each of the server's tasks, by its id.
        self._refused_tasks = tasks.RefusedTasks()
        self._results = Results(gate, errors_only=errors_only)
        self._conversation = Conversation(gate, self._origin)

    def from_client(self, line: bytes, checks: asyncio.TaskGroup) -> None:
        try:
            self._from_client(line, checks)
        except Rejected as rejected:
            self._send_to_client(rejected.response)

    def client_closed(self) -> None:
        """Refuses the calls that wait for a person, since no answer can come."""
        self._approvals.close()

    async def end(self) -> None:
        await self._conversation.end()

    def _from_client(self, line: bytes, checks: asyncio.TaskGroup) -> None:
        message = messages.read(line)
        method = message.get("method")
        id = message.get("id")
        if self._approvals.take(message):
            return
        if method == "initialize":
            self._approvals.capabilities = field(message, "params", "capabilities")
        elif method == "notifications/cancelled":
            self._send_to_server(self._cancel(message) or line)
            return
        if method is None or not is_id(id):
            self._send_to_server(line)
            return
        if id in self._requests:
            raise Rejected(messages.INVALID_REQUEST, f"the id {id!r} is already in flight")
        request = _Request(message)
        self._requests[id] = request
        if method == "tools/call":
            checks.create_task(self._check(request, self._before(request)))
            return
        with self._contained(request):
            own_answer = self._refused_tasks.answer(message) if _is_about_tasks(method) else None
            if own_answer is not None:
                self._to_client(request, own_answer)
                return
            if method == "tasks/result":
                request.call = self._task_call(message.get("params"))
            self._to_server(request, line)

    def _to_server(self, request: _Request, unchanged: Json | bytes) -> None:
        id = request.message["id"]
        server_id = self._ids.for_server(id, gives_result=request.gives_result)
        self._send_to_server(unchanged if server_id == id else request.message | {"id": server_id})
        request.server_id = server_id
        self._at_server[server_id] = request

    def _cancel(self, notice: Json) -> Json | None:
        """Forgets a cancelled call. Returns a new notice if the server knows another id."""
        id = field(notice, "params", "requestId")
        request = self._requests.get(id) if is_id(id) else None
        if request is None:
            return None
        if request.message["method"] == "tools/call":
            del self._requests[id]
            self._at_server.pop(request.server_id, None)
        if request.server_id in (id, None):
            return None
        return notice | {"params": notice["params"] | {"requestId": request.server_id}}

    def _is_wanted(self, request: _Request) -> bool:
        return self._requests.get(request.message["id"]) is request

    def _to_client(self, request: _Request | None, message: Json | bytes) -> None:
        """Sends the response to `request`, or a message that answers none."""
        if request is None:
            self._send_to_client(message)
        elif self._is_wanted(request):
            self._send_to_client(message)
            del self._requests[request.message["id"]]

    @contextlib.contextmanager
    def _contained(self, request: _Request | None) -> Iterator[None]:
        """An error fails only one message. Its text may quote the message, so it is only logged."""
        try:
            yield
        except Exception as error:
            if request is None:
                self._log(f"dropped a message from the server: {error!r:.200}")
                return
            problem = "the proxy could not handle this request or its response; its log says why"
            self._fail(request, error, problem)

    def _fail(self, request: _Request, cause: Exception, problem: str) -> None:
        id = request.message["id"]
        self._log(f"the request {id!r:.80} failed: {cause!r:.200}")
        self._to_client(request, messages.error_response(messages.INTERNAL_ERROR, problem, id))

    async def _check(self, request: _Request | None, check: Awaitable[None]) -> None:
        with self._contained(request):
            await check

    async def _before(self, request: _Request) -> None:
        """Checks a tool call, and then refuses it or sends it to the server."""
        message = request.message
        params = message["params"]
        call = self._call(params["name"], params.get("arguments") or {}, str(message["id"]))
        if self._errors_only:
            request.call = call
            if self._is_wanted(request):
                self._to_server(request, message)
            return
        await self._conversation.start()
        ruling = await rule_spelled(self._gate, BEFORE, call.payload)
        call.notes += ruling.notes
        if not self._is_wanted(request):
            return
        if ruling.refusal:
            result: Json | None = text_result(ruling.refusal, error=True)
        else:
            result = await self._approvals.result_if_not_approved(message, ruling)
        if result is not None:
            self._to_client(request, self._in_place_of_call(message, call, result))
        elif self._is_wanted(request):  # It may have been cancelled while a person was asked.
            if ruling.rewritten:
                params["arguments"] = ruling.value
                call.payload["parameters"] = ruling.value
            request.call = call
            self._to_server(request, message)

    def _in_place_of_call(self, request: Json, call: Call, result: Json) -> Json:
        """The response for a call that gave no result: a refusal, an error, or a question."""
        if result.get("isError"):
            notes = self._conversation.take_notes() + call.take_notes()
            result = text_result(with_notes(result["content"][0]["text"], notes), error=True)
            if tasks.wants_task(request):
                result = self._refused_tasks.create(result)
        return messages.response(request, tasks.related(result, request))

    def from_server(self, line: bytes, checks: asyncio.TaskGroup) -> None:
        text = line.decode(errors="replace").encode()
        try:
            parsed = strict_json.read_spelled(text)
        except strict_json.Unreadable as error:
            self._log(f"dropped a line from the server that is not JSON-RPC: {line[:200]!r}")
            request = self._at_server.pop(messages.answered_id(text), None)
            if request:
                problem = "the server's response is not valid JSON; the proxy's log says why"
                self._fail(request, error, problem)
            return
        for message in parsed if isinstance(parsed, list) else [parsed]:
            if messages.is_message(message):
                self._from_server(message, text if message is parsed else message, checks)
            else:
                self._log(f"dropped a line from the server that is not JSON-RPC: {line[:200]!r}")

    def _from_server(self, message: Json, raw: Json | bytes, checks: asyncio.TaskGroup) -> None:
        id = message.get("id")
        request = None
        if id is not None and ("result" in message or "error" in message):
            request = self._at_server.pop(id, None) if is_id(id) else None
            if request is None:
                self._log(f"dropped the server's response to {id!r:.80}, which nobody waits for")
                return
            if id != request.message["id"]:
                message["id"] = request.message["id"]
                raw = message
        with self._contained(request):
            method = str(request.message["method"] if request else message.get("method"))
            body: Any = message.get("result" if request else "params")
            if request and request.call:
                check = self._after(request, request.call, message)
            elif request and method == "tasks/list" and isinstance(field(body, "tasks"), list):
                check = self._after_task_list(request, message)
            elif _is_about_tasks(method) and has_output(body):
                check = self._after_task(request, body, message)
            elif request and method in _HANDSHAKES and body and not self._errors_only:
                check = self._after_handshake(request, message, raw)
            else:
                self._to_client(request, raw)
                return
            checks.create_task(self._check(request, check))

    async def _after_handshake(self, request: _Request, response: Json, raw: Json | bytes) -> None:
        """Adds the notes from session_start to the server's instructions."""
        await self._conversation.start()
        notes = self._conversation.take_notes()
        if notes:
            result = response["result"]
            result["instructions"] = with_notes(str(result.get("instructions") or ""), notes)
        self._to_client(request, response if notes else raw)

    async def _after(self, request: _Request, call: Call, response: Json) -> None:
        """Checks a tool's result or error, and sends the client what it may see."""
        result = response.get("result")
        if result is None:
            text = await self._results.error_replacement(call, response.get("error"))
            if text is not None:
                failure = text_result(text, error=True)
                response = self._in_place_of_call(request.message, call, failure)
        elif not self._is_final(call, result):
            # A quick task is over when it is announced.
            await self._results.check_task(call, field(result, "task") or result)
        else:
            call.notes[:0] = self._conversation.take_notes()  # A client need make no handshake.
            replacement = await self._results.replacement(call, result)
            if replacement:
                replacement = tasks.related(replacement, request.message)
                response = messages.response(request.message, replacement)
        self._to_client(request, response)

    async def _after_task(self, request: _Request | None, task: Json, message: Json) -> None:
        await self._results.check_task(self._task_call(task), task)
        self._to_client(request, message)

    async def _after_task_list(self, request: _Request, response: Json) -> None:
        for task in filter(has_output, response["result"]["tasks"]):
            await self._results.check_task(self._task_call(task), task)
        self._refused_tasks.add_to_list(request.message, response["result"])
        self._to_client(request, response)

    def _is_final(self, call: Call, result: Any) -> bool:
        """False for a question from the server, and for the handle of a task."""
        if field(result, "content") or field(result, "structuredContent") is not None:
            return True
        task_id = field(result, "task", "taskId") or field(result, "taskId")
        if task_id:
            self._tasks[str(task_id)] = call
            if len(self._tasks) > _REMEMBERED_TASKS:
                del self._tasks[next(iter(self._tasks))]
            return False
        return bool(field(result, "resultType") != "input_required")

    def _task_call(self, task: Any) -> Call:
        """A task may be older than this process. Its result is checked all the same."""
        return self._tasks.get(str(field(task, "taskId"))) or self._call("unknown", {}, None)

    def _call(self, tool: str, arguments: Json, call_id: str | None) -> Call:
        return Call(tool_call(mcp_name(self._name, tool), arguments, call_id) | self._origin)


def _is_about_tasks(method: str) -> bool:
    return "tasks" in method.split("/")
