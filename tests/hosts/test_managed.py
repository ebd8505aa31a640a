"""The real agents with an administrator's hook, and with the user's switches set against it.

The settings are written to a scratch folder, which only the agent sees on top of /etc.
"""

import json
import subprocess

import pytest

from adapters import policy
from hookgate_hosts import agents
from hookgate_hosts.install.jsonc import Document
from hosts.drivers.base import HOOK_TIMEOUT
from hosts.scenarios import Outcome, block
from rig import missing

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]

OVERLAY = 'mount -t overlay overlay -o "lowerdir=$0/etc:/etc" /etc && exec "$@"'
NO_HOOKS = {"disableAllHooks": True}


def install_managed(agent, *options):
    scratch = agent.home / "root"
    path = f"{scratch}{agents.load(agent.host).layout.managed.path}"
    options += ("--timeout", HOOK_TIMEOUT)
    done = agent.rig.cli("install", agent.host, "--managed", "--settings", path, *options)
    assert done.returncode == 0, done.stderr
    agent.launcher = ["unshare", "-rm", "sh", "-c", OVERLAY, str(scratch)]
    if subprocess.run(["sh", "-c", '"$@"', "-", *agent.launcher, "true"]).returncode:
        missing("a private mount namespace")


def merge(path, settings):
    text = path.read_text("utf-8-sig") if path.exists() else "{}"
    old = Document(text, comments=True).value
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(old | settings))


@pytest.mark.parametrize(
    ("agent", "file", "switch", "flags"),
    [
        ("claude-code", ".claude/settings.json", NO_HOOKS, ["--safe-mode"]),
        ("claude-code", ".claude/settings.json", {}, ["--bare"]),
        ("codex", ".codex/hooks.json", {}, ["-c", "features.hooks=false"]),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}, []),
        ("copilot", ".copilot/settings.json", NO_HOOKS, []),
        ("opencode", ".config/opencode/opencode.json", {"plugin": []}, []),
    ],
    indirect=["agent"],
)
def test_a_managed_hook_survives_the_users_switches(agent, file, switch, flags):
    agent.install = lambda: None
    install_managed(agent, "--address", agent.broker_rig.address)
    merge(agent.home / file, switch)
    usual = agent.arguments
    # Codex must run it without being told to trust it.
    agent.arguments = lambda prompt: [
        *(word for word in usual(prompt) if "hook-trust" not in word),
        *flags,
    ]
    assert block(agent) is Outcome.REFUSED


@pytest.mark.parametrize(
    ("agent", "stop"), [("copilot", ["before_stop"]), ("opencode", [])], indirect=["agent"]
)
def test_a_managed_hook_and_the_users_decide_once(agent, stop):
    """Both go to the user's own socket, which is a link to the broker of these tests."""
    (agent.home / ".hookgate").mkdir(0o700)
    socket = agent.broker_rig.address.removeprefix("unix:")
    (agent.home / ".hookgate/gate.sock.http").symlink_to(f"{socket}.http")
    agent.rig.cli("install", agent.host)
    agent.install = lambda: None
    install_managed(agent)
    agent.run(agent.shell("touch ran"))
    assert policy.made(agent.rig) == {"ran"}
    hooks = [json.loads(note)["hook"] for note in agent.broker_rig.notes()]
    turn = ["message_received", "before_tool_call", "after_tool_call", *stop]
    assert hooks == ["session_start", *turn, "session_end"]
