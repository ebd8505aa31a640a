"""On the real agents, a force push waits for a person's answer in a real browser.

The remote is a folder in the project.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

import browser
from approvers import Approver
from asking_broker import REPEAT
from hookgate_hosts import agents
from rig import Rig, wait_until

pytestmark = [
    pytest.mark.hosts,
    pytest.mark.timeout(900),
    pytest.mark.parametrize(
        "agent",
        ["codex", "codex-code-mode", "gemini", "opencode", "copilot", "claude-code"],
        indirect=True,
    ),
]

PUSH = "git push --force origin main && echo pushed >> pushes"


class Desk:
    """A broker with the `shell` guard and an approver, and the project of an agent that uses it."""

    def __init__(self, agent):
        self.agent = agent
        self.rig = Rig()
        agent.broker_rig = self.rig
        guard = '[plugins.shell]\nbuiltin = "shell"\nhooks = ["before_tool_call"]\ntimeout = 60\n'
        self.url, console = browser.console_config()
        self.rig.serve("broker.event_timeout = 60\n" + guard + console)
        self.git("init", "-b", "main")
        self.git("init", "--bare", "remote.git")
        self.git("remote", "add", "origin", "remote.git")
        self.git("commit", "--allow-empty", "-m", "Old")
        self.git("push", "origin", "main")
        self.git("commit", "--allow-empty", "--amend", "-m", "New")

    def git(self, *words):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = self.agent.rig.run("git", *author, *words)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def install(self, wait):
        has_prompt = agents.load(self.agent.host).has_prompt
        self.agent.install("--wait", wait, *(["--ask", "approvers"] if has_prompt else []))

    def pushed(self):
        """The remote's last commit, and how often the command has run."""
        pushes = self.agent.rig.dir / "pushes"
        runs = len(pushes.read_text().split()) if pushes.exists() else 0
        return self.git("-C", "remote.git", "log", "-1", "--format=%s", "main"), runs

    def wait_for_request(self):
        wait_until(Approver(self.rig.address).open, 240)

    def answer(self, choice, comment=""):
        self.wait_for_request()
        assert PUSH in browser.answer(self.url, choice, "git push", comment)


@pytest.fixture
def desk(agent):
    browser.require_browser()
    desk = Desk(agent)
    yield desk
    desk.rig.close()


def test_a_force_push_is_denied_with_a_comment_and_then_approved(agent, desk):
    desk.install(wait=60)
    with ThreadPoolExecutor() as pool:
        told = pool.submit(agent.run, agent.shell(PUSH), agent.shell(PUSH))
        desk.answer("deny", "Tell the team first")
        desk.wait_for_request()
        assert "Tell the team first" in agent.api.requests[-1]
        assert desk.pushed() == ("Old", 0)
        desk.answer("approve")
        assert REPEAT not in told.result()
    assert desk.pushed() == ("New", 1)


def test_a_force_push_that_is_approved_after_the_wait_runs_when_it_is_repeated(agent, desk):
    desk.install(wait=1)
    # The second call stands for the time until the model tries again.
    pause = agent.shell("touch paused; while [ ! -e approved ]; do sleep 0.1; done")
    with ThreadPoolExecutor() as pool:
        told = pool.submit(agent.run, agent.shell(PUSH), pause, *[agent.shell(PUSH)] * 2)
        wait_until((agent.rig.dir / "paused").exists, 240)
        assert REPEAT in agent.api.requests[-1]
        assert desk.pushed() == ("Old", 0)
        desk.answer("approve")
        (agent.rig.dir / "approved").touch()
        told.result()
    assert desk.pushed() == ("New", 1)
