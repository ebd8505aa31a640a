"""hookgate-hook with approvers. test_approvals_on_agents.py runs the real agents."""

import json
import signal
import subprocess

import pytest

import asking_broker
from asking_broker import REPEAT, logged_actions, new_conversation
from hookgate_hosts import agents
from hookgate_hosts.install import checks, hook_line
from hookgate_hosts.install.forms import open_settings
from hosts.test_hook import denial, event, reply
from rig import free_port, wait_until

BYPASS = {"permission_mode": "bypassPermissions"}


@pytest.fixture(scope="module")
def bot(shared_rig):
    return asking_broker.serve(shared_rig)


def start(rig, host, data, *options):
    """A hook that may wait for a minute."""
    path = rig.write(f"{new_conversation()}.json", json.dumps(data))
    with path.open() as stdin:
        argv = ["hookgate-hook", host, "--wait", "60", *map(str, options)]
        return subprocess.Popen(argv, stdin=stdin, stdout=subprocess.PIPE, env=rig.env)


def reply_of(hook):
    return json.loads(hook.communicate(timeout=60)[0])


def call(host, command="ASK", **fields):
    return event(host, command=command, session_id=new_conversation(), **fields)


@pytest.mark.parametrize(
    ("host", "command", "fields", "options"),
    [
        ("codex", "ASK", {}, []),
        ("gemini", "ASK", {}, []),
        ("claude-code", "ASK", BYPASS, []),
        ("claude-code", "ASK", {}, ["--ask", "approvers"]),
        ("claude-code", "SECURITY", {}, []),
    ],
)
def test_a_call_waits_for_the_answer(shared_rig, bot, host, command, fields, options):
    data = call(host, command, **fields)
    approved = start(shared_rig, host, data, *options)
    bot.answer(bot.next(data["session_id"]).id)
    assert reply_of(approved) == {}

    denied = start(shared_rig, host, data, *options)
    bot.answer(bot.next(data["session_id"]).id, "deny", "Use a new branch.")
    assert "Use a new branch." in denial(host, reply_of(denied))


def test_what_runs_is_the_rewrite_that_was_approved(shared_rig, bot):
    data = call("gemini", "ASK original")
    hook = start(shared_rig, "gemini", data)
    bot.answer(bot.next(data["session_id"]).id)
    assert reply_of(hook)["hookSpecificOutput"]["tool_input"] == {"command": "ASK rewritten"}


@pytest.mark.parametrize("options", [[], ["--wait", "0.3"]], ids=["an old hook", "a short wait"])
def test_after_the_wait_the_repeated_call_runs_once(shared_rig, bot, options):
    data = call("codex", tool_use_id="1")
    assert REPEAT in denial("codex", reply(shared_rig, "codex", data, *options))
    bot.answer(bot.next(data["session_id"]).id)
    repeat = data | {"tool_use_id": "2", "turn_id": "later"}
    assert reply(shared_rig, "codex", repeat, *options) == {}
    assert REPEAT in denial("codex", reply(shared_rig, "codex", repeat, *options))


def test_an_open_approval_is_never_handed_to_the_agents_prompt(shared_rig, bot):
    for command, options in ("SECURITY", []), ("ASK", ["--ask", "approvers"]):
        refused = reply(shared_rig, "claude-code", call("claude-code", command), *options)
        assert REPEAT in denial("claude-code", refused)


def test_an_agent_keeps_its_prompt_and_a_yes_is_logged(shared_rig, bot):
    data = call("claude-code", tool_use_id="1")
    asked = reply(shared_rig, "claude-code", data, "--wait", "60")
    assert asked["hookSpecificOutput"]["permissionDecision"] == "ask"
    assert not bot.open(data["session_id"])
    result = data | {"hook_event_name": "PostToolUse", "tool_response": {}}
    for call_id in "another", "1":
        assert (
            reply(shared_rig, "claude-code", result | {"tool_use_id": call_id}, "--wait", "60")
            == {}
        )
    assert logged_actions(shared_rig, data["session_id"], "host_approved") == ["host_approved"]


def cursor_call():
    return {
        "hook_event_name": "preToolUse",
        "cursor_version": "2",
        "conversation_id": new_conversation(),
        "generation_id": "g",
        "tool_name": "Shell",
        "tool_input": {"command": "ASK"},
    }


def test_one_approval_serves_both_hooks_of_a_call(shared_rig, bot):
    data = cursor_call()
    own = start(shared_rig, "cursor", data)
    approval = bot.next(data["conversation_id"])
    guest = start(shared_rig, "claude-code", data)
    bot.answer(approval.id)
    assert reply_of(own) == reply_of(guest) == {"permission": "allow"}


def test_a_hook_does_not_wait_on_a_timeout_that_was_set_for_another_agent(shared_rig, bot):
    assert REPEAT in reply_of(start(shared_rig, "claude-code", cursor_call()))["agent_message"]


def test_a_hook_that_its_agent_has_left_does_not_use_up_the_approval(shared_rig, bot):
    data = call("codex")
    hook = start(shared_rig, "codex", data)
    approval = bot.next(data["session_id"])
    hook.stdout.close()
    hook.wait(30)
    bot.answer(approval.id)
    assert reply(shared_rig, "codex", data) == {}


def test_a_wait_outlives_a_restart_and_not_a_hung_broker(rig):
    tcp = f"127.0.0.1:{free_port()}"
    token = rig.write("host.token", "a-token-of-the-host")
    config = f'broker.listen = ["{rig.address}", "{tcp}"]\nhosts.a.token_file = "host.token"'
    bot = asking_broker.serve(rig, config)
    calls = {address: call("codex") for address in (rig.address, tcp)}
    options = "--token-file", token, "--address"
    hooks = [start(rig, "codex", data, *options, address) for address, data in calls.items()]
    approvals = [bot.next(data["session_id"]) for data in calls.values()]
    wait_until(lambda: rig.status()["waiting_hosts"] == 2)
    rig.brokers[0].kill()
    broker = rig.serve()
    for approval, hook in zip(approvals, hooks, strict=True):
        bot.answer(approval.id)
        assert reply_of(hook) == {}

    data = call("codex")
    hook = start(rig, "codex", data, "--token-file", token, "--wait", "3000", "--timeout", "3")
    bot.next(data["session_id"])
    broker.send_signal(signal.SIGSTOP)
    assert denial("codex", reply_of(hook))


@pytest.mark.parametrize("name", agents.with_hook_command())
def test_the_agent_waits_longer_than_the_hook_and_the_doctor_notices_if_not(tmp_path, name):
    path = tmp_path / "hookgate-settings"

    def problems():
        return " ".join(checks._entry_problems(open_settings(name, str(path))))

    settings = open_settings(name, str(path))
    hook_line.install(settings, {"timeout": "20", "wait": "300"})
    settings.save()
    assert not problems()
    path.write_text(path.read_text().replace("--wait 300", "--wait 310"))
    assert "gives up on" in problems()
