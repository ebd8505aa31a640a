"""The real LiteLLM proxy, on each API that it offers agents, streaming and not."""

import pytest

from adapters import policy
from hosts import adviser, model_policy
from hosts.litellm_rig import MASTER_KEY, TOKEN, Agent, Chat, Gateway, Messages, Responses, post
from hosts.scenarios import SCENARIOS, Outcome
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


def test_a_prompt_that_is_plain_text_is_rewritten(gateway):
    gateway.api.load([], [])
    body = {"model": "scripted", "input": "say swordfish"}
    post(f"{gateway.url}/v1/responses", body, {"authorization": f"Bearer {MASTER_KEY}"})
    assert "say [hidden]" in gateway.api.requests[0]


def test_geminis_own_api_is_refused(gateway):
    gateway.api.load([], [])
    body = {"contents": [{"role": "user", "parts": [{"text": "hello"}]}]}
    url = f"{gateway.url}/v1beta/models/scripted:generateContent"
    _, text = post(url, body, {"x-goog-api-key": MASTER_KEY, "x-goog-api-client": "genai"})
    assert "shows no tool calls" in text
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
