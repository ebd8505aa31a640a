"""No message, however it is spelled or timed, goes round a check."""

import json

import pytest

from adapters import policy
from mcp_proxy.wire import CALL, PING, Wire, call, cancel, patched, result, text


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


def test_a_result_under_another_id_does_not_reach_the_client(wire):
    wire.client.send(call(1))
    wire.server.read()
    miscased = [{"id": 1, "Result": "hunter2"}, {"ID": 1, "result": "hunter2"}]
    for line in (result("1", "hunter2"), result(1.0, "hunter2"), b"hunter2", *miscased):
        wire.server.send(line)
    wire.server.send([result(1, "hunter2"), result(1, "hunter2")])
    assert text(wire.client.read()) == "[redacted]"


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


def test_a_check_that_raises_is_no_pass(gate):
    argv = [*patched("approvals.Approvals.decide = lambda *_: 1 / 0"), "mcp-proxy", "tee", "got"]
    done = gate.run(*argv, input=json.dumps(call(1)))
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (0, -32603)
    assert "the request 1 failed: ZeroDivisionError" in done.stderr
    assert (gate.dir / "got").read_text() == ""


def test_a_broker_that_is_down_means_a_refusal(rig):
    done = rig.cli("mcp-proxy", "--", "tee", "got", input=json.dumps(call(1)))
    assert "broker is unavailable" in text(json.loads(done.stdout))
    assert (rig.dir / "got").read_text() == ""
