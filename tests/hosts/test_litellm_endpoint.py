"""The broker's endpoint for LiteLLM, given posts in the form that LiteLLM sends."""

import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

import approvers
from access import keys
from adapters import policy
from hookgate.adapters.base.recent import Recent
from hookgate_broker import preflight
from hookgate_broker.config.load import from_tables
from hookgate_broker.errors import ConfigError
from hosts import model_policy
from hosts.litellm_rig import TOKEN, Chat, post
from rig import free_port

PATH = "/beta/litellm_basic_guardrail_api"
BOT = approvers.token_of("bot")
LIMIT = 200_000
WHOLE = {"Hookgate-Whole-Response": "true"}
PASS = {"action": "NONE"}


@pytest.fixture(scope="module")
def port(shared_rig):
    port = free_port()
    shared_rig.write("token", TOKEN)
    shared_rig.write("bot", BOT)
    config = f"""
        limits.payload_bytes = {LIMIT}
        hosts.gateway.token_file = "token"
        approvers.bot.token_file = "bot"
        litellm = {{ listen = "127.0.0.1:{port}", wait = 60 }}
    """
    policy.serve(shared_rig, config + model_policy.entry(shared_rig))
    return port


@pytest.fixture
def send(port, shared_rig, request):
    policy.reset(shared_rig)

    def send(kind, headers=None, **fields):
        body = {"input_type": kind, "model": "m", "litellm_version": "1.108.22"}
        body |= {"litellm_call_id": request.node.name, "request_data": {"user_api_key_hash": "k"}}
        url = f"http://127.0.0.1:{port}{PATH}"
        status, text = post(url, body | fields, {"x-api-key": TOKEN} | (headers or {}))
        assert status == 200
        return json.loads(text)

    return send


def user(text):
    return {"role": "user", "content": text}


def calls(*arguments):
    functions = [{"name": "Bash", "arguments": text} for text in arguments]
    return [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]


def commands(*lines):
    return calls(*(json.dumps({"command": line}) for line in lines))


def refusal(reply):
    assert reply["action"] == "BLOCKED"
    return reply["blocked_reason"]


def test_only_a_hosts_token_is_let_in(port):
    url = f"http://127.0.0.1:{port}{PATH}"
    tokens = [{}, {"x-api-key": "not-a-token-it-knows"}, {"x-api-key": BOT}]
    assert [post(url, {}, headers)[0] for headers in tokens] == [401, 401, 403]


def test_the_address_follows_the_rules_for_tcp():
    with pytest.raises(ConfigError, match=r"needs a \[tls\] table"):
        from_tables({"litellm": {"listen": "0.0.0.0:7441"}})
    with pytest.raises(ConfigError, match=r"hosts\.NAME"):
        preflight.check(from_tables({"litellm": {}}), [])


def test_it_uses_the_brokers_certificate(rig):
    keys.authority(rig)
    keys.write_tokens(rig, "gateway")
    url = f"https://127.0.0.1:{free_port()}"
    table = f'[litellm]\nlisten = "{url.removeprefix("https://")}"\n'
    rig.serve(keys.TLS + table + '[hosts.gateway]\ntoken_file = "gateway.token"\n')
    assert f'api_base: "{url}"' in rig.cli("litellm").stdout
    trust = ssl.create_default_context(cafile=rig.dir / "ca.pem")
    body = {"input_type": "request", "texts": ["hi"]}
    _, text = post(url + PATH, body, {"x-api-key": keys.token("gateway")}, trust)
    assert json.loads(text) == PASS


def test_an_oversized_post_is_refused_before_its_body_is_sent(port):
    head = f"POST {PATH} HTTP/1.1\r\nHost: h\r\nx-api-key: {TOKEN}\r\n"
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(f"{head}Content-Length: {2 * LIMIT + 1}\r\n\r\n".encode())
        reply = b""
        while not reply.endswith(b"}"):
            reply += connection.recv(4096) or pytest.fail("it hung up")
    assert b'"BLOCKED"' in reply
    assert b"limits.payload_bytes" in reply


@pytest.mark.parametrize(
    ("kind", "fields", "cause"),
    [
        ("request", {"texts": ["x" * LIMIT]}, "limits.payload_bytes"),
        ("request", {"structured_messages": ["hello"]}, "not what LiteLLM sends"),
        ("request", {"texts": ["hi"], "litellm_version": "1.80.0"}, "1.108 or later"),
        ("other", {"texts": ["hi"]}, "input_type"),
        ("response", {"texts": ["hi"], "model": None}, "does not know the model"),
        ("response", {"tool_calls": calls('{"command": "ls", "command": "ls"}')}, "duplicate"),
    ],
)
def test_what_cannot_be_checked_is_blocked(send, kind, fields, cause):
    assert cause in refusal(send(kind, **fields))


def test_each_call_in_a_response_goes_through_the_guards(send, shared_rig):
    assert send("response", tool_calls=commands("ls", "pwd")) == PASS
    seen = policy.events(shared_rig, "before_tool_call")
    assert [event["command"] for event in seen] == ["ls", "pwd"]
    assert "is not allowed" in refusal(
        send("response", tool_calls=commands("ls", policy.FORBIDDEN))
    )


def test_a_rewrite_that_litellm_would_ignore_is_a_block(send):
    tool = {"type": "function", "function": {"name": "only"}}
    replies = [
        send("response", WHOLE, tool_calls=commands("touch original")),
        send("response", WHOLE, tool_calls=commands("echo colour")),
        send("response", texts=["a colour"]),
        send("request", structured_messages=[user("NO-TOOLS")], tools=[tool]),
        send("request", texts=["one", "FORGET"]),
    ]
    assert all("a plugin rewrote it" in refusal(reply) for reply in replies)
    assert send("response", WHOLE, texts=["one", "a colour"])["texts"] == ["one", "a color"]
    assert send("request", texts=["one", "swordfish"])["texts"] == ["one", "[hidden]"]


def test_a_rewritten_request_keeps_all_that_was_not_edited(send):
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    cached = {"type": "text", "text": "above", "cache_control": {"type": "ephemeral"}}
    rows = [
        {"role": "developer", "content": "Be brief.", "name": "boss"},
        user([cached, image, {"type": "text", "text": "swordfish"}]),
        {"role": "assistant", "content": None, "tool_calls": calls('{"n": 1.50, "s": "x"}')},
    ]
    assert send("request", structured_messages=rows[::2]) == PASS
    reply = send("request", structured_messages=rows, texts=["Be brief.", "above", "swordfish"])
    expected = json.loads(json.dumps(rows).replace("swordfish", "[hidden]"))
    assert reply["structured_messages"] == expected
    assert len(reply["texts"]) != 3  # So that LiteLLM fails if it cannot use the messages.


def test_a_result_is_decided_once_and_changed_in_every_request(send, shared_rig):
    assert send("response", tool_calls=commands("ADVISE")) == PASS
    rows = [user("go")]
    for number, result in enumerate(["hunter2", "CLASSIFIED", "plain"]):
        rows += Chat().exchange(f"c{number}", "Bash", {"command": "cat notes"}, result)
        reply = send("request", structured_messages=rows)
    first, second, third = [row["content"] for row in reply["structured_messages"][2::2]]
    assert first == "[redacted]\n\nNote from hookgate (cues): mind the gap"
    assert second == "hookgate blocked the result of this call: not for the model"
    assert third == "plain"
    seen = policy.events(shared_rig, "after_tool_call")
    assert {event["command"] for event in seen} == {"cat notes"}
    # The guard that records them takes a second look at the one that was rewritten.
    assert [event["toolCallId"] for event in seen] == ["c0", "c0", "c1", "c2"]


def test_a_result_without_its_call_is_shown_with_the_call_that_passed(send, shared_rig):
    """With `previous_response_id`, the provider keeps the history."""
    assert send("response", tool_calls=commands("cat kept")) == PASS
    rows = [{"role": "tool", "tool_call_id": "c0", "content": "alone"}]
    send("request", structured_messages=rows)
    send("request", structured_messages=rows, request_data={"user_api_key_hash": "another"})
    own, other = policy.events(shared_rig, "after_tool_call")
    assert (own["toolName"], own["command"]) == ("Bash", "cat kept")
    assert other["toolName"] == "unknown"


def test_a_client_cannot_rename_the_model_of_anothers_call(send, shared_rig):
    """A client may choose its call's id, with the header x-litellm-call-id."""
    send("request", texts=["hi"], model="own")
    send("request", texts=["hi"], model="other", request_data={"user_api_key_hash": "another"})
    send("response", texts=["hello"])
    assert policy.seen(shared_rig, "after_model_call")["model"] == "own"


def test_a_conversation_belongs_to_a_key_and_a_session(send, shared_rig):
    for trace, key, session in (1, "a", "s"), (2, "a", "s"), (3, "b", "s"), (4, "a", None):
        headers = {"x-session-id": session} if session else {}
        fields = {"request_data": {"user_api_key_hash": key}, "request_headers": headers}
        send("request", texts=["hi"], litellm_trace_id=str(trace), **fields)
    ids = [event["conversationId"] for event in policy.events(shared_rig, "before_model_call")]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 3


def test_a_response_is_matched_by_the_model_of_its_request(send, shared_rig):
    send("request", texts=["hi"], model="alias")
    send("response", texts=["hello"], model="provider/name")
    assert policy.seen(shared_rig, "after_model_call")["model"] == "alias"


@pytest.mark.parametrize(("choice", "action"), [("approve", "NONE"), ("deny", "BLOCKED")])
def test_an_ask_waits_for_an_approver(send, shared_rig, choice, action):
    bot = approvers.Approver(shared_rig.address, "bot")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(send, "response", tool_calls=commands(f"touch ASK # {choice}"))
        approval = bot.next()
        assert not reply.done()
        bot.answer(approval.id, choice)
        assert reply.result()["action"] == action


def test_the_printed_config_names_this_broker(port, shared_rig):
    text = shared_rig.cli("litellm").stdout
    assert f'api_base: "http://127.0.0.1:{port}"' in text
    assert "timeout: 130" in text
    assert TOKEN not in text


def test_the_memory_drops_what_was_used_longest_ago():
    recent = Recent(max_bytes=700)
    for key in "abc":
        recent.set(key, key)
    recent.get("a")
    recent.set("d", "d")
    assert [recent.get(key) for key in "abcd"] == ["a", None, "c", "d"]
    recent.set("e", "e" * 1000)
    assert recent.get("e") is None
