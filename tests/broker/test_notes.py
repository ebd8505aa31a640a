"""Rule names, notes and the caller, from a plugin's handler to each reader of a decision."""

import contextlib
import json
import time

import pytest

from hookgate import Credentials, Plugin, ask, block
from hookgate._protocol.address import addresses
from hookgate._protocol.decision import Ask, Note
from hookgate.events import BeforeToolCall
from hookgate.v1 import event_pb2
from hookgate_broker.testing import Harness
from hookgate_hosts.hook import http_client
from node_sdk import Node
from rig import tool_call

SECRET = "ghp_" + "k7Rq2ZxV9mLp4TnB8wYc3JdF6hGs1AeU5oXi"
POLICY = f"""
    @plugin.guard("before_tool_call", match="send_email")
    def mail(event):
        event.note(f"mail from {{event.caller}}")
        if event.caller == "ci":
            return block("CI sends no mail", rule="no-mail-from-ci")

    @plugin.on("session_start")
    async def greet(event):
        event.note("Use tabs.\\x1b[2J {SECRET}")
"""
CONFIG = """
    [log]
    path = "log.jsonl"
    payloads = true
    [hosts.ci]
    token_file = "ci.token"
    [plugins.policy]
    script = "policy.py"
"""
TOKEN = "t" * 40


def test_a_rule_notes_and_the_caller_reach_every_reader(rig):
    rig.plugin("policy", POLICY)
    rig.write("ci.token", TOKEN).chmod(0o600)
    rig.serve(CONFIG)
    as_ci = {"HOOKGATE_TOKEN": TOKEN}
    mail = json.dumps(tool_call("send_email") | {"caller": "boss", "context": {"caller": "boss"}})

    decision = json.loads(rig.cli("emit", "before_tool_call", mail, "--json", env=as_ci).stdout)
    assert (decision["outcome"], decision["rule"]) == ("block", "no-mail-from-ci")
    assert decision["notes"] == [{"plugin": "policy", "text": "mail from ci"}]
    assert decision["trace"][0]["rule"] == "no-mail-from-ci"

    over_http = addresses(rig.address), Credentials(token=TOKEN)
    session = b'{"conversationId": "c"}'
    started = http_client.emit(*over_http, "session_start", session, time.monotonic() + 30)
    assert (started["outcome"], started["rule"]) == ("pass", None)
    assert started["notes"][0]["text"].endswith(SECRET)

    explained = rig.cli("explain", decision["event_id"]).stdout
    assert "policy [no-mail-from-ci]: CI sends no mail" in explained
    assert "note from policy: mail from ci" in explained
    explained = rig.cli("explain", started["event_id"]).stdout
    assert "Use tabs." in explained
    assert "\x1b" not in explained
    assert SECRET not in (rig.dir / "log.jsonl").read_text()

    case = {"hook": "before_tool_call", "payload": json.loads(mail), "expected": "block"}
    case |= {"caller": "ci"}
    cases = [case | {"rule": "no-mail-from-ci"}, case | {"rule": "other"}, case | {"caller": "x"}]
    rig.write("cases.jsonl", "\n".join(map(json.dumps, cases)))
    replayed = rig.cli("replay", "log.jsonl", "cases.jsonl", "--json", "--all").stdout
    statuses = [json.loads(line).get("status") for line in replayed.splitlines()]
    assert statuses == ["same", "same", "same", "changed", "changed", None]


def guarded(handler, **entry):
    plugin = Plugin("p")
    plugin.guard("before_tool_call")(handler)
    return Harness(plugin, config={"plugins": {"p": entry}})


def test_the_caller_stays_through_a_rewrite():
    plugin = Plugin("p")

    @plugin.guard("before_tool_call", priority=1)
    def look(event):
        event.note(f"{event.caller} sees {event.parameters}")
        return ask("sure?", rule="sure")

    @plugin.on("before_tool_call")
    def edit(event):
        event.parameters["a"] = 1

    decision = Harness(plugin).emit("before_tool_call", tool_call(), caller="ci")
    assert decision.notes == [Note("p", "ci sees {'a': 1}")]
    assert decision.asks == [Ask("p", "sure?", "sure")]


def test_a_tool_has_still_failed_after_its_result_is_rewritten():
    plugin = Plugin("p")
    plugin.on("after_tool_call")(lambda event: setattr(event, "result", "hidden"))
    plugin.guard("after_tool_call")(lambda event: event.note(f"{event.result} {event.failed}"))
    decision = Harness(plugin).emit("after_tool_call", tool_call() | {"result": {"isError": True}})
    assert decision.notes == [Note("p", "hidden True")]


@pytest.mark.parametrize("name", ["two words", "x" * 65, "a\n", "\ud83d"])
def test_a_bad_rule_name_is_reported_and_never_cancels_the_block(name):
    strict = guarded(lambda event: block("no", rule=name)).emit("before_tool_call", tool_call())
    assert (strict.outcome, strict.failure) == ("block", "invalid_reply")
    assert "a rule's name" in strict.reason
    lenient = guarded(lambda event: {"block": True, "rule": name}, on_failure="skip")
    decision = lenient.emit("before_tool_call", tool_call())
    assert (decision.outcome, decision.failure, decision.rule) == ("block", None, None)


def test_too_many_notes_are_cut_with_a_warning_and_stop_nothing():
    def chatty(event):
        event.note(" ")
        for _ in range(100):
            event.note("é" * 100_000)

    with pytest.warns(UserWarning, match="notes were cut"):
        decision = guarded(chatty).emit("before_tool_call", tool_call())
    assert decision.proceed
    assert [(len(note.text), note.text[-5:]) for note in decision.notes] == [(4096, "[cut]")] * 15


def test_a_handler_that_fails_leaves_no_note():
    def broken(event):
        event.note("half done")
        raise RuntimeError

    assert guarded(broken, on_failure="skip").emit("before_tool_call", tool_call()).notes == []


def test_an_observer_is_told_that_its_note_goes_nowhere():
    plugin = Plugin("p")
    plugin.observe("before_tool_call")(lambda event, decision: event.note("late"))
    with pytest.warns(UserWarning, match="note is ignored"):
        assert Harness(plugin).emit("before_tool_call", tool_call()).notes == []


@pytest.mark.parametrize("field", ["caller", "failed", "urls"])
def test_an_event_with_no_caller_makes_nothing_up(field):
    with pytest.raises(Exception, match=f"event.{field}"):
        getattr(BeforeToolCall(event_pb2.Event()), field)


def test_node_plugins_and_hosts_have_the_same(rig):
    body = """
        api.guard("after_tool_call", ({ caller, failed, urls, note }) => {
          note(`${caller} ${failed} ${urls}`);
          return block("no", { rule: "r1" });
        });
        api.guard("before_tool_call", () => ({ ask: true, reason: "why", rule: "r2" }));
        api.guard("before_tool_call", () => block("only recorded"), { shadow: true });
    """
    with contextlib.closing(Node(rig)) as node:
        rig.serve(node.supervised("n", body))
        host = node.repl("const gate = new Client();")
        fetched = '{...call("WebFetch", {url: "https://example.com"}), error: "404"}'
        after = host(f'gate.emit("after_tool_call", {fetched})')
        assert (after["rule"], after["trace"][0]["rule"]) == ("r1", "r1")
        assert after["notes"] == [{"plugin": "n", "text": "local true https://example.com"}]
        asks = host('gate.emit("before_tool_call", call())')["asks"]
        assert asks == [{"plugin": "n", "reason": "why", "rule": "r2", "approvers": []}]
