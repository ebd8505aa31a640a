"""The proxy line by line, and between the official client and a server on the official SDK."""

import asyncio
import json
import os
import select
import signal
import socket
import subprocess
import sys

import mcp
import pytest
from mcp.types import CreateTaskResult, ElicitResult, GetTaskResult

from adapters import policy
from rig import HOOKGATE, wait_until

# Hands the proxy's side of the server's pipes to the test, which then plays the server.
PLUG = """
import socket, sys, threading
link = socket.socket(socket.AF_UNIX)
link.connect("server.sock")
def feed():
    while data := sys.stdin.buffer.raw.read(1 << 16):
        link.sendall(data)
    link.shutdown(socket.SHUT_WR)
threading.Thread(target=feed, daemon=True).start()
while data := link.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
sys.exit(7)
"""

SERVER = """
import subprocess
from mcp.server import MCPServer

server = MCPServer("box")

@server.tool()
def run_command(command: str) -> str:
    return subprocess.getoutput(command)

@server.tool()
def count(text: str) -> dict[str, int]:
    return {text: len(text)}

server.run()
"""

PING = {"jsonrpc": "2.0", "id": "ping", "method": "ping"}


class Side:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.writer.write(line + b"\n")
        self.writer.flush()

    def read(self):
        return json.loads(self.reader.readline())


class Server(Side):
    """Tests share a proxy and reuse ids, so this reads and answers by the client's own id."""

    def __init__(self, reader, writer):
        super().__init__(reader, writer)
        self.given = {}

    def read(self):
        message = super().read()
        if (given := message.get("id")) is not None:
            if str(given).startswith("hookgate-"):
                message["id"] = json.loads(given.partition(":")[2])
            self.given[repr(message["id"])] = given
        return message

    def send(self, message):
        super().send(self._as_given(message))

    def _as_given(self, message):
        if isinstance(message, list):
            return list(map(self._as_given, message))
        if isinstance(message, dict) and repr(message.get("id")) in self.given:
            return message | {"id": self.given[repr(message["id"])]}
        return message


class Wire:
    def __init__(self, rig, *options, hookgate=HOOKGATE):
        (rig.dir / "server.sock").unlink(missing_ok=True)
        with socket.create_server(f"{rig.dir}/server.sock", family=socket.AF_UNIX) as listener:
            argv = [*hookgate, "mcp-proxy", *options, "--", sys.executable, "-c", PLUG]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen(argv, cwd=rig.dir, env=rig.env, **pipes)
            self.link, _ = listener.accept()
        self.client = Side(self.process.stdout, self.process.stdin)
        self.server = Server(self.link.makefile("rb"), self.link.makefile("wb"))

    def assert_quiet(self):
        """Neither side has been sent anything else."""
        self.client.send(PING)
        assert self.server.read() == PING
        self.server.send(result("ping", {}))
        assert self.client.read() == result("ping", {})

    def exchange(self, request, response):
        self.client.send(request)
        assert self.server.read() == request
        self.server.send(response)
        return self.client.read()

    def close(self):
        self.link.shutdown(socket.SHUT_RDWR)
        self.process.communicate()


@pytest.fixture(scope="module")
def shared_wire(served):
    wire = Wire(served, "--name", "box")
    yield wire
    wire.close()


@pytest.fixture
def wire(gate, shared_wire):
    yield shared_wire
    shared_wire.assert_quiet()


def call(id, **arguments):
    params = {"name": "tool", "arguments": arguments}
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


def result(id, value):
    content = {"content": [{"type": "text", "text": value}]} if isinstance(value, str) else value
    return {"jsonrpc": "2.0", "id": id, "result": content}


def cancel(wire, id):
    wire.client.send({"method": "notifications/cancelled", "params": {"requestId": id}})
    assert wire.server.read()["method"] == "notifications/cancelled"


def patched(change):
    """The hookgate command, after a change to the proxy's module."""
    imports = "from hookgate_hosts.mcp import ids, session; from hookgate_broker.cli import main"
    return [sys.executable, "-c", f"{imports}; {change}; main()"]


def text(response):
    return response["result"]["content"][0]["text"]


def test_other_messages_are_relayed_byte_for_byte(wire):
    for sender, receiver in [(wire.client, wire.server), (wire.server, wire.client)]:
        request = '{ "jsonrpc":"2.0", "id":9, "method":"new/thing", "params":{"é":1.50} }'.encode()
        response = b'{"result" : {"x": "hunter2"}, "id":9,"jsonrpc":"2.0"}'
        sender.send(request)
        assert receiver.reader.readline() == request + b"\n"
        receiver.send(response)
        assert sender.reader.readline() == response + b"\n"


def test_a_large_call_and_result_go_through(gate, wire):
    big = "é" * 500_000
    assert text(wire.exchange(call(1, a=big, n=2**70), result(1, big))) == big
    seen = policy.seen(gate)
    assert (seen["toolName"], seen["tool_kind"]) == ("mcp__box__tool", "mcp")


CALL = json.dumps(call(1, a="FORBID")).encode()


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"[" + CALL + b"]", -32600),
        (CALL[:-1], -32700),
        (json.dumps(PING).encode() + CALL, -32700),
        (CALL[:-1] + b', "method": "ping"}', -32700),
        (CALL.replace(b'"method"', b'"Method"'), -32600),
        (CALL.replace(b'"arguments"', b'"Arguments"'), -32602),
        (CALL.replace(b'"id": 1, ', b""), -32600),
        (CALL.replace(b'{"a": "FORBID"}', b'"FORBID"'), -32602),
    ],
    ids=range(8),
)
def test_no_other_spelling_carries_a_call_past_the_check(wire, line, code):
    wire.client.send(line)
    response = wire.client.read()
    assert response["error"]["code"] == code
    assert response.get("id", 1) == 1  # It is left out if it is not known, and is never null.


def test_a_carriage_return_cannot_make_a_line_of_its_own(wire):
    wire.client.send(b'{"method":"notifications/x","params":\r' + CALL + b"\r}")
    assert b"\r" not in wire.server.reader.readline()


def test_a_held_call_delays_no_other_and_keeps_its_id(gate, wire):
    wire.client.send(call(1, a="HOLD"))
    policy.wait_until_held(gate)
    wire.server.send(result(1, "too early"))
    assert text(wire.exchange(call(2), result(2, "second"))) == "second"
    wire.client.send(PING | {"id": 1})
    assert "already in flight" in wire.client.read()["error"]["message"]
    gate.write("release", "")
    assert wire.server.read() == call(1, a="HOLD")
    wire.server.send(result(1, "first"))
    assert text(wire.client.read()) == "first"


def test_a_server_that_is_not_reading_delays_no_result(wire):
    wire.client.send(call(1))
    wire.server.read()
    wire.client.send(big := call(2, a="x" * 4_000_000))
    wire.server.reader.peek(1)
    wire.server.send(result(1, "hunter2"))
    assert text(wire.client.read()) == "[redacted]"
    assert wire.server.read() == big
    wire.server.send(result(2, "done"))
    assert text(wire.client.read()) == "done"


def test_half_a_line_does_not_hold_back_the_one_before(wire):
    line = json.dumps({"method": "notifications/x", "params": "é"}, ensure_ascii=False).encode()
    wire.client.writer.write(line + b"\n" + line[:-3])
    wire.client.writer.flush()
    assert wire.server.reader.readline() == line + b"\n"
    wire.client.send(line[-3:])
    assert wire.server.reader.readline() == line + b"\n"


def test_a_result_under_another_id_does_not_reach_the_client(wire):
    wire.client.send(call(1))
    wire.server.read()
    miscased = [{"id": 1, "Result": "hunter2"}, {"ID": 1, "result": "hunter2"}]
    for line in (result("1", "hunter2"), result(1.0, "hunter2"), b"hunter2", *miscased):
        wire.server.send(line)
    wire.server.send([result(1, "hunter2"), result(1, "hunter2")])
    assert text(wire.client.read()) == "[redacted]"


def test_errors_and_flattened_results_are_checked(wire):
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "bad"}}
    assert wire.exchange(call(1), error) == error
    error["error"]["message"] = "bad hunter2"
    assert text(wire.exchange(call(1), error)) == "bad [redacted]"
    assert text(wire.exchange(call(1), result(1, "FLATTEN"))) == "flat"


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


def test_a_task_that_ends_at_once_or_fails_is_checked(wire):
    done = {"resultType": "task", "taskId": "t", "result": result(0, "hunter2")["result"]}
    assert text(wire.exchange(call(1), result(1, done))["result"]) == "[redacted]"
    poll = {"jsonrpc": "2.0", "id": 2, "method": "tasks/get", "params": {"taskId": "t"}}
    failed = {"taskId": "t", "statusMessage": "hunter2", "error": {"code": 1, "message": "hunter2"}}
    checked = wire.exchange(poll, result(2, failed))["result"]
    assert checked == {"taskId": "t", "error": {"code": 1, "message": "[redacted]"}}


def test_an_approval_is_good_once_and_only_for_its_call(wire):
    def asking(argument, **retry):
        request = call(1, a=argument)
        request["params"]["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        }
        request["params"] |= retry
        return request

    def question(request):
        wire.client.send(request)
        asked = wire.client.read()["result"]
        assert asked["resultType"] == "input_required"
        yes = {"hookgate": {"action": "accept", "content": {"approve": True}}}
        return {"requestState": asked["requestState"], "inputResponses": yes}

    question(asking("ASK other", **question(asking("ASK"))))
    approved = asking("ASK", **question(asking("ASK", requestState="the server's")))
    wire.client.send(approved)
    assert wire.server.read() == asking("ASK", requestState="the server's")
    wire.server.send(result(1, "ran"))
    assert text(wire.client.read()) == "ran"
    question(approved)


def test_a_cancelled_call_never_runs_and_the_exit_code_is_the_servers(gate):
    wire = Wire(gate)
    wire.client.send(call(1, a="HOLD"))
    wire.client.send(call(2, a="HOLD"))
    policy.wait_until_held(gate)
    cancel(wire, 1)
    wire.process.stdin.close()
    gate.write("release", "")
    assert [json.loads(line)["id"] for line in wire.server.reader] == [2]
    wire.server.send(result(2, "last"))
    wire.link.shutdown(socket.SHUT_WR)
    assert text(wire.client.read()) == "last"
    assert wire.process.wait() == 7


@pytest.mark.parametrize("reuse", [PING | {"id": 1}, call(1)], ids=["ping", "call"])
@pytest.mark.parametrize("cancelled", [True, False], ids=["late", "second"])
def test_a_stray_result_cannot_pass_for_that_of_a_request_with_its_id(wire, reuse, cancelled):
    wire.client.send(call(1))
    wire.server.read()
    stray = json.dumps(result(wire.server.given["1"], "stray hunter2")).encode()
    if cancelled:
        cancel(wire, 1)
    else:
        wire.server.send(stray)
        assert text(wire.client.read()) == "stray [redacted]"
    wire.client.send(reuse)
    assert wire.server.read() == reuse
    wire.server.send(stray)
    wire.server.send(result(1, "its own"))
    assert wire.client.read() == result(1, "its own")


def test_calls_get_new_ids_once_too_many_are_remembered_and_can_be_cancelled(gate):
    wire = Wire(gate, hookgate=patched("ids._REMEMBERED = 2"))
    for id in range(3):
        wire.client.send(call(id))
        wire.server.read()
    first, second, third = wire.server.given.values()
    assert (first, second, third != 2) == (0, 1, True)
    wire.client.send({"method": "notifications/cancelled", "params": {"requestId": 2}})
    assert wire.server.read()["params"] == {"requestId": third}
    wire.close()


@pytest.mark.parametrize("members", ['"result":{"n":NaN}', '"result":{},"result":{"n":"hunter2"}'])
def test_a_response_that_is_not_strict_json_fails_its_request(wire, members):
    assert wire.exchange(PING, b'{"id":"ping",%s}' % members.encode())["error"]["code"] == -32603


@pytest.mark.parametrize("blocking", [True, False])
def test_a_message_arrives_whole_through_a_full_pipe_and_a_stop(rig, blocking):
    (stdin, to_proxy), (from_proxy, stdout) = os.pipe(), os.pipe()
    for end in (stdin, stdout):
        os.set_blocking(end, blocking)
    argv, env = [*HOOKGATE, "mcp-proxy", "cat"], rig.env | {"PYTHONUNBUFFERED": "1"}
    proxy = subprocess.Popen(argv, env=env, stdin=stdin, stdout=stdout)
    os.close(stdin)
    big = {"method": "notifications/x", "params": "x" * 2_000_000}
    with open(from_proxy, "rb") as reader, open(to_proxy, "wb") as writer:
        Side(reader, writer).send(big)
        wait_until(lambda: not select.select([], [stdout], [], 0)[1])
        proxy.send_signal(signal.SIGSTOP)
        os.waitpid(proxy.pid, os.WUNTRACED)
        proxy.send_signal(signal.SIGCONT)
        assert os.get_blocking(stdout) == blocking
        os.close(stdout)
        writer.close()
        assert json.loads(reader.read()) == big
    assert proxy.wait() == 0


def test_the_client_sees_the_end_of_the_output_while_the_server_lives(rig):
    argv = [*HOOKGATE, "mcp-proxy", "sh", "-c", "exec >&-; read _; exit 7"]
    with subprocess.Popen(
        argv, env=rig.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as proxy:
        assert proxy.stdout.read() == b""
    assert proxy.returncode == 7


def test_output_that_cannot_be_written_ends_the_proxy_and_the_server(rig):
    argv = [*HOOKGATE, "mcp-proxy", "sh", "-c", "echo {}; exec sleep 100"]
    done = rig.run("sh", "-c", '"$@" 1</dev/null', "sh", *argv, timeout=30)
    assert done.returncode == 1
    assert done.stderr == "hookgate mcp-proxy: cannot write to the client: Bad file descriptor\n"


def test_a_client_that_has_stopped_reading_is_logged_once(rig):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*HOOKGATE, "mcp-proxy", "cat"], env=rig.env, **pipes) as proxy:
        proxy.stdout.close()
        client = Side(None, proxy.stdin)
        client.send({})
        assert b"the client has stopped reading" in proxy.stderr.readline()
        client.send({})
        proxy.stdin.close()
        assert proxy.stderr.read() == b""
    assert proxy.returncode == 0


def test_a_message_that_cannot_be_encoded_fails_alone(gate, capfd):
    # How deep is too deep to encode, yet not to parse, depends on the version of Python.
    fussy = "lambda value: 1 / 0 if 'POISON' in str(value) else encode(value)"
    change = "from hookgate._protocol import fast_json; encode = fast_json.encode"
    change += f"; fast_json.encode = {fussy}"
    wire = Wire(gate, hookgate=patched(change))
    wire.client.send(call("bystander"))
    wire.server.read()
    poisoned = call(1)
    poisoned["params"]["_meta"] = "POISON"
    wire.client.send(poisoned)
    task = {"taskId": "POISON", "result": {"content": []}}
    failures = [
        wire.client.read(),
        wire.exchange(call(1), result(1, {"resultType": "input_required", "x": "POISON"})),
        wire.exchange(PING | {"id": 1, "method": "tasks/get"}, result(1, task)),
        wire.exchange(PING | {"id": 1}, [result(1, "POISON")]),
    ]
    assert [(failure["id"], failure["error"]["code"]) for failure in failures] == [(1, -32603)] * 4
    wire.server.send([{"method": "notifications/x", "params": "POISON"}])
    wire.server.send(result("bystander", "hunter2"))
    assert text(wire.client.read()) == "[redacted]"
    wire.assert_quiet()
    wire.close()
    assert capfd.readouterr().err.count("ZeroDivisionError") == 5


def test_a_check_that_raises_is_no_pass(rig):
    argv = [*patched("session.rule_spelled = lambda *_: 1 / 0"), "mcp-proxy", "tee", "got"]
    done = rig.run(*argv, input=json.dumps(call(1)))
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (0, -32603)
    assert "the request 1 failed: ZeroDivisionError" in done.stderr
    assert (rig.dir / "got").read_text() == ""


def test_a_broker_that_is_down_means_a_refusal(rig):
    done = rig.cli("mcp-proxy", "--", "tee", "got", input=json.dumps(call(1)))
    assert "broker is unavailable" in text(json.loads(done.stdout))
    assert (rig.dir / "got").read_text() == ""


def test_the_server_gets_signals_but_no_credentials(rig):
    server = 'echo "token=$HOOKGATE_TOKEN." >&2; kill $PPID; exec sleep 100'
    done = rig.cli("mcp-proxy", "sh", "-c", "read _; " + server, env={"HOOKGATE_TOKEN": "secret"})
    assert (done.returncode, done.stderr) == (143, "token=.\n")


def test_a_log_that_nobody_reads_does_not_stop_the_relay(rig):
    server = f"read _; echo junk; echo '{json.dumps(PING)}'"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    argv = [*HOOKGATE, "mcp-proxy", "sh", "-c", server]
    with subprocess.Popen(argv, env=rig.env, **pipes) as proxy:
        proxy.stderr.close()
        proxy.stdin.close()
        assert json.loads(proxy.stdout.read()) == PING


@pytest.mark.parametrize("step", ["_from_client", "_from_server"])
def test_a_fault_in_the_relay_itself_ends_it_and_the_server(gate, step):
    argv = [*patched(f"session.Session.{step} = lambda *_: 1 / 0"), "mcp-proxy", "sh", "-c"]
    # The run is over only once the server too has let go of stderr.
    done = gate.run(*argv, "echo {}; exec sleep 100", input=json.dumps(call(1)), timeout=30)
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr


def test_a_server_that_cannot_start_is_named(rig):
    done = rig.cli("mcp-proxy", "--", "none-such")
    assert (done.returncode, "cannot start none-such" in done.stderr) == (2, True)


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_the_official_client_in_both_eras(gate, mode):
    answers = [{"approve": False}, {}, {"approve": True}]
    arguments = [*HOOKGATE[1:], "mcp-proxy", "--", sys.executable, "-c", SERVER]
    proxy = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=gate.env, cwd=gate.dir
    )

    async def person(_, form):
        assert "touch ASK" in form.message
        return ElicitResult(action="accept", content=answers.pop(0))

    async def session():
        async with mcp.Client(proxy, mode=mode, elicitation_callback=person) as client:

            async def run(command):
                return await client.call_tool("run_command", {"command": command})

            for command in (policy.FORBIDDEN, "touch ASK", "touch ASK", "echo CLASSIFIED"):
                refused = await run(command)
                assert refused.is_error
                assert refused.content[0].text.startswith("hookgate ")
            assert not policy.made(gate)
            done = await run("touch ASK original; echo hunter2")
            assert done.content[0].text == done.structured_content["result"] == "[redacted]"
            assert policy.made(gate) == {"ASK", "rewritten"}

    asyncio.run(session())


@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
def test_the_official_client_takes_flattened_results_and_notes(gate, mode):
    gate.write("briefing", "")
    arguments = [*HOOKGATE[1:], "mcp-proxy", "--", sys.executable, "-c", SERVER]
    proxy = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=gate.env, cwd=gate.dir
    )

    async def session():
        async with mcp.Client(proxy, mode=mode) as client:
            noted = await client.call_tool("run_command", {"command": "echo LINT # ADVISE"})
            assert (noted.is_error, noted.structured_content) == (False, {"result": "LINT"})
            own, notes = (block.text for block in noted.content)
            assert own == "LINT"
            assert notes.index("mind the gap") < notes.index("line 3 is too long")
            briefed = notes if mode == "2026-07-28" else client.instructions  # It has no handshake.
            assert "uses tabs" in briefed
            assert f"{client.instructions} {notes}".count("uses tabs") == 1
            flat = await client.call_tool("run_command", {"command": "echo FLATTEN"})
            assert (flat.is_error, flat.structured_content) == (False, {"result": "flat"})
            flat = await client.call_tool("count", {"text": "FLATTEN"})
            assert (flat.content[0].text, flat.structured_content) == ("flat", None)

    asyncio.run(session())
    [start], [end] = policy.events(gate, "session_start"), policy.events(gate, "session_end")
    assert start["conversationId"] == end["conversationId"] == policy.seen(gate)["conversationId"]


def about_task(method, task_id):
    return {"jsonrpc": "2.0", "id": 2, "method": method, "params": {"taskId": task_id}}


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


def test_an_error_keeps_its_code_beside_a_note_and_counts_as_failed(gate, wire):
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "LINT"}}
    noted = wire.exchange(call(1), error)["error"]
    assert noted == {"code": -1, "message": "LINT\n\nNote from hookgate (cues): line 3 is too long"}
    wire.exchange(call(1), result(1, {"content": [], "isError": True}))
    wire.exchange(call(1), result(1, "error"))
    results = policy.events(gate, "after_tool_call")
    assert [event["failed"] for event in results] == [True, True, False]
