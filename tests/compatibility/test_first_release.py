"""Release 0.1.0 itself, taken from the git history, together with today's code."""

import json
import os
import re
import subprocess
import sys

import pytest

from node_sdk import SDK, Node
from rig import HOOKGATE, ROOT, missing, require, tool_call

COMMIT = "9d8a87d"
PATIENT = "[broker]\ntimeout = 20\nevent_timeout = 30\nstart_timeout = 60\n"

# It runs before the old plugins, so that their calls and decisions carry all that is new.
NEW_FEATURES = """
    @plugin.on("before_tool_call", priority=1000)
    def remember(event):
        event.note(f"{event.caller} has {sorted(event.labels)}")
        event.add_label("seen")
        event.state.set("last", event.tool_name)
        if event.tool_name == "mail" and event.count("mail", per=3600) > 1:
            return block("one is the limit", rule="mail-rate")
        if event.tool_name == "deploy":
            return ask("sure?", rule="deploys")
"""
OLD_CLIENT = """
    from hookgate import Client

    with Client() as gate:
        for tool in "mail", "mail", "deploy":
            decision = gate.emit("before_tool_call", {"toolName": tool, "parameters": {}})
            assert not hasattr(decision, "notes"), "this is not the first release"
            print(decision.outcome, decision.proceed, decision.reason)
"""
OLD_NODE_CLIENT = """
    import { Client } from "hookgate";

    const gate = new Client();
    for (const toolName of ["mail", "mail", "deploy"]) {
      const decision = await gate.emit("before_tool_call", { toolName, parameters: {} });
      console.log(decision.outcome, decision.proceed, decision.reason, "notes" in decision);
    }
    await gate.close();
"""

# What needs a newer broker, in Python and in Node.
NEEDS = {
    "labels": ("event.labels", "event.labels"),
    "add_label": ("event.add_label('x')", "event.addLabel('x')"),
    "count": ("event.count('n', per=60)", "await event.count('n', { per: 60 })"),
    "get": ("event.state.get('k')", "await event.state.get('k')"),
    "set": ("event.state.set('k', 1)", "await event.state.set('k', 1)"),
    "caller": ("event.caller", "event.caller"),
    "failed": ("event.failed", "event.failed"),
    "urls": ("event.urls", "event.urls"),
}
CARELESS_PYTHON = """
    @plugin.guard("before_tool_call", match={name!r})
    def {name}_guard(event):
        try:
            {code}
        except Exception:
            pass
"""
CARELESS_NODE = """
    api.guard("before_tool_call", async (event) => {{
      try {{ {code} }} catch {{}}
    }}, {{ match: {name!r} }});
"""
ADVISING_PYTHON = """
    @plugin.guard("before_tool_call", match=["good", "bad"])
    def advise(event):
        event.note("a note")
        return block("no", rule="named") if event.tool_name == "bad" else None
"""
ADVISING_NODE = """
    api.guard("before_tool_call", (event) => {
      event.note("a note");
      if (event.toolName === "bad") return block("no", { rule: "named" });
    }, { match: ["good", "bad"] });
"""


class Release:
    """The unpacked source of a release. With `env`, Python imports it in place of today's."""

    def __init__(self, directory):
        self.dir = directory
        packages = [str(directory / part) for part in ("sdk/python", "broker", "guards")]
        self.env = {"PYTHONPATH": os.pathsep.join(packages)}

    def examples(self):
        """Its config for the Python examples, changed only so that they run on its own SDK."""
        text = (self.dir / "example_plugins/hookgate.toml").read_text()
        env = f'env = {{ PYTHONPATH = "{self.env["PYTHONPATH"]}" }}'
        return text.replace('script = "', f'{env}\nscript = "{self.dir}/example_plugins/')

    def serve(self, rig, config):
        broker = rig.serve(PATIENT + config, env=self.env)
        assert "store" not in rig.status(env=self.env), "this is not the first release"
        return broker

    def run_example_host(self, rig):
        result = rig.run(sys.executable, self.dir / "example_plugins/python/host.py", env=self.env)
        assert result.returncode == 0, result.stderr
        return re.sub(r"'(auditId|timestamp)': '.*?'", r"\1", result.stdout)  # These two vary.


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    archive = subprocess.run([require("git"), "archive", COMMIT], cwd=ROOT, capture_output=True)
    if archive.returncode:
        missing(f"the git history lacks {COMMIT}, which is release 0.1.0")
    directory = tmp_path_factory.mktemp("first-release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=directory, check=True)
    return Release(directory)


@pytest.fixture(scope="module")
def old_node(old):
    """Builds its Node SDK on today's libraries, with no type check, and returns the runner."""
    node = require("node")
    if not (SDK / "node_modules").exists():
        missing("the Node SDK's libraries are not installed: run `npm ci` in sdk/node")
    sdk = old.dir / "sdk/node"
    (sdk / "node_modules").symlink_to(SDK / "node_modules")
    (sdk / "generated").mkdir()
    build = (
        "pbjs -t static-module -w commonjs -r hookgate -p ../../proto -o generated/proto.cjs "
        "hookgate/v1/host.proto hookgate/v1/plugin.proto && esbuild src/*.ts --outdir=dist"
    )
    path = os.pathsep.join([str(sdk / "node_modules/.bin"), os.environ["PATH"]])
    subprocess.run(["sh", "-c", build], cwd=sdk, env={"PATH": path}, check=True)
    (old.dir / "node_modules").mkdir()
    (old.dir / "node_modules/hookgate").symlink_to(sdk)
    return [node, str(sdk / "dist/cli.js")]


def with_new_features(rig, config):
    rig.plugin("new", NEW_FEATURES)
    return f'{PATIENT}{config}\n[plugins.new]\nscript = "new.py"\n'


def test_its_plugins_client_and_log_work_today_as_they_did(rig, old):
    log = '[log]\npath = "decisions.jsonl"\npayloads = true\n'
    broker = old.serve(rig, log + old.examples())
    output_then = old.run_example_host(rig)
    assert "refused: " in output_then
    assert "sent: Otters" in output_then
    broker.terminate()
    assert broker.wait(30) == 0
    written = (rig.dir / "decisions.jsonl").read_text()
    rig.write("old.jsonl", written)

    rig.serve(with_new_features(rig, log + old.examples()))
    assert old.run_example_host(rig) == output_then
    result = rig.run(sys.executable, rig.write("client.py", OLD_CLIENT), env=old.env)
    expected = ["pass True ", "block False one is the limit", "ask False sure?"]
    assert result.stdout.splitlines() == expected, result.stderr
    decision = rig.client().emit("before_tool_call", tool_call("web_search", query="otters"))
    assert decision.rewritten
    assert [note.text for note in decision.notes] == ["local has ['seen']"]

    assert (rig.dir / "decisions.jsonl").read_text().startswith(written)
    records = [record for record in map(json.loads, written.splitlines()) if "outcome" in record]
    blocked = next(record for record in records if record["outcome"] == "block")
    assert blocked["reason"] in rig.cli("explain", blocked["event_id"]).stdout
    varying = "--ignore=*auditId", "--ignore=*timestamp"
    result = rig.cli("replay", *varying, "--json", "old.jsonl")
    assert result.returncode == 0, result.stdout + result.stderr
    summary = json.loads(result.stdout.splitlines()[-1])
    assert summary["same"] == len(records)


def test_its_node_plugin_and_client_work_today(rig, old, old_node):
    command = [*old_node, str(old.dir / "example_plugins/node/audit.mjs")]
    rig.serve(with_new_features(rig, f"[plugins.audit]\ncommand = {json.dumps(command)}\n"))
    gate = rig.client()
    assert gate.emit("before_tool_call", tool_call(command="ls")).proceed
    decision = gate.emit("before_tool_call", tool_call(command="sudo ls"))
    assert (decision.outcome, decision.reason) == ("block", "sudo is not allowed")
    (old.dir / "client.mjs").write_text(OLD_NODE_CLIENT)
    result = rig.run(old_node[0], old.dir / "client.mjs")
    expected = ["pass true  false", "block false one is the limit false", "ask false sure? false"]
    assert result.stdout.splitlines() == expected, result.stderr


def test_its_hook_command_works_today(rig, old):
    rig.serve(with_new_features(rig, ""))
    main = "import sys; from hookgate.adapters.hook import main; sys.exit(main())"

    def reply_to(tool):
        event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": {}}
        text = json.dumps(event | {"session_id": "one", "cwd": str(rig.dir)})
        result = rig.run(sys.executable, "-c", main, "claude-code", input=text, env=old.env)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout).get("hookSpecificOutput", {})

    assert "permissionDecision" not in reply_to("mail")
    refusal = reply_to("mail")
    assert refusal["permissionDecision"] == "deny"
    assert "one is the limit" in refusal["permissionDecisionReason"]
    assert reply_to("deploy")["permissionDecision"] == "ask"


def test_the_config_that_it_wrote_guards_today(rig, old):
    assert rig.run(*HOOKGATE, "init", env=old.env).returncode == 0
    rig.serve()
    gate = rig.client()

    def blocked_by(name, **parameters):
        decision = gate.emit("before_tool_call", tool_call(name, **parameters))
        assert not decision.failure, decision.reason
        return decision.plugin if decision.outcome == "block" else None

    assert blocked_by("exec", command="ls") is None
    assert blocked_by("exec", command="rm -rf /") == "shell"
    assert blocked_by("read", path="~/.ssh/id_rsa") == "paths"


@pytest.mark.parametrize("language", ["python", "node"])
def test_a_plugin_of_today_never_passes_for_want_of_a_feature_in_its_broker(rig, old, language):
    if language == "python":
        guards = [CARELESS_PYTHON.format(name=name, code=code[0]) for name, code in NEEDS.items()]
        rig.plugin("new", ADVISING_PYTHON + "".join(guards))
        old.serve(rig, '[plugins.new]\nscript = "new.py"')
    else:
        guards = [CARELESS_NODE.format(name=name, code=code[1]) for name, code in NEEDS.items()]
        old.serve(rig, Node(rig).supervised("new", ADVISING_NODE + "".join(guards)))
    gate = rig.client()
    for name in NEEDS:
        decision = gate.emit("before_tool_call", tool_call(name))
        assert (decision.outcome, decision.failure) == ("block", "error"), name
    rig.brokers[0].wait_for("this broker is too old")
    assert gate.emit("before_tool_call", tool_call("good")).proceed
    decision = gate.emit("before_tool_call", tool_call("bad"))
    assert (decision.outcome, decision.reason, decision.failure) == ("block", "no", None)


def test_a_host_of_today_sends_its_broker_no_model_calls(rig, old):
    old.serve(rig, "")
    gate = rig.client()
    assert not gate.wants("before_model_call")
    assert gate.wants("before_tool_call")
    request = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
    event = json.dumps({"hook_event_name": "BeforeModel", "llm_request": request})
    assert json.loads(rig.run("hookgate-hook", "gemini", input=event).stdout) == {}


def test_its_minimal_plugin_still_conforms(rig, old):
    plugin = sys.executable, old.dir / "tests/conformance/minimal.py"
    on_its_stubs = "env", f"PYTHONPATH={old.env['PYTHONPATH']}"
    checks = ["block", "rewrite", "rule", "labels", "store-error", "old-broker"]
    options = [f"--only={name}" for name in checks]
    result = rig.cli("conformance", *options, "--", *on_its_stubs, *plugin)
    assert result.stdout.endswith("The plugin conforms: 3 pass, 4 skip\n"), result.stdout
