"""The tasks that the proxy makes up for the calls that it refuses.

In revision 2025-11-25, a client that asks for a call to run as a task must get a task. It then
fetches the result, which here is the refusal. The server never hears of these tasks.
"""

import datetime
import secrets
from typing import NamedTuple

from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.messages import Json, field

_REMEMBERED = 4096
_TTL_MS = 3_600_000
_PREFIX = "hookgate-"
_RELATED = "io.modelcontextprotocol/related-task"


class _Refused(NamedTuple):
    task: Json
    result: Json


def is_about_tasks(method: str) -> bool:
    return "tasks" in method.split("/")


def wants_task(request: Json) -> bool:
    return field(request, "params", "task") is not None and not messages.stateless(request)


def related(result: Json, request: Json) -> Json:
    """A response to `tasks/result` must name its task."""
    if request["method"] != "tasks/result":
        return result
    meta = result.get("_meta")
    task = {_RELATED: {"taskId": field(request, "params", "taskId")}}
    return result | {"_meta": meta | task if isinstance(meta, dict) else task}


class RefusedTasks:
    """One session's refused calls, each as a task that has already failed."""

    def __init__(self) -> None:
        self._refused: dict[str, _Refused] = {}

    def create(self, result: Json) -> Json:
        """The CreateTaskResult for a call whose result is known."""
        task_id = _PREFIX + secrets.token_hex(16)
        now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        task = {
            "taskId": task_id,
            "status": "failed",
            "statusMessage": result["content"][0]["text"],  # A client may fetch nothing more.
            "createdAt": now,
            "lastUpdatedAt": now,
            "ttl": _TTL_MS,
        }
        self._refused[task_id] = _Refused(task, result)
        if len(self._refused) > _REMEMBERED:
            del self._refused[next(iter(self._refused))]
        return {"task": task}

    def answer(self, request: Json) -> Json | None:
        """The response to a request about one of these tasks, or None for any other request."""
        refused = self._refused.get(str(field(request, "params", "taskId")))
        if refused is None:
            return None
        if request["method"] == "tasks/get":
            return messages.response(request, refused.task)
        if request["method"] == "tasks/result":
            return messages.response(request, related(refused.result, request))
        problem = "the task has already failed"
        return messages.error_response(messages.INVALID_PARAMS, problem, request["id"])

    def add_to_list(self, request: Json, page: Json) -> None:
        """Puts these tasks on the first page of the server's own list."""
        if field(request, "params", "cursor") is None:
            page["tasks"] += [refused.task for refused in self._refused.values()]
