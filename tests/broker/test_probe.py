"""A host can ask whether any plugin would see an event, before it builds one."""

import contextlib

import pytest

from hookgate import InvalidEvent
from node_sdk import Node
from rig import wait_until

CONFIG = """
[broker]
start_timeout = 60
[hooks.tools_listed]
verdicts = ["block"]
[plugins.absent]
hooks = ["after_model_call", "tools_listed"]
[plugins.unlisted]
"""
WANTED = {
    "before_model_call": False,  # An entry with no list is not required on a new hook.
    "after_model_call": True,  # A required plugin is absent.
    "tools_listed": False,  # The config's own hook has the name.
    "before_tool_call": True,
    "session_start": False,
}


@pytest.fixture(scope="module")
def broker(shared_rig):
    shared_rig.serve(CONFIG, wait="listening")
    return shared_rig


def test_only_a_hook_that_a_plugin_would_see_is_wanted(broker):
    client = broker.client()
    assert {hook: client.wants(hook) for hook in WANTED} == WANTED
    with pytest.raises(InvalidEvent, match="not a built-in hook"):
        client.wants("before_modell_call")


def test_the_node_client_gets_the_same_answers(broker):
    with contextlib.closing(Node(broker)) as node:
        host = node.repl("const gate = new Client({ connectTimeoutMs: 30000 });")
        assert {hook: host(f'gate.wants("{hook}")') for hook in WANTED} == WANTED
        nowhere = 'new Client({ address: "unix:/none.sock", connectTimeoutMs: 50 })'
        assert host(f'{nowhere}.wants("before_model_call")') is True


def test_a_plugin_that_a_reload_adds_is_wanted_at_once_and_during_an_outage(rig):
    rig.plugin("watch", 'plugin.observe("before_model_call")(lambda event, decision: None)')
    broker = rig.serve("")
    client = rig.client()
    told_only = rig.client(connect_timeout=0.2)
    wait_until(lambda: not told_only.wants("before_model_call"))
    assert not client.wants("before_model_call")
    rig.write("hookgate.toml", '[plugins.watch]\nscript = "watch.py"\n')
    assert rig.cli("reload").returncode == 0
    assert client.wants("before_model_call")

    assert told_only.emit("session_end", {"conversationId": "c"}).proceed  # It has read the news.
    broker.kill()
    broker.wait()
    assert told_only.wants("before_model_call")
    assert not told_only.wants("after_model_call")


@pytest.mark.parametrize("hook", ["before_model_call", "before_stop"])
def test_every_hook_is_wanted_until_a_broker_has_answered(rig, hook):
    assert rig.client(connect_timeout=0.05).wants(hook)
