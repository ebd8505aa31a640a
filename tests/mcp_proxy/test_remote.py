"""A remote server that misbehaves, and the credential that the proxy holds for it."""

import json
import subprocess
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared import inbound

from hookgate_hosts.mcp import headers
from mcp_proxy.http_rig import ScriptedServer, final, listen, open_session, post, stateless
from mcp_proxy.wire import Side, call, result, text
from rig import HOOKGATE, wait_until

TOKEN = "a-clients/token-for-the-server"
SECRET = result(0, "hunter2")["result"]


@pytest.fixture(scope="module")
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(scope="module")
def proxy(served, server):
    return listen(served, "--url", server.url, "--token-from-client", "--max-bytes", 10_000)


@pytest.fixture(params=["legacy", "stateless"])
def run(request, gate, proxy, server):
    """Calls a tool, which the given function serves."""
    if request.param == "legacy":
        message, own = call(1), open_session(proxy)
    else:
        message, own = stateless("tools/call", name="tool")

    def run(on_request):
        server.on_request = on_request
        return final(post(proxy, message, own | {"Hookgate-Server-Token": TOKEN}))

    return run


def sends(body, *head, **headers):
    def on_request(http):
        http.begin(*head, **headers)
        http.wfile.write(body(http.response(SECRET)) if callable(body) else body)

    return on_request


def endless(kind):
    def on_request(http):
        http.begin(200, kind)
        http.wfile.write(b"data: hunter2")
        while True:
            http.wfile.write(b"x" * 65536)

    return on_request


@pytest.mark.parametrize(
    ("on_request", "problem"),
    [
        (lambda http: None, "connection to the server failed"),
        (sends(b": hunter2\n\n"), "without an answer"),
        (sends(lambda response: b"data: " + response[:-5]), "without an answer"),
        (sends(lambda response: response[:-5], 200, "application/json"), "without an answer"),
        (sends(b'data: {"id": "other", "result": "hunter2"}\n\n'), "without an answer"),
        (sends(b"hunter2", 200, "text/html"), "without an answer"),
        (sends(b"", 202), "without an answer"),
        (sends(b"hunter2", 502, "text/plain"), "HTTP 502"),
        (sends(b"hunter2", 401), "refused the proxy's credentials"),
        (sends(b"", 307, Location="/mcp"), "redirects too often"),
        (endless("text/event-stream"), "over 10,000 bytes"),
        (endless("application/json"), "over 10,000 bytes"),
    ],
    ids=range(12),
)
def test_a_broken_response_is_an_error_that_holds_none_of_it(run, on_request, problem):
    response = run(on_request)
    assert (response["id"], response["error"]["code"]) == (1, -32603)
    assert problem in response["error"]["message"]
    assert "hunter2" not in str(response)


@pytest.mark.parametrize(
    "events",
    [
        lambda response: b"\xef\xbb\xbfdata:" + response + b"\r\n\r\n",
        lambda response: b"data: " + response.replace(b", ", b",\rdata: ") + b"\r\r",
        lambda response: b'data: {"result": "hunter2"}\n\ndata: ' + response + b"\n\n",
    ],
    ids=range(3),
)
def test_a_result_is_checked_however_its_events_are_written(run, events):
    assert text(run(sends(events))) == "[redacted]"


def test_an_error_that_names_no_request_is_checked_as_the_calls_own(run):
    error = b'{"id": null, "error": {"code": -32600, "message": "hunter2"}}'
    assert text(run(sends(error, 400, "application/json"))) == "[redacted]"


def test_a_stream_that_the_server_ends_early_is_resumed_and_the_call_runs_once(gate, proxy, server):
    session = open_session(proxy)
    server.on_request = sends(b"id: first\nretry: 1\ndata:\n\n")

    def on_resume(http):
        assert (http.headers["Last-Event-ID"], http.headers["Mcp-Session-Id"]) == (
            "first",
            "upstream",
        )
        assert http.headers["MCP-Protocol-Version"] == "2025-11-25"
        http.begin()
        http.wfile.write(b"data: %s\n\n" % json.dumps(result("once", "hunter2")).encode())

    server.on_resume = on_resume
    assert text(final(post(proxy, call("once"), session))) == "[redacted]"
    assert [http.message.get("id") for http in server.requests].count("once") == 1
    server.on_resume = sends(b"")
    assert "without an answer" in final(post(proxy, call(2), session))["error"]["message"]


def test_the_server_gets_its_token_and_no_plugin_log_or_client_does(gate, proxy, server, run):
    def echo(http):
        said = result(0, str(http.headers))["result"]
        http.begin()
        http.wfile.write(b"data: not JSON %s\n\n" % TOKEN.encode())
        http.wfile.write(b"data: %s\n\n" % http.response(said).replace(b"/", b"\\/"))

    shown = text(run(echo))
    assert "Authorization: Bearer [credential]" in shown
    assert "first-clients" not in shown
    assert "not JSON [credential]" in proxy.log
    assert "token-for-the-server" not in shown + proxy.log + "".join(gate.notes())


def test_a_redirect_is_followed_only_within_the_origin(run):
    def moved(http):
        if http.path == "/mcp":
            http.begin(307, Location="/mcp/")
        else:
            http.answer(SECRET)

    assert text(run(moved)) == "[redacted]"
    with ScriptedServer() as other:
        for status in (302, 307):
            assert "error" in run(sends(b"", status, Location=other.url))
        assert other.requests == []


def test_a_client_on_stdio_gets_an_error_for_a_silent_server_which_is_told_to_stop(gate):
    released = threading.Event()

    def silent(http):
        http.begin()
        released.wait()

    with ScriptedServer() as server:
        server.on_request = silent
        options = ["--timeout", "0.3", "--token-env", "KEY", "--token-header", "X-Api-Key"]
        argv = [*HOOKGATE, "mcp-proxy", "--url", server.url, *options]
        env = gate.env | {"KEY": "k"}
        with subprocess.Popen(
            argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as proxy:
            client = Side(proxy.stdout, proxy.stdin)
            client.send(call(1))
            assert "did not answer within 0.3 s" in client.read()["error"]["message"]
            wait_until(
                lambda: any("cancelled" in http.message["method"] for http in server.requests)
            )
        released.set()
        assert proxy.returncode == 0
        assert {http.headers["X-Api-Key"] for http in server.requests} == {"k"}


VALUES = st.none() | st.booleans() | st.integers() | st.text() | st.just("=?base64?YQ==?=")


@given(name=st.text(), top=VALUES, inner=VALUES)
def test_mirrored_headers_are_those_that_the_official_sdk_makes(name, top, inner):
    nested = {"properties": {"b": {"x-mcp-header": "B"}}}
    schema = {"properties": {"a": {"x-mcp-header": "A"}, "in": nested}}
    arguments = {"a": top, "in": {"b": inner}, "other": "x"}
    request, expected = stateless("tools/call", name=name, arguments=arguments)
    expected["Mcp-Name"] = inbound.encode_header_value(name)
    expected |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), arguments)
    assert headers.mirrored(request, schema) == expected
    assert headers.decode(expected["Mcp-Name"]) == name
