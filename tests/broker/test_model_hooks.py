"""The hooks on a model's traffic and on lists of tools."""

import pytest

from hookgate import InvalidEvent, Plugin, block
from hookgate_broker.config.load import from_tables
from hookgate_broker.plugins import subscriptions
from hookgate_broker.testing import Harness

pytestmark = pytest.mark.filterwarnings("error:plugin")

CALL = {"toolName": "Bash", "parameters": {"command": "ls"}}
EVENTS = {
    "before_model_call": {"model": "m", "request": {"messages": [{"role": "user", "text": "hi"}]}},
    "after_model_call": {"model": "m", "response": {"toolCalls": [CALL]}},
    "tools_listed": {"server": "m", "tools": [{"name": "read", "title": "R"}, {"name": "drop"}]},
}


def test_handlers_rewrite_through_the_typed_fields():
    plugin = Plugin("editor")

    @plugin.on("before_model_call")
    def instruct(event):
        event.request.system = "Be brief."
        event.request.messages[0]["text"] = "hello"

    @plugin.on("after_model_call")
    def drop_calls(event):
        event.response.tool_calls.clear()

    @plugin.on("tools_listed")
    def hide(event):
        event.tools = [tool for tool in event.tools if tool["name"] != "drop"]

    before, after, listed = [Harness(plugin).emit(*event).payload for event in EVENTS.items()]
    assert before["request"] == {
        "system": "Be brief.",
        "messages": [{"role": "user", "text": "hello"}],
    }
    assert after["response"] == {"toolCalls": []}
    assert listed["tools"] == [{"name": "read", "title": "R"}]


def test_a_message_of_another_shape_is_refused():
    request = {"messages": [{"role": "assistant", "toolCalls": [{"name": "Bash"}]}]}
    with pytest.raises(InvalidEvent, match=r"messages\[0\].toolCalls\[0\] must contain"):
        Harness().emit("before_model_call", {"model": "m", "request": request})


@pytest.mark.parametrize("hook", EVENTS)
def test_globs_match_the_model_or_the_server(hook):
    for glob, outcome in ("m*", "block"), ("other", "pass"):
        plugin = Plugin("p")
        plugin.guard(hook, match=[glob])(lambda event: block("no"))
        assert Harness(plugin).emit(hook, EVENTS[hook]).outcome == outcome


@pytest.mark.parametrize("hook", EVENTS)
def test_an_older_config_keeps_its_meaning(hook):
    assert from_tables({"hooks": {hook: {"verdicts": ["ask"]}}}).hooks[hook].verdicts == {"ask"}
    config = from_tables({"plugins": {"p": {}}})
    awaited = subscriptions.handlers("p", None, config.plugins["p"], config)
    assert hook not in {name for name, _ in awaited}
