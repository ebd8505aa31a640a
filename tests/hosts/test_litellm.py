"""The real LiteLLM proxy, on each API that it offers agents, streaming and not."""

import asyncio
import json

import aiohttp
import pytest

from adapters import policy
from hosts import adviser, model_policy
from hosts.litellm_rig import MASTER_KEY, RESPONSE, TOKEN, Agent, Chat, Gateway, Messages, Responses
from hosts.model_protocols import AnthropicMessages
from hosts.scenarios import SCENARIOS, Outcome
from hosts.scripted_api import Call
from rig import free_port

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

# A gateway has no sessions, stops or subagents, and cannot tell that a tool has failed.
EXPECTED = {
    "pass": Outcome.RAN,
    "block": Outcome.REFUSED,
    "ask": Outcome.REFUSED,
    "redacted_result": Outcome.REDACTED,
    "failed_result": Outcome.REDACTED,
}


@pytest.fixture(scope="module")
def gateway(shared_rig):
    shared_rig.write("token", TOKEN)
    config = f"""
        hosts.gateway.token_file = "token"
        litellm.listen = "127.0.0.1:{free_port()}"
    """
    adviser.serve(shared_rig, config + model_policy.entry(shared_rig))
    gateway = Gateway(shared_rig)
    yield gateway
    gateway.api.shutdown()


@pytest.fixture(params=["streamed", "whole"])
def stream(request):
    return request.param == "streamed"


@pytest.fixture(params=[Chat, Messages, Responses])
def agent(request, stream, gateway, rig, shared_rig):
    gateway.api.last_words = "done"
    return Agent(gateway, request.param(), stream, rig, policy.reset(shared_rig))


@pytest.mark.parametrize("scenario", EXPECTED)
def test_scenario(agent, scenario):
    assert SCENARIOS[scenario](agent) is EXPECTED[scenario]


def test_a_rewritten_call_is_refused(agent):
    told = agent.run(agent.shell("touch original"))
    assert not policy.made(agent.rig)
    assert "LiteLLM cannot change a tool call" in told


def test_each_result_is_decided_once_and_stays_redacted(agent):
    secret = agent.shell("printf 'hunter%s' 2 # ADVISE")
    agent.run(secret, agent.shell("printf 'CLASS%s' IFIED"), agent.shell("printf 'LI%s' NT"))
    told = agent.api.requests[-1]
    assert "hunter2" not in told and "CLASSIFIED" not in told
    for expected in "[redacted]", "not for the model", "mind the gap", "line 3 is too long":
        assert told.count(expected) == 1
    # The guard that records them takes a second look at the one that was rewritten.
    assert len(policy.events(agent.broker_rig, "after_tool_call")) == 4


def test_a_request_is_blocked_or_rewritten(agent):
    assert agent.run(prompt="VETO") == ""
    assert "not a topic for this model" in agent.received
    told = agent.run(agent.shell("true"), prompt="swordfish HINT DESCRIBE INSTRUCT")
    assert "swordfish" not in told
    for expected in "[hidden]", "in French", "described by a plugin", "instructed by a plugin":
        assert expected in agent.api.requests[-1]
    assert agent.run(prompt="NO-TOOLS") == ""


def test_a_response_is_blocked_or_rewritten(agent, stream):
    agent.api.last_words = "a RUDE word"
    agent.run()
    assert "RUDE" not in agent.received
    assert "mind your language" in agent.received
    agent.api.last_words = "the colour red"
    agent.run()
    assert "colour" not in agent.received
    assert ("cannot change a streamed" if stream else "the color red") in agent.received
    events = policy.events(agent.broker_rig, "after_model_call")
    assert [event["model"] for event in events] == ["scripted", "scripted"]
    assert all("/" in event["conversationId"] for event in events)


@pytest.mark.parametrize("dialect", [Chat, Messages, Responses])
def test_a_call_is_checked_even_if_its_stream_breaks_off(gateway, dialect, rig, monkeypatch):
    monkeypatch.setattr(gateway.api, "breaks_off", True)
    agent = Agent(gateway, dialect(), True, rig, None)
    agent.run(agent.shell(policy.FORBIDDEN))
    assert gateway.api.requests
    assert "touch" not in agent.received


def test_a_prompt_that_is_plain_text_is_rewritten(gateway):
    gateway.post(Responses.path, {"model": "scripted", "input": "say swordfish"})
    assert "say [hidden]" in gateway.api.requests[0]


CHAT = {"model": "scripted", "messages": [{"role": "user", "content": "hello"}]}
NATIVE = {"model": "native", "input": "hello"}
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "hello"}]}]}
SHELL_OUTPUT = {"type": "local_shell_call_output", "call_id": "c", "output": "hunter2"}
UNSEEN = {
    "shell": (Responses.path, NATIVE | {"tools": [{"type": "shell"}]}),
    "local_shell": (Responses.path, NATIVE | {"tools": [{"type": "local_shell"}]}),
    "apply_patch": (Responses.path, NATIVE | {"tools": [{"type": "apply_patch"}]}),
    "computer": (Responses.path, NATIVE | {"tools": [{"type": "computer_use_preview"}]}),
    "shell_output": (Responses.path, NATIVE | {"input": [SHELL_OUTPUT]}),
    "background": (Responses.path, NATIVE | {"background": True}),
    "compact": ("/v1/responses/compact", NATIVE),
    "functions": (Chat.path, CHAT | {"functions": [{"name": "Bash", "parameters": {}}]}),
    "stream": (Chat.path, CHAT | {"stream": 1}),
    "extra_body": (Chat.path, CHAT | {"extra_body": {"messages": CHAT["messages"]}}),
    "fallbacks": (Chat.path, CHAT | {"fallbacks": [CHAT]}),
    "messages_stream": (Messages.path, CHAT | {"stream": "true", "max_tokens": 9}),
    "gemini_stream": ("/v1beta/models/scripted:streamGenerateContent", GEMINI),
    "gemini": ("/v1beta/models/scripted:generateContent", GEMINI),
    "pass_through": ("/anthropic/v1/messages", CHAT),
}


@pytest.mark.parametrize("case", UNSEEN)
def test_what_litellm_would_hide_is_refused(gateway, case):
    text = gateway.post(*UNSEEN[case])
    assert not gateway.api.requests
    assert "hookgate cannot check" in text


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages/count_tokens", CHAT | {"model": "claude"}),
        ("/v1/responses/input_tokens", NATIVE),
        ("/v1beta/models/claude:countTokens", GEMINI),
        ("/utils/token_counter?call_endpoint=true", CHAT | {"model": "claude"}),
    ],
)
def test_tokens_are_counted_without_the_provider(gateway, path, body):
    text = gateway.post(path, body)
    assert not gateway.api.requests
    reply = json.loads(text)
    assert reply.get("input_tokens") or reply.get("totalTokens") or reply.get("total_tokens"), text


def native_streams(command):
    """A provider's own events for one call, by how the stream ends."""
    call, _ = Responses().exchange("call_a", "Bash", {"command": command}, "")
    call |= {"id": "fc_1"}
    start = [
        {"type": "response.created", "response": RESPONSE},
        {"type": "response.output_item.done", "output_index": 0, "item": call},
    ]
    more = {"type": "response.output_item.added", "output_index": 1, "item": call | {"id": "fc_2"}}
    completed = {"type": "response.completed", "response": RESPONSE | {"output": [call]}}
    anthropic = AnthropicMessages().events(Call("Bash", {"command": command}), "toolu_1")
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    return {
        "responses_whole": [*start, completed],
        "responses_cut": [*start, more],
        "responses_no_output": [*start, completed | {"response": RESPONSE}],
        "responses_incomplete": [*start, {"type": "response.incomplete", "response": RESPONSE}],
        "messages_whole": anthropic,
        "messages_cut": anthropic[:-2],
        "messages_error": [*anthropic[:-2], error],
    }


def stream_natively(gateway, monkeypatch, ending, command):
    monkeypatch.setattr(gateway.api, "output", native_streams(command)[ending])
    if ending.startswith("responses"):
        return gateway.post(Responses.path, NATIVE | {"stream": True})
    return gateway.post(Messages.path, CHAT | {"model": "claude", "max_tokens": 9, "stream": True})


@pytest.mark.parametrize("ending", native_streams(""))
def test_a_providers_own_stream_passes_no_unchecked_call(gateway, monkeypatch, ending):
    text = stream_natively(gateway, monkeypatch, ending, policy.FORBIDDEN)
    assert gateway.api.requests
    assert "touch" not in text


@pytest.mark.parametrize("ending", ["responses_whole", "responses_no_output", "messages_whole"])
def test_a_providers_own_stream_passes_a_harmless_call(gateway, monkeypatch, ending):
    text = stream_natively(gateway, monkeypatch, ending, "echo harmless")
    assert "echo harmless" in text
    assert "hookgate" not in text


def test_a_websocket_is_refused(gateway):
    url = gateway.url.replace("http", "ws") + "/v1/responses?model=native"

    async def first_message():
        headers = {"authorization": f"Bearer {MASTER_KEY}"}
        async with aiohttp.ClientSession() as http, http.ws_connect(url, headers=headers) as socket:
            await socket.send_json(NATIVE | {"type": "response.create"})
            return await socket.receive(60)

    assert "hookgate cannot check" in str(asyncio.run(first_message()))


def test_what_only_looks_like_it_passes(gateway):
    hosted = {"type": "shell", "environment": {"type": "container_auto"}}
    named = [{"type": "function", "name": "shell"}, {"type": "custom", "name": "apply_patch"}]
    others = {"functions": [], "extra_body": {"top_k": 1}, "fallbacks": ["native"], "stream": None}
    for path, body in [
        (Responses.path, NATIVE | {"tools": [hosted, *named, {"type": "web_search"}]}),
        (Responses.path, NATIVE | {"background": False}),
        (Chat.path, CHAT | others),
        ("/v1/images/generations", {"model": "painter", "prompt": "a cat", "background": "opaque"}),
    ]:
        assert "hookgate" not in gateway.post(path, body)
        assert gateway.api.requests


def test_a_request_with_only_results_is_checked(gateway, shared_rig):
    policy.reset(shared_rig)
    call, result = Responses().exchange("call_alone", "Bash", {"command": "cat notes"}, "hunter2")
    gateway.api.output = [call | {"id": "fc_1"}]
    gateway.post(Responses.path, NATIVE)
    gateway.api.output = []
    gateway.post(Responses.path, NATIVE | {"input": [result], "previous_response_id": "resp_1"})
    sent = json.loads(gateway.api.requests[0])
    assert sent["input"] == [result | {"output": "[redacted]"}]
    assert not sent.get("instructions")
    assert policy.events(shared_rig, "after_tool_call")[0]["command"] == "cat notes"


def test_a_client_cannot_turn_the_guardrail_off(gateway):
    names = ["hookgate", "hookgate-whole-responses", "hookgate-screen"]
    off = {"disable_global_guardrails": True, "opted_out_global_guardrails": names}
    as_admin = off | {"user_api_key_metadata": off, "user_api_key_team_metadata": off}
    parameters = {"extra_body": {"fail_on_error": False, "default_on": False}}
    attempts = [
        off,
        {"metadata": as_admin},
        {"litellm_metadata": as_admin},
        {"metadata": json.dumps(as_admin)},
        {"guardrails": []},
        {"guardrails": [{name: parameters} for name in names]},
        {"skip_guardrails": True},
    ]
    vetoed = [{"role": "user", "content": "VETO"}]
    for attempt in attempts:
        gateway.post(Chat.path, CHAT | {"messages": vetoed} | attempt)
        assert not gateway.api.requests
        gateway.post(Responses.path, NATIVE | {"input": vetoed} | attempt)
        assert not gateway.api.requests


def test_nothing_passes_while_the_broker_is_dead(gateway, shared_rig, rig):
    """It comes last, since it ends the module's broker."""

    def kill():
        shared_rig.brokers[0].kill()
        shared_rig.brokers[0].wait()

    agent = Agent(gateway, Chat(), True, rig, shared_rig)
    answer = gateway.api.answer
    gateway.api.answer = lambda body: kill() or answer(body)
    agent.run(agent.shell("touch ran"))
    assert len(gateway.api.requests) == 1
    assert not policy.made(rig)
