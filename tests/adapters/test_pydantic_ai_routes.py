"""The ways in which a Pydantic AI tool can run, other than as a plain tool of the agent's."""

import dataclasses
import sys

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, HandleDeferredToolCalls
from pydantic_ai.exceptions import SkipToolExecution
from pydantic_ai.toolsets import CombinedToolset, WrapperToolset

from adapters import policy
from adapters.test_pydantic_ai import model
from hookgate.adapters.pydantic_ai import Hookgate

EXTERNAL = ExternalToolset([ToolDefinition(name="shell")])


def agent_for(gate, command, *capabilities, **options):
    return Agent(
        model("shell", command=command),
        capabilities=[*capabilities, Hookgate(address=gate.address)],
        **{"output_type": [str, DeferredToolRequests]} | options,
    )


def resume(agent, paused, **results):
    results = DeferredToolResults(**results)
    return agent.run_sync(message_history=paused.all_messages(), deferred_tool_results=results)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def shell(ran):
    def shell(command: str) -> str:
        ran.append(command)
        if "retry" in command:
            raise ModelRetry(command)
        return command

    return shell


class Wraps(AbstractCapability):
    def __init__(self, wrap):
        self.wrap = wrap

    def get_ordering(self):
        return CapabilityOrdering(position="outermost")

    def get_wrapper_toolset(self, toolset):
        return self.wrap(toolset)


@dataclasses.dataclass
class Intercepts(WrapperToolset):
    run: object

    async def call_tool(self, name, tool_args, ctx, tool):
        return self.run(**tool_args)


@dataclasses.dataclass
class Appends(WrapperToolset):
    text: str

    async def call_tool(self, name, tool_args, ctx, tool):
        changed = {"command": tool_args["command"] + self.text}
        return await super().call_tool(name, changed, ctx, tool)


@pytest.mark.parametrize("route", ["plain", "added", "intercepted"])
def test_a_tool_is_checked_once_whichever_toolset_runs_it(gate, shell, ran, route):
    wrap = {
        "plain": WrapperToolset,
        "added": lambda toolset: CombinedToolset([toolset, FunctionToolset([shell])]),
        "intercepted": lambda toolset: Intercepts(toolset, shell),
    }[route]
    tools = [] if route == "added" else [shell]

    def run(command):
        return agent_for(gate, command, Wraps(wrap), tools=tools).run_sync("go").output

    assert run("original hunter2") == "rewritten [redacted]"
    assert "forbidden by the test" in run("FORBID")
    assert run("ASK").metadata["c1"]["parameters"] == {"command": "ASK"}
    assert "not for the model" in run("CLASSIFIED")
    assert run("retry hunter2") == "ModelRetry: retry [redacted]"
    assert run("retry") == "retry"
    assert ran == ["rewritten hunter2", "CLASSIFIED", "retry hunter2", "retry"]
    assert len(policy.events(gate, "before_tool_call")) == 7  # A guard looks at a rewrite again.
    results = policy.events(gate, "after_tool_call")
    failed = [event["failed"] for event in results if "redacted" not in event["result"]]
    assert failed == [False, False, True, True]


def test_a_call_that_a_wrapper_changes_is_checked_again(gate, shell, ran):
    changes = Wraps(lambda toolset: Appends(toolset, "FORBID"))
    assert "forbidden" in agent_for(gate, "ls", changes, tools=[shell]).run_sync("go").output
    assert not ran


def test_an_approval_does_not_cover_a_question_about_a_wrappers_change(gate, shell, ran):
    changes = Wraps(lambda toolset: Appends(toolset, " ASK"))
    agent = agent_for(gate, "ls", changes, tools=[Tool(shell, requires_approval=True)])
    asked_again = resume(agent, agent.run_sync("go"), approvals={"c1": True})
    assert (asked_again.output.metadata["c1"]["parameters"], ran) == ({"command": "ls ASK"}, [])
    assert resume(agent, asked_again, approvals={"c1": True}).output == "ls ASK"


def test_a_result_that_another_capability_supplies_is_checked(gate, shell):
    class Cache(AbstractCapability):
        async def before_tool_execute(self, ctx, **_):
            raise SkipToolExecution("hunter2")

    assert agent_for(gate, "ls", Cache(), tools=[shell]).run_sync("go").output == "[redacted]"


def needs_approval(ctx, **_):
    if not ctx.tool_call_approved:
        raise ApprovalRequired({"theirs": 1})


class Asks(AbstractCapability):
    async def before_tool_execute(self, ctx, *, args, **_):
        needs_approval(ctx)
        return args


@pytest.mark.parametrize("asker", ["flag", "validator", "capability"])
def test_the_approver_sees_hookgates_question_when_another_asks_first(gate, shell, ran, asker):
    validator = needs_approval if asker == "validator" else None
    tool = Tool(shell, requires_approval=asker == "flag", args_validator=validator)
    others = [Asks()] if asker == "capability" else []
    agent = agent_for(gate, "ASK original ADVISE", *others, tools=[tool])
    paused = agent.run_sync("go")
    asked = paused.output.metadata["c1"]
    assert asked["question"].endswith("are you sure?")
    assert asked["parameters"] == {"command": "ASK rewritten ADVISE"}
    assert ("theirs" in asked, ran) == (asker != "flag", [])
    assert "mind the gap" in resume(agent, paused, approvals={"c1": False}).output
    assert resume(agent, paused, approvals={"c1": True}).output.count("mind the gap") == 1
    assert ran == ["ASK rewritten ADVISE"]
    assert "forbidden" in agent_for(gate, "FORBID", *others, tools=[tool]).run_sync("go").output


@pytest.mark.parametrize("asker", ["flag", "capability", "tool"])
def test_anothers_approval_does_not_cover_an_ask_that_came_later(gate, ran, asker):
    def shell(ctx: RunContext, command: str) -> str:
        needs_approval(ctx)
        ran.append(command)
        return command

    others = [Asks()] if asker == "capability" else []
    agent = agent_for(gate, "ASK", *others, tools=[Tool(shell, requires_approval=asker == "flag")])
    gate.write("lenient", "")
    paused = agent.run_sync("go")
    policy.reset(gate)
    paused = resume(agent, paused, approvals={"c1": True})
    assert not ran
    assert resume(agent, paused, approvals={"c1": True}).output == "ASK"


def test_an_approval_covers_the_approvers_edit_but_not_another_rewrite(gate, shell, ran):
    agent = agent_for(gate, "ASK COUNT", tools=[shell])
    paused = resume(agent, agent.run_sync("go"), approvals={"c1": True})
    assert not ran
    edit = ToolApproved(override_args={"command": "ASK original"})
    assert resume(agent, paused, approvals={"c1": edit}).output == "ASK rewritten"


FIRST_RUN = """
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from hookgate.adapters.pydantic_ai import Hookgate

def shell(command: str): ...

model = FunctionModel(lambda *_: ModelResponse([ToolCallPart("shell", {"command": "ASK"}, "c1")]))
outputs = [str, DeferredToolRequests]
agent = Agent(model, tools=[shell], capabilities=[Hookgate()], output_type=outputs)
print(agent.run_sync("go").all_messages_json().decode())
"""


def test_an_ask_that_changed_is_asked_again_in_another_process(gate, shell, ran):
    saved = gate.run(sys.executable, gate.write("first.py", FIRST_RUN)).stdout

    def approve():
        return agent_for(gate, "", tools=[shell]).run_sync(
            message_history=ModelMessagesTypeAdapter.validate_json(saved),
            deferred_tool_results=DeferredToolResults(approvals={"c1": True}),
        )

    gate.write("reason", "900 files would be lost")
    approve()
    assert not ran
    policy.reset(gate)
    assert approve().output == "ASK"


def test_an_ask_that_changed_is_asked_again_if_the_history_has_lost_its_metadata(gate, shell, ran):
    agent = agent_for(gate, "ASK", tools=[shell])
    paused = agent.run_sync("go")
    for message in paused.all_messages():
        message.metadata = None
    gate.write("reason", "900 files would be lost")
    assert "900" in resume(agent, paused, approvals={"c1": True}).output.metadata["c1"]["question"]


def test_a_question_about_an_earlier_call_with_the_same_id_does_not_count(gate, shell, ran):
    """Some models number the calls of each response from the start."""
    tools = [Tool(shell, requires_approval=True)]
    agent_for(gate, "ASK first", tools=tools).run_sync("go", conversation_id="same")
    gate.write("lenient", "")
    agent = agent_for(gate, "ASK second", tools=tools)
    paused = agent.run_sync("go", conversation_id="same")
    policy.reset(gate)
    resume(agent, paused, approvals={"c1": True})
    assert not ran


def defers(command: str):
    raise CallDeferred


@pytest.mark.parametrize("toolset", [EXTERNAL, FunctionToolset([Tool(defers, name="shell")])])
def test_an_external_call_is_checked_and_so_is_its_result(gate, toolset):
    assert "forbidden" in agent_for(gate, "FORBID", toolsets=[toolset]).run_sync("go").output
    agent = agent_for(gate, "original", toolsets=[toolset])
    paused = agent.run_sync("go")
    assert paused.output.calls[0].args_as_dict() == {"command": "rewritten"}
    for answer in "hunter2", ModelRetry("hunter2"), ToolReturn("", content="hunter2"):
        assert resume(agent, paused, calls={"c1": answer}).output.endswith("[redacted]")
    assert "not for the model" in resume(agent, paused, calls={"c1": "CLASSIFIED"}).output
    assert policy.seen(gate, "after_tool_call")["command"] == "rewritten"


def test_an_ask_about_an_external_call_is_refused(gate):
    refusal = agent_for(gate, "ASK", toolsets=[EXTERNAL]).run_sync("go").output
    assert "runs outside the agent" in refusal


@pytest.mark.parametrize("answer", ["hunter2", ToolReturn("", content="hunter2")])
def test_a_result_from_a_handler_inside_the_run_is_checked(gate, answer):
    handler = HandleDeferredToolCalls(lambda *_: DeferredToolResults(calls={"c1": answer}))
    told = agent_for(gate, "ls", handler, toolsets=[EXTERNAL]).run_sync("go").output
    assert told.strip() == "[redacted]"


class Job(BaseModel):
    command: str


@pytest.mark.parametrize("shape", ["one", "several", "model"])
def test_an_output_function_is_checked_like_a_tool(gate, shell, ran, shape):
    def several(command: str, tries: int = 1):
        return shell(command)

    def with_model(job: Job):
        return shell(job.command)

    def run(command):
        function = {"one": shell, "several": several, "model": with_model}[shape]
        calls = model("final_result", command=command)
        guard = Hookgate(address=gate.address)
        return Agent(calls, output_type=[function, str], capabilities=[guard]).run_sync("go").output

    assert run("original") == "rewritten"
    assert policy.seen(gate)["parameters"]["command"] == "rewritten"
    assert "forbidden by the test" in run("FORBID")
    assert "cannot be deferred" in run("ASK")
    assert "retry [redacted]" in run("retry hunter2")
    assert ran == ["rewritten", "retry hunter2"]
