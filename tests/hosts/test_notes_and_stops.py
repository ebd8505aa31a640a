"""Notes, sessions and stops, against each agent's contract. The scenarios run the real agents."""

import json
import subprocess

import pytest

from hookgate_hosts import agents
from hookgate_hosts.install import checks, hook_line
from hookgate_hosts.install.forms import open_settings
from hosts import adviser
from hosts.adviser import advice
from hosts.documented_events import cursor, vscode
from hosts.scenarios import TRY_TO_STOP
from hosts.scripted_api import SUBTASK
from hosts.test_hook import event, reply


@pytest.fixture
def send(rig, broker_rig):
    """Runs the hook in a project and a home of this test's own."""

    def send(host, fields, *options):
        fields = fields | {"cwd": str(rig.dir)}
        return reply(broker_rig, host, fields, *options, env={"HOME": str(rig.dir)})

    return send


@pytest.fixture
def unfinished(rig):
    (rig.dir / "unfinished").touch()


@pytest.fixture
def advise(rig):
    (rig.dir / "advise").touch()


def stop(again=True, session="s1", **fields):
    return {"hook_event_name": "Stop", "session_id": session, "stop_hook_active": again, **fields}


def test_each_conversation_subagent_and_turn_has_its_own_count(rig, send, unfinished):
    subagent = {"hook_event_name": "SubagentStop", "agent_id": "../a", "agent_type": "general"}
    send("claude-code", stop(again=False, last_assistant_message="Done."))
    send("claude-code", stop(session="s2"))
    send("claude-code", stop(**subagent))
    send("claude-code", stop())
    send("claude-code", stop(**subagent))
    send("claude-code", stop(again=False))
    assert adviser.attempts(rig.dir) == [1, 1, 1, 2, 2, 1]
    assert adviser.events(rig.dir, "before_stop")[0]["message"] == {"text": "Done."}


def test_after_the_limit_another_hooks_block_does_not_start_the_count_again(send, unfinished):
    assert [bool(send("codex", stop())) for _ in range(6)] == [True] * 4 + [False] * 2


def test_two_hooks_count_one_attempt_and_have_it_decided_once(rig, send, unfinished):
    for _ in range(2):
        fields = vscode("Stop", stop_hook_active=True)
        first = send("vscode", fields)
        assert first == send("copilot", fields)
        assert first["hookSpecificOutput"]["decision"] == "block"
    assert adviser.attempts(rig.dir) == [1, 2]


def test_on_gemini_only_the_users_own_prompt_begins_a_turn(rig, send, unfinished):
    end = stop(again=False, hook_event_name="AfterAgent")
    send("gemini", event("gemini", "prompt", prompt=send("gemini", end)["reason"]))
    send("gemini", end)
    send("gemini", event("gemini", "prompt", prompt="Something else"))
    send("gemini", end)
    assert adviser.attempts(rig.dir) == [1, 2, 1]


def test_cursor_gets_a_follow_up_unless_the_user_stopped_it(send, unfinished):
    completed = send("cursor", cursor("stop", status="completed", loop_count=0))
    assert "unfinished at attempt 1" in completed["followup_message"]
    assert send("cursor", cursor("stop", status="aborted", loop_count=0)) == {}


def test_a_block_that_cannot_be_counted_lets_the_agent_stop(rig, send, unfinished):
    (rig.dir / ".hookgate").touch()
    assert send("codex", stop(again=False)) == {}
    assert adviser.attempts(rig.dir) == [1]


def test_a_held_conversation_is_not_kept_working(rig, send, unfinished):
    (rig.dir / ".claude").mkdir()
    failure = event("claude-code", hook_event_name="PostToolUseFailure", error="CLASSIFIED")
    assert send("claude-code", failure)["continue"] is False
    assert send("claude-code", stop(again=False)) == {}


@pytest.mark.parametrize("name", ["Stop", "SessionStart", "SessionEnd"])
def test_a_broker_that_cannot_start_stops_nothing(rig, send, unfinished, name):
    dead = ["--address", f"unix:{rig.dir}/none", "--config", f"{rig.dir}/none.toml"]
    assert send("codex", stop(hook_event_name=name), *dead) == {}


def test_the_end_of_a_session_starts_no_broker(rig, send):
    config = rig.write("hookgate.toml", f'[broker]\nlisten = ["unix:{rig.dir}/own.sock"]')
    before = set(rig.dir.rglob("*"))
    own = ["--address", f"unix:{rig.dir}/own.sock", "--config", str(config)]
    assert send("claude-code", stop(hook_event_name="SessionEnd"), *own) == {}
    assert set(rig.dir.rglob("*")) == before


def test_cursors_notes_wait_for_the_result_of_their_own_call(send, advise):
    def tool(name, call_id, **fields):
        call = {"tool_name": "Shell", "tool_input": {"command": "ls"}, "tool_use_id": call_id}
        return send("cursor", cursor(name, **call, **fields))

    assert advice("session_start") in send("cursor", cursor("sessionStart"))["additional_context"]
    assert send("cursor", cursor("beforeSubmitPrompt", prompt="Hello")) == {"continue": True}
    assert tool("preToolUse", "a") == {"permission": "allow"}
    other = tool("postToolUse", "b", tool_output="")["additional_context"]
    own = tool("postToolUse", "a", tool_output="")["additional_context"]
    hooks = ["message_received", "before_tool_call", "after_tool_call"]
    assert [other.count(advice(hook)) for hook in hooks] == [1, 0, 1]
    assert [own.count(advice(hook)) for hook in hooks] == [0, 1, 1]


def test_vs_code_gets_notes_as_context(send, advise):
    call = {"tool_name": "run_in_terminal", "tool_input": {"command": "ls"}}
    assert send("vscode", vscode("UserPromptSubmit", prompt="Hello")) == {}
    for fields, subject in [
        (vscode("SessionStart"), "session_start"),
        (vscode(**call), "before_tool_call"),
        (vscode("PostToolUse", **call, tool_response=""), "message_received"),
    ]:
        assert advice(subject) in send("vscode", fields)["hookSpecificOutput"]["additionalContext"]


def test_a_note_that_cannot_be_kept_refuses_nothing(rig, send, advise):
    (rig.dir / ".hookgate").touch()
    assert send("gemini", event("gemini")) == {}


@pytest.mark.parametrize("name", [n for n in agents.with_hook_command() if n != "opencode"])
def test_the_installed_lines_for_stops_and_sessions_cannot_refuse(rig, name):
    settings = open_settings(name, str(rig.dir / "settings.json"))
    hook_line.install(settings, {"timeout": "20"})
    lenient = {key: kind for key, kind in settings.agent.events.items() if kind.fails_open}
    assert {"session_start", "before_stop"} <= {kind.hook for kind in lenient.values()}
    for key, kind in lenient.items():
        [(_, handler)] = settings.entries(key)
        assert not {"onFailure", "failClosed"} & handler.keys()
        if kind.hook == "before_stop":
            assert handler["timeout"] > 600 * settings.layout.timeout_units_per_second
        gone = handler["command"].replace("hookgate-hook", "hookgate-gone")
        assert json.loads(subprocess.check_output(["/bin/sh", "-c", gone])) == {}


def test_doctor_fails_on_a_stop_hook_that_refuses_when_it_breaks(rig):
    handler = {"type": "command", "command": "hookgate-hook codex || exit 2", "timeout": 900}
    path = rig.write("hooks.json", json.dumps({"hooks": {"Stop": [{"hooks": [handler]}]}}))
    findings = checks.examine(open_settings("codex", str(path)))
    assert any(level == "fail" and "keep the agent working" in text for level, text in findings)


@pytest.mark.hosts
@pytest.mark.timeout(600)
@pytest.mark.parametrize("agent", ["claude-code", "codex", "copilot"], indirect=True)
def test_a_real_subagent_is_kept_working_on_its_own_count(rig, agent, unfinished):
    agent.run(
        agent.subagent(SUBTASK),
        subagent_calls=[TRY_TO_STOP, *[agent.shell("touch ran"), TRY_TO_STOP] * 2],
    )
    stops = adviser.events(rig.dir, "before_stop")
    own = [stop["attempt"] for stop in stops if "agentType" in stop["context"]]
    main = [stop["attempt"] for stop in stops if "agentType" not in stop["context"]]
    assert (rig.dir / "ran").exists()
    assert own[:3] == [1, 2, 3]
    assert main[:5] == [1, 2, 3, 4, 5]
