"""On `before_stop` a block keeps the agent working, so every failure lets it stop."""

import contextlib

import pytest

from hookgate import Plugin, block
from hookgate_broker.testing import Harness
from node_sdk import Node
from rig import tool_call

GATE = """
    @plugin.guard("before_stop")
    def gate(event):
        if event.message and event.message.text == "crash":
            os._exit(1)
        return block("the tests fail")
"""
ENTRY = '[plugins.gate]\nscript = "gate.py"\n'
OWN_HOOK = '[hooks.before_stop]\nverdicts = ["block"]\n'
FIRST = {"attempt": 1}
CRASH = {"attempt": 1, "message": {"text": "crash"}}


def ending(decision):
    return decision.outcome, decision.failure


def gate(**config):
    plugin = Plugin("gate")
    plugin.guard("before_stop")(lambda event: block("the tests fail", rule="tests"))
    return Harness(plugin, config=config)


def test_the_fifth_block_in_a_row_lets_the_agent_stop():
    decisions = [gate().emit("before_stop", {"attempt": attempt}) for attempt in range(1, 7)]
    assert [decision.outcome for decision in decisions] == ["block"] * 4 + ["pass"] * 2
    assert decisions[3].reason == "the tests fail"
    assert decisions[4].trace[0].result == "block"
    assert "attempt 5" in decisions[4].reason


def test_an_overloaded_broker_lets_the_agent_stop():
    decision = gate(limits={"event_bytes": 1}).emit("before_stop", FIRST)
    assert ending(decision) == ("pass", "overloaded")


def test_a_config_that_declares_the_hook_keeps_its_own():
    own = {"before_stop": {"verdicts": ["block"]}}
    assert ending(gate(hooks=own).emit("before_stop", {"attempt": 9})) == ("block", None)
    assert ending(gate(hooks=own).emit("before_stop", {})) == ("block", None)
    overloaded = gate(hooks=own, limits={"event_bytes": 1})
    assert ending(overloaded.emit("before_stop", FIRST)) == ("block", "overloaded")


@pytest.mark.parametrize(("declared", "outcome"), [("", "pass"), (OWN_HOOK, "block")])
def test_a_dead_plugin_a_lost_log_and_a_dead_broker(rig, declared, outcome):
    rig.plugin("gate", GATE)
    (rig.dir / "logs").mkdir()
    broker = rig.serve(declared + ENTRY + '[log]\npath = "logs/log.jsonl"\n')
    client = rig.client(connect_timeout=0.2)
    assert ending(client.emit("before_stop", FIRST)) == ("block", None)
    assert client.emit("before_stop", CRASH).outcome == outcome

    (rig.dir / "logs").rename(rig.dir / "moved")
    rig.write("logs", "a file, where the log's folder was")
    assert ending(client.emit("before_stop", FIRST)) == (outcome, "error")

    broker.kill()
    broker.wait()
    for _ in range(2):
        assert ending(client.emit("before_stop", FIRST)) == (outcome, "broker_unavailable")
    assert client.emit("before_tool_call", tool_call()).outcome == "block"


def test_a_client_that_has_reached_no_broker_goes_by_the_payload(rig):
    client = rig.client(connect_timeout=0.05)
    assert ending(client.emit("before_stop", FIRST)) == ("pass", "broker_unavailable")
    assert client.emit("before_stop", {"server": "db1"}).outcome == "block"
    assert client.emit("before_stop", b"{").outcome == "block"
    assert client.emit("before_stop", CRASH | {"conversationId": "c", "context": {}}).proceed
    for own in {"server": "db1", "attempt": 1}, {"attempt": True}, {"attempt": 1, "message": "bye"}:
        assert client.emit("before_stop", own).outcome == "block"
    assert client.emit("deploy", FIRST).outcome == "block"


@pytest.mark.parametrize(("declared", "outcome"), [("", "pass"), (OWN_HOOK, "block")])
def test_the_node_client_does_the_same(rig, declared, outcome):
    with contextlib.closing(Node(rig)) as node:
        host = node.repl("const gate = new Client({ connectTimeoutMs: 300 });")
        stop = 'gate.emit("before_stop", { attempt: 1 })'
        assert host(stop)["outcome"] == "pass"
        for own in '{ server: "db1", attempt: 1 }', '{ attempt: 1, message: "bye" }', "{}":
            assert host(f'gate.emit("before_stop", {own})')["outcome"] == "block"
        broker = rig.serve(declared)
        while host(stop)["failure"]:
            assert broker.poll() is None
        broker.kill()
        broker.wait()
        for _ in range(2):
            decision = host(stop)
            assert (decision["outcome"], decision["failure"]) == (outcome, "broker_unavailable")


def test_an_absent_plugin_is_waited_for_only_where_its_entry_says(rig):
    entries = '[plugins.old]\n[plugins.new]\nhooks = ["before_stop"]\n'
    rig.serve("[broker]\ntimeout = 0.05\n" + entries, wait="listening")
    client = rig.client()
    assert [step.plugin for step in client.emit("before_stop", FIRST).trace] == ["new"]
    prompt = client.emit("message_received", {"message": {"text": "hi"}})
    assert (prompt.outcome, prompt.plugin) == ("block", "old")
