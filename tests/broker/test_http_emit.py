import json
import socket
import stat
import sys

import pytest

from adapters import policy
from rig import require, tool_call, wait_until

TOKEN = "a-token-of-the-host"


def connect(rig):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(f"{rig.dir}/gate.sock.http")
    return connection


def request(body, *headers, line="POST /v1/emit/before_tool_call"):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = [f"{line} HTTP/1.1", "Host: x", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(head).encode() + body


def read(connection):
    with connection, connection.makefile("rb") as file:
        head, _, body = file.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(body)


def send(rig, data):
    connection = connect(rig)
    connection.sendall(data)
    return read(connection)


def test_the_decision_is_the_one_that_grpc_gives(gate):
    for command in ("ls", policy.FORBIDDEN, "touch original", "touch ASK"):
        payload = tool_call(command=command, big=2**70)
        status, decision = send(gate, request(payload))
        expected = gate.client().emit("before_tool_call", payload).to_dict()
        assert status == 200
        for key in ("outcome", "reason", "plugin", "failure", "payload", "rewritten", "asks"):
            assert decision[key] == expected[key]


def test_a_minimal_reply_has_the_payload_only_if_it_was_rewritten(gate):
    minimal = "Prefer: return=minimal"
    _, unchanged = send(gate, request(tool_call(command="ls"), minimal))
    assert (unchanged["outcome"], unchanged["payload"]) == ("pass", {})
    _, rewritten = send(gate, request(tool_call(command="touch original"), minimal))
    assert rewritten["payload"]["parameters"]["command"] == "touch rewritten"


@pytest.mark.parametrize("header", ["Expect: 100-continue", "Transfer-Encoding: chunked"])
def test_curl_can_send_a_large_payload(gate, header):
    gate.write("big.json", json.dumps(tool_call("echo", text="é" * 500_000)))
    done = gate.run(
        *(require("curl"), "-sS", "--unix-socket", "gate.sock.http", "-H", header),
        *("--data-binary", "@big.json", "http://localhost/v1/emit/before_tool_call"),
    )
    assert json.loads(done.stdout)["payload"]["parameters"]["text"] == "é" * 500_000


@pytest.mark.parametrize(
    ("data", "status", "cause"),
    [
        (request(b"{"), 400, "not valid JSON"),
        (request(b""), 400, "not valid JSON"),
        (request(b'{"a":1,"a":2}'), 400, "duplicate key"),
        (request({"toolName": "x"}), 400, "parameters"),
        (request({}, line="POST /v1/emit/before_tool"), 400, "did you mean"),
        (request(tool_call(), "Hookgate-Timeout: nan"), 400, "Hookgate-Timeout"),
        (request(b"", line="GET /"), 404, "POST a payload"),
        (request(b"").replace(b"Length: 0", b"Length: 99999999999"), 413, "limits.payload_bytes"),
    ],
)
def test_a_bad_request_gets_its_cause(gate, data, status, cause):
    got, reply = send(gate, data)
    assert got == status
    assert cause in reply["error"]


def test_a_payload_saved_with_a_byte_order_mark_is_read(gate):
    body = b"\xef\xbb\xbf" + json.dumps(tool_call(command="ls")).encode() + b"\r\n"
    assert send(gate, request(body))[1]["outcome"] == "pass"


def test_the_timeout_header_shortens_the_event(gate):
    _, decision = send(gate, request(tool_call("x", a="HOLD"), "Hookgate-Timeout: 0.2"))
    assert (decision["outcome"], decision["failure"]) == ("block", "timeout")


def test_a_held_event_delays_no_other(gate):
    held = connect(gate)
    held.sendall(request(tool_call("x", a="HOLD")))
    policy.wait_until_held(gate)
    assert send(gate, request(tool_call("x")))[1]["outcome"] == "pass"
    gate.write("release", "")
    assert read(held)[1]["outcome"] == "pass"


def test_hanging_up_frees_the_event(rig):
    policy.serve(rig, "[broker]\nevent_timeout = 60\n[limits]\nevents = 1")
    with connect(rig) as held:
        held.sendall(request(tool_call("x", a="HOLD")))
        policy.wait_until_held(rig)
        assert send(rig, request(tool_call("x")))[1]["failure"] == "overloaded"
    wait_until(lambda: send(rig, request(tool_call("x")))[1]["outcome"] == "pass")


def test_a_stopping_broker_still_answers_what_it_took(rig):
    broker = policy.serve(rig)
    held = connect(rig)
    held.sendall(request(tool_call("x", a="HOLD")))
    policy.wait_until_held(rig)
    broker.terminate()
    rig.write("release", "")
    assert read(held)[1]["outcome"] == "pass"
    assert broker.wait() == 0


def test_it_takes_the_same_credentials_as_grpc(rig):
    rig.write("host", TOKEN).chmod(0o600)
    rig.write("admin", "a-token-of-an-admin").chmod(0o600)
    rig.serve('[hosts.a]\ntoken_file = "host"\n[admins.b]\ntoken_file = "admin"')
    assert stat.S_IMODE((rig.dir / "gate.sock.http").stat().st_mode) == 0o600
    assert send(rig, request(tool_call()))[0] == 401
    for token, status in [("wrong", 401), ("a-token-of-an-admin", 403), (TOKEN, 200)]:
        assert send(rig, request(tool_call(), f"Authorization: Bearer {token}"))[0] == status


def test_a_head_request_gets_a_status_and_no_body(gate):
    with connect(gate) as connection, connection.makefile("rb") as file:
        connection.sendall(request(b"", line="HEAD /"))
        head, _, body = file.read().partition(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"404", b"")


@pytest.mark.parametrize(
    "data", [b"nonsense\r\n\r\n", request(b"", f"Authorization: Bearer {TOKEN}\x01")]
)
def test_malformed_http_is_refused_and_not_logged(gate, data):
    with connect(gate) as connection, connection.makefile("rb") as file:
        connection.sendall(data)
        assert file.read().split()[1] == b"400"
    assert send(gate, request(tool_call("x")))[0] == 200
    assert TOKEN not in gate.brokers[0].log
    assert "Traceback" not in gate.brokers[0].log


def test_a_trace_header_that_is_not_text_is_ignored(gate):
    data = request(tool_call("x"), "traceparent: XX").replace(b"XX", b"\xff\xfe")
    assert send(gate, data)[1]["outcome"] == "pass"


def test_the_limit_holds_exactly_for_a_body_of_unannounced_length(rig):
    rig.serve("[limits]\npayload_bytes = 4096")
    head = b"POST /v1/emit/before_tool_call HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked"
    for size, status in (4096, 200), (4097, 413):
        body = json.dumps(tool_call()).encode().ljust(size)
        assert send(rig, b"%s\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (head, size, body))[0] == status


@pytest.mark.parametrize("command", ["--help", "check", "status", "emit session_end {}"])
def test_a_command_that_serves_nothing_does_not_load_the_http_server(gate, command):
    done = gate.run(sys.executable, "-X", "importtime", "-m", "hookgate_broker", *command.split())
    assert "click" in done.stderr
    assert "aiohttp" not in done.stderr


def test_the_reply_to_an_http_1_0_request_is_marked_1_1(gate):
    """The hook command of release 0.1.0 sends 1.0, and looks for exactly this status line."""
    with connect(gate) as connection, connection.makefile("rb") as file:
        connection.sendall(request(tool_call("x")).replace(b"HTTP/1.1", b"HTTP/1.0"))
        assert file.read().startswith(b"HTTP/1.1 200 ")
