"""The examples that advise an agent and keep it working, on real coding agents."""

import json
import sys
from pathlib import Path

import pytest

from hosts.scenarios import TRY_TO_STOP
from rig import ROOT, Rig

pytestmark = [
    pytest.mark.hosts,
    pytest.mark.timeout(600),
    pytest.mark.parametrize("agent", ["claude-code", "codex", "codex-code-mode"], indirect=True),
]

EXAMPLES = ROOT / "example_plugins/python"


@pytest.fixture
def serve(agent):
    """Gives the agent a broker with one example, and makes its project a git repository."""
    agent.rig.write(".gitignore", "home\n")
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for words in (
        ["init", "-b", "fix-parser"],
        [*author, "commit", "--allow-empty", "-m", "Begin"],
    ):
        assert agent.rig.run("git", *words).returncode == 0
    agent.broker_rig = Rig()

    def serve(name, settings):
        agent.broker_rig.serve(
            f"""
            [broker]
            event_timeout = 90
            [plugins.{name}]
            script = "{EXAMPLES}/{name}.py"
            timeout = 60
            {settings}
            """
        )

    yield serve
    agent.broker_rig.close()


def test_the_model_hears_of_lint_errors_after_its_edit(agent, serve):
    ruff = [str(Path(sys.executable).with_name("ruff")), "check", "--output-format=concise"]
    serve("lint_feedback", f'settings.linters = {{ ".py" = {json.dumps(ruff)} }}')
    agent.run(
        agent.write(agent.rig.dir / "clean.py", "x = 1\n"),
        agent.write(agent.rig.dir / "unused.py", "import os\n"),
    )
    *_, after_clean, after_unused = agent.api.requests
    assert "The linter found" not in after_clean
    assert "F401" in after_unused
    assert not agent.script_failed(after_unused)


def test_the_model_knows_the_project_from_its_first_request(agent, serve):
    serve("project_context", 'settings.text = "Keep each commit small."')
    agent.run()
    assert "Keep each commit small." in agent.api.requests[-1]
    assert "The git branch is fix-parser" in agent.api.requests[-1]


def test_the_agent_works_until_the_tests_pass(agent, serve):
    tests = ["sh", "-c", "grep -q right answer.txt || { echo the answer is wrong; exit 1; }"]
    serve("tests_must_pass", f'settings.projects = {{ "{agent.rig.dir}" = {json.dumps(tests)} }}')
    agent.run(
        agent.shell("echo left > answer.txt"),
        TRY_TO_STOP,
        agent.shell("echo right > answer.txt"),
        TRY_TO_STOP,
        agent.shell("touch ran"),
    )
    assert "the answer is wrong" in agent.api.requests[-1]
    assert (agent.rig.dir / "answer.txt").read_text() == "right\n"
    assert not (agent.rig.dir / "ran").exists()
