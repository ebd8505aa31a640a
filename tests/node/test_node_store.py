"""Labels, counters and state in the Node SDK, against a real broker."""

import contextlib
import json
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from node_sdk import Node
from rig import ROOT, tool_call, wait_until

# Each of these would pass every event, if nothing noticed the missing `await`.
NOT_AWAITED = {
    "compared": "(e) => ({ block: e.count('n', { per: 60 }) > 0 })",
    "identical": "(e) => ({ block: e.count('n', { per: 60 }) === 1 })",
    "truthy": "(e) => ({ block: !e.state.get('allowed') })",
    "later": "async (e) => { const n = e.state.get('k'); await sleep(200); return { block: !n } }",
    "chained": "(e) => ({ block: e.count('n', { per: 60 }).then((n) => n) > 0 })",
    "with catch": "(e) => ({ block: !e.state.get('allowed').catch(() => false) })",
    "in a helper": "(e) => ({ block: (async () => await e.count('n', { per: 60 }))() > 0 })",
    "caught": "(e) => { try { return { block: e.count('n', { per: 60 }) > 0 } } catch {} }",
}
MISUSES = {
    "bare window": ("(e) => e.count('n', 60)", "the options must be an object"),
    "misspelt scope": ("(e) => e.count('n', { per: 1, scop: 'all' })", 'unknown option "scop"'),
    "default value": ("(e) => e.state.get('k', [])", "the options must be an object"),
    "edited labels": ("(e) => void e.labels.add('x')", "use event.addLabel(name)"),
    "assigned state": ("(e) => void (e.state.seen = 1)", "not extensible"),
    "snake case": ("(e) => e.add_label?.('x')", "use event.addLabel"),
    "large value": ("(e) => e.state.set('k', 'x'.repeat(70000))", "the limit is 65,536"),
    "hidden labels": ("(e) => { try { isPrivate(e) } catch {} }", "with labels: true"),
}
FAULTY = NOT_AWAITED | {name: code for name, (code, _) in MISUSES.items()}

PLUGIN = """
    const isPrivate = (event) => event.labels.has("private");
    const guard = (match, handler) => api.guard("before_tool_call", handler, { match });
    const on = (match, handler) => api.on("before_tool_call", handler, { match });

    guard("limited", async (e) => ({ block: (await e.count("mail", { per: 3600 })) > 20 }));
    guard("either", async (e) => {
      const [first] = [e.count("a", { per: 60 }), e.count("b", { per: 60 })];
      return block(`${await first}`);
    });
    guard("careless", async (e) => void (await e.count("n", { per: 60 }).catch(() => 0)));
    on("mark", (e) => {
      e.addLabel(e.parameters.label);
      e.note([...e.labels].sort().join());
    });
    on("send", ({ labels }) => ({ block: "private" in labels }));
    guard("hidden", (e) => {
      e.note("looked");
      try { return { ask: isPrivate(e) } } catch {}
    });
    api.on("before_tool_call", (e) => ({ block: isPrivate(e) }), { match: "told", labels: true });
    on("issue", (e) => ({ block: e.parameters.labels.length > 1 }));
    on("put", (e) => void e.state.set("k", e.parameters.value, { scope: "caller" }));
    on("drop", (e) => e.state.delete("k", { scope: "caller" }));
    on("get", async (e) => block(stringify([await e.state.get("k", { scope: "caller" }) ?? 0])));
    api.observe("before_tool_call", (e) => e.addLabel("late"), { match: "observed" });
    api.on("order", async (e, call) => {
      call.note("counted");
      return block(`${e.count} ${await call.count("n", { per: 60 })}`);
    });
"""
CONFIG = """
[broker]
timeout = 20
event_timeout = 30
[store]
timeout = {store_timeout}
[hooks.order]
verdicts = ["block"]
"""


def serve(rig, store_timeout):
    faulty = "".join(f"on({name!r}, {code});\n" for name, code in FAULTY.items())
    plugin = Node(rig).supervised("js", PLUGIN + faulty)
    rig.serve(CONFIG.format(store_timeout=store_timeout) + plugin)
    gate = rig.client()
    return lambda *call, **more: gate.emit("before_tool_call", tool_call(*call, **more))


@pytest.fixture(scope="module")
def emit(shared_rig):
    return serve(shared_rig, store_timeout=15)


def test_exactly_the_limit_passes_of_parallel_calls(emit):
    with ThreadPoolExecutor(64) as pool:
        decisions = list(pool.map(lambda _: emit("limited", "busy"), range(64)))
    assert sum(decision.proceed for decision in decisions) == 20
    assert not any(decision.failure for decision in decisions)
    assert emit("limited", "another").proceed


def test_a_block_stands_though_a_second_count_was_not_needed(emit):
    decision = emit("either")
    assert (decision.reason, decision.failure) == ("1", None)


def test_a_label_is_on_the_next_event_of_its_conversation_alone(emit):
    assert emit("send", "one").proceed
    assert emit("mark", "one", label="private").notes[0].text == "private"
    assert emit("mark", "one", label="密🙂").notes[0].text == "private,密🙂"
    for tool in "send", "told":
        decision = emit(tool, "one")
        assert (decision.outcome, decision.failure) == ("block", None)
        assert emit(tool, "two").proceed


def test_a_guard_that_reads_labels_in_a_helper_runs_again_with_them(emit, shared_rig):
    assert emit("hidden", "three").proceed
    emit("mark", "three", label="private")
    decision = emit("hidden", "three")
    assert decision.outcome == "ask"
    assert [note.text for note in decision.notes] == ["looked"]
    shared_rig.brokers[0].wait_for("or it runs twice each time")


def test_state_keeps_exact_json_even_if_the_write_was_not_awaited(emit):
    assert emit("put", "one", value={"id": 2**60 + 1}).proceed
    assert emit("get", "two").reason == '[{"id":1152921504606846977}]'
    assert emit("drop").proceed
    assert emit("get").reason == "[0]"


@pytest.mark.parametrize("name", NOT_AWAITED)
def test_a_forgotten_await_fails_the_call(emit, shared_rig, name):
    decision = emit(name)
    assert (decision.outcome, decision.failure) == ("block", "error")
    shared_rig.brokers[0].wait_for("did not wait for it: add await")


@pytest.mark.parametrize("name", MISUSES)
def test_a_misuse_fails_the_call(emit, name):
    decision = emit(name)
    assert (decision.outcome, decision.failure) == ("block", "error")


def test_a_misuse_is_named(rig):
    """The broker logs a plugin's errors sparingly, so this plugin reports its own."""
    body = "const isPrivate = (e) => e.labels.size;"
    for name, (code, _) in MISUSES.items():
        code = code.replace("try { isPrivate(e) } catch {}", "isPrivate(e)")
        body += f"""api.on("before_tool_call", async (e) => {{
            try {{ await ({code})(e) }} catch (error) {{ note(error.message) }}
        }}, {{ match: {name!r} }});"""
    rig.serve("[broker]\ntimeout = 20\nevent_timeout = 30\n" + Node(rig).supervised("js", body))
    gate = rig.client()
    for name, (_, problem) in MISUSES.items():
        gate.emit("before_tool_call", tool_call(name))
        assert problem in rig.notes()[-1].replace('\\"', '"')


def test_an_observer_cannot_add_a_label(emit, shared_rig):
    assert emit("observed", "four").proceed
    shared_rig.brokers[0].wait_for("so it cannot add a label")
    assert emit("mark", "four", label="x").notes[0].text == "x"


def test_a_custom_hook_keeps_its_own_field_named_count(emit, shared_rig):
    assert shared_rig.client().emit("order", {"count": 7}).reason == "7 1"
    without = shared_rig.client().emit("order", {})
    assert (without.reason, without.notes[0].text) == ("undefined 1", "counted")


def test_the_manuals_example_limits_mail_and_remembers_private_data(rig):
    manual = (ROOT / "docs/node.md").read_text()
    rig.write("mail.mjs", re.search(r"```js\n(// mail.mjs.*?)```", manual, re.S)[1])
    command = json.dumps([*Node(rig).runner, "mail.mjs"])
    rig.serve(CONFIG.format(store_timeout=15) + f"[plugins.mail]\ncommand = {command}")
    gate = rig.client()
    mail = tool_call("send_email", "one")
    assert gate.emit("before_tool_call", mail).proceed
    assert gate.emit("after_tool_call", tool_call("Read", "one", file_path="users.csv")).proceed
    outcomes = [gate.emit("before_tool_call", mail).outcome for _ in range(20)]
    assert outcomes == ["ask"] * 19 + ["block"]


def test_a_locked_store_fails_its_users_even_if_they_catch_the_error(rig):
    emit = serve(rig, store_timeout=0.5)
    assert emit("issue", labels=["bug"]).proceed
    assert not (rig.dir / "hookgate.db").exists()
    wait_until(lambda: emit("careless").proceed)
    with contextlib.closing(sqlite3.connect(rig.dir / "hookgate.db", timeout=30)) as database:
        database.execute("BEGIN EXCLUSIVE")
        decision = emit("careless")
        assert (decision.outcome, decision.failure) == ("block", "error")
        assert "it is locked" in decision.reason
        assert emit("issue", labels=["bug"]).proceed
    wait_until(lambda: emit("careless").proceed)
    assert rig.status("js")["restarts"] == 0
