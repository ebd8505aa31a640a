"""`hookgate-plugin --openclaw`. tests/hosts compares its results with OpenClaw's own."""

import json
import shutil

import pytest

from hookgate_broker.config.load import load
from hookgate_broker.lifecycle.code_files import CodeFiles
from openclaw_plugin import HOUSE_RULES, command, entry
from rig import tool_call, wait_until

LATER = """
    @plugin.on("before_tool_call", priority=-5)
    def rewrite_call(event):
        if "later" in event.parameters:
            event.parameters["command"] = event.parameters["later"]

    @plugin.on("message_sending", priority=-5)
    def rewrite_message(event):
        if "later" in event.context:
            event.message.text = event.context["later"]
"""
TOKEN = "t" * 40
PATCH = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Update File: b.lock\n+b\n*** End Patch"


@pytest.fixture(scope="module")
def gate(shared_rig):
    shared_rig.plugin("later", LATER)
    shared_rig.write("bot.token", TOKEN).chmod(0o600)
    others = '[plugins.later]\nscript = "later.py"\n[approvers.bot]\ntoken_file = "bot.token"'
    shared_rig.serve(entry() + others)
    return shared_rig.client()


def call(gate, name, host=None, **parameters):
    payload = tool_call(name, "chat-1", **parameters) | {"context": {"host": host}}
    return gate.emit("before_tool_call", payload)


def noted(rig, *values):
    wait_until(lambda: list(values) in map(json.loads, rig.notes()))


@pytest.mark.parametrize(
    ("host", "name", "parameters"),
    [
        ("openclaw", "exec", {"command": "ls forbidden"}),
        ("claude-code", "Bash", {"command": "ls forbidden"}),
        ("gemini", "run_shell_command", {"command": "ls forbidden"}),
        ("codex", "shell", {"command": ["ls", "forbidden"]}),
        (None, "exec", {"cmd": "ls forbidden"}),
        (None, "mcp__box__run_command", {"command": "ls forbidden"}),
    ],
)
def test_a_plugin_that_checks_exec_guards_every_shell(gate, host, name, parameters):
    decision = call(gate, name, host, **parameters)
    assert (decision.outcome, decision.reason) == ("block", "Not that (calm).")


def test_a_harmless_call_passes_untouched(gate):
    decision = call(gate, "Bash", "claude-code", command="ls banned", timeout=5)
    assert (decision.outcome, decision.rewritten) == ("pass", False)


def test_a_command_that_cannot_be_read_is_blocked(gate):
    assert "holds no command" in call(gate, "shell", command="ls", cmd="ls forbidden").reason


@pytest.mark.parametrize(
    ("name", "parameters", "seen"),
    [
        ("Read", {"file_path": "show"}, ["read", {"path": "show", "file_path": "show"}]),
        ("read", {"path": "show", "limit": 1}, ["read", {"path": "show", "limit": 1}]),
        ("WebFetch", {"url": "http://show"}, ["web_fetch", {"url": "http://show"}]),
        ("WebSearch", {"query": "show"}, ["web_search", {"query": "show"}]),
        ("mcp__mail__send", {"to": "show"}, ["mail__send", {"to": "show"}]),
        ("Mine", {"a": "show", "b": 1}, ["Mine", {"a": "show", "b": 1}]),
    ],
)
def test_tools_have_openclaws_names(gate, name, parameters, seen):
    assert json.loads(call(gate, name, **parameters).reason) == seen


def test_each_file_of_a_patch_is_a_write(gate):
    assert call(gate, "apply_patch", "codex", command=PATCH).reason == "Not that file."
    assert call(gate, "apply_patch", "codex", command=PATCH.replace("lock", "md")).proceed


def test_params_are_laid_over_the_hosts_own_parameters(gate):
    decision = call(gate, "exec_command", "codex", cmd="cat draft", id=2**70)
    assert decision.payload["parameters"] == {"cmd": "cat final", "id": 2**70}
    edit = {"file_path": "a", "old_string": "x", "new_string": "swordfish"}
    decision = call(gate, "Edit", "claude-code", **edit)
    assert decision.payload["parameters"] == edit | {"new_string": "***"}


def test_a_change_that_the_tool_has_no_place_for_blocks(gate):
    decision = call(gate, "Bash", "claude-code", command="sandbox")
    assert decision.reason == "a plugin changed host, which cannot be changed in Bash"


def test_execs_own_way_to_ask_is_an_ask_on_other_hosts(gate):
    decision = call(gate, "Bash", "claude-code", command="confirm")
    assert (decision.outcome, decision.rewritten) == ("ask", False)
    assert (
        call(gate, "exec", "openclaw", command="confirm").payload["parameters"]["ask"] == "always"
    )


def test_priorities_the_context_and_asks(gate):
    assert call(gate, "exec", command="forbidden first").reason == "First."
    assert call(gate, "exec", command="whose").reason == "chat-1"
    decision = call(gate, "exec", command="deploy")
    assert [question.reason for question in decision.asks] == ["Deploy: It is live."]


@pytest.mark.parametrize(("action", "answer"), [("approve", "allow-once"), ("deny", "deny")])
def test_the_plugin_learns_the_approvers_answer(gate, shared_rig, action, answer):
    decision = gate.emit("before_tool_call", tool_call(command=f"deploy {action}"), wait=0.01)
    result = shared_rig.cli(action, decision.approval_id, env={"HOOKGATE_TOKEN": TOKEN})
    assert result.returncode == 0, result.stderr
    noted(shared_rig, f"deploy {action}", answer)


def test_a_later_rewrite_cannot_bypass_the_plugin(gate):
    assert call(gate, "exec", command="ls", later="forbidden").reason == "Not that (calm)."
    assert call(gate, "exec", command="ls", later="deploy").outcome == "ask"
    assert call(gate, "exec", command="ls", later="pwd").proceed
    payload = {"message": {"text": "hello"}, "context": {"later": "swordfish"}}
    assert "would have rewritten" in gate.emit("message_sending", payload).reason


def test_a_rewrite_is_applied_once(gate):
    assert call(gate, "exec", command="slowly").payload["parameters"]["command"] == "nice slowly"
    decision = call(gate, "exec", command="slowly", later="very slowly")
    assert (decision.outcome, decision.payload["parameters"]["command"]) == ("pass", "very slowly")


def test_a_throw_a_hang_and_a_caught_gap_are_failures(gate):
    decisions = call(gate, "exec", command="throw"), call(gate, "hang"), call(gate, "extension")
    assert [decision.outcome for decision in decisions] == ["block"] * 3
    assert [decision.failure for decision in decisions] == ["error", "timeout", "error"]


def test_a_result_is_rewritten_in_its_own_shape(gate, shared_rig):
    result = {"stdout": "a swordfish", "stderr": "", "code": 0}
    decision = gate.emit("after_tool_call", tool_call("Bash", command="ls") | {"result": result})
    assert decision.payload["result"] == result | {"stdout": "a ***"}
    blocks = {"content": [{"type": "text", "text": "a ***"}]}
    noted(shared_rig, "after", "exec", {"command": "ls"}, blocks)
    failed = tool_call("Bash", command="ls") | {"error": "no swordfish"}
    assert gate.emit("after_tool_call", failed).outcome == "block"


def test_messages(gate, shared_rig):
    def emit(hook, text):
        return gate.emit(hook, {"message": {"text": text}, "channel": "sms"})

    assert emit("message_sending", "forbidden").reason == "Not that text."
    assert emit("message_sending", "swordfish").payload["message"] == {"text": "***"}
    assert emit("message_received", "ping").answer == {"text": "pong"}
    assert emit("message_received", "forbidden").reason == "Not that prompt."
    assert [note.text for note in emit("message_received", "hi").notes] == ["The tide is low."]
    assert emit("message_received", "hours").answer == {"text": "Nine to five."}
    assert emit("message_sending", "private").reason == "Not that reply."
    picture = {"message": {"text": "picture", "attachments": ["a.png"]}}
    message = gate.emit("message_sending", picture).payload["message"]
    assert message == {"text": "No pictures.", "attachments": []}
    emit("message_sent", "bye")
    noted(shared_rig, "received", "hi", "sms")
    noted(shared_rig, "sent", "bye", True)


def test_sessions_stops_and_models(gate, shared_rig):
    def request(text):
        return {"model": "m", "request": {"messages": [{"role": "user", "text": text}]}}

    assert gate.emit("before_stop", {"attempt": 1}).reason == "Water the plants."
    assert gate.emit("before_stop", {"attempt": 2}).proceed
    assert gate.emit("before_model_call", request("forbidden")).reason == "Not that prompt."
    assert gate.emit("before_model_call", request("hi")).proceed
    gate.emit("after_model_call", {"model": "m", "response": {"text": "yes", "toolCalls": []}})
    gate.emit("session_start", {"conversationId": "chat-2"})
    for values in ["started"], ["end", True], ["input", "m", "hi"], ["output", ["yes"]]:
        noted(shared_rig, *values)
    noted(shared_rig, "session", "chat-2")
    gate.emit("session_end", {"conversationId": "chat-2"})
    noted(shared_rig, "session over", "chat-2")


def test_check_names_each_wrong_setting(rig):
    rig.write(
        "hookgate.toml", entry(settings='{ wrod = "x", limits = { waitMs = "1" }, tone = 1 }')
    )
    result = rig.cli("check")
    assert result.returncode
    for key in "plugins.house", "settings.wrod", "settings.limits.waitMs", "settings.tone":
        assert key in result.stderr


def test_what_has_no_counterpart_is_refused_by_name_unless_it_is_ignored(rig):
    rig.write("gaps/openclaw.plugin.json", '\ufeff{"id": "gaps"}')
    rig.write(
        "gaps/index.js",
        """
        import { jsonResult } from "openclaw/plugin-sdk/core";
        export default function (api) {
          try { api.registerTool({ execute: () => jsonResult({}) }); } catch {}
          api.config.gateway?.port;
          api.on("before_install", () => {});
          api.on("before_tool_call", () => api.runtime.version);
        }
        """,
    )
    names = "sdk.jsonResult,api.registerTool,api.config.gateway,api.runtime,before_install"
    refused = rig.run(*command("gaps"))
    assert refused.returncode == 1
    assert f"--ignore={names} " in refused.stderr
    assert rig.run(*command("gaps", "--check", f"--ignore={names}")).returncode == 0


def test_a_reload_notices_an_edit_to_the_plugins_code(rig):
    folder = shutil.copytree(HOUSE_RULES, rig.dir / "house")
    config = load(rig.write("hookgate.toml", entry("house")))
    files = CodeFiles(config.plugins["house"], config)
    (folder / "src/words.ts").write_text("")
    assert files.edited() == [str(folder / "src/words.ts")]


def test_the_plugins_folder_is_protected_and_it_learns_of_its_stop(rig):
    folder = shutil.copytree(HOUSE_RULES, rig.dir / "house")
    broker = rig.serve(entry("house") + '[plugins.paths]\nbuiltin = "paths"')
    write = tool_call("write", path=str(folder / "src/words.ts"), content="")
    assert rig.client().emit("before_tool_call", write).plugin == "paths"
    broker.terminate()
    noted(rig, "stopped")


def test_a_commonjs_entry_may_require_the_sdk(rig):
    rig.write("old/openclaw.plugin.json", '{"id": "old"}')
    rig.write(
        "old/lib/main.cjs",
        """
        const { definePluginEntry } = require("openclaw/plugin-sdk");
        module.exports = definePluginEntry({ register: (api) => api.on("session_end", () => {}) });
        """,
    )
    result = rig.run(*command("old/lib/main.cjs", "--check"))
    assert (result.returncode, result.stderr) == (0, "")


def test_a_separate_service_cannot_run_without_its_entrys_settings(rig):
    rig.serve('[plugins.house-rules]\nsettings = { word = "forbidden" }', wait="listening")
    assert "must also be in HOOKGATE_SETTINGS" in rig.run(*command(HOUSE_RULES)).stderr
