"""The model hooks on the frameworks. What the model and the program get is the proof."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent
from pydantic_ai.capabilities import BatchModelRequests
from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart
from pydantic_ai.models.function import FunctionModel

from adapters import policy
from adapters.test_turns import OPENAI_AGENTS, LangChain, PydanticAI
from hookgate.adapters.langchain import HookgateMiddleware
from hookgate.adapters.pydantic_ai import Blocked, Hookgate
from hosts import model_policy

HOSTS = [(LangChain, "sync"), (LangChain, "async"), (PydanticAI, "sync"), (PydanticAI, "stream")]
HOSTS += OPENAI_AGENTS


class Verdict(BaseModel):
    word: str


@pytest.fixture(scope="module")
def served(shared_rig):
    shared_rig.serve('[log]\npath = "log"\n' + model_policy.entry(shared_rig))
    return shared_rig


@pytest.fixture(params=HOSTS, ids=lambda host: f"{host[0].__name__}-{host[1]}")
def chat(request, gate):
    kind, mode = request.param
    return kind(mode, address=gate.address)


def test_messages_have_one_shape(chat, gate):
    assert chat.say("hello", {"text": "hi"}, "bye") == "bye"
    request = policy.seen(gate, "before_model_call")["request"]
    call_id = request["messages"][1]["toolCalls"][0]["toolCallId"]
    call = {"toolName": "echo", "parameters": {"text": "hi"}, "toolCallId": call_id}
    request["messages"][1].pop("text", None)
    assert request["messages"] == [
        {"role": "user", "text": "hello"},
        {"role": "assistant", "toolCalls": [call]},
        {
            "role": "tool",
            "toolResults": [{"toolName": "echo", "toolCallId": call_id, "result": "hi"}],
        },
    ]
    [tool] = request["tools"]
    assert (tool["name"], tool["inputSchema"]["required"]) == ("echo", ["text"])
    first, last = [event["response"] for event in policy.events(gate, "after_model_call")]
    assert (first["toolCalls"], last) == ([call], {"text": "bye", "toolCalls": []})


def test_a_blocked_request_is_not_sent(chat):
    assert "not a topic for this model" in chat.say("VETO")
    assert not chat.requests


def test_a_blocked_response_is_in_no_history(chat):
    assert "mind your language" in chat.say("hello", "a RUDE word")
    chat.say("again")
    assert "RUDE" not in chat.told


def test_rewrites_reach_the_model_the_tool_and_the_user(chat):
    reply = chat.say("say swordfish", {"text": "swordfish in colour"}, "a colour")
    assert reply == "a color"
    assert "swordfish" not in chat.told
    assert "say [hidden]" in chat.told
    assert "[hidden] in color" in chat.told


def test_a_plugin_may_drop_messages(chat):
    chat.say("one")
    chat.say("FORGET")
    assert chat.told == "FORGET"


def test_notes_reach_the_model_once(chat):
    chat.say("HINT", {"text": "SLOPPY"}, {"text": "fine"})
    requests = ["\n".join(request) for request in chat.requests]
    assert [request.count("in French") for request in requests] == [1, 1, 1]
    assert [request.count("check your work") for request in requests] == [0, 1, 0]


@pytest.mark.parametrize(("kind", "mode"), HOSTS)
def test_nothing_is_sent_if_no_plugin_subscribes(served, kind, mode):
    """The decision log has each event that was sent."""
    assert served.cli("plugin", "disable", "models").returncode == 0
    try:
        before = (served.dir / "log").read_text()
        assert kind(mode, address=served.address).say("VETO") == "done"
        added = (served.dir / "log").read_text().removeprefix(before)
        assert "message_received" in added
        assert "model_call" not in added
    finally:
        served.cli("plugin", "enable", "models")


class Recorder(GenericFakeChatModel):
    tools: list = []  # noqa: RUF012 (Pydantic copies it)

    def bind_tools(self, tools, **_):
        self.tools[:] = tools
        return self


def first(text: str) -> str:
    """The first tool."""
    return text


def second(text: str) -> str:
    """The second tool."""
    return text


def langchain_agent(gate, reply, *inner, **options):
    model = Recorder(messages=iter([reply]))
    middleware = [HookgateMiddleware(address=gate.address), *inner]
    return create_agent(model, middleware=middleware, **options)


def test_langchain_passes_on_the_very_objects_that_were_not_edited(gate):
    seen = []
    spy = wrap_model_call(lambda request, handler: seen.append(request) or handler(request))
    image = {"type": "image", "url": "https://example.com/a.png"}
    options = {"tools": [first, second], "system_prompt": "Be brief."}
    for text in "plain", "swordfish INSTRUCT NO-TOOLS DESCRIBE":
        history = [HumanMessage("one"), AIMessage("two"), HumanMessage([image, text])]
        langchain_agent(gate, "done", spy, **options).invoke({"messages": history})
    untouched, edited = seen
    assert list(map(id, untouched.messages)) == list(map(id, untouched.state["messages"]))
    assert edited.messages[0] is edited.state["messages"][0]
    assert edited.messages[2].content == [image, "[hidden] INSTRUCT NO-TOOLS DESCRIBE"]
    assert edited.system_prompt == "instructed by a plugin"
    [tool] = [tool["function"] for tool in edited.tools]
    assert (tool["name"], tool["description"]) == ("second", "described by a plugin")


@pytest.mark.parametrize(("reply", "gets"), [("a RUDE word", "mind your"), ("a colour", "a color")])
def test_langchain_streams_nothing_unchecked(gate, reply, gets):
    prompt = {"messages": [("user", "hello")]}

    async def events():
        stream = langchain_agent(gate, reply).astream_events(prompt, version="v2")
        return [event async for event in stream]

    messages = list(langchain_agent(gate, reply).stream(prompt, stream_mode="messages"))
    for streamed in str(messages), str(asyncio.run(events())):
        assert gets in streamed
        assert "RUDE" not in streamed
        assert "colour" not in streamed


def test_langchains_structured_output_never_escapes_a_rewrite(gate):
    reply = AIMessage("", tool_calls=[{"name": "Verdict", "args": {"word": "colour"}, "id": "c"}])
    result = langchain_agent(gate, reply, response_format=Verdict).invoke({"messages": ["hi"]})
    assert "colour" not in str(result)
    assert "a plugin rewrote it" in result["messages"][-1].text


def test_pydantic_ai_keeps_other_parts_and_its_own_history(gate):
    seen = []

    def respond(messages, info):
        seen.append((messages, info))
        return ModelResponse([ThinkingPart("hm", signature="s"), TextPart("a colour")])

    capabilities = [Hookgate(address=gate.address)]
    options = {"tools": [first, second], "instructions": "Be brief.", "capabilities": capabilities}
    image = BinaryContent(b"\x89PNG", media_type="image/png")
    prompt = [image, "swordfish INSTRUCT NO-TOOLS DESCRIBE"]
    result = Agent(FunctionModel(respond), **options).run_sync(prompt)
    [([request], info)] = seen
    assert request.parts[0].content[0] is image
    assert request.parts[0].content[1] == "[hidden] INSTRUCT NO-TOOLS DESCRIBE"
    assert info.instructions == "instructed by a plugin"
    [tool] = info.function_tools
    assert (tool.name, tool.description) == ("second", "described by a plugin")
    asked, answered = result.all_messages()
    assert "swordfish" in asked.parts[0].content[1]
    assert [part.content for part in answered.parts] == ["hm", "a color"]
    assert "Be brief." in json.dumps(policy.seen(gate, "before_model_call")["request"]["system"])


def test_pydantic_ai_streams_nothing_unchecked(gate):
    async def words(messages, info):
        for word in "a ", "RUDE ", "word":
            yield word

    async def streamed():
        async with agent.run_stream("hello") as result:
            return [text async for text in result.stream_text(debounce_by=None)]

    agent = Agent(
        FunctionModel(stream_function=words), capabilities=[Hookgate(address=gate.address)]
    )
    assert asyncio.run(streamed()) == ["hookgate blocked the model's response: mind your language"]


def test_pydantic_ai_raises_if_the_run_cannot_end_with_text(gate):
    agent = Agent("test", output_type=Verdict, capabilities=[Hookgate(address=gate.address)])
    with pytest.raises(Blocked, match="not a topic"):
        agent.run_sync("VETO")


def test_pydantic_ai_sends_no_batch_around_the_plugins(gate):
    seen = []

    def respond(messages, _):
        seen.append(messages)
        return ModelResponse([TextPart("a RUDE word")])

    capabilities = [BatchModelRequests(), Hookgate(address=gate.address)]
    with pytest.raises(Blocked, match="from a batch"):
        Agent(FunctionModel(respond), capabilities=capabilities).run_sync("say swordfish")
    assert not seen
