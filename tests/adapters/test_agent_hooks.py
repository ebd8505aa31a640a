"""The interceptor behind the real emitter of agent-hooks. tests/hosts has it in a framework."""

import asyncio

import pytest
from agent_hooks import AgentContextBuilder, InterceptionBlocked, InterceptionEmitter

from adapters import policy
from hookgate.adapters.agent_hooks import Hookgate
from hosts import model_policy


@pytest.fixture(scope="module")
def served(shared_rig):
    policy.serve(shared_rig, model_policy.entry(shared_rig))
    return shared_rig


class Host:
    def __init__(self, address, **options):
        self.builder = AgentContextBuilder(agent_id="a", framework="test", session_id="s")
        self.emitter = InterceptionEmitter(timeout=None)
        self.emitter.register(Hookgate(address=address, **{"timeout": 60} | options))

    def emit(self, point, **fields):
        """The target to go on with."""
        return asyncio.run(self.emitter.emit(getattr(self.builder, point)(**fields))).target

    def refusal(self, point, **fields):
        with pytest.raises(InterceptionBlocked) as blocked:
            self.emit(point, **fields)
        assert not blocked.value.result.verdict.is_liftable
        return blocked.value.result.verdict.reason


@pytest.fixture
def host(gate):
    return Host(gate.address)


def call(text):
    return {"call_id": "1", "name": "echo", "args": {"text": text}}


def test_a_call_is_refused_or_rewritten(host):
    assert "forbidden by the test" in host.refusal("pre_tool_call", **call("FORBID"))
    assert "are you sure?" in host.refusal("pre_tool_call", **call("ASK original"))
    padding = "x" * 100_000
    assert host.emit("pre_tool_call", **call("original" + padding))["text"] == "rewritten" + padding


def test_with_no_broker_a_call_and_a_prompt_are_refused(rig):
    host = Host(rig.address, timeout=0.2)
    assert "broker is unavailable" in host.refusal("pre_tool_call", **call("a"))
    assert "broker is unavailable" in host.refusal("input", content="a")


def test_notes_follow_a_text_or_else_go_with_the_next_request(host):
    host.emit("pre_tool_call", **call("ADVISE"))
    assert host.emit("post_tool_call", **call("ADVISE"), value="a").endswith("mind the gap")
    assert host.emit("post_tool_call", **call("a"), value=["LINT hunter2"]) == ["LINT [redacted]"]
    request = {"model_id": "m", "messages": [{"role": "user", "content": "go"}]}
    assert "too long" in host.emit("pre_model_call", **request)[1]["content"]
    assert host.emit("pre_model_call", **request) == request["messages"]


def failed_call(text):
    """The messages of Microsoft Agent Framework after a tool has raised an exception."""
    asked = {"type": "function_call", "call_id": "1", "name": "echo", "arguments": "{}"}
    items = [{"type": "text", "text": text}]
    result = {"type": "function_result", "call_id": "1", "result": text, "items": items}
    return [{"role": "assistant", "content": [asked]}, {"role": "tool", "content": [result]}]


@pytest.mark.parametrize(("text", "told"), [("hunter2", "[redacted]"), ("CLASSIFIED", "not for")])
def test_an_exceptions_text_is_checked_once_and_replaced_in_each_request(host, gate, text, told):
    messages = failed_call(f"Error: Function failed. Exception: {text}")
    sent = host.emit("pre_model_call", model_id="m", messages=messages)
    assert told in str(sent)
    assert text not in str(sent)
    assert policy.seen(gate, "after_tool_call")["toolName"] == "echo"
    policy.reset(gate)
    assert host.emit("pre_model_call", model_id="m", messages=messages) == sent
    assert not policy.events(gate, "after_tool_call")


def test_an_error_without_its_text_is_not_checked_again(host, gate):
    messages = failed_call("Error: Function failed.")
    assert host.emit("pre_model_call", model_id="m", messages=messages) == messages
    assert not policy.events(gate, "after_tool_call")


def test_each_message_of_an_input_is_checked(host):
    image = {"type": "uri", "uri": "a.png"}
    blocks = [{"type": "text", "text": "hunter2"}, image]
    messages = [{"role": "system", "content": "FORBID"}, {"role": "user", "content": blocks}]
    system, user = host.emit("input", content=messages)["content"]
    assert (system, user["content"]) == (messages[0], ["[redacted]", image])
    assert host.refusal("input", content="PING") == "pong"
    assert "forbidden" in host.refusal("input", content={"question": "FORBID"})


def test_a_response_is_checked_and_a_change_of_tools_is_refused(host):
    response = {"model_id": "m", "tool_calls": [], "finish_reason": "stop"}
    assert host.emit("post_model_call", content="colour", **response)["content"] == "color"
    wrapped = [{"role": "assistant", "content": [{"type": "text", "text": "RUDE"}]}]
    assert "language" in host.refusal("post_model_call", content=wrapped, **response)
    messages = [{"role": "user", "content": "NO-TOOLS"}]
    reason = host.refusal("pre_model_call", model_id="m", messages=messages, tools=[{"name": "a"}])
    assert "only the messages" in reason


def test_a_conversation_of_the_programs_own_does_not_end_with_a_run(gate):
    host = Host(gate.address, conversation_id=lambda context: "chat")
    host.emit("input", content="go")
    host.emit("agent_shutdown", reason="completed")
    assert policy.seen(gate, "message_received")["conversationId"] == "chat"
    assert not policy.events(gate, "session_end")
    Host(gate.address).emit("agent_shutdown", reason="completed")
    assert policy.seen(gate, "session_end")["conversationId"] == "s"


def test_a_point_of_a_later_version_is_refused(gate):
    verdict = Hookgate(address=gate.address).intercept({"interception_point": "pre_teleport"})
    assert asyncio.run(verdict)["decision"] == "deny"
