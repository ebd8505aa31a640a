"""Payloads that the broker has its worker process read."""

import contextlib
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from broker.test_http_emit import request, send
from hookgate import InvalidEvent
from hookgate_broker.chain.payload import is_slow_to_parse
from rig import is_gone, tool_call, wait_until

HOOK = "before_tool_call"
ROWS = [[row] for row in range(60_000)]

CONFIG = """
[log]
path = "decisions.jsonl"
payloads = true
[plugins.editor]
script = "editor.py"
priority = 1
on_failure = "skip"
[plugins.guard]
script = "guard.py"
"""
EDITOR = """
@plugin.on("before_tool_call")
async def edit(event):
    parameters = event.parameters
    if "grow" in parameters:
        parameters["rows"] = [[row] for row in range(60_000)]
    if "to" in parameters:
        parameters["command"] = parameters["to"]
    if "rename" in parameters:
        event.payload["toolName"] = "other"

@plugin.on("message_received")
def echo(event):
    return answer(event.payload["rows"])
"""
GUARD = """
@plugin.guard("before_tool_call", tool_kinds=["shell"])
def judge(event):
    if event.command == "forbidden":
        return block(f"no, {event.conversation_id}")
"""


@pytest.fixture(scope="module")
def gate(shared_rig):
    shared_rig.plugin("editor", EDITOR)
    shared_rig.plugin("guard", GUARD)
    shared_rig.serve(CONFIG)
    return shared_rig


def large(name="exec", **parameters):
    payload = json.dumps(tool_call(name, "c1", rows=ROWS, **parameters)).encode()
    assert is_slow_to_parse(payload)
    return payload


def worker_of(rig):
    for child in psutil.Process(rig.brokers[0].pid).children():
        with contextlib.suppress(psutil.Error):
            if "payload_worker" in child.cmdline()[-1] and not is_gone(child.pid):
                return child
    return None


@contextlib.contextmanager
def stopped_worker(rig):
    assert rig.client().emit(HOOK, large()).proceed
    worker = worker_of(rig)
    worker.send_signal(signal.SIGSTOP)
    try:
        yield worker
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            worker.send_signal(signal.SIGCONT)


def wait_for_flights(rig, count):
    wait_until(lambda: rig.status()["events_in_flight"] == count)


def test_a_large_event_is_described_matched_and_decided_like_a_small_one(gate):
    client = gate.client()
    assert client.emit(HOOK, large(command="ls")).proceed
    assert client.emit(HOOK, large(command="forbidden")).reason == "no, c1"
    assert [step.plugin for step in client.emit(HOOK, large("riddle")).trace] == ["editor"]
    assert "riddle" in gate.status()["unknown_tools"]


def test_large_replies_are_checked_like_small_ones(gate):
    client = gate.client()
    assert client.emit(HOOK, large(command="ls", to="forbidden")).plugin == "guard"
    assert client.emit(HOOK, large(command="forbidden", to="ls")).payload["parameters"] == {
        "rows": ROWS,
        "command": "ls",
        "to": "ls",
    }
    assert client.emit("message_received", {"message": {}, "rows": ROWS}).answer == ROWS
    renamed = client.emit(HOOK, large(rename=True))
    assert (renamed.trace[0].failure, renamed.rewritten) == ("invalid_reply", False)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"[59999]", b'{"a":1,"a":2}', "duplicate key"),
        (b"[59999]", b"NaN", "not a finite number"),
        (b"[59999]", b"[" * 300 + b"]" * 300, "nested more than"),
        (b'"toolName"', b'"name"', "toolName"),
    ],
    ids=["duplicate", "nan", "deep", "schema"],
)
def test_an_invalid_large_event_is_refused_with_its_cause(gate, old, new, cause):
    payload = large().replace(old, new)
    with pytest.raises(InvalidEvent, match=cause):
        gate.client().emit(HOOK, payload)
    status, reply = send(gate, request(payload))
    assert status == 400
    assert cause in reply["error"]
    wait_for_flights(gate, 0)


def test_small_events_are_decided_while_a_large_one_is_being_read(gate):
    client = gate.client()
    with ThreadPoolExecutor(1) as thread:
        with stopped_worker(gate):
            waiting = thread.submit(client.emit, HOOK, large(command="forbidden"))
            wait_for_flights(gate, 1)
            assert client.emit(HOOK, tool_call(command="ls")).proceed
            assert not waiting.done()
        assert waiting.result().plugin == "guard"


def test_an_unread_reply_blocks_the_event_even_if_its_plugin_may_be_skipped(gate):
    client = gate.client()
    with ThreadPoolExecutor(1) as thread, stopped_worker(gate) as worker:
        waiting = thread.submit(client.emit, HOOK, tool_call("riddle", grow=True))
        wait_for_flights(gate, 1)
        assert client.emit(HOOK, tool_call("riddle")).proceed  # Its reply follows the large one.
        worker.kill()
        assert (waiting.result().outcome, waiting.result().failure) == ("block", "error")


def test_a_payload_that_was_never_read_reaches_neither_the_log_nor_the_reply(gate):
    with stopped_worker(gate):
        status, reply = send(gate, request(large() + b"}not JSON", "Hookgate-Timeout: 0.1"))
    assert (status, reply["outcome"], reply["failure"]) == (200, "block", "timeout")
    last = json.loads((gate.dir / "decisions.jsonl").read_bytes().splitlines()[-1])
    assert last["event_id"] == reply["event_id"]
    assert "payload" not in last


def test_an_event_is_blocked_if_the_worker_dies_and_the_next_gets_a_new_one(gate):
    with ThreadPoolExecutor(1) as thread, stopped_worker(gate) as worker:
        waiting = thread.submit(gate.client().emit, HOOK, large())
        wait_for_flights(gate, 1)
        worker.kill()
        assert (waiting.result().outcome, waiting.result().failure) == ("block", "error")
    assert gate.client().emit(HOOK, large()).proceed


def test_a_required_plugin_that_arrives_during_the_reading_decides_the_event(rig):
    script = rig.plugin("guard", GUARD)
    broker = rig.serve("[plugins.guard]\ntimeout = 25", wait="listening")
    client = rig.client()
    with pytest.raises(InvalidEvent):
        client.emit(HOOK, large() + b"]")
    worker = worker_of(rig)
    with ThreadPoolExecutor(1) as thread:
        worker.suspend()
        try:
            waiting = thread.submit(client.emit, HOOK, large(command="forbidden"))
            wait_for_flights(rig, 1)
            rig.service(script)
        finally:
            worker.resume()
        assert waiting.result().reason == "no, c1"
    broker.kill()
    wait_until(lambda: is_gone(worker.pid))


def test_huge_events_that_give_way_to_each_other_run_their_whole_chains(gate):
    client = gate.client()
    commands = ["ls", "forbidden"] * 2
    payloads = [tool_call(command=command, text="x" * (5 << 20)) for command in commands]
    with ThreadPoolExecutor(len(payloads)) as threads:
        decisions = list(threads.map(lambda payload: client.emit(HOOK, payload), payloads))
    assert [decision.outcome for decision in decisions] == ["pass", "block"] * 2
