"""Notes, prompts, sessions and stopping on the frameworks. The model's requests are the proof."""

import asyncio
import json
import uuid

import agents
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai import Agent, ToolFailed
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart, ToolCallPart, UserPromptPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from adapters import openai_script, policy
from hookgate.adapters.base import turn
from hookgate.adapters.context import event_context
from hookgate.adapters.langchain import HookgateMiddleware
from hookgate.adapters.openai_agents import guard
from hookgate.adapters.pydantic_ai import Blocked, Hookgate


class Chat:
    """One conversation. The model's script holds texts, and dicts of arguments for `echo`."""

    def __init__(self, mode, **options):
        self.mode = mode
        self.script = []
        self.requests = []
        self.build(options)

    def respond(self, contents):
        self.requests.append([str(content) for content in contents])
        step = self.script.pop(0) if self.script else "done"
        return step() if callable(step) else step

    def say(self, prompt, *script):
        self.script = list(script)
        self.requests.clear()
        return self.run(prompt)

    @property
    def told(self):
        return "\n".join(self.requests[-1])


class LangChain(Chat):
    def build(self, options):
        chat = self

        class Model(BaseChatModel):
            _llm_type = property(lambda _: "scripted")

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, stop=None, run_manager=None, **_):
                step = chat.respond(message.content for message in messages)
                call = {"name": "echo", "args": step, "id": f"c{len(messages)}"}
                reply = (
                    AIMessage(step) if isinstance(step, str) else AIMessage("", tool_calls=[call])
                )
                return ChatResult(generations=[ChatGeneration(message=reply)])

        def echo(text: str) -> str:
            """Returns the text."""
            if "fail" in text:
                raise ToolException(text)
            return text

        tool = StructuredTool.from_function(echo, handle_tool_error=True)
        middleware = [HookgateMiddleware(**options)]
        self.agent = create_agent(
            Model(), [tool], middleware=middleware, checkpointer=InMemorySaver()
        )

    def run(self, prompt):
        arguments = {"messages": [("user", prompt)]}, {"configurable": {"thread_id": "t"}}
        if self.mode == "sync":
            return self.agent.invoke(*arguments)["messages"][-1].text
        return asyncio.run(self.agent.ainvoke(*arguments))["messages"][-1].text


class PydanticAI(Chat):
    def build(self, options):
        def step_for(messages):
            parts = [part for message in messages for part in message.parts]
            return self.respond(getattr(part, "content", "") for part in parts)

        def respond(messages, _):
            step = step_for(messages)
            part = TextPart(step) if isinstance(step, str) else ToolCallPart("echo", step)
            return ModelResponse([part])

        async def stream(messages, _):
            step = step_for(messages)
            yield step if isinstance(step, str) else {0: DeltaToolCall("echo", json.dumps(step))}

        def echo(text: str) -> str:
            if "fail" in text:
                raise ToolFailed(text)
            return text

        model = FunctionModel(respond, stream_function=stream)
        self.agent = Agent(model, tools=[echo], capabilities=[Hookgate(**options)])
        self.history = []

    def run(self, prompt):
        if self.mode == "stream":
            return asyncio.run(self.stream(prompt))
        if self.mode == "history":  # As the adapters for web front ends pass a prompt.
            self.history.append(ModelRequest([UserPromptPart(prompt)]))
            prompt = None
        result = self.agent.run_sync(prompt, message_history=self.history)
        self.history = result.all_messages()
        return result.output

    async def stream(self, prompt):
        async with self.agent.run_stream(prompt, message_history=self.history) as result:
            output = await result.get_output()
        self.history = result.all_messages()
        return output


class OpenAIAgents(Chat):
    def build(self, options):
        def respond(request):
            step = self.respond(item.get("content") or item.get("output", "") for item in request)
            return step if isinstance(step, str) else openai_script.call("echo", **step)

        @agents.function_tool
        def echo(text: str) -> str:
            if "fail" in text:
                raise ValueError(text)
            return text

        model = openai_script.Model(*[respond] * 100)
        self.agent = guard(agents.Agent("chat", model=model, tools=[echo]), **options)
        self.session = agents.SQLiteSession(uuid.uuid4().hex)

    def run(self, prompt):
        return openai_script.run(self.agent, prompt, self.mode, session=self.session).final_output


OPENAI_AGENTS = [(OpenAIAgents, "sync"), (OpenAIAgents, "stream")]
HOSTS = [(LangChain, "sync"), (LangChain, "async"), (PydanticAI, "sync"), (PydanticAI, "history")]
HOSTS += OPENAI_AGENTS


@pytest.fixture(params=[*HOSTS, (PydanticAI, "stream")], ids=lambda p: f"{p[0].__name__}-{p[1]}")
def new_chat(request, gate):
    kind, mode = request.param
    return lambda **options: kind(mode, **{"address": gate.address} | options)


@pytest.fixture
def chat(new_chat):
    return new_chat()


@pytest.mark.parametrize(
    ("text", "outcome", "failed"),
    [
        ("ADVISE LINT", "ADVISE LINT", [False]),
        ("ADVISE LINT fail", "ADVISE LINT fail", [True]),
        ("ADVISE LINT CLASSIFIED", "not for the model", [False]),
        ("ADVISE FORBID", "forbidden by the test", []),
    ],
)
def test_notes_follow_whatever_a_call_gave(gate, chat, text, outcome, failed):
    assert chat.say("go", {"text": text}) == "done"
    if isinstance(chat, OpenAIAgents) and failed == [True]:  # The SDK drops the exception's text.
        assert "An error occurred" in chat.told
        assert chat.told.count("mind the gap") == 1
        assert policy.seen(gate, "after_tool_call")["failed"]
        return
    assert chat.told.index(outcome) < chat.told.index("mind the gap")
    assert chat.told.count("mind the gap") == 1
    assert chat.told.count("line 3 is too long") == len(failed)
    assert [event["failed"] for event in policy.events(gate, "after_tool_call")] == failed


def test_a_session_starts_once_and_notes_come_with_the_prompt(gate, chat):
    gate.write("briefing", "")
    chat.say("ADVISE hunter2")
    assert chat.requests[0][0] == "ADVISE [redacted]"
    assert chat.told.index("uses tabs") < chat.told.index("in a hurry")
    chat.say("again")
    assert "hunter2" not in chat.told
    [start] = policy.events(gate, "session_start")
    prompts = policy.events(gate, "message_received")
    texts = [event["message"]["text"] for event in prompts]
    assert texts == ["ADVISE hunter2", "ADVISE [redacted]", "again"]  # A guard looks twice.
    assert {event["conversationId"] for event in prompts} == {start["conversationId"]}


def test_a_refused_or_answered_prompt_never_reaches_the_model(gate, chat):
    assert chat.say("FORBID") == "hookgate blocked this prompt: forbidden by the test"
    assert (chat.requests, policy.events(gate, "before_stop")) == ([], [])
    assert (chat.say("PING"), chat.requests) == ("pong", [])
    assert chat.say("hello") == "done"
    assert "FORBID" not in chat.told


def test_a_refused_prompt_raises_if_the_output_cannot_be_text(gate):
    with pytest.raises(Blocked, match="forbidden by the test"):
        PydanticAI("sync", address=gate.address).agent.run_sync("FORBID", output_type=int)


@pytest.mark.parametrize(("kind", "mode"), HOSTS)
def test_a_block_keeps_the_agent_working_four_times_in_a_turn(gate, kind, mode):
    chat = kind(mode, address=gate.address)
    assert chat.say("go", "UNFINISHED", {"text": "a fix"}, "finished") == "finished"
    assert "the tests fail" in chat.requests[1][-1]
    assert "see the log" in chat.requests[1][-1]
    assert chat.say("go", *["UNFINISHED"] * 9) == "UNFINISHED"
    attempts = [event["attempt"] for event in policy.events(gate, "before_stop")]
    assert attempts == [1, 2, 1, 2, 3, 4, 5]
    assert len(policy.events(gate, "message_received")) == 2


def test_a_reply_that_was_streamed_ends_the_run(gate):
    chat = PydanticAI("stream", address=gate.address)
    assert chat.say("go", "UNFINISHED") == "UNFINISHED"
    assert "the tests fail" not in str(chat.history)


def test_a_plugins_failure_lets_the_agent_stop(chat):
    assert chat.say("go", "CRASH UNFINISHED") == "CRASH UNFINISHED"


def test_a_broker_that_does_not_know_the_hook_lets_the_agent_stop(chat, monkeypatch):
    monkeypatch.setattr(turn, "STOP", "from_a_later_release")
    assert chat.say("go", "UNFINISHED") == "UNFINISHED"


@pytest.mark.parametrize("kind", [LangChain, PydanticAI, OpenAIAgents])
def test_a_broker_that_dies_refuses_tools_and_lets_the_agent_stop(rig, kind):
    broker = policy.serve(rig)
    chat = kind("sync", address=rig.address, timeout=3)

    def kill():
        broker.kill()
        broker.wait()
        return {"text": "ran"}

    assert chat.say("go", kill, "UNFINISHED") == "UNFINISHED"
    assert "broker is unavailable" in chat.told


def test_every_event_of_a_run_has_the_programs_context(gate, new_chat):
    chat = new_chat(context=lambda run: {"team": "red", "user": "nobody"})
    with event_context(user="ann", host="forged"):
        chat.say("go", {"text": "a"})
    contexts = [json.loads(line)["context"] for line in gate.notes()]
    assert len(contexts) >= 4
    assert {(context["user"], context["team"]) for context in contexts} == {("ann", "red")}
    assert contexts[0]["host"] != "forged"


def test_pydantic_ais_own_user_is_passed_on(gate):
    PydanticAI("sync", address=gate.address).agent.run_sync("go", user_id="ann")
    assert policy.seen(gate, "message_received")["context"]["user"] == "ann"
