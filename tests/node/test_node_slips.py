"""Mistakes in a Node plugin, and OpenClaw's names, fail by name or are warned of."""

import json
import re

import pytest

from node_sdk import Node
from rig import tool_call, wait_until

HOOK = "before_tool_call"


@pytest.fixture
def node(rig):
    return Node(rig)


def line_of(rig, name, text):
    lines = (rig.dir / name).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if text in line]
    return f"{name}:{number}"


def test_dropped_verdicts_are_refused_with_their_lines(rig, node):
    slips = [
        'if (event.command) block("no");',
        'event.command && ask("why?");',
        'event.paths.forEach((path) => { if (path) return block("path"); });',
        "if (event.cwd) { cancel: true }",
        "({ block: true });",
    ]
    rig.write(
        "rules.mjs", 'import * as gate from "hookgate";\nexport const f = () => { gate.ask(); };'
    )
    command = node.plugin("p", f'api.guard("{HOOK}", (event) => {{\n' + "\n".join(slips) + "\n});")
    with (rig.dir / "p.mjs").open("a") as file:
        file.write('import "./rules.mjs";')
    result = rig.run(*command, timeout=20)
    assert result.returncode == 1
    expected = [line_of(rig, "p.mjs", slip) for slip in slips] + ["rules.mjs:2"]
    assert sorted(re.findall(r"\w+\.mjs:\d+", result.stderr)) == sorted(expected)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("const words = api.pluginConfig?.words ?? [];", "api.pluginConfig does not exist"),
        ("try { api.config.agents; } catch {}", "api.config does not exist"),
        (f'api.on("{HOOK}", () => {{}}, {{ match: "Bash|Write" }});', "give a list"),
    ],
)
def test_a_slip_in_register_ends_the_plugin_with_its_line(rig, node, statement, message):
    rig.serve("[plugins.p]", wait="listening")
    result = rig.run(*node.plugin("p", f'\n{statement}\napi.on("{HOOK}", () => {{}});'), timeout=20)
    assert result.returncode == 1
    assert re.search(rf"{line_of(rig, 'p.mjs', statement)}\b.*{message}", result.stderr)


def test_a_name_that_is_certainly_wrong_fails_the_call_even_if_it_is_caught(rig, node):
    reads = ["event.tool_name", "event.params", "event.content", "ctx.sessionKey", "ctx.agentId"]
    cases = [f'if (event.toolName === "t{n}") return void {read};' for n, read in enumerate(reads)]
    body = f'api.on("{HOOK}", (event, ctx) => {{ try {{\n' + "\n".join(cases) + "\n} catch {} });"
    broker = rig.serve(node.supervised("p", body))
    gate = rig.client()
    for number, read in enumerate(reads):
        assert gate.emit(HOOK, tool_call(f"t{number}")).failure == "error"
        broker.wait_for(f"{line_of(rig, 'p.mjs', read)}: {read} does not exist")
    assert gate.emit(HOOK, tool_call("t1") | {"params": "the host's own"}).proceed
    assert len(rig.status("p")["warnings"]) == len(reads)


def test_likely_slips_are_warnings_and_look_alikes_are_not(rig, node):
    slips = f"""
        function check() {{ return block("no"); }}
        api.guard("{HOOK}", (event) => {{
          check(event);
          if (event.paramters?.command) return block("no");
        }});
        api.observe("{HOOK}", () => ask("too late"));
        api.guard("message_sending", (e) => ({{ cancel: /secret/.test(e.message.content) }}));
        api.guard("message_received", screen);
        function screen({{ message }}) {{ if (message.body) return block("no"); }}
    """
    fine = f"""
        api.guard("{HOOK}", async (event, call) => {{
          const unused = block("built, and not used");
          const [ask, job] = [() => {{}}, {{ cancel() {{}} }}];
          ask(); job.cancel();
          block: for (const path of event.paths) break block;
          call.runId = 1;
          console.log(await event, call, api, {{ ...event, ...call }}, JSON.stringify(event));
          if ("extra" in event || event.message?.text || event.conversationId) return unused;
        }});
        api.on("message_sending", (event) => void (event.message.text ?? event.message.content));
        api.on("message_received", () => void [].map((choice) => choice.message.content));
        api.on("pay", (event) => ({{ block: Boolean(event.content) }}));
        api.observe("{HOOK}", (event, decision) => ({{ outcome: decision.outcome }}));
    """
    hook = f"[hooks.pay]\nverdicts = {json.dumps(['block'])}\n"
    rig.serve(node.supervised("slips", slips) + node.supervised("fine", fine) + hook)
    gate = rig.client()
    assert gate.emit("pay", {}).proceed
    assert gate.emit(HOOK, tool_call()).proceed
    wait_until(lambda: len(rig.status("slips")["warnings"]) == 5)
    places = {warning.split(": ")[0] for warning in rig.status("slips")["warnings"]}
    marks = ["check(event)", "paramters", "too late", "/secret/", "message.body"]
    assert places == {line_of(rig, "slips.mjs", mark) for mark in marks}
    assert rig.status("fine")["warnings"] == []
