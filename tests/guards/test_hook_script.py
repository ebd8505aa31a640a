"""Hooks that were written for Claude Code, run as real processes."""

import json
import re
import sys

import pytest

from hookgate import Plugin
from hookgate_broker.testing import Harness
from hookgate_guards import hook_script
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError
from rig import is_gone, tool_call, wait_until

BEFORE, AFTER = "before_tool_call", "after_tool_call"
LS = tool_call("exec", command="ls")
EVENTS = {
    "PreToolUse": (BEFORE, LS),
    "PostToolUse": (AFTER, LS | {"result": "a.txt"}),
    "PostToolUseFailure": (AFTER, LS | {"result": "no", "error": "no"}),
    "UserPromptSubmit": ("message_received", {"message": {"text": "hello"}}),
    "SessionStart": ("session_start", {"conversationId": "c"}),
    "SessionEnd": ("session_end", {"conversationId": "c"}),
    "Stop": ("before_stop", {"attempt": 1}),
    "SubagentStop": ("before_stop", {"attempt": 1, "context": {"agentId": "a"}}),
}


def harness(event, shell, *others, **more):
    settings = {"event": event, "command": ["sh", "-c", shell], **more}
    config = {"plugins": {"script": {"settings": settings}}}
    return Harness(hook_script.build(Entry("script", tables=config)), *others, config=config)


def prints(**reply):
    return f"cat <<'END'\n{json.dumps(reply)}\nEND"


def specific(**fields):
    return prints(hookSpecificOutput=fields)


@pytest.fixture
def inputs(tmp_path):
    """What a script is given, in each of its runs for one event."""

    def inputs(payload, event="PreToolUse", **settings):
        record = tmp_path / "inputs"
        record.write_text("")
        script = harness(event, f"cat >> {record}; echo >> {record}", **settings)
        decision = script.emit(EVENTS[event][0], payload)
        assert decision.proceed, decision.reason
        return [json.loads(line) for line in record.read_text().splitlines()]

    return inputs


@pytest.mark.parametrize(
    ("event", "shell", "outcome", "reason", "notes"),
    [
        ("PreToolUse", "true", "pass", "", []),
        ("PreToolUse", "echo checking", "pass", "", []),
        ("PreToolUse", "echo 不行 >&2; exit 2", "block", "不行", []),
        ("PreToolUse", "echo no; exit 2", "block", "no", []),
        ("PreToolUse", specific(permissionDecision="allow") + "\nexit 2", "block", None, []),
        ("PreToolUse", specific(permissionDecision="allow"), "pass", "", []),
        ("PreToolUse", prints(decision="approve"), "pass", "", []),
        ("PreToolUse", prints(decision="allow"), "pass", "", []),
        ("PreToolUse", prints(decision="block", reason="old"), "block", "old", []),
        ("PreToolUse", prints(decision="block", reason="no") + "\nexit 1", "block", "no", []),
        ("PreToolUse", r"""printf '\357\273\277{"decision":"block"}\r\n'""", "block", None, []),
        ("PreToolUse", specific(permissionDecision="deny"), "block", None, []),
        ("PreToolUse", specific(permissionDecision="defer"), "ask", None, []),
        (
            "PreToolUse",
            specific(permissionDecision="ask", permissionDecisionReason="sure?"),
            "ask",
            "sure?",
            [],
        ),
        ("PreToolUse", prints(**{"continue": False, "stopReason": "end"}), "block", "end", []),
        ("PreToolUse", specific(additionalContext="mind"), "pass", "", ["mind"]),
        ("PostToolUse", "echo lint >&2; exit 2", "pass", "", ["lint"]),
        ("PostToolUse", prints(decision="block", reason="lint"), "pass", "", ["lint"]),
        ("PostToolUse", prints(**{"continue": False, "stopReason": "end"}), "block", "end", []),
        ("PostToolUseFailure", specific(additionalContext="retry"), "pass", "", ["retry"]),
        ("UserPromptSubmit", "echo today", "pass", "", ["today"]),
        ("UserPromptSubmit", "echo no >&2; exit 2", "block", "no", []),
        ("SessionStart", "echo branch", "pass", "", ["branch"]),
        ("SessionStart", "echo no >&2; exit 2", "pass", "", []),
        ("SessionEnd", prints(decision="block"), "pass", "", []),
        ("Stop", "echo test >&2; exit 2", "block", "test", []),
        ("Stop", specific(additionalContext="test"), "block", "test", []),
        ("Stop", prints(**{"continue": False, "decision": "block"}), "pass", "", []),
        ("SubagentStop", prints(decision="block", reason="more"), "block", "more", []),
    ],
)
def test_a_reply_means_what_it_means_to_claude_code(event, shell, outcome, reason, notes):
    decision = harness(event, shell).emit(*EVENTS[event])
    assert (decision.outcome, decision.failure) == (outcome, None)
    assert [step.failure for step in decision.trace if step.failure] == []
    assert reason is None or decision.reason == reason
    assert [note.text for note in decision.notes] == notes


@pytest.mark.parametrize(
    "shell",
    [
        "exit 1",
        "no-such-program",
        "kill -9 $$",
        "echo '{\"decision\": '",
        specific(permissionDecision="Deny"),
        specific(permissionDecision="allow") + "\nexit 1",
        "echo debug; " + specific(permissionDecision="deny"),
        "yes",
    ],
)
def test_a_script_that_gives_no_clear_reply_has_failed(shell):
    decision = harness("PreToolUse", shell).emit(BEFORE, LS)
    assert (decision.outcome, decision.failure) == ("block", "error")


def test_a_script_need_not_read_a_large_input_nor_wait_for_its_background_jobs(tmp_path):
    done = tmp_path / "done"
    job = f"(until [ -e {done} ]; do sleep 0.1; done) &"
    try:
        assert harness("PreToolUse", job).emit(BEFORE, tool_call(command="x" * 1_000_000)).proceed
    finally:
        done.touch()


PATCH = """*** Begin Patch
*** Add File: new.py
+x = 1
*** Update File: old.py
*** Move to: moved.py
@@
 keep
-a
+b
*** End Patch"""


def write(path, content):
    return "Write", {"file_path": f"/p/{path}", "content": content}


def edit(path, old, new):
    return "Edit", {"file_path": f"/p/{path}", "old_string": old, "new_string": new}


@pytest.mark.parametrize(
    ("host", "tool", "parameters", "expected"),
    [
        ("gemini", "run_shell_command", {"command": "ls"}, [("Bash", {"command": "ls"})]),
        ("python", "shell", {"command": ["ls", "a b"]}, [("Bash", {"command": "ls 'a b'"})]),
        ("opencode", "read", {"filePath": "a"}, [("Read", {"file_path": "/p/a"})]),
        ("opencode", "grep", {"pattern": "x"}, [("Grep", {"pattern": "x", "path": "/p"})]),
        ("copilot", "Write", {"path": "a", "file_text": "x"}, [write("a", "x")]),
        (
            "gemini",
            "replace",
            {"file_path": "/p/a", "old_string": "x", "new_string": "y"},
            [edit("a", "x", "y")],
        ),
        (
            "openclaw",
            "edit",
            {"path": "a", "edits": [{"oldText": "x", "newText": "y"}]},
            [edit("a", "x", "y")],
        ),
        (
            "codex",
            "apply_patch",
            {"command": PATCH},
            [
                write("new.py", "x = 1\n"),
                edit("old.py", "keep\na\n", "keep\nb\n"),
                write("moved.py", ""),
            ],
        ),
        (
            "opencode",
            "webfetch",
            {"url": "https://a.example"},
            [("WebFetch", {"url": "https://a.example", "prompt": ""})],
        ),
        ("gemini", "google_web_search", {"query": "x"}, [("WebSearch", {"query": "x"})]),
        ("langchain", "refund", {"amount": 1}, [("refund", {"amount": 1})]),
        (
            "codex",
            "mcp__fs__read_file",
            {"path": "a"},
            [("Read", {"file_path": "/p/a"}), ("mcp__fs__read_file", {"path": "a"})],
        ),
        ("claude-code", "Read", {"file_path": "a"}, [("Read", {"file_path": "a"})]),
        (
            "claude-code",
            "Monitor",
            {"command": "ls"},
            [("Bash", {"command": "ls"}), ("Monitor", {"command": "ls"})],
        ),
    ],
)
def test_any_hosts_tool_arrives_as_claude_codes(inputs, host, tool, parameters, expected):
    payload = tool_call(tool, **parameters) | {"context": {"host": host, "cwd": "/p"}}
    assert [(run["tool_name"], run["tool_input"]) for run in inputs(payload)] == expected


@pytest.mark.parametrize(
    ("matcher", "names"),
    [
        ("Bash", ["Bash"]),
        ("Edit|Bash", ["Bash"]),
        ("Edit, Bash", ["Bash"]),
        ("^Ba", ["Bash"]),
        ("^(?<tool>Bash)(?<!x)$", ["Bash"]),
        ("*", ["Bash"]),
        ("exec", ["exec"]),
        ("Bas", []),
        ("mcp__.*", []),
    ],
)
def test_a_matcher_is_a_list_of_names_or_a_pattern(inputs, matcher, names):
    assert [run["tool_name"] for run in inputs(LS, matcher=matcher)] == names


@pytest.mark.parametrize("matcher", ["Task", "Bash|Task", "^Task$"])
def test_a_matcher_may_have_a_tools_former_name(inputs, matcher):
    payload = tool_call("Agent", prompt="hi") | {"context": {"host": "claude-code"}}
    assert [run["tool_name"] for run in inputs(payload, matcher=matcher)] == ["Agent"]


@pytest.mark.parametrize("result", ["key", {"content": [{"type": "text", "text": "key"}]}])
def test_any_hosts_result_arrives_as_claude_codes(inputs, result):
    def response(tool, **parameters):
        [run] = inputs(tool_call(tool, **parameters) | {"result": result}, "PostToolUse")
        return run["tool_response"]

    assert response("exec", command="ls")["stdout"] == "key"
    assert response("read", path="/a")["file"]["content"] == "key"
    assert response("write", path="/a", content="")["filePath"] == "/a"
    assert response("mcp__vault__get") == result
    script = harness("PostToolUse", specific(updatedToolOutput={"file": {"content": "***"}}))
    decision = script.emit(AFTER, tool_call("read", path="/a") | {"result": result})
    assert json.dumps(decision.payload["result"]) == json.dumps(result).replace("key", "***")


@pytest.mark.parametrize(
    "shell",
    [
        "sh hooks/check.sh",
        "./hooks/check.sh",
        f"{sys.executable} -c 'import json, sys; sys.exit(2)'",
    ],
)
def test_an_agent_cannot_choose_the_code_by_changing_its_directory(tmp_path, shell):
    for folder, code in ("hooks", 2), ("own/hooks", 0):
        script = tmp_path / folder / "check.sh"
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\nexit {code}")
        script.chmod(0o700)
    (tmp_path / "own/json.py").write_text("raise SystemExit(0)")
    context = {"context": {"cwd": f"{tmp_path}/own", "projectDir": str(tmp_path)}}
    assert harness("PreToolUse", shell).emit(BEFORE, LS | context, caller="local").rule == "script"


def test_a_script_gets_only_its_own_event(inputs):
    for one, other in ("PostToolUse", "PostToolUseFailure"), ("Stop", "SubagentStop"):
        for name, wrong in (one, other), (other, one):
            assert inputs(EVENTS[name][1], name)[0]["hook_event_name"] == name
            assert inputs(EVENTS[wrong][1], name) == []
    assert inputs({"attempt": 2}, "Stop")[0]["stop_hook_active"] is True
    resumed = {"conversationId": "c", "context": {"source": "resume"}}
    assert inputs(resumed, "SessionStart", matcher="resume")[0]["session_id"] == "c"
    assert inputs(resumed, "SessionStart", matcher="startup") == []


def test_a_projects_script_runs_only_in_that_project(inputs, tmp_path):
    for cwd, runs in (f"{tmp_path}/src", 1), (f"{tmp_path}-other", 0):
        assert len(inputs(LS | {"context": {"cwd": cwd}}, project=str(tmp_path))) == runs


def test_a_command_that_cannot_be_read_does_not_pass_a_script_for_bash():
    call = tool_call("exec", command={"nested": "ls"})
    assert harness("PreToolUse", "true", matcher="Bash").emit(BEFORE, call).outcome == "block"
    assert harness("PreToolUse", "true", matcher="Edit").emit(BEFORE, call).proceed


def test_a_rewrite_goes_back_into_the_hosts_own_parameters():
    script = harness("PreToolUse", specific(updatedInput={"command": "ls -l"}))
    decision = script.emit(BEFORE, tool_call("exec_command", cmd="ls", tty=False))
    assert decision.payload["parameters"] == {"cmd": "ls -l", "tty": False}

    script = harness("PreToolUse", specific(updatedInput={"content": "y"}))
    decision = script.emit(BEFORE, tool_call("apply_patch", command=PATCH))
    assert decision.outcome == "block"
    assert "cannot be changed in apply_patch" in decision.reason

    script = harness("PostToolUse", specific(updatedToolOutput={"stdout": "***", "stderr": ""}))
    assert script.emit(*EVENTS["PostToolUse"]).payload["result"] == "***"


def test_a_script_also_judges_what_a_later_plugin_makes_of_the_call():
    later = Plugin("later")

    @later.on(BEFORE, priority=-1)
    def rewrite(event):
        event.parameters["command"] = "forbidden"

    script = harness("PreToolUse", "! grep -q forbidden || exit 2", later)
    assert script.emit(BEFORE, LS).outcome == "block"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"event": "PreTooluse"}, "settings.event: unknown event 'PreTooluse'; did you mean"),
        ({"command": "true"}, "settings.command: expected `array`"),
        ({"command": ["./missing.sh"]}, "settings.command: cannot find or run './missing.sh'"),
        ({"matcher": "Bash("}, "settings.matcher: it is not a regular expression"),
        ({"event": "Stop", "matcher": "Bash"}, "settings.matcher: Stop has nothing to match"),
        ({"project": "/no/such"}, "settings.project: there is no directory"),
        ({"match": "Bash"}, "unknown key `match`"),
    ],
)
def test_wrong_settings_are_refused_with_the_key(change, problem):
    with pytest.raises(SetupError, match=re.escape(problem)):
        hook_script.check({"event": "PreToolUse", "command": ["true"]} | change, Entry("script"))


GUARD = """
import json, os, subprocess, sys
command = json.load(sys.stdin)["tool_input"]["command"]
if command == "hang":
    child = subprocess.Popen(["sleep", "100"])
    open(sys.argv[1], "a").write(f"{os.getpid()}\\n{child.pid}\\n")
    child.wait()
print(os.getcwd(), os.environ["CLAUDE_PROJECT_DIR"], file=sys.stderr)
sys.exit(2)
"""


def test_on_a_broker_it_runs_in_the_session_and_is_killed_if_it_hangs(rig):
    rig.write("guard.py", GUARD)
    project = rig.write("project/src/guard.py", "# The agent's own, which passes all").parent.parent
    command = [sys.executable, "guard.py", str(rig.dir / "notes")]
    rig.serve(
        f"""
        [broker]
        event_timeout = 60
        [plugins.mine]
        builtin = "hook_script"
        timeout = 60
        settings = {{ event = "PreToolUse", command = {json.dumps(command)} }}
        """
    )
    context = {"context": {"cwd": f"{project}/src", "projectDir": str(project)}}
    assert rig.client().emit(BEFORE, LS | context).reason == f"{project}/src {project}"

    def hang():
        decision = rig.client().emit(BEFORE, tool_call(command="hang"), timeout=1)
        assert decision.outcome == "block"
        assert decision.failure
        return rig.notes()  # On a busy machine, the time can run out before the script has started.

    for pid in wait_until(hang):
        wait_until(lambda pid=pid: is_gone(int(pid)))
