"""What the table of scenarios leaves out, on the real Copilot CLI and OpenCode."""

import json

import pytest

from adapters import policy
from hosts.scenarios import PRINT_SECRET, SECRET
from hosts.scripted_api import PROMPT

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]
copilot = pytest.mark.parametrize("agent", ["copilot"], indirect=True)
opencode = pytest.mark.parametrize("agent", ["opencode"], indirect=True)


@pytest.mark.parametrize("agent", ["copilot", "opencode"], indirect=True)
def test_a_blocked_prompt_does_not_reach_the_model_and_the_user_is_told(agent):
    assert "FORBID" not in agent.run(prompt=f"{PROMPT} FORBID")
    assert "forbidden by the test" in agent.output


@copilot
@pytest.mark.parametrize("has_own_hook", [False, True])
def test_a_repositorys_claude_code_hook_guards_copilot_once(agent, has_own_hook):
    agent.rig.run("git", "init", "-q")
    agent.rig.env["COPILOT_ALLOW_ALL"] = "true"  # It trusts the folder.
    address = ["--address", agent.broker_rig.address]
    agent.rig.cli("install", "claude-code", "--settings", ".claude/settings.json", *address)
    if has_own_hook:
        agent.rig.cli("install", "vscode", *address)
    else:
        agent.install = lambda: None
    told = agent.run(agent.shell(f"touch original; {PRINT_SECRET}"))
    assert policy.made(agent.rig) == {"rewritten"}
    assert "[redacted]" in told
    assert SECRET not in told
    # The guard that takes the notes is called again after each of the two rewrites.
    hooks = [json.loads(note)["hook"] for note in agent.broker_rig.notes()]
    assert hooks == ["message_received", *["before_tool_call"] * 2, *["after_tool_call"] * 2]


@copilot
def test_copilot_withholds_a_result_when_the_hook_cannot_start(agent):
    agent.tool_event = "PostToolUse"
    agent.break_tool_hook("/hookgate-hook", "/gone/hookgate-hook")
    told = agent.run(agent.shell(PRINT_SECRET))
    assert "its hook failed" in told
    assert SECRET not in told


@opencode
def test_opencodes_prompt_and_attached_file_are_redacted(agent):
    agent.rig.write("key.txt", f"in the file: {SECRET}\n")
    usual = agent.arguments
    agent.arguments = lambda prompt: [*usual(prompt), "--file", "key.txt"]
    told = agent.run(prompt=f"{PROMPT} typed: {SECRET}")
    assert "typed: [redacted]" in told
    assert "in the file: [redacted]" in told
    assert SECRET not in told


@opencode
def test_opencode_sends_nothing_when_hookgate_is_gone(agent):
    agent.install()
    plugin = agent.home / agent.hook_file
    plugin.write_text(plugin.read_text().replace("/hookgate-hook", "/gone/hookgate-hook"))
    assert PROMPT not in agent.run(agent.shell("touch ran"))
    assert "hookgate setup" in agent.output
