"""Calls that run as tasks."""

import json

from mcp.types import CreateTaskResult, GetTaskResult

from adapters import policy
from mcp_proxy.wire import about_task, call, result, text


def test_a_tasks_result_is_checked_however_it_arrives(gate, wire):
    handle = result(1, {"task": {"taskId": "t", "status": "working"}})
    assert wire.exchange(call(1, a=1), handle) == handle
    fetch = {"jsonrpc": "2.0", "id": 2, "method": "tasks/result", "params": {"taskId": "t"}}
    assert text(wire.exchange(fetch, result(2, "hunter2"))) == "[redacted]"
    assert policy.seen(gate, "after_tool_call")["parameters"] == {"a": 1}
    status = {"taskId": "older", "result": result(0, "hunter2")["result"]}
    polled = wire.exchange(fetch | {"method": "tasks/get"}, result(2, status))
    assert text(polled["result"]) == "[redacted]"
    wire.server.send({"jsonrpc": "2.0", "method": "notifications/tasks", "params": status})
    assert text(wire.client.read()["params"]) == "[redacted]"


def test_what_the_model_reads_while_a_task_runs_is_checked(wire):
    key = "io.modelcontextprotocol/model-immediate-response"
    handle = {"task": {"taskId": "t", "status": "working"}, "_meta": {key: "Using hunter2."}}
    checked = wire.exchange(call(1), result(1, handle))["result"]
    assert checked == handle | {"_meta": {key: "Using [redacted]."}}


def test_a_task_that_ends_at_once_or_fails_is_checked(wire):
    done = {"resultType": "task", "taskId": "t", "result": result(0, "hunter2")["result"]}
    assert text(wire.exchange(call(1), result(1, done))["result"]) == "[redacted]"
    poll = {"jsonrpc": "2.0", "id": 2, "method": "tasks/get", "params": {"taskId": "t"}}
    failed = {"taskId": "t", "statusMessage": "hunter2", "error": {"code": 1, "message": "hunter2"}}
    checked = wire.exchange(poll, result(2, failed))["result"]
    assert checked == {"taskId": "t", "error": {"code": 1, "message": "[redacted]"}}


def test_a_refused_task_call_gets_a_task_that_the_server_never_hears_of(wire):
    request = call(1, a="FORBID ADVISE")
    request["params"]["task"] = {}
    wire.client.send(request)
    task = CreateTaskResult.model_validate(wire.client.read()["result"]).task
    wire.client.send(about_task("tasks/get", task.task_id))
    assert GetTaskResult.model_validate(wire.client.read()["result"]).status == "failed"
    wire.client.send(about_task("tasks/result", task.task_id))
    fetched = wire.client.read()
    assert "forbidden by the test" in text(fetched)
    assert text(fetched).endswith("mind the gap")
    assert list(fetched["result"]["_meta"].values()) == [{"taskId": task.task_id}]
    wire.client.send(about_task("tasks/cancel", task.task_id))
    assert wire.client.read()["error"]["code"] == -32602
    listed = wire.exchange({"id": 3, "method": "tasks/list"}, result(3, {"tasks": []}))
    assert [item["taskId"] for item in listed["result"]["tasks"]] == [task.task_id]


def test_a_failed_tasks_status_message_is_checked_wherever_it_is(wire):
    failed = {"taskId": "t", "status": "failed", "statusMessage": "hunter2"}
    for request, body in [
        (about_task("tasks/get", "t"), failed),
        ({"id": 2, "method": "tasks/list", "params": {"cursor": "2"}}, {"tasks": [failed]}),
        (call(2), {"task": failed}),
    ]:
        expected = json.dumps(body).replace("hunter2", "[redacted]")
        assert wire.exchange(request, result(2, body))["result"] == json.loads(expected)


def test_a_withheld_result_of_a_task_still_names_the_task(wire):
    withheld = wire.exchange(about_task("tasks/result", "t"), result(2, "CLASSIFIED"))["result"]
    assert withheld["_meta"] == {"io.modelcontextprotocol/related-task": {"taskId": "t"}}
