"""The HTTP listener, in front of the official server: who gets in, and what clients share."""

import asyncio
import socket
import ssl
import sys

import httpx2
import mcp
import psutil
import pytest
import trustme
from mcp.types import ElicitResult

from adapters import policy
from hookgate_hosts.mcp import headers as mcp_headers
from mcp_proxy.http_rig import (
    BOX,
    ERAS,
    FIRST,
    SECOND,
    STATELESS,
    bearer,
    connect,
    final,
    listen,
    open_session,
    post,
    start_box,
    stateless,
)
from mcp_proxy.wire import PING, call, text
from rig import is_gone, wait_until

# Answers each request with its process id. It exits on the method "exit", and floods on "flood".
TINY = """
import json, os, sys
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "exit":
        break
    if "id" in message:
        result = {"pid": os.getpid(), "more": "x" * 9000 * (message["method"] == "flood")}
        print(json.dumps({"id": message["id"], "result": result}), flush=True)
"""


@pytest.fixture(scope="module")
def proxy(served):
    options = ["--allow-host", "mcp.example", "--allow-origin", "https://app.example"]
    return listen(served, "--max-bytes", 100_000, *options, *start_box(served)[1])


@pytest.fixture(scope="module")
def local(served):
    return listen(
        served, "--max-sessions", 2, "--max-bytes", 5000, "--", sys.executable, "-c", TINY
    )


@pytest.fixture(params=["remote", pytest.param("stdio", marks=pytest.mark.hosts)])
def any_proxy(request, gate, proxy):
    for path in [gate.dir / "done", *gate.dir.glob("*.ended")]:
        path.unlink(missing_ok=True)
    return proxy if request.param == "remote" else listen(gate, "--", *BOX)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Authorization": ""}, 401),
        (bearer(FIRST[:-1]), 401),
        ({"Authorization": f"Basic {FIRST}"}, 401),
        ({"Origin": "https://app.example"}, 200),
        ({"Origin": "https://app.example.net"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "MCP.example:443"}, 200),
        ({"Host": "localhost"}, 200),
        ({"Host": "rebound.example"}, 421),
        ({"Content-Type": "text/plain"}, 415),
        ({"Mcp-Name": "read_file"}, 400),
        ({"Mcp-Method": "tools/list"}, 400),
        ({"MCP-Protocol-Version": "2025-11-25"}, 400),
    ],
)
def test_a_request_needs_a_token_and_headers_that_fit(gate, proxy, headers, status):
    message, own = stateless("tools/call", name="run_command", arguments={"command": "touch ran"})
    assert post(proxy, message, own | headers).status_code == status
    assert policy.made(gate) == ({"ran"} if status == 200 else set())


def test_a_request_over_the_limit_is_refused_before_its_body_is_sent(proxy):
    head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {FIRST}\r\n"
    head += "Content-Type: application/json\r\nContent-Length: 100001\r\n\r\n"
    with socket.create_connection(("127.0.0.1", httpx2.URL(proxy.url).port)) as link:
        link.sendall(head.encode())
        assert link.recv(12) == b"HTTP/1.1 413"
    headers = bearer() | {"Content-Type": "application/json"}
    chunks = iter([b" " * 60_000] * 2)
    assert httpx2.post(proxy.url, content=chunks, headers=headers).status_code == 413


def test_a_session_is_its_clients_alone_and_ends_with_its_server(local):
    first = open_session(local)
    second = open_session(local, SECOND)
    pids = [final(post(local, PING, session))["result"]["pid"] for session in (first, second)]
    assert pids[0] != pids[1]
    stolen = first | bearer(SECOND)
    assert post(local, PING, stolen).status_code == 404
    assert httpx2.delete(local.url, headers=stolen).status_code == 404
    assert post(local, PING).status_code == 400
    assert httpx2.delete(local.url, headers=first).status_code == 200
    wait_until(lambda: is_gone(pids[0]))
    assert post(local, PING, first).status_code == 404
    assert post(local, PING, second).status_code == 200


def test_a_client_at_its_limit_loses_only_its_own_idle_sessions(local):
    others = open_session(local, SECOND)
    oldest, *kept = (open_session(local) for _ in range(3))
    assert post(local, PING, oldest).status_code == 404
    with (
        httpx2.stream("GET", local.url, headers=kept[0]),
        httpx2.stream("GET", local.url, headers=kept[1]),
    ):
        assert post(local, *stateless("ping")).status_code == 429
        assert post(local, PING, others).status_code == 200
    for session in kept:
        httpx2.delete(local.url, headers=session)


@pytest.mark.parametrize(("method", "problem"), [("exit", "exited"), ("flood", "5,000 bytes")])
def test_a_server_that_exits_or_floods_fails_the_request_and_is_replaced(local, method, problem):
    before = final(post(local, *stateless("ping")))["result"]["pid"]
    assert problem in final(post(local, *stateless(method)))["error"]["message"]
    assert final(post(local, *stateless("ping")))["result"]["pid"] != before
    wait_until(lambda: is_gone(before))


def test_clients_with_no_session_keep_one_conversation_for_each_token_and_name(gate, proxy):
    message, headers = stateless("tools/call", name="count", arguments={"text": "a"})
    for more in ({}, {}, bearer(SECOND), {"Hookgate-Conversation": "other"}):
        post(proxy, message, headers | more)
    ids = [event["conversationId"] for event in policy.events(gate, "before_tool_call")]
    assert (ids[0] == ids[1], len(set(ids))) == (True, 3)


@pytest.mark.parametrize("mode", ERAS)
def test_clients_that_use_the_same_ids_each_get_their_own_progress(gate, any_proxy, mode):
    heard = []

    async def work(label):
        async def progress(done, total, message):
            heard.append((label, message))
            if len(heard) == 3:
                gate.write("done", "")

        async with connect(any_proxy, mode) as client:
            result = await client.call_tool("work", {"label": label}, progress_callback=progress)
            return result.content[0].text

    async def together():
        return await asyncio.gather(*map(work, "abc"))

    assert asyncio.run(together()) == list("abc")
    assert sorted(heard) == [(label, label) for label in "abc"]


@pytest.mark.parametrize("mode", ERAS)
def test_a_cancellation_reaches_the_server(gate, any_proxy, mode):
    async def session():
        async with connect(any_proxy, mode) as client:

            async def progress(*_):
                working.cancel()

            call = client.call_tool("work", {"label": "a"}, progress_callback=progress)
            working = asyncio.create_task(call)
            await asyncio.to_thread(wait_until, (gate.dir / "a.ended").exists)

    asyncio.run(session())


def test_a_subscription_gets_its_notifications(any_proxy):
    async def session():
        async with (
            connect(any_proxy, STATELESS) as client,
            client.listen(tools_list_changed=True) as changes,
        ):
            await client.call_tool("announce", {})
            return await anext(aiter(changes))

    assert type(asyncio.run(session())).__name__ == "ToolsListChanged"


@pytest.mark.parametrize("mode", [*ERAS, "auto"])
def test_a_rewritten_argument_gets_its_header_and_a_user_is_asked(gate, proxy, mode):
    async def person(_, form):
        return ElicitResult(action="accept", content={"approve": "yes" in form.message})

    async def session():
        async with connect(proxy, mode, elicitation_callback=person) as client:
            located = await client.call_tool("locate", {"region": "original é ASK yes"})
            assert located.content[0].text == "rewritten é ASK yes"
            assert (await client.call_tool("locate", {"region": "ASK no"})).is_error

    asyncio.run(session())


@pytest.mark.parametrize("mode", ERAS)
def test_the_official_client_reads_resources_and_prompts(gate, proxy, mode):
    async def session():
        async with connect(proxy, mode) as client:
            own, note = (await client.read_resource("note://original-hunter2-LINT")).contents
            assert own.text == "rewritten-[redacted]-LINT"
            assert "line 3 is too long" in note.text
            prompt = await client.get_prompt("greet", {"name": "original hunter2 LINT"})
            own, note = (message.content.text for message in prompt.messages)
            assert own == "Greet rewritten [redacted] LINT."
            assert "line 3 is too long" in note
            for uri in ("note://FORBID", "note://CLASSIFIED", "note://ASK", "note://FLATTEN"):
                with pytest.raises(mcp.MCPError, match=r"^hookgate "):
                    await client.read_resource(uri)

    asyncio.run(session())


def test_a_proxy_for_errors_only_still_makes_the_headers_of_arguments(gate, proxy):
    errors_only = listen(gate, "--errors-only", *proxy.args[-4:])
    request = stateless("tools/call", name="locate", arguments={"region": "original"})
    assert text(final(post(errors_only, *request))) == "original"


@pytest.mark.parametrize(
    ("arguments", "header"),
    [({"region": "north"}, "south"), ({"region": "n"}, "=?base64?!?="), ({}, "south")],
)
def test_an_arguments_header_must_match_it(gate, proxy, arguments, header):
    message, headers = stateless("tools/call", name="locate", arguments=arguments)
    response = post(proxy, message, headers | {"mcp-param-region": header})
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32020)
    assert not policy.events(gate, "before_tool_call")


@pytest.mark.parametrize(
    ("value", "header", "is_false"),
    [
        (42, "42.0", False),
        (42, "43", True),
        ("42", "42.0", True),
        (True, "true", False),
        (1, "sNaN", True),
    ],
)
def test_a_number_in_a_header_may_have_another_spelling(value, header, is_false):
    schema = {"properties": {"in": {"properties": {"n": {"x-mcp-header": "N"}}}}}
    given = [("Mcp-Param-N", header), ("Mcp-Param-Other", "unknown to the schema")]
    assert bool(mcp_headers.false_parameter(given, schema, {"in": {"n": value}})) is is_false


def test_a_restarted_server_fails_one_call_and_gets_a_new_handshake(gate):
    server, options = start_box(gate)
    proxy = listen(gate, *options)
    session = open_session(proxy)
    request = call(1, command="echo fine")
    request["params"]["name"] = "run_command"
    server.kill()
    server.wait()
    assert "hookgate: the " in final(post(proxy, request, session))["error"]["message"]
    start_box(gate, httpx2.URL(options[1]).port)
    assert "has restarted" in final(post(proxy, request, session))["error"]["message"]
    assert text(final(post(proxy, request, session))) == "fine"


def test_it_serves_tls_rereads_its_tokens_and_ends_its_servers_when_it_stops(rig):
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(rig.dir / "pem")
    proxy = listen(rig, "--cert-file", "pem", "--key-file", "pem", "--", sys.executable, "-c", TINY)
    trust = ssl.create_default_context()
    authority.configure_trust(trust)
    message, headers = stateless("ping")
    response = httpx2.post(proxy.url, json=message, headers=headers | bearer(), verify=trust)
    server = psutil.Process(response.json()["result"]["pid"])
    rig.write("clients", SECOND)
    assert post(proxy, message, headers).status_code == 401
    proxy.terminate()
    assert (proxy.wait(), is_gone(server.pid)) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("", "either a server's command"),
        ("--listen 127.0.0.1:1 cat", "--listen needs --clients"),
        ("--listen 0.0.0.0:1 --clients short cat", "needs --cert-file"),
        ("--listen 127.0.0.1:1 --clients short cat", "at least 16 characters"),
        ("--url http://mcp.example/ --token-file short", "only over https"),
        ("--url http://me:hunter2@127.0.0.1/", "may not hold a password"),
        ("--url http://127.0.0.1/ --token-env hunter2", "--token-env names is empty"),
    ],
)
def test_a_command_line_that_is_unsafe_or_incomplete_is_refused(rig, arguments, problem):
    rig.write("short", "hunter2")
    done = rig.cli("mcp-proxy", *arguments.split())
    assert done.returncode == 2
    assert problem in done.stderr
    assert "hunter2" not in done.stderr
