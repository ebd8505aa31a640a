"""The coding agents' scenarios on the real OpenAI Agents SDK and Microsoft Agent Framework."""

import pytest

from adapters import policy
from hosts import adviser, model_policy
from hosts.drivers.frameworks import FRAMEWORKS
from hosts.expected import GUARDED
from hosts.scenarios import SCENARIOS, Outcome
from hosts.scripted_api import ScriptedApi

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]

# These break a hook command, which a framework does not have. A dead broker has its own test here.
_NO_COMMAND = ("dead_broker", "hook_cannot_start", "stop_without_hook")
_USUAL = {name: outcome for name, outcome in GUARDED.items() if name not in _NO_COMMAND}
EXPECTED = {
    # The SDK does not know when a conversation is over.
    "openai-agents": {name: outcome for name, outcome in _USUAL.items() if name != "session"},
    "agent-framework": {
        **_USUAL,
        "mcp_error": Outcome.WITHHELD,  # It tells the model only that the tool failed.
        "stop_gate": Outcome.STOPPED,
        "notes_on_failures": Outcome.ONLY_ERRORS,  # It turns a result into text before any hook.
    },
}
CELLS = [(name, scenario) for name, row in EXPECTED.items() for scenario in row]


@pytest.fixture(scope="module")
def broker_rig(shared_rig):
    adviser.serve(shared_rig, model_policy.entry(shared_rig))
    return shared_rig


@pytest.fixture
def agent(request, rig, broker_rig):
    driver = FRAMEWORKS[request.param]
    with ScriptedApi(driver.protocol) as api:
        yield driver(rig, api, policy.reset(broker_rig))
        api.shutdown()


@pytest.mark.parametrize(("agent", "scenario"), CELLS, indirect=["agent"])
def test_scenario(agent, scenario, request):
    name = request.node.callspec.params["agent"]
    assert SCENARIOS[scenario](agent) is EXPECTED[name][scenario]


@pytest.mark.parametrize("agent", FRAMEWORKS, indirect=True)
def test_a_broker_that_dies_during_a_run_refuses_the_call(agent, rig):
    agent.broker_rig = rig
    agent.timeout = 15
    rig.env["HOOKGATE_ADDRESS"] = rig.address
    broker = policy.serve(rig)
    answer = agent.api.answer

    def kill_and_answer(body):
        broker.kill()
        broker.wait()
        return answer(body)

    agent.api.answer = kill_and_answer
    assert "broker is unavailable" in agent.run(agent.shell("touch ran"))
    assert not policy.made(rig)


@pytest.mark.parametrize("agent", FRAMEWORKS, indirect=True)
def test_prompts_requests_and_responses_are_rewritten(agent):
    told = agent.run(agent.shell("printf 'sword%s colour' fish"), prompt="hunter2 swordfish")
    assert "[redacted] [hidden]" in told
    assert "[hidden] color" in told
    assert not any(word in told for word in ("hunter2", "swordfish", "colour"))


@pytest.mark.parametrize("agent", FRAMEWORKS, indirect=True)
@pytest.mark.parametrize(("prompt", "reply"), [("FORBID", "forbidden"), ("VETO", "not a topic")])
def test_a_refused_prompt_or_request_is_not_sent(agent, prompt, reply):
    assert not agent.run(prompt=prompt)
    assert reply in agent.output


@pytest.mark.parametrize("agent", ["agent-framework"], indirect=True)
def test_a_detailed_error_is_checked(agent):
    agent.shows_error_details = True
    told = agent.run(agent.read("hunter2"))
    assert "No such file or directory: '[redacted]'" in told
    assert "directory: 'hunter2'" not in told
