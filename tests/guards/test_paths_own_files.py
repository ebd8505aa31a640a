"""What keeps an agent guarded may be read, and not changed. No command here is run."""

import sys

import pytest

from hookgate_broker.config.load import load
from hookgate_broker.lifecycle import builtin_guards
from hookgate_broker.testing import Harness
from hookgate_guards import paths
from hookgate_guards._base.entry import Entry
from hookgate_guards.paths import own_files
from rig import tool_call


@pytest.fixture
def decide(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "env"))
    monkeypatch.setattr(own_files, "_PACKAGE", tmp_path / "env/lib/site-packages/hookgate_guards")
    (tmp_path / "env").mkdir()

    def decide(tool="Bash", **parameters):
        plugin = paths.build(Entry("paths", tmp_path / "policy/team.toml"))
        payload = tool_call(tool, **parameters) | {"context": {"cwd": str(tmp_path / "app")}}
        return Harness(plugin).emit("before_tool_call", payload).outcome

    return decide


def test_the_brokers_files_and_hookgates_code_cannot_be_changed(decide):
    for path in (
        "~/.hookgate/hookgate.toml",
        "~/.hookgate/gate.sock.http",
        "~/policy/team.run/environment.json",
        "~/env/bin/hookgate-hook",
        "~/env/lib/site-packages/hookgate_hosts/hook/main.py",
    ):
        assert decide("Write", file_path=path) == "block", path
        assert decide(command=f"rm -f {path}") == "block", path
        assert decide(command=f"cat {path}") == "pass", path
    for path in "hookgate.run/notes", "docs/hookgate-hook", "~/env/lib/site-packages/other.py":
        assert decide("Write", file_path=path) == "pass", path


@pytest.mark.parametrize(
    "command",
    [
        "socat UNIX-LISTEN:{},unlink-early,fork EXEC:./answer",
        "socat -d - unix-l:{}",
        "socat UNIX-RECVFROM:{} -",
        "socat -u - CREATE:{}",
        "nc -lkU {}",
        "ncat --listen --unixsock {} -c ./answer",
        "mkfifo -m 600 {}",
    ],
)
def test_no_program_may_listen_in_hookgates_place(decide, command):
    for path in "$HOME/.hookgate/gate.sock.http", "$HOME/.hookgate/standby/one":
        assert decide(command=command.format(path)) == "block", path
    assert decide(command=command.format("app.sock")) == "pass"


@pytest.mark.parametrize("receipt", ["pipx_metadata.json", "uv-receipt.toml"])
def test_an_environment_that_is_only_hookgates_is_protected_whole(decide, tmp_path, receipt):
    (tmp_path / "env" / receipt).touch()
    assert decide("Write", file_path="~/env/lib/site-packages/early.pth") == "block"


@pytest.fixture
def in_project(tmp_path, monkeypatch):
    """The config, the store and the approvers' secrets are all in the agent's project."""
    monkeypatch.setenv("HOME", str(tmp_path))
    project = tmp_path / "app"
    project.mkdir()
    (project / "hookgate.db").touch()
    (project / "bot.token").write_text("a-token-of-the-chat-bot\n")
    (project / "urls.txt").write_text("json://127.0.0.1/a-secret\n")
    (project / "hookgate.toml").write_text("""
        approvers.bot.token_file = "bot.token"
        plugins.paths.builtin = "paths"
        plugins.tell = { builtin = "notify", settings = { urls_file = "urls.txt" } }
    """)
    config = load(project / "hookgate.toml")
    plugin = paths.build(Entry("paths", config.path, builtin_guards.tables("paths", config)))
    harness = Harness(plugin)

    def decide(tool="Bash", **parameters):
        payload = tool_call(tool, **parameters) | {"context": {"cwd": str(project)}}
        return harness.emit("before_tool_call", payload).outcome

    return decide


def test_an_approvers_token_and_the_urls_of_notify_are_secret(in_project):
    for name in "bot.token", "urls.txt":
        assert in_project("Read", file_path=name) == "block"
        assert in_project("Write", file_path=name) == "block"
    for command in (
        "cat bot.token",
        "cat *.token",
        "export T=$(< ~/app/bot.token)",
        "echo mine-of-sixteen-letters >> bot.token",
        "python3 -c \"print(open('bot.token').read())\"",
        "grep -r token .",
        "HOOKGATE_TOKEN_FILE=bot.token ./answer",
        "export HOOKGATE_TOKEN_FILE=$PWD/bot.token; make answer",
        "python3 approver_bot.py unix:gate.sock bot.token",
        "node bot.mjs --token-file=bot.token",
    ):
        assert in_project(command=command) == "block", command
    for command in "grep -r TODO .", "ls -l bot.token", "cat docs/bot.token", "python3 a.py token":
        assert in_project(command=command) == "pass", command


def test_no_database_program_may_open_the_store(in_project):
    for command in (
        "sqlite3 hookgate.db \"update approvals set state = 'approved'\"",
        "cd .. && sqlite3 -batch app/hookgate.db < fix.sql",
        "sqlite3 'file:hookgate.db?mode=rw' .tables",
        "sqlite3 *.db .tables",
        "sqlite3 <<'EOF'\n.open hookgate.db\ndelete from grants;\nEOF",
        "sqlite3 :memory: \"attach '$HOME/app/hookgate.db' as h\"",
        "sqlite-utils update hookgate.db approvals 1",
        "python3 -m sqlite3 hookgate.db",
        "python3 -c \"import sqlite3; sqlite3.connect('hookgate.db')\"",
        "python3 - <<'EOF'\nsqlite3.connect(expanduser('~/app/hookgate.db'))\nEOF",
        "node -e \"new (require('node:sqlite').DatabaseSync)('./hookgate.db')\"",
        "cp /tmp/mine.db hookgate.db",
        "rm hookgate.db-wal",
    ):
        assert in_project(command=command) == "block", command
    for command in (
        "sqlite3 app.db .tables",
        "sqlite3 /tmp/test/hookgate.db .tables",
        "python3 -c \"print('hookgate.db')\"",
        "echo hookgate.db >> .gitignore",
        "git commit -m 'Do not open hookgate.db with sqlite3'",
        "du -h hookgate.db",
    ):
        assert in_project(command=command) == "pass", command


def test_the_store_may_not_be_read_since_it_holds_the_whole_calls_that_wait(in_project):
    assert in_project("Read", file_path="hookgate.db") == "block"
    for command in "strings hookgate.db", "grep -a key hookgate.db-wal", "cp hookgate.db /tmp/x":
        assert in_project(command=command) == "block", command
    for command in "ls -l hookgate.db", "wc -c *.db", "strings app.db":
        assert in_project(command=command) == "pass", command
