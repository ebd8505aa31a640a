"""Sits between an MCP client and a stdio server.

A thread reads each side, and every check gets a thread of its own, so that none delays another.
The server's response reaches the client only if it answers a request that the server was sent.
"""

import contextlib
import dataclasses
import json
import os
import sys
import threading
import uuid
from collections.abc import Callable
from typing import IO, Any

from hookgate import _json
from hookgate.adapters._gate import Gate
from hookgate.adapters._ruling import AFTER, BEFORE, cannot_rewrite, mcp_name, origin, tool_call
from hookgate.adapters.mcp import messages
from hookgate.adapters.mcp.approvals import Approvals
from hookgate.adapters.mcp.messages import Json, Rejected, field, is_id, text_result

_REMEMBERED_TASKS = 4096


class Outlet:
    """Whole lines to one side, from any thread. A side that has gone is noticed by its reader."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.lock = threading.RLock()

    def send(self, message: Json | bytes) -> None:
        # In valid JSON a carriage return is only white space, but some readers end a line there.
        line = message.replace(b"\r", b"") if isinstance(message, bytes) else _json.encode(message)
        with self.lock, contextlib.suppress(OSError, ValueError):
            self._file.write(line + b"\n")
            self._file.flush()

    def close(self) -> None:
        with self.lock, contextlib.suppress(OSError):
            self._file.close()


@dataclasses.dataclass
class _Request:
    """`call` is the event's payload, if the response is a tool's result."""

    message: Json
    call: Json | None = None
    forwarded: bool = True


class Proxy:
    def __init__(self, gate: Gate, server_name: str, client: Outlet, server: Outlet) -> None:
        self._gate, self._name, self._client, self._server = gate, server_name, client, server
        self._origin = origin("mcp-proxy", str(uuid.uuid4()), os.getcwd())
        self._approvals = Approvals(client.send)
        self._requests: dict[object, _Request] = {}
        self._tasks: dict[str, Json] = {}
        self._tasks_lock = threading.Lock()

    def read_client(self, lines: IO[bytes]) -> None:
        """Until the client hangs up. Then passes that on."""
        checks = _Threads()
        try:
            for line in filter(None, map(_trimmed, lines)):
                try:
                    self._from_client(line, checks)
                except Rejected as rejected:
                    self._client.send(rejected.response)
        finally:
            self._approvals.close()
            checks.join()
            self._server.close()

    def read_server(self, lines: IO[bytes]) -> None:
        """Until the server hangs up, and its last results are checked."""
        checks = _Threads()
        for line in filter(None, map(_trimmed, lines)):
            try:
                parsed = json.loads(line.decode(errors="replace"))
            except (ValueError, RecursionError):
                parsed = None
            for message in parsed if isinstance(parsed, list) else [parsed]:
                if isinstance(message, dict):
                    self._from_server(message, line if message is parsed else message, checks)
                else:
                    _log(f"dropped a line from the server that is not JSON-RPC: {line[:200]!r}")
        checks.join()

    def _from_client(self, line: bytes, checks: "_Threads") -> None:
        message = messages.read(line)
        method, id = message.get("method"), message.get("id")
        if self._approvals.take(message):
            return
        if method == "initialize":
            self._approvals.capabilities = field(message, "params", "capabilities")
        elif method == "notifications/cancelled":
            self._cancel(field(message, "params", "requestId"))
        if method is not None and is_id(id):
            if id in self._requests:
                raise Rejected(messages.INVALID_REQUEST, f"the id {id!r} is already in flight")
            request = self._requests[id] = _Request(message, forwarded=method != "tools/call")
            if method == "tools/call":
                checks.start(self._before, request)
                return
            if method == "tasks/result":
                request.call = self._task_call(message.get("params"))
        self._server.send(line)

    def _cancel(self, id: object) -> None:
        with self._server.lock:  # So that a call cannot follow its own cancellation.
            request = self._requests.get(id) if is_id(id) else None
            if request and request.message["method"] == "tools/call":
                self._requests.pop(id, None)

    def _before(self, request: _Request) -> None:
        message, params = request.message, request.message["params"]
        id = message["id"]
        call = self._call(params["name"], params.get("arguments") or {}, str(id))
        ruling = self._gate.rule(BEFORE, call)
        if self._requests.get(id) is not request:
            return
        if ruling.refusal:
            result: Json | None = text_result(ruling.refusal, error=True)
        else:
            result = self._approvals.obstacle(message, ruling)
        with self._server.lock:
            if self._requests.get(id) is not request:
                return
            if result is None:
                if ruling.rewritten:
                    params["arguments"] = call["parameters"] = ruling.value
                request.call, request.forwarded = call, True
                self._server.send(message)
                return
            del self._requests[id]
        self._client.send(messages.response(message, result))

    def _from_server(self, message: Json, raw: Json | bytes, checks: "_Threads") -> None:
        id, request = message.get("id"), None
        if id is not None and ("result" in message or "error" in message):
            request = self._requests.get(id) if is_id(id) else None
            if not (request and request.forwarded and self._requests.pop(id, None)):
                _log(f"dropped the server's response to {id!r:.80}, which nobody waits for")
                return
        method = str(request.message["method"] if request else message.get("method"))
        task = message.get("result" if request else "params")
        if request and request.call:
            checks.start(self._after, request.message, request.call, message)
        elif "tasks" in method.split("/") and (field(task, "result") or field(task, "error")):
            checks.start(self._after_task, task, message)
        else:
            self._client.send(raw)

    def _after(self, request: Json, call: Json, response: Json) -> None:
        result = response.get("result")
        if result is None:
            if (text := self._error_replacement(call, response.get("error"))) is not None:
                response = messages.response(request, text_result(text, error=True))
        elif not self._is_final(call, result):
            self._check_task(result)  # A quick task is over by the time that it is announced.
        elif new := self._replacement(call, result):
            response = messages.response(request, new)
        self._client.send(response)

    def _after_task(self, task: Json, message: Json) -> None:
        self._check_task(task)
        self._client.send(message)

    def _check_task(self, task: Json) -> None:
        """For the revisions in which a task's status carries its result or its error."""
        call, result, error = self._task_call(task), task.get("result"), task.get("error")
        if result is not None:
            task["result"] = self._replacement(call, result) or result
        if error is not None and (text := self._error_replacement(call, error)) is not None:
            task["error"] = {"code": field(error, "code"), "message": text}
            task.pop("statusMessage", None)  # It often repeats the error.

    def _error_replacement(self, call: Json, error: Any) -> str | None:
        text = str(field(error, "message"))
        ruling = self._gate.rule(AFTER, call | {"result": error, "error": text})
        if ruling.refusal or ruling.rewritten:
            return ruling.refusal or str(field(ruling.value, "message") or ruling.value)
        return None

    def _is_final(self, call: Json, result: Any) -> bool:
        """False for a question from the server, and for the handle of a task."""
        if field(result, "content") or field(result, "structuredContent") is not None:
            return True
        if task_id := field(result, "task", "taskId") or field(result, "taskId"):
            with self._tasks_lock:
                self._tasks[str(task_id)] = call
                if len(self._tasks) > _REMEMBERED_TASKS:
                    del self._tasks[next(iter(self._tasks))]
            return False
        return bool(field(result, "resultType") != "input_required")

    def _replacement(self, call: Json, result: Any) -> Json | None:
        error = "the tool reported an error" if field(result, "isError") else None
        ruling = self._gate.rule(AFTER, call | {"result": result, "error": error})
        if ruling.refusal:
            return text_result(ruling.refusal, error=True)
        if not ruling.rewritten:
            return None
        if isinstance(ruling.value, str):
            return text_result(ruling.value, error=bool(error))
        if isinstance(field(ruling.value, "content"), list):
            return dict(ruling.value)
        return text_result(cannot_rewrite("an MCP result needs a `content` list"), error=True)

    def _task_call(self, task: Any) -> Json:
        """A task may be older than this process. Its result is checked all the same."""
        return self._tasks.get(str(field(task, "taskId"))) or self._call("unknown", {}, None)

    def _call(self, tool: str, arguments: Json, call_id: str | None) -> Json:
        return tool_call(mcp_name(self._name, tool), arguments, call_id) | self._origin


class _Threads:
    def __init__(self) -> None:
        self._running: set[threading.Thread] = set()

    def start(self, work: Callable[..., None], *arguments: Any) -> None:
        def run() -> None:
            try:
                work(*arguments)
            finally:
                self._running.remove(thread)

        self._running.add(thread := threading.Thread(target=run, daemon=True))
        thread.start()

    def join(self) -> None:
        for thread in self._running.copy():
            thread.join()


def _trimmed(line: bytes) -> bytes:
    return line.removeprefix(b"\xef\xbb\xbf").strip()


def _log(text: str) -> None:
    print(f"hookgate mcp-proxy: {text}", file=sys.stderr, flush=True)
