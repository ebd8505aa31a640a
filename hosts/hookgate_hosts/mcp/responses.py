"""Finds the parts of a server's messages that a model may read, and has plugins check them.

a tool's result or error, also in a task       after_tool_call, under the tool's name
a resource, a prompt, or a list of them        after_tool_call, under the method's name
instructions, and a request for sampling       after_tool_call, under those names
a list of tools                                tools_listed
"""

from typing import Any

from hookgate.adapters.base.ruling import with_notes
from hookgate_hosts.mcp import messages, tasks
from hookgate_hosts.mcp.catalog import Catalog
from hookgate_hosts.mcp.conversation import Conversation
from hookgate_hosts.mcp.messages import CALL_TOOL, CALLS, Json, field, text_result
from hookgate_hosts.mcp.results import Call, Results, has_output, with_notes_of_read
from hookgate_hosts.mcp.rulings import Withheld

SAMPLING = "sampling/createMessage"
_HANDSHAKES = ("initialize", "server/discover")  # Their results have `instructions` for the model.
_LISTS = ("resources/list", "resources/templates/list", "prompts/list")
_CHECKED = frozenset({*CALLS, *_HANDSHAKES, *_LISTS, "tools/list"})
_GIVE_A_TOOLS_RESULT = (CALL_TOOL, "tasks/result")
_OUTPUT = ("content", "contents", "messages")
_WHILE_WAITING = messages.META + "model-immediate-response"  # What a model reads as a task starts.
_REMEMBERED_TASKS = 4096


class Responses:
    """What one session's client gets in place of each response."""

    def __init__(
        self, results: Results, conversation: Conversation, catalog: Catalog, *, errors_only: bool
    ) -> None:
        self.refused_tasks = tasks.RefusedTasks()
        self._results = results
        self._conversation = conversation
        self._catalog = catalog
        self._checked = frozenset({CALL_TOOL}) if errors_only else _CHECKED
        self._errors_only = errors_only
        self._tasks: dict[str, Call] = {}  # The call behind each of the server's tasks, by its id.

    def is_checked(self, method: str) -> bool:
        return method in self._checked or tasks.is_about_tasks(method)

    def refusal(self, request: Json, text: str, call: Call | None = None) -> Json:
        """The response for a request that gave no result. Only a tool has a result for that."""
        if request["method"] not in _GIVE_A_TOOLS_RESULT:
            text = with_notes(text, call.take_notes() if call else [])
            error = {"code": messages.INTERNAL_ERROR, "message": text}
            return {"jsonrpc": "2.0", "id": request["id"], "error": error}
        notes = self._conversation.take_notes() + (call.take_notes() if call else [])
        result = text_result(with_notes(text, notes), error=True)
        if tasks.wants_task(request):
            result = self.refused_tasks.create(result)
        return messages.response(request, tasks.related(result, request))

    async def check(
        self, request: Json, call: Call | None, response: Json, asked_at: float
    ) -> Json:
        """`call` is there if the request went through before_tool_call. Raises Withheld."""
        method = request["method"]
        result = response.get("result")
        if method == "tasks/result":
            call = self._task_call(request.get("params"))
        elif method in _LISTS:
            call = self._conversation.call(method, {}, str(request["id"]))
        if call:
            return await self._check_call(request, call, response)
        if "error" in response:
            return response
        if method == "tools/list":
            response["result"] = await self._catalog.check_page(
                request.get("params"), result, asked_at
            )
        elif method in _HANDSHAKES:
            await self._check_handshake(result)
        elif method == "tasks/list" and isinstance(field(result, "tasks"), list):
            for task in response["result"]["tasks"]:
                await self.check_task(task)
            self.refused_tasks.add_to_list(request, response["result"])
        else:
            await self.check_task(result)
        return response

    async def check_task(self, task: Any) -> None:
        """Edits a task's status. Raises Withheld."""
        if has_output(task):
            await self._results.check_task(self._task_call(task), task)
        await self._check_questions(task)

    async def check_sampling(self, request: Json) -> None:
        """Edits a server's request to the client's model. Raises Withheld."""
        if not self._errors_only:
            call = self._conversation.call(SAMPLING, {})
            request["params"] = await self._results.checked(call, request.get("params"))

    async def _check_handshake(self, result: Any) -> None:
        """The notes from session_start follow the server's instructions."""
        await self._conversation.start()
        if not isinstance(result, dict):
            return
        text = str(result.pop("instructions", None) or "")
        if text:
            text = await self._results.text(self._conversation.call("instructions", {}), text)
        text = with_notes(text, self._conversation.take_notes())
        if text:
            result["instructions"] = text

    async def _check_call(self, request: Json, call: Call, response: Json) -> Json:
        method = request["method"]
        result = response.get("result")
        if result is None:
            text = await self._results.error_replacement(call, response.get("error"))
            return response if text is None else self.refusal(request, text, call)
        if _is_question(request, result):
            await self._check_questions(result)
        elif method not in _GIVE_A_TOOLS_RESULT:
            checked = await self._results.checked(call, result)
            return response | {"result": with_notes_of_read(method, checked, call.take_notes())}
        elif not _has_content(result) and _task_id(result):
            self._remember_task(_task_id(result), call)
            text = field(result, "_meta", _WHILE_WAITING)
            if isinstance(text, str):
                # The call's notes stay for its result.
                result["_meta"][_WHILE_WAITING] = await self._results.text(Call(call.payload), text)
            # A quick task is over when it is announced.
            await self.check_task(field(result, "task") or result)
        else:
            call.notes[:0] = self._conversation.take_notes()  # A client need make no handshake.
            replacement = await self._results.replacement(call, result)
            if replacement:
                return messages.response(request, tasks.related(replacement, request))
        return response

    async def _check_questions(self, result: Any) -> None:
        """With no handshake, a server's requests to the client come inside a result."""
        questions = field(result, "inputRequests")
        for question in questions.values() if isinstance(questions, dict) else ():
            if not messages.is_message(question):
                raise Withheld("hookgate: the server's question is not valid")
            if question.get("method") == SAMPLING:
                await self.check_sampling(question)

    def _remember_task(self, task_id: object, call: Call) -> None:
        self._tasks[str(task_id)] = call
        if len(self._tasks) > _REMEMBERED_TASKS:
            del self._tasks[next(iter(self._tasks))]

    def _task_call(self, task: Any) -> Call:
        """A task may be older than this process. Its result is checked all the same."""
        return self._tasks.get(str(_task_id(task))) or self._conversation.call("unknown", {})


def _has_content(result: Any) -> bool:
    has_structure = field(result, "structuredContent") is not None
    return has_structure or any(field(result, key) for key in _OUTPUT)


def _is_question(request: Json, result: Any) -> bool:
    """Whether the server wants input, and has given nothing that could pass for a result."""
    is_marked = field(result, "resultType") == "input_required"
    return is_marked and request["method"] in CALLS and not _has_content(result)


def _task_id(result: Any) -> object:
    return field(result, "task", "taskId") or field(result, "taskId")
