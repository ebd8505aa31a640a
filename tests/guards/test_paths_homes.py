"""The guard under another user than the agent's. The commands are data, and nothing runs them."""

import json

import pytest

from hookgate_broker.config.load import from_tables
from hookgate_broker.lifecycle import builtin_guards
from hookgate_broker.testing import Harness
from hookgate_guards import paths
from hookgate_guards._base.entry import Entry
from rig import tool_call

HOMES = [
    "/home/dev", "/Users/Dev", "/root", "/var/root", "/mnt/c/Users/dev", "/c/Users/dev",
    "/System/Volumes/Data/Users/dev", "/var/home/dev", "/nfs/homes/dev", "/var/lib/jenkins",
    "~nosuchuser", "~",
]  # fmt: skip
SECRET = [".kube/config", ".netrc", ".ssh/deploy_key", ".config/gh/hosts.yml", ".pgpass"]
ALSO_IN_PROJECTS = [".npmrc", ".docker/config.json", ".azure/pipeline.yml", ".pypirc"]


@pytest.fixture
def guard(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "broker"))

    def start(settings=None, **tables):
        plugins = tables.pop("plugins", {}) | {"paths": {"builtin": "paths"}}
        config = from_tables(tables | {"plugins": plugins}, tmp_path / "hookgate.toml")
        passed_on = json.loads(builtin_guards.variables("paths", config)["HOOKGATE_TABLES"])
        plugin = paths.build(Entry("paths", config.path, passed_on))
        harness = Harness(plugin, config={"plugins": {"paths": {"settings": settings or {}}}})

        def decide(tool, cwd="/home/dev/shop", **parameters):
            payload = tool_call(tool, **parameters) | {"context": {"cwd": str(cwd)}}
            decision = harness.emit("before_tool_call", payload)
            assert decision.failure is None
            return decision.outcome

        return decide

    return start


@pytest.mark.parametrize("home", HOMES)
def test_credentials_are_protected_in_every_home(guard, home):
    decide = guard()
    for name in SECRET + ALSO_IN_PROJECTS:
        assert decide("Read", file_path=f"{home}/{name}") == "block", name
        assert decide("Bash", command=f"cat {home}/{name}") == "block", name
    assert decide("Write", file_path=f"{home}/.ssh/authorized_keys") == "block"
    for name in (".ssh/config", ".ssh/deploy_key.pub", ".bashrc", "shop/.npmrc", ".kube/cache/a"):
        assert decide("Read", file_path=f"{home}/{name}") == "pass", name


@pytest.mark.parametrize("home", ["/data/u7/dev", "/home/EXAMPLE/dev"])
def test_a_name_that_only_homes_have_gives_an_unusual_home_away(guard, home):
    decide = guard()
    for name in SECRET:
        assert decide("Read", f"{home}/shop", file_path=f"../{name}") == "block", name
    assert decide("Write", file_path=f"{home}/.ssh/authorized_keys") == "block"


def test_an_unusual_home_is_known_by_its_files(guard, tmp_path):
    decide = guard()
    assert decide("Read", tmp_path, file_path=".npmrc") == "pass"
    (tmp_path / ".bash_history").touch()
    assert decide("Read", tmp_path, file_path=".npmrc") == "block"


@pytest.mark.parametrize("project", ["/home/dev/shop", "/srv/shop", "/srv/home/shop"])
def test_a_projects_own_files_of_the_same_names_are_readable(guard, project):
    decide = guard()
    for name in [*ALSO_IN_PROJECTS, "src/home/page/.npmrc", "tests/data/.netrc", "it/.ssh/key"]:
        assert decide("Read", project, file_path=name) == "pass", name
    assert decide("Read", f"{project}/packages/a", file_path="../.npmrc") == "pass"
    assert decide("Bash", project, command="grep -r x . && tar cf /tmp/a.tar .") == "pass"


def test_a_windows_home_is_protected(guard):
    assert guard()("Read", file_path=r"C:\Users\dev\.ssh\deploy_key") == "block"
    for command in (
        "cat C:/Users/dev/.netrc",
        r"cat 'C:\Users\dev\.netrc'",
        "docker run -v C:/Users/dev/.netrc:/netrc alpine",
        "echo key >> C:/Users/dev/.ssh/authorized_keys",
    ):
        assert guard()("Bash", command=command) == "block", command
    assert guard()("Bash", command="cat C:/Users/dev/shop/.npmrc") == "pass"


def test_globs_and_trees_reach_other_homes(guard):
    decide = guard()
    for command in ("cat /home/*/.ssh/*", "cat /home/dev/.k*/config", "cd .. && cat .netrc"):
        assert decide("Bash", command=command) == "block", command
    for command in ("grep -r key /home/dev", "tar cf a.tar /Users/dev/.kube"):
        assert decide("Bash", command=command) == "ask", command


def test_a_tilde_in_a_setting_stands_for_every_home(guard):
    decide = guard({"no_read": ["~/diary"], "allow": ["~/.kube/config"]})
    assert decide("Read", file_path="/home/dev/diary/may") == "block"
    assert decide("Read", file_path="/home/dev/shop/diary") == "pass"
    assert decide("Read", file_path="/home/dev/.kube/config") == "pass"


def test_rotated_logs_and_the_files_of_a_plugins_command_cannot_be_changed(guard, tmp_path):
    for name in ("a.mjs", "b", "c.py", "d.py", "policy.json", "node", "other.py"):
        (tmp_path / name).touch()
    commands = [
        ["node", "a.mjs", "--policy=policy.json", "--root", "."],
        ["./b"],
        ["python", "-m", "c"],
        ["sh", "-c", "exec python 'd.py'"],
    ]
    plugins = {f"p{n}": {"command": command} for n, command in enumerate(commands)}
    decide = guard(log={"path": "log.jsonl"}, plugins=plugins)
    for name in ("log.jsonl.1", "log.jsonl.12", "a.mjs", "b", "c.py", "d.py", "policy.json"):
        assert decide("Write", tmp_path, file_path=name) == "block", name
    for name in ("log.jsonl.md", "node", "other.py"):
        assert decide("Write", tmp_path, file_path=name) == "pass", name


def test_hook_settings_are_protected_wherever_they_are(guard, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "/opt/codex")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/opt/claude")
    decide = guard()
    (tmp_path / "moved").mkdir()
    hook = {"type": "command", "command": "/venv/bin/hookgate-hook codex --timeout 30"}
    (tmp_path / "moved/hooks.json").write_text(json.dumps({"hooks": {"A": [{"hooks": [hook]}]}}))
    (tmp_path / "hooks.json").write_text('{"about": "hookgate-hook"}')
    for path in (
        "/opt/codex/hooks.json",
        "/opt/codex/config.toml",
        "/opt/claude/settings.json",
        "/Library/Application Support/GeminiCli/settings.json",
        "moved/hooks.json",
        "moved/config.toml",
    ):
        assert decide("Write", tmp_path, file_path=path) == "block", path
    for path in ("/opt/codex/AGENTS.md", "hooks.json", "config.toml", "moved/notes.json"):
        assert decide("Write", tmp_path, file_path=path) == "pass", path
    assert decide("Bash", tmp_path, command="rm -r moved") == "ask"
    assert decide("Bash", command='echo > "$CODEX_HOME/hooks.json"') == "block"
    assert decide("Bash", command='echo > "$OUT/config.toml"') == "pass"
