"""What the table of scenarios leaves out: prompts, what plugins see, and each agent's oddities."""

import pytest

from adapters import policy
from hosts.scripted_api import Call

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]


def on(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def odd_patch(path):
    """Codex reads a header that follows a no-break space."""
    return f"*** Begin Patch\n\xa0*** Add File: {path}\n+x\n*** End Patch\n"


@on("claude-code", "codex", "gemini")
def test_plugins_see_the_directory_and_the_conversation(agent):
    agent.run(agent.shell(policy.FORBIDDEN))
    call = policy.seen(agent.broker_rig)
    prompt = policy.seen(agent.broker_rig, "message_received")
    assert call["cwd"] == str(agent.rig.dir)
    assert call["conversationId"] == prompt["conversationId"]


@on("codex", "gemini")
def test_one_call_has_both_its_command_and_its_output_rewritten(agent):
    told = agent.run(agent.shell("touch original; printf 'hunter%s' 2"))
    assert policy.made(agent.rig) == {"rewritten"}
    assert "[redacted]" in told
    assert "hunter2" not in told


@on("codex", "gemini")
def test_a_blocked_result_never_reaches_the_model_even_from_a_failed_command(agent):
    told = agent.run(agent.shell("touch ran; printf 'CLASS%s' IFIED; false"))
    assert policy.made(agent.rig) == {"ran"}
    assert "not for the model" in told
    assert "CLASSIFIED" not in told


@pytest.mark.parametrize(
    ("agent", "call"),
    [
        ("codex", Call("apply_patch", odd_patch("ran"))),
        ("gemini", Call("write_file", {"file_path": "@%72an", "content": "x"})),
    ],
    indirect=["agent"],
)
def test_plugins_see_the_file_that_an_oddly_spelt_write_makes(agent, call):
    agent.run(call)
    assert policy.made(agent.rig) == {"ran"}
    seen = policy.seen(agent.broker_rig)
    assert seen["tool_kind"] == "file_write"
    assert "ran" in seen["paths"]


@on("claude-code", "codex", "gemini")
def test_a_blocked_prompt_never_reaches_the_model(agent):
    agent.run(agent.shell("touch ran"), prompt="FORBID")
    assert not agent.api.requests
    assert policy.seen(agent.broker_rig, "message_received")["message"] == {"text": "FORBID"}


@on("codex")
def test_a_patch_that_codex_finds_in_a_shell_command_is_a_file_write(agent):
    agent.run(agent.shell(f"apply_patch <<'EOF'\n{odd_patch('original')}EOF"))
    assert policy.made(agent.rig) == {"rewritten"}
    assert policy.seen(agent.broker_rig)["paths"] == ["rewritten"]


@on("codex")
def test_plugins_see_the_directory_that_codex_runs_a_command_in(agent):
    inner = agent.rig.write("inner/keep", "").parent
    agent.run(agent.shell("touch ran", workdir=str(inner)))
    assert (inner / "ran").exists()
    seen = policy.seen(agent.broker_rig)
    assert seen["parameters"] == {"command": "touch ran"}
    assert seen["cwd"] == str(inner)
