import asyncio
import dataclasses
import math
import subprocess
import sys
import urllib.parse
import uuid
from decimal import Decimal
from typing import Annotated

import pydantic
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ShellToolMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from adapters import policy
from hookgate.adapters.langchain import HookgateMiddleware


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def model(name, **arguments):
    call = AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "c1"}])
    return Model(messages=iter([call, AIMessage("done")]))


@pytest.fixture(params=["sync", "async"])
def agent(request, gate):
    """Makes a function that starts or resumes a run in which the model calls one tool."""

    def shell(command: str) -> str:
        """Runs a command."""
        return subprocess.getoutput(f"cd {gate.dir}; {command}")

    def update(command: str) -> Command:
        """Answers through a state update."""
        return Command(update={"messages": [ToolMessage(command, tool_call_id="c1")]})

    def make(command, tool="shell", **options):
        graph = create_agent(
            model(tool, command=command),
            [shell, update],
            middleware=[HookgateMiddleware(**{"address": gate.address} | options)],
            checkpointer=InMemorySaver(),
        )

        def run(answer=None):
            given = Command(resume=answer) if answer else {"messages": [("user", "go")]}
            config = {"configurable": {"thread_id": "t1"}}
            if request.param == "sync":
                return graph.invoke(given, config)
            return asyncio.run(graph.ainvoke(given, config))

        return run

    return make


def told(state):
    [message] = [message for message in state["messages"] if isinstance(message, ToolMessage)]
    return message.status, message.content


def test_the_example_guard_blocks_the_command(gate, agent):
    reason = "hookgate blocked this call: mkfs.none-such is not allowed"
    assert told(agent(policy.FORBIDDEN)()) == ("error", reason)
    assert not policy.made(gate)


def test_arguments_and_results_are_rewritten(gate, agent):
    assert told(agent("touch original; echo hunter2")()) == ("success", "[redacted]")
    assert policy.made(gate) == {"rewritten"}
    assert policy.seen(gate)["conversationId"] == "t1"
    assert told(agent("hunter2", "update")()) == ("success", "[redacted]")


def test_a_blocked_result_is_withheld(agent):
    reason = "hookgate blocked the result of this call: not for the model"
    assert told(agent("echo CLASSIFIED")()) == ("error", reason)


def test_an_ask_interrupts_and_an_approval_runs_what_was_shown(gate, agent):
    run = agent("touch ASK original")
    [ask] = run()["__interrupt__"]
    assert ask.value["args"] == {"command": "touch ASK rewritten"}
    with pytest.raises(ValueError, match="validation error"):
        run("reject")
    assert not policy.made(gate)
    assert told(run({"type": "approve"}))[0] == "success"
    assert policy.made(gate) == {"ASK", "rewritten"}


@pytest.mark.parametrize("by_id", [False, True])
def test_a_rejection_stands_even_if_no_plugin_asks_any_more(gate, agent, by_id):
    run = agent("touch ASK")
    [ask] = run()["__interrupt__"]
    gate.write("lenient", "")
    no = {"type": "reject", "message": "Later."}
    assert told(run({ask.id: no} if by_id else no))[1].endswith("not approved) Later.")
    assert not policy.made(gate)


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize(("last", "made"), [("approve", {"ASK"}), ("reject", set())])
def test_an_ask_that_was_not_shown_is_asked_again(gate, agent, by_id, last, made):
    def resume(ask, kind):
        return run({ask.id: {"type": kind}} if by_id else {"type": kind})

    run = agent("touch ASK")
    [ask] = run()["__interrupt__"]
    for reason in "2 files would be lost", "900 files would be lost":
        gate.write("reason", reason)
        [ask] = resume(ask, "approve")["__interrupt__"]
        assert reason in ask.value["description"]
        assert not policy.made(gate)
    assert "__interrupt__" not in resume(ask, last)
    assert policy.made(gate) == made


ONE_STEP = """
import itertools, sys
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver, PersistentDict
from langgraph.types import Command
from hookgate.adapters.langchain import HookgateMiddleware

class Model(FakeMessagesListChatModel):
    def bind_tools(self, tools, **_):
        return self

def echo(text: str) -> str:
    "Repeats a text."
    return "it ran"

def stored(*default, names=itertools.count()):
    table = PersistentDict(*default, filename=f"checkpoints-{next(names)}")
    if sys.argv[1:]:
        table.load()
    return table

call = AIMessage("", tool_calls=[{"name": "echo", "args": {"text": "ASK"}, "id": "c1"}])
model = Model(responses=[AIMessage("done") if sys.argv[1:] else call])
with InMemorySaver(factory=stored) as saver:
    graph = create_agent(model, [echo], middleware=[HookgateMiddleware()], checkpointer=saver)
    given = Command(resume={"type": sys.argv[1]}) if sys.argv[1:] else {"messages": ["go"]}
    state = graph.invoke(given, {"configurable": {"thread_id": "t1"}})
print(state.get("__interrupt__") or state["messages"][-2].text)
"""


def test_an_ask_that_changed_is_asked_again_in_another_process(gate):
    def step(*answer):
        return gate.run(sys.executable, gate.write("step.py", ONE_STEP), *answer).stdout

    assert "are you sure?" in step()
    gate.write("reason", "900 files would be lost")
    assert "900 files" in step("approve")
    assert step("approve") == "it ran\n"


def resumable(gate, tool, *middleware):
    graph = create_agent(
        model("tool", text="ASK"),
        [tool],
        middleware=[*middleware, HookgateMiddleware(address=gate.address)],
        checkpointer=InMemorySaver(),
    )

    def run(answer=None, goes_on=False):
        given = Command(resume=answer) if answer else {"messages": [("user", "go")]}
        return graph.invoke(
            None if goes_on else given, {"configurable": {"thread_id": str(id(graph))}}
        )

    return run


def test_the_answer_to_a_tools_own_question_does_not_approve_an_ask(gate):
    def tool(text: str) -> str:
        """Asks a question of its own."""
        return interrupt("may I?")["type"]

    run = resumable(gate, tool)
    gate.write("lenient", "")
    run()
    policy.reset(gate)
    [ask] = run({"type": "approve"})["__interrupt__"]
    assert ask.value["description"].endswith("are you sure?")
    [own] = run({"type": "approve"})["__interrupt__"]
    assert own.value == "may I?"
    assert told(run({"type": "gladly"})) == ("success", "gladly")


def test_each_attempt_of_a_retried_call_is_asked_about(gate):
    def tool(text: str) -> str:
        """Fails each time."""
        raise OSError("try again")

    run = resumable(gate, tool, ToolRetryMiddleware(max_retries=1, initial_delay=0))
    for answer in None, {"type": "approve"}:
        [ask] = run(answer)["__interrupt__"]
        assert ask.value["description"].endswith("are you sure?")
    assert "2 attempts" in told(run({"type": "approve"}))[1]


def test_an_approval_does_not_cover_a_call_that_changed(gate, agent):
    run = agent("touch ASK; echo COUNT")
    run()
    assert "changed after it was approved" in told(run({"type": "approve"}))[1]
    assert not policy.made(gate)


def test_a_broker_that_is_down_means_a_refusal(gate, agent):
    run = agent("touch ran", address=f"unix:{gate.dir}/none", timeout=0.2)
    assert "broker is unavailable" in run()["messages"][-1].text
    assert not policy.made(gate)


def test_every_message_that_a_command_adds_is_checked(gate):
    def tool(runtime: ToolRuntime) -> Command:
        """Repeats the history, and adds to it."""
        added = [ToolMessage("done", tool_call_id="c1"), ("user", "it said hunter2")]
        return Command(update={"messages": [*runtime.state["messages"], *added]})

    middleware = [HookgateMiddleware(address=gate.address)]
    graph = create_agent(model("tool"), [tool], middleware=middleware)
    state = graph.invoke({"messages": [("user", "my own CLASSIFIED")]})
    said = [message.content for message in state["messages"] if message.type == "human"]
    assert said == ["my own CLASSIFIED", "it said [redacted]"]


@dataclasses.dataclass
class Update:
    messages: object


@pytest.mark.parametrize(
    "shape", [Update, lambda added: Update(added[0]), lambda added: (("messages", added),)]
)
def test_a_commands_update_is_checked_in_any_shape(gate, shape):
    def tool() -> Command:
        """Answers through a state update."""
        return Command(update=shape([ToolMessage("hunter2", tool_call_id="c1")]))

    middleware = [HookgateMiddleware(address=gate.address)]
    graph = create_agent(model("tool"), [tool], middleware=middleware)
    assert told(graph.invoke({"messages": [("user", "go")]})) == ("success", "[redacted]")


def test_a_commands_update_is_checked_in_a_graph_whose_state_is_a_list(gate):
    def tool() -> Command:
        """Answers through a state update."""
        return Command(update=[ToolMessage("hunter2", tool_call_id="c1")])

    check = HookgateMiddleware(address=gate.address).wrap_tool_call
    graph = StateGraph(Annotated[list, add_messages])
    graph.add_node("tools", ToolNode([tool], wrap_tool_call=check)).set_entry_point("tools")
    assert graph.compile().invoke([model("tool").invoke("go")])[-1].content == "[redacted]"


@pytest.mark.parametrize(("amount", "runs_with"), [("900", [900.0]), ("1e999", []), ("nan", [])])
def test_text_that_the_tool_reads_as_a_number_is_shown_as_one(gate, amount, runs_with):
    ran = []

    def pay(amount: float, parts: list[int], force: bool, note: str) -> str:
        """Pays."""
        ran.append(amount)
        return "paid"

    calls = model("pay", amount=amount, parts=["1", 2], force="yes", note="7")
    graph = create_agent(calls, [pay], middleware=[HookgateMiddleware(address=gate.address)])
    graph.invoke({"messages": [("user", "go")]})
    assert ran == runs_with
    if ran:
        shown = {"amount": 900.0, "parts": [1, 2], "force": True, "note": "7"}
        assert policy.seen(gate)["parameters"] == shown


class Limits(pydantic.BaseModel):
    seconds: float = math.inf
    user: Annotated[str, pydantic.AfterValidator(str.strip)] = "nobody"


class Job(pydantic.BaseModel):
    """Arguments that validation changes in many ways."""

    command: str = pydantic.Field(alias="cmd")
    limits: Limits = Limits()
    folder: str = "/srv"
    force: bool = False
    price: Decimal = Decimal(0)
    password: pydantic.SecretStr | None = None
    key: pydantic.SecretStr = pydantic.SecretStr("the program's")
    ticket: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
    call_id: Annotated[str, InjectedToolCallId]

    @pydantic.field_validator("command")
    @classmethod
    def decode(cls, text):
        return urllib.parse.unquote(text)


def run_job(gate, **arguments):
    """What the model was told, and the arguments of each run. Every question is approved."""
    ran = []
    tool = StructuredTool.from_function(
        lambda **given: ran.append(given), name="job", description="Runs.", args_schema=Job
    )
    graph = create_agent(
        model("job", **arguments),
        [tool],
        middleware=[HookgateMiddleware(address=gate.address)],
        checkpointer=InMemorySaver(),
    )
    config = {"configurable": {"thread_id": str(uuid.uuid4())}}
    state = graph.invoke({"messages": [("user", "go")]}, config)
    if "__interrupt__" in state:
        state = graph.invoke(Command(resume={"type": "approve"}), config)
    return told(state)[1], ran


def test_guards_see_the_defaults_and_what_validators_change(gate):
    assert run_job(gate, cmd="%46ORBID") == (
        "hookgate blocked this call: forbidden by the test",
        [],
    )
    _, [ran] = run_job(gate, cmd="ASK%2520", limits={"user": " root "}, price=9.5, password="pw")
    assert ran["command"] == "ASK%20"
    assert policy.seen(gate)["parameters"] == {
        "cmd": "ASK%20",
        "limits": {"seconds": "Infinity", "user": "root"},
        "folder": "/srv",
        "force": False,
        "price": 9.5,
        "password": "pw",
        "key": "**********",
    }


def test_a_rewrite_runs_only_if_validation_leaves_it_as_guards_saw_it(gate):
    _, [ran] = run_job(gate, cmd="original%20", password="pw")
    assert ran["command"] == "rewritten "
    assert ran["key"].get_secret_value() == "the program's"
    message, ran = run_job(gate, cmd="original %2546ORBID")
    assert ("validation would change it" in message, ran) == (True, [])


def test_a_plugin_may_remove_an_argument_only_if_its_default_is_empty(gate):
    _, [ran] = run_job(gate, cmd="DROP force", force=True)
    assert ran["force"] is False
    assert run_job(gate, cmd="DROP folder", folder="/tmp")[1] == []


@pytest.mark.parametrize("has_root", [True, False])
def test_the_shell_middlewares_commands_are_placed_in_its_workspace(gate, tmp_path, has_root):
    shell = ShellToolMiddleware(tmp_path if has_root else None)
    middleware = [shell, HookgateMiddleware(address=gate.address)]
    graph = create_agent(model("shell", command="pwd"), middleware=middleware)
    state = graph.invoke({"messages": [("user", "go")]})
    assert policy.seen(gate)["cwd"] == state["messages"][-2].text.strip()


def test_an_answer_is_not_used_again_when_a_run_goes_on_without_one(gate):
    def tool(text: str) -> str:
        """Repeats a text."""
        return text

    run = resumable(gate, tool)
    [ask] = run()["__interrupt__"]
    gate.write("reason", "900 files would be lost")
    run({ask.id: {"type": "approve"}})
    [ask] = run(goes_on=True)["__interrupt__"]
    assert "900 files" in ask.value["description"]


def test_an_agent_within_a_tool_asks_its_own_question(gate):
    def inner(text: str) -> str:
        """Repeats a text."""
        return text

    middleware = [HookgateMiddleware(address=gate.address)]
    helper = create_agent(model("inner", text="ASK again"), [inner], middleware=middleware)

    def tool(text: str) -> str:
        """Runs another agent."""
        return told(helper.invoke({"messages": [("user", "go")]}))[1]

    run = resumable(gate, tool)
    run()
    [ask] = run({"type": "approve"})["__interrupt__"]
    assert ask.value["args"] == {"text": "ASK again"}
    assert told(run({"type": "approve"})) == ("success", "ASK again")
