"""The Node SDK against real brokers. Its own logic is tested by `npm test`."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess

import psutil
import pytest

from access.keys import MUTUAL, TLS, authority, tls_env, token
from cluster.fleet import Member, guard, joined
from node_sdk import SDK, Node
from rig import ROOT, free_port, require, tool_call, wait_until

NODE_GUARD = 'api.guard("before_tool_call", (event) => ({ block: event.toolName === "bad" }));'
SLOW = """
    api.on("before_tool_call", async ({ toolName }, { signal }) => {
      if (toolName !== "slow") return;
      note("started");
      while (!existsSync("finish") && !signal.aborted) await sleep(10);
      if (signal.aborted) note("aborted");
    });
"""
EMIT = 'gate.emit("before_tool_call", call())'
EMIT_SLOW = 'void (globalThis.slow = gate.emit("before_tool_call", call("slow")))'


@pytest.fixture
def node(rig):
    with contextlib.closing(Node(rig)) as node:
        yield node


def host(node, options="{}", **others):
    return node.repl(f"const gate = new Client({options});", **others)


def ending(decision):
    return decision["outcome"], decision["failure"]


def test_the_packed_sdk_runs_the_manual_and_the_example_in_an_empty_folder(rig, node):
    def npm(*arguments, cwd):
        command = [require("npm"), *arguments, "--ignore-scripts", "--no-update-notifier"]
        return subprocess.check_output(command, cwd=cwd, text=True)

    shutil.rmtree(rig.dir / "node_modules")
    rig.write("package.json", "{}")
    packed = npm("pack", "--silent", "--pack-destination", rig.dir, cwd=SDK).strip()
    npm("install", "--prefer-offline", "--no-audit", f"./{packed}", cwd=rig.dir)
    manual = (ROOT / "docs/node.md").read_text()
    assert packed in manual
    assert (rig.dir / "node_modules/hookgate/openclaw/dist/index.js").exists()
    for code in re.findall(r"```js\n(.*?)```", manual, re.S):
        rig.write(re.match(r"// (\S+)", code)[1], code)
    shutil.copy(ROOT / "example_plugins/node/audit.mjs", rig.dir)
    audit = '[plugins.audit]\ncommand = ["node_modules/.bin/hookgate-plugin", "audit.mjs"]'
    broker = rig.serve(re.search(r"```toml\n(.*?)```", manual, re.S)[1] + audit)

    assert rig.run(node.node, "host.mjs").stdout == '{"query":"grpc","safeSearch":true}\n'
    broker.wait_for('decided {"tool":"web_search","outcome":"pass"}')
    gate = rig.client()
    said = (
        gate.emit("message_sending", {"message": {"text": t}}) for t in ("DRAFT", "Confidential")
    )
    assert [(decision.outcome, decision.plugin) for decision in said] == [
        ("block", "policy"),
        ("block", "audit"),
    ]
    decision = gate.emit("before_tool_call", tool_call(command="ls; rm -rf x", api_key="s3cret"))
    assert decision.reason == "rm -rf is not allowed"
    broker.wait_for('"api_key":"***"')
    binding = {"conversationId": "c", "agentId": "a", "channelId": "x"}
    gate.emit("conversation_binding_resolved", binding)
    broker.wait_for("conversation bound")


def test_handlers_get_their_options_settings_and_the_tool_vocabulary(rig, node):
    body = """
        api.onSettings(note);
        api.registerHook("before_tool_call", function look(event, call) {
          const { toolKind, command = null, paths, cwd } = event;
          note([toolKind, command, paths, cwd, call.hook, call.traceparent.slice(0, 11)]);
        }, { priority: 7, timeoutMs: 4500, toolKinds: ["shell", "file_read"] });
        for (const match of ["a*", "b*"]) api.on("before_tool_call", () => ask("sure?"), { match });
        api.observe("before_tool_call", (event, decision) => note(decision.asks), { match: "b*" });
    """
    rig.serve(node.supervised("js", body) + "settings = { big = 9007199254740993 }")
    gate, parent = rig.client(), f"00-{'a' * 32}-{'b' * 16}-01"
    for call in tool_call(command="ls"), tool_call("read", path="x"), tool_call("build"):
        gate.emit("before_tool_call", call | {"context": {"cwd": "/w"}}, traceparent=parent)
    wait_until(lambda: len(rig.notes()) == 4)
    assert node.notes() == [
        {"big": 9007199254740993},
        ["shell", "ls", [], "/w", "before_tool_call", parent[:11]],
        ["file_read", None, ["x"], "/w", "before_tool_call", parent[:11]],
        [{"plugin": "js", "reason": "sure?", "rule": None, "approvers": []}],
    ]
    [chain] = [hook for hook in rig.status()["hooks"] if hook["name"] == "before_tool_call"]
    assert [(h["handler"], h["priority"], h["timeout"]) for h in chain["handlers"][:3]] == [
        ("look", 7, 4.5),
        ("handler", 0, 5),
        ("handler#2", 0, 5),
    ]


def test_a_rewrite_changes_nothing_else_and_a_fault_is_never_a_pass(rig, node):
    body = """
        const faults = {
          bare: () => true, misspelt: () => ({ blok: true }), params: () => ({ params: {} }),
          thrown: () => { throw undefined; }, rejected: () => Promise.reject(new Error("\\ud83d")),
          nan: (event) => { event.parameters.n = NaN; },
          huge: (event) => { event.parameters.text = "x".repeat(100_001); },
        };
        api.on("before_tool_call", (event) => {
          event.parameters.next = event.parameters.id + 1n;
          return faults[event.toolName]?.(event);
        });
        api.guard("before_tool_call", (event) => {
          if (event.parameters.admin || {}.admin) return block("polluted");
          if (event.toolName === "emoji") return block("\\ud83d");
        });
    """
    rig.serve("[limits]\npayload_bytes = 100_000\n" + node.supervised("js", body))
    gate = rig.client()
    kept = f'"id":{2**70},"ratio":1.0,"far":1.2345678901234567e20,"__proto__":{{"admin":true}}'
    payload = f'{{"toolName":"t","context":{{{kept}}},"parameters":{{{kept}}}}}'
    decision = gate.emit("before_tool_call", payload.encode())
    expected = json.loads(payload)
    expected["parameters"]["next"] = 2**70 + 1
    assert (decision.outcome, repr(decision.payload)) == ("pass", repr(expected))
    for fault in "bare", "misspelt", "params", "thrown", "rejected", "nan", "huge":
        decision = gate.emit("before_tool_call", tool_call(fault, id=2**60))
        assert (decision.outcome, decision.failure, decision.rewritten) == ("block", "error", False)
    assert gate.emit("before_tool_call", tool_call("emoji", id=2**60)).reason == "\ufffd"


def test_an_objection_survives_an_edit_that_cannot_be_sent(rig, node):
    body = """
        api.on("before_tool_call", ({ toolName, parameters }) => {
          parameters.edit = parameters.huge ? "x".repeat(100_001) : NaN;
          return { block: block("no"), ask: ask("sure?") }[toolName];
        });
    """
    limit = "[limits]\npayload_bytes = 100_000\n"
    rig.serve(limit + node.supervised("js", body) + 'on_failure = "skip"')
    gate = rig.client()
    for outcome, huge in itertools.product(["block", "ask", "pass"], [False, True]):
        decision = gate.emit("before_tool_call", tool_call(outcome, huge=huge))
        assert (decision.outcome, decision.rewritten) == (outcome, False)


def test_a_plugin_is_not_ready_until_it_has_taken_in_its_settings(rig, node):
    body = 'api.onSettings(() => { note("warming"); while (!existsSync("finish")); });'
    member = Member(rig).start()
    env = {"HOOKGATE_ADDRESS": member.address, "HOOKGATE_TOKEN": token("plugin")}
    rig.start(*node.plugin("guard", NODE_GUARD + body), env=env)
    wait_until(rig.notes)
    assert not member.ready
    rig.write("finish", "")
    wait_until(lambda: member.ready)


def test_an_async_register_is_awaited_and_a_later_subscription_is_an_error(rig, node):
    rig.serve(node.supervised("js", f"return sleep(50).then(() => {{ {NODE_GUARD} }});"))
    decision = rig.client().emit("before_tool_call", tool_call("bad"))
    assert (decision.outcome, decision.failure) == ("block", None)
    late = node.plugin("late", f"{NODE_GUARD} sleep(1).then(() => {{ {NODE_GUARD} }});")
    result = rig.run(*late, env={"HOOKGATE_ADDRESS": "unix:absent.sock"})
    assert (result.returncode, "too late to subscribe" in result.stderr) == (1, True)


def test_a_call_that_expired_while_the_plugin_was_stopped_is_never_started(rig, node):
    rig.serve()
    plugin = rig.start(*node.plugin("js", 'api.on("before_tool_call", (e) => note(e.toolName));'))
    plugin.wait_for("is attached")
    gate = rig.client()
    assert gate.emit("before_tool_call", tool_call("first")).proceed
    plugin.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, plugin.pid, os.WSTOPPED)
    assert not gate.emit("before_tool_call", tool_call("expired"), timeout=0.5).proceed
    assert not gate.emit("before_tool_call", tool_call("later"), timeout=1).proceed
    plugin.send_signal(signal.SIGCONT)
    wait_until(lambda: gate.emit("before_tool_call", tool_call("fresh")).proceed)
    assert "expired" not in node.notes()


def test_a_plugin_that_cannot_run_exits_with_the_cause(rig, node):
    rig.serve()
    for body, cause in {
        'api.on("before_tool_cal", () => {});': "before_tool_call",
        'api.on("before_tool_call", () => {}, { matcher: "exec" });': 'unknown option "matcher"',
        "api.settings.words;": "settings arrive when the broker accepts",
        NODE_GUARD + 'api.onSettings(() => { throw new Error("no words"); });': "no words",
        NODE_GUARD + "api.onSettings(() => sleep(1));": "cannot be async",
        NODE_GUARD + f"api.onSettings(() => {{ {NODE_GUARD} }});": "too late to subscribe",
    }.items():
        result = rig.run(*node.plugin("js", "setInterval(() => {}, 1000);" + body))
        assert (result.returncode, cause in result.stderr) == (1, True), result.stderr
        assert str(SDK) not in result.stderr
    result = rig.run(*node.runner, "absent.mjs")
    assert (result.returncode, "there is no file absent.mjs" in result.stderr) == (2, True)


def test_the_client_gets_each_events_own_decision_and_rejects_only_for_mistakes(rig, node):
    body = """
        api.on("before_tool_call", async ({ parameters }) => {
          await sleep(parameters.n % 7);
          if (parameters.n % 2) return block(String(parameters.n));
          parameters.seen = parameters.n;
        });
    """
    rig.serve("[limits]\npayload_bytes = 100_000\n" + node.supervised("js", body))
    evaluate = host(node)
    assert evaluate("""Promise.all(Array.from({ length: 300 }, async (_, n) => {
        const decision = await gate.emit("before_tool_call", call("t", { n }));
        return decision.proceed ? decision.payload.parameters.seen : Number(decision.reason);
    }))""") == list(range(300))
    for arguments, cause in {
        '"before_tool_cal", call()': "before_tool_call",
        '"before_tool_call", {}': "toolName",
        '"before_tool_call", call("t", { map: new Map() })': "a Map is not a JSON value",
        '"before_tool_call", call("t", { text: "x".repeat(100_000) })': "over the limit of 100,000",
    }.items():
        assert re.match(f"InvalidEvent: .*{cause}", evaluate(f"gate.emit({arguments})")["thrown"])
    decision = evaluate('gate.emit("before_tool_call", call("t", { n: 2, id: 2n ** 64n + 1n }))')
    assert decision["payload"]["parameters"] == {"n": 2, "id": 2**64 + 1, "seen": 2}
    assert [step["result"] for step in decision["trace"]] == ["rewrite"]


def test_the_client_blocks_while_the_broker_is_absent_hung_or_dead_and_then_recovers(rig, node):
    evaluate, closed = host(node), ("block", "broker_unavailable")
    hurried = 'gate.emit("before_tool_call", call(), { timeoutMs: 200 })'
    assert ending(evaluate(hurried)) == closed
    broker = rig.serve(node.supervised("js", SLOW))
    wait_until(lambda: evaluate(EMIT)["outcome"] == "pass")
    broker.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, broker.pid, os.WSTOPPED)
    assert ending(evaluate(hurried)) == ending(evaluate(hurried)) == closed
    broker.send_signal(signal.SIGCONT)
    wait_until(lambda: evaluate(EMIT)["outcome"] == "pass")
    evaluate(EMIT_SLOW)
    wait_until(rig.notes)
    broker.kill()
    assert ending(evaluate("slow")) == closed
    evaluate(EMIT_SLOW)
    evaluate("gate.close()")
    assert ending(evaluate("slow")) == closed


@pytest.mark.parametrize("tls", [False, True])
def test_attempts_to_reach_a_frozen_broker_leave_no_sockets_behind(rig, node, tls):
    authority(rig, broker=["127.0.0.1"])
    member = Member(rig, f"127.0.0.1:{free_port()}", TLS if tls else "").start()
    member.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, member.process.pid, os.WSTOPPED)
    env = {"HOOKGATE_ADDRESS": member.address} | (tls_env(rig) if tls else {})
    evaluate = host(node, "{ connectTimeoutMs: 100 }", env=env)
    process = psutil.Process(evaluate("process.pid"))
    evaluate(f"void (globalThis.load = setInterval(() => {EMIT}, 10))")
    seen = set()

    def sockets():
        now = {connection.laddr for connection in process.net_connections("tcp")}
        assert len(now) <= 4  # Three attempts, and one that is being closed.
        seen.update(now)
        return now

    wait_until(lambda: sockets() and len(seen) >= 6)
    evaluate("clearInterval(load)")
    wait_until(lambda: not sockets())


def test_aborting_an_event_aborts_its_handler(rig, node):
    rig.serve("[broker]\nevent_timeout = 100\n" + node.supervised("js", SLOW) + "timeout = 100")
    evaluate = node.repl("const gate = new Client(), stop = new AbortController();")
    evaluate("""void (globalThis.slow =
        gate.emit("before_tool_call", call("slow"), { signal: stop.signal }))""")
    wait_until(rig.notes)
    assert "AbortError" in evaluate("(stop.abort(), slow)")["thrown"]
    wait_until(lambda: "aborted" in node.notes())
    assert evaluate(EMIT)["outcome"] == "pass"


def test_a_draining_broker_finishes_its_events_while_new_ones_go_to_the_next(rig, node):
    a, b = Member(rig).start(), Member(rig).start()
    where = {"HOOKGATE_ADDRESS": joined([a, b])}
    plugin = rig.start(*node.plugin("guard", SLOW), env=where | {"HOOKGATE_TOKEN": token("plugin")})
    wait_until(lambda: a.ready and b.ready)
    evaluate = host(node, env=where | {"HOOKGATE_TOKEN_FILE": "host.token"})
    evaluate(EMIT_SLOW)
    wait_until(rig.notes)
    for member in a, b:
        member.process.terminate()
        other = b if member is a else a
        while not other.decisions:
            assert evaluate(EMIT)["outcome"] == "pass"
        rig.write("finish", "")
        assert evaluate("slow")["outcome"] == "pass"
        assert member.process.wait(30) == 0
        member.start()
        wait_until(lambda member=member: member.ready)
    plugin.terminate()
    assert plugin.wait(30) == 0


def test_the_client_leaves_a_broker_that_has_lost_a_required_plugin(rig, node):
    a, b = Member(rig).start(), Member(rig).start()
    first, _ = guard(rig, a), guard(rig, b)
    evaluate = host(node, env={"HOOKGATE_ADDRESS": joined([a, b]), "HOOKGATE_TOKEN": token("host")})
    assert evaluate(EMIT)["outcome"] == "pass"
    first.kill()
    hurried = 'gate.emit("before_tool_call", call(), { timeoutMs: 1000 })'
    wait_until(lambda: not a.ready)
    wait_until(lambda: evaluate(hurried)["outcome"] == "pass")
    assert b.decisions


def test_both_ends_use_mutual_tls_and_check_the_brokers_name(rig, node):
    port = free_port()
    authority(rig, "host", "plugin", broker=["127.0.0.1"])
    rig.env["HOOKGATE_ADDRESS"] = f"127.0.0.1:{port}"
    peers = '[hosts.agent]\ncertificate = "host.test"\n[plugins.guard]\ncertificate = "plugin.test"'
    rig.serve(MUTUAL + peers, wait="listening on")
    for name in "ca.pem", "plugin.pem", "plugin.key":  # As an editor on Windows saves them.
        rig.write(name, "\ufeff" + (rig.dir / name).read_text().replace("\n", "\r\n"))
    plugin = rig.start(*node.plugin("guard", NODE_GUARD), env=tls_env(rig, "plugin"))
    plugin.wait_for("is attached")
    assert "Warning" not in plugin.log
    evaluate = node.repl("", env=tls_env(rig, "host"))

    def decide(options, name="exec"):
        return evaluate(
            f'new Client({json.dumps(options)}).emit("before_tool_call", call("{name}"))'
        )

    assert [ending(decide({}, name)) for name in ("exec", "bad")] == [
        ("pass", None),
        ("block", None),
    ]
    for options, cause in [
        ({"address": f"localhost:{port}"}, "does not match"),
        ({"credentials": {"caFile": "host.key"}}, "host.key holds no PEM certificate"),
        ({"credentials": {"keyFile": "plugin.key"}}, "are not a PEM certificate and its"),
    ]:
        assert cause in decide(options | {"connectTimeoutMs": 1000})["reason"]


def test_a_wrong_token_is_named_at_both_ends(rig, node):
    member = Member(rig).start()
    env = {"HOOKGATE_ADDRESS": member.address, "HOOKGATE_TOKEN": token("nobody")}
    result = rig.run(*node.plugin("guard", NODE_GUARD), env=env)
    assert (result.returncode, "token" in result.stderr) == (1, True)
    decision = host(node, "{ connectTimeoutMs: 1000 }", env=env)(EMIT)
    assert (decision["failure"], "token" in decision["reason"]) == ("broker_unavailable", True)


def test_both_ends_follow_the_records_of_a_name(rig, node):
    """The name server is a mock, in place of `dns.lookup`."""
    resolver = rig.write(
        "resolver.cjs",
        """
        require("node:dns/promises").lookup = async () =>
          JSON.parse(require("node:fs").readFileSync("records")).map((address) => ({ address }));
        require("node:module").syncBuiltinESMExports();
        """,
    )
    port = free_port()
    authority(rig, broker=["gate.test"])
    a, b = (Member(rig, f"127.0.0.{n}:{port}", TLS).start() for n in (2, 3))
    env = tls_env(rig) | {"HOOKGATE_ADDRESS": f"gate.test:{port}", "NODE_OPTIONS": f"-r {resolver}"}
    command = node.plugin("guard", NODE_GUARD)
    plugin = rig.start(*command, env=env | {"HOOKGATE_TOKEN": token("plugin")})
    evaluate = host(
        node, "{ connectTimeoutMs: 20_000 }", env=env | {"HOOKGATE_TOKEN": token("host")}
    )
    plugin.wait_for("cannot resolve gate.test")
    for member in a, b:
        rig.write("records", json.dumps([member.address.partition(":")[0]]))
        wait_until(lambda member=member: member.ready)
        assert (evaluate(EMIT)["outcome"], member.decisions) == ("pass", 1)
        member.stop()


def test_the_benchmarks_host_measures_and_checks_each_decision(rig, node):
    command = json.dumps([*node.runner, str(SDK / "bench/plugin.mjs")])
    rig.serve(f"[plugins.hop]\ncommand = {command}")
    bench = node.node, SDK / "bench/host.mjs", rig.address, rig.write("p", json.dumps(tool_call()))
    rounds = rig.run(*bench, 1, 4, 0.05, input="\n\n").stdout.splitlines()
    assert [sorted(json.loads(line)) for line in rounds] == [["p50", "p99", "rate"]] * 2
    assert "a wrong decision" in rig.run(*bench, 2, 4, 0.05, input="\n").stderr
