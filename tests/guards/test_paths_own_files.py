"""What keeps an agent guarded may be read, and not changed. No command here is run."""

import sys

import pytest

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


@pytest.mark.parametrize("receipt", ["pipx_metadata.json", "uv-receipt.toml"])
def test_an_environment_that_is_only_hookgates_is_protected_whole(decide, tmp_path, receipt):
    (tmp_path / "env" / receipt).touch()
    assert decide("Write", file_path="~/env/lib/site-packages/early.pth") == "block"
