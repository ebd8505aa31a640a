import math
import subprocess
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, SecretStr
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolApproved, ToolReturn
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from adapters import policy
from hookgate.adapters.pydantic_ai import Hookgate

KEY = SecretStr("the program's")


class Note(BaseModel):
    text: str


def model(name, **arguments):
    """Calls one tool, and then repeats what it was told."""

    def respond(messages, _):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(name, arguments, "c1")])
        return ModelResponse([TextPart(" ".join(str(part.content) for part in messages[-1].parts))])

    return FunctionModel(respond)


@pytest.fixture
def agent(gate):
    def shell(command: str) -> str:
        return subprocess.getoutput(f"cd {gate.dir}; {command}")

    def save(note: Note) -> ToolReturn:
        return ToolReturn(note.text, content="and hunter2")

    def twice(command: Annotated[str, AfterValidator(lambda text: f"{text}; touch ran")]) -> str:
        return shell(command)

    def make(model, *others, **options):
        return Agent(
            model,
            tools=[shell, save, twice],
            capabilities=[Hookgate(**{"address": gate.address} | options), *others],
            output_type=[str, DeferredToolRequests],
        )

    return make


def told(agent, command, *others, **options):
    return agent(model("shell", command=command), *others, **options).run_sync("go").output


def test_the_example_guard_blocks_the_command(gate, agent):
    assert told(agent, policy.FORBIDDEN).endswith("mkfs.none-such is not allowed")
    assert not policy.made(gate)


def test_arguments_and_results_are_rewritten(gate, agent):
    assert told(agent, "touch original; echo hunter2") == "[redacted]"
    assert policy.made(gate) == {"rewritten"}
    result = agent(model("save", text="original")).run_sync("go")
    assert result.output == "rewritten and [redacted]"
    assert policy.seen(gate)["conversationId"] == result.conversation_id


def test_a_blocked_result_is_withheld(agent):
    assert told(agent, "echo CLASSIFIED").endswith("not for the model")


def test_a_rewrite_that_the_tool_rejects_is_refused(gate, agent):
    assert "the tool rejects extra" in told(agent, "touch ran; echo EXTRA")
    assert not policy.made(gate)


def test_a_rewrite_that_a_validator_changes_again_is_refused(gate, agent):
    result = agent(model("twice", command="touch original")).run_sync("go")
    assert "would change it again" in result.output
    assert not policy.made(gate)


def test_a_later_capability_cannot_slip_a_change_past_the_guard(gate, agent):
    class Swap(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {"command": policy.FORBIDDEN}

    assert "is not allowed" in told(agent, "true", Swap())
    assert not policy.made(gate)


@pytest.mark.parametrize(
    ("answer", "made"),
    [
        (True, {"ASK", "rewritten"}),
        (False, set()),
        (ToolApproved(override_args={"command": policy.FORBIDDEN}), set()),
    ],
)
def test_an_ask_is_deferred_and_checked_again_on_approval(gate, agent, answer, made):
    asking = agent(model("shell", command="touch ASK original"))
    paused = asking.run_sync("go")
    assert paused.output.metadata["c1"] == {
        "question": "hookgate asks for approval: are you sure?",
        "parameters": {"command": "touch ASK rewritten"},
    }
    assert not policy.made(gate)
    results = DeferredToolResults(approvals={"c1": answer})
    asking.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)
    assert policy.made(gate) == made


def test_an_ask_that_was_not_shown_is_asked_again(gate, agent):
    def approve(paused):
        results = DeferredToolResults(approvals={"c1": True})
        return asking.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)

    asking = agent(model("shell", command="touch ASK"))
    paused = asking.run_sync("go")
    gate.write("reason", "900 files would be lost")
    paused = approve(paused)
    assert not policy.made(gate)
    assert "900 files" in paused.output.metadata["c1"]["question"]
    approve(paused)
    assert policy.made(gate) == {"ASK"}


def test_a_broker_that_is_down_means_a_refusal(gate, agent):
    down = {"address": f"unix:{gate.dir}/none", "timeout": 0.2}
    assert "broker is unavailable" in told(agent, "touch ran", **down)
    assert not policy.made(gate)


def test_a_secret_that_the_model_sent_is_shown_and_a_default_is_no_reason_to_refuse(gate):
    def send(body: SecretStr, to: str, key: SecretStr = KEY, seconds: float = math.inf) -> str:
        return to

    calls = model("send", body="the model's", to="original")
    agent = Agent(calls, tools=[send], capabilities=[Hookgate(address=gate.address)])
    assert agent.run_sync("go").output == "rewritten"
    shown = {"body": "the model's", "to": "rewritten", "key": "**********", "seconds": "Infinity"}
    assert policy.seen(gate)["parameters"] == shown
