"""Two installed hooks that get one event have it decided once, and never not at all."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from adapters import policy
from hosts.documented_events import EVENTS, shell_call
from hosts.test_hook import event, reply


def decisions(gate):
    return [json.loads(note)["command"] for note in gate.notes()]


@pytest.mark.parametrize("host", EVENTS)
def test_hooks_that_run_side_by_side_share_one_decision(gate, host):
    call = shell_call(host, "echo COUNT")
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda named: reply(gate, named, call), [host, "claude-code"]))
    assert replies[0] == replies[1]
    assert decisions(gate).count("echo COUNT") == 1


def test_the_second_hook_repeats_a_refusal(gate):
    call = shell_call("cursor", policy.FORBIDDEN)
    assert [reply(gate, named, call)["permission"] for named in ("claude-code", "cursor")] == [
        "deny",
        "deny",
    ]


def test_a_rewritten_call_is_not_decided_again_but_one_that_another_hook_changed_is(gate):
    call = shell_call("copilot", "touch original")
    rewritten = call | {"tool_input": reply(gate, "copilot", call)["modifiedArgs"]}
    first = decisions(gate)
    assert reply(gate, "claude-code", rewritten) == {}
    assert decisions(gate) == first
    changed = call | {"tool_input": {"command": policy.FORBIDDEN}}
    assert reply(gate, "claude-code", changed)["permissionDecision"] == "deny"


@pytest.mark.parametrize("second", [["copilot"], ["claude-code", "--receipts", "ignore"]])
def test_the_same_hook_or_one_that_ignores_receipts_asks_again(gate, second):
    call = shell_call("copilot", "ls")
    reply(gate, "copilot", call)
    reply(gate, second[0], call, *second[1:])
    assert decisions(gate) == ["ls", "ls"]


def test_a_receipt_does_not_stand_in_for_another_broker(gate):
    call = shell_call("copilot", "ls")
    assert reply(gate, "copilot", call) == {}
    elsewhere = ["--address", f"unix:{gate.dir}/none", "--timeout", "0.5"]
    assert reply(gate, "claude-code", call, *elsewhere)["permissionDecision"] == "deny"


def test_a_spoiled_receipt_is_ignored_and_none_holds_the_original(gate, tmp_path):
    home = {"HOME": str(tmp_path)}
    call = shell_call("copilot", "echo private")
    reply(gate, "copilot", call, env=home)
    [receipt] = (tmp_path / ".hookgate/receipts").iterdir()
    assert "private" not in receipt.read_text()
    receipt.write_text("[")
    assert reply(gate, "claude-code", call, env=home) == {}
    assert len(decisions(gate)) == 2


def test_a_projects_hook_and_the_users_decide_once(gate, tmp_path):
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".gemini/settings.json").write_text('{"command": "hookgate-hook gemini"}')
    call = event("gemini", cwd=str(tmp_path), timestamp=str(tmp_path))
    assert reply(gate, "gemini", call) == reply(gate, "gemini", call, "--timeout", "30") == {}
    assert decisions(gate) == ["ls"]
