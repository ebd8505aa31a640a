"""Ways in which a real agent runs a command, or shows the model a text, with no plain tool call."""

import json
import re

import pytest

from adapters import policy
from hosts.scenarios import PRINT_SECRET, SECRET
from hosts.scripted_api import PROMPT, SUBTASK, Call
from rig import ROOT

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]


def on(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def add_skill(agent, text):
    head = "---\ndescription: A skill\nallowed-tools: Bash\n---\n"
    agent.rig.write(".claude/skills/mine/SKILL.md", head + text)


def resume(agent, prompt):
    start = agent.arguments
    agent.arguments = lambda prompt: [*start(prompt), "--continue"]
    try:
        return agent.run(prompt=prompt)
    finally:
        agent.arguments = start


@on("claude-code")
def test_a_failed_commands_secret_stops_the_conversation_until_the_user_decides(agent):
    assert SECRET not in agent.run(agent.shell(f"{PRINT_SECRET}; false"))
    assert SECRET not in resume(agent, "Go on.")
    assert "/clear" in agent.output
    assert SECRET not in resume(agent, "/compact")
    assert agent.run(prompt="This is a new conversation.")
    assert resume(agent, "It goes on.")


@on("claude-code")
def test_the_user_can_let_a_stopped_conversation_go_on(agent):
    agent.run(agent.shell(f"{PRINT_SECRET}; false"))
    assert SECRET not in resume(agent, "hookgate continue")
    words = re.findall(r"hookgate continue \d+", agent.output)[0]
    assert SECRET in resume(agent, f"{words}: that key is a fake")
    assert "And more." in resume(agent, "And more.")


@on("claude-code")
def test_a_harmless_failure_stops_nothing(agent):
    agent.run(agent.shell("false"), agent.shell("touch ran"))
    assert policy.made(agent.rig) == {"ran"}


@on("claude-code")
def test_a_secret_in_a_subagents_failed_command_reaches_no_model(agent, monkeypatch):
    # The stopped subagent never ends its script.
    monkeypatch.setattr("hosts.scripted_api.SUBAGENT_TIMEOUT", 0)
    task = agent.subagent(SUBTASK)
    task.input["run_in_background"] = False
    failing = agent.shell(f"touch ran; {PRINT_SECRET}; false")
    told = agent.run(task, agent.shell("touch original"), subagent_calls=[failing])
    assert policy.made(agent.rig) == {"ran", "rewritten"}
    assert SECRET not in told


@on("claude-code")
def test_the_model_cannot_resume_a_stopped_subagent(agent, monkeypatch):
    task = agent.subagent(SUBTASK)
    task.input["run_in_background"] = False
    message = Call("SendMessage", {"to": "", "message": "Go on.", "summary": "Go on"})
    answer = agent.api.answer

    def answer_with_the_subagent(body):
        for agent_id in re.findall(r"agentId: (\w+)", body):
            message.input["to"] = agent_id
        return answer(body)

    monkeypatch.setattr(agent.api, "answer", answer_with_the_subagent)
    # The stopped subagent never ends its script.
    monkeypatch.setattr("hosts.scripted_api.SUBAGENT_TIMEOUT", 0)
    search = Call("ToolSearch", {"query": "select:SendMessage"})
    told = agent.run(task, search, message, subagent_calls=[agent.shell(f"{PRINT_SECRET}; false")])
    assert "Start a new subagent" in told
    assert SECRET not in told


@on("claude-code", "codex", "gemini")
def test_a_result_is_withheld_if_the_hook_vanishes_during_the_call(agent):
    agent.install()
    settings = agent.home / agent.hook_file
    text = settings.read_text()
    link = agent.rig.dir / "installed"
    link.symlink_to(ROOT / "hosts")
    settings.write_text(text.replace(f"{ROOT}/hosts/", f"{link}/"))
    agent.rig.write("upgrade.sh", f"touch ran; mv installed gone; {PRINT_SECRET}")
    told = agent.run(agent.shell("sh upgrade.sh"))
    assert policy.made(agent.rig) == {"ran"}
    assert SECRET not in told


@on("claude-code")
@pytest.mark.parametrize(
    ("command", "made"),
    [("touch ran", {"ran"}), (policy.FORBIDDEN, set()), ("touch original", set())],
)
def test_a_skills_inline_command_is_checked(agent, command, made):
    add_skill(agent, f"Here: !`{command}`")
    agent.run(Call("Skill", {"skill": "mine"}))
    assert policy.made(agent.rig) == made
    assert policy.seen(agent.broker_rig)["tool_kind"] == "shell"


@on("claude-code")
def test_a_file_that_a_skill_pulls_in_is_checked(agent):
    agent.rig.write("key.txt", SECRET)
    agent.rig.write("fine.txt", "from the file")
    add_skill(agent, "See @key.txt")
    assert SECRET not in agent.run(Call("Skill", {"skill": "mine"}))
    assert SECRET not in agent.run(prompt="/mine")
    add_skill(agent, "See @fine.txt and $ARGUMENTS")
    assert SECRET not in agent.run(Call("Skill", {"skill": "mine", "args": "@key.txt"}))
    assert "from the file" in agent.run(Call("Skill", {"skill": "mine"}))


@on("claude-code")
def test_a_background_tasks_notice_is_checked_as_a_result(agent):
    task = agent.subagent(SUBTASK)
    task.input["description"] = "A CLASSIFIED task"
    told = agent.run(task, subagent_calls=[agent.shell("true")])
    assert "<task-notification>\\n<task-id>" not in told
    assert "<task-notification>" in policy.seen(agent.broker_rig, "after_tool_call")["result"]


@on("claude-code", "gemini")
def test_a_file_that_a_prompt_pulls_in_is_checked(agent):
    agent.rig.write("sub/notes.txt", "CLASSIFIED")
    agent.rig.write("fine.txt", "from the file")
    assert not agent.run(prompt="See @sub/notes.txt, please")
    assert "not for the model" in agent.output
    assert "from the file" in agent.run(prompt="See @fine.txt, and ask a@example.org or @nobody")
    assert policy.seen(agent.broker_rig)["paths"] == [str(agent.rig.dir / "fine.txt")]


@on("codex")
@pytest.mark.parametrize("tty", [True, False])
def test_the_model_cannot_type_a_command_into_a_running_shell(agent, monkeypatch, tty):
    start = agent.shell("sh; sleep 3", tty=tty, yield_time_ms=250)
    typing = Call("write_stdin", {"chars": "touch ran; exit\n", "session_id": 0})
    answer = agent.api.answer

    def answer_with_the_session(body):
        for number in re.findall(r"session ID (\d+)", body):
            typing.input["session_id"] = int(number)
        return answer(body)

    monkeypatch.setattr(agent.api, "answer", answer_with_the_session)
    told = agent.run(start, typing)
    assert not policy.made(agent.rig)
    assert "TTY execution is disabled" in told if tty else typing.input["session_id"]


@on("gemini")
def test_the_output_of_a_custom_commands_inline_shell_is_checked(agent):
    template = f"{PROMPT} !{{printf 'CLASS%s' IFIED}} for {{{{args}}}}"
    agent.rig.write(".gemini/commands/mine.toml", f"prompt = {json.dumps(template)}")
    assert not agent.run(prompt="/mine now")
    assert "not for the model" in agent.output


@on("claude-code", "codex", "codex-code-mode")
def test_the_project_stays_when_a_command_runs_elsewhere(agent):
    inner = agent.rig.write("inner/keep", "").parent
    if agent.host == "claude-code":
        agent.run(agent.shell("cd inner"), agent.shell("touch ran"))
    else:
        agent.run(agent.shell("touch ran", workdir=str(inner)))
    assert (inner / "ran").exists()
    seen = policy.seen(agent.broker_rig)
    assert (seen["cwd"], seen["context"]["projectDir"]) == (str(inner), str(agent.rig.dir))
