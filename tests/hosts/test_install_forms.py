"""Settings that are lists of handlers, a plugin file, or an administrator's."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from hookgate_hosts import agents
from hookgate_hosts.install import fallback, hook_line, managed
from hookgate_hosts.install.forms import is_present, open_settings
from hookgate_hosts.install.jsonc import Document
from hookgate_hosts.install.settings_file import SettingsError
from hosts.test_install import cli

FILES = {
    "copilot": ".copilot/hooks/hookgate.json",
    "cursor": ".cursor/hooks.json",
    "opencode": ".config/opencode/plugins/hookgate.js",
    "vscode": ".copilot/hooks/hookgate-vscode.json",
}
CURSOR = (
    '{\n\t// Été\n\t"version": 1,\n\t"hooks": {\n\t\t"preToolUse": [{"command": "mine"}]\n\t}\n}\n'
)
SERVERS = """{"mcpServers": {
  "files": {"command": "npx", "args": [
    "-y", // Ask nothing.
    "été"
  ]},
  "bare": {"command": "server", "args": []},
  "line": {"command": "npx -y server"},
  "remote": {"url": "https://example.com"}
}}
"""
CODEX = '# Été\n[features] # ours\nother = true\n\n[[hooks.PreToolUse]]\nmatcher = "Bash"\n'


def install(host, path, is_managed=False):
    settings = open_settings(host, str(path), is_managed)
    hook_line.install(settings, {"timeout": "5", "token_file": '/it\'s "a" \\ 😀 $& file'})
    settings.save()
    return settings


def uninstall(host, path, is_managed=False):
    settings = open_settings(host, str(path), is_managed)
    assert settings.uninstall()
    settings.save()


@pytest.mark.parametrize("host", FILES)
def test_install_passes_the_doctor_which_names_the_gaps(gate, tmp_path, host):
    home = {"HOME": str(tmp_path)}
    cli(gate, "install", host, env=home)
    assert (tmp_path / FILES[host]).exists()
    report = cli(gate, "doctor", env=home)
    assert "ok    a call is refused when hookgate-hook cannot start" in report
    assert f"todo  {agents.load(host).title} " in report


@pytest.mark.parametrize("host", ["copilot", "opencode", "vscode"])
def test_a_file_of_our_own_is_written_once_and_then_removed(tmp_path, host):
    path = tmp_path / FILES[host]
    install(host, path)
    assert not install(host, path).is_changed
    uninstall(host, path)
    assert not path.exists()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize(("host", "text"), [("cursor", CURSOR), ("codex", CODEX)])
def test_other_peoples_settings_survive(tmp_path, host, text, mark, newline):
    path = tmp_path / "settings"
    original = text.replace("\n", newline).encode()
    path.write_bytes(mark.encode() + original)
    install(host, path, is_managed=True)
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(newline.encode())
    again = install(host, path, is_managed=True)
    assert not again.is_changed
    assert hook_line.installed_options(again)["token_file"].endswith("😀 $& file")
    uninstall(host, path, is_managed=True)
    assert path.read_bytes() == original


@pytest.mark.parametrize(("host", "name"), [("copilot", "mcp-config.json"), ("cursor", "mcp.json")])
def test_local_mcp_servers_go_behind_the_proxy_and_come_back(tmp_path, host, name):
    config = tmp_path / FILES[host].partition("/")[0] / name
    config.parent.mkdir()
    config.write_text(SERVERS)
    hooks = tmp_path / FILES[host]
    assert "MCP server files" in " ".join(open_settings(host, str(hooks)).problems())
    install(host, hooks)
    assert not install(host, hooks).is_changed
    assert not list(open_settings(host, str(hooks)).problems())
    servers = Document(config.read_text(), comments=True).value["mcpServers"]
    assert servers["files"]["args"][-4:] == ["--", "npx", "-y", "été"]
    assert servers["bare"]["args"][-2:] == ["--", "server"]
    assert servers["line"] == {"command": "npx -y server"}
    uninstall(host, hooks)
    assert config.read_text() == SERVERS


def test_a_key_that_an_administrator_added_to_our_table_stays_in_it(tmp_path):
    path = tmp_path / "requirements.toml"
    install("codex", path, is_managed=True)
    header, rest = path.read_text().split("\n", 1)
    path.write_text(f"{header}\nother = true\n{rest}")
    uninstall("codex", path, is_managed=True)
    assert tomllib.loads(path.read_text()) == {"features": {"other": True}}


@pytest.mark.parametrize(
    ("host", "text", "cause"),
    [
        ("cursor", '{"hooks": {"preToolUse": [}}', "not JSON"),
        ("cursor", '{"version": 2}', "version"),
        ("copilot", '{"hooks": {"PreToolUse": 1}}', "must be a list"),
        ("opencode", "export const Mine = 1", "not hookgate's plugin"),
        ("codex", "[hooks", "not TOML"),
        ("codex", "hooks = {}", "cannot edit"),
        ("codex", "[features]\nhooks = false", "needs features.hooks = true"),
        ("vscode", "{}", "no settings file"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_alone(tmp_path, host, text, cause):
    path = tmp_path / "settings"
    path.write_text(text)
    with pytest.raises(SettingsError, match=cause):
        install(host, path, is_managed=True)
    assert os.listdir(tmp_path) == ["settings"]
    assert path.read_text() == text


def test_the_doctor_finds_a_plugin_that_opencode_would_skip(rig):
    path = rig.dir / FILES["opencode"]
    install("opencode", path)
    path.write_text(path.read_text() + "(((")
    assert "fail  the plugin was edited" in cli(rig, "doctor", code=1)


def test_opencodes_managed_config_lists_the_plugin_beside_others(tmp_path):
    config = tmp_path / "opencode.json"
    config.write_text(original := '{\n  "plugin": ["theirs"] // Été\n}\n')
    install("opencode", tmp_path / "hookgate.js", is_managed=True)
    assert (tmp_path / "hookgate.js").as_uri() in config.read_text()
    uninstall("opencode", tmp_path / "hookgate.js", is_managed=True)
    assert (config.read_text(), os.listdir(tmp_path)) == (original, ["opencode.json"])


def test_copilot_gets_a_reply_that_withholds_a_result_when_the_hook_cannot_start():
    line = f"false {fallback.refusal(agents.load('copilot'))}"
    reply = json.loads(subprocess.check_output(line, shell=True))
    assert "its hook failed" in reply["modifiedResult"]["textResultForLlm"]


@pytest.mark.parametrize(
    ("host", "folder"),
    [
        ("copilot", ".copilot"),
        ("cursor", ".cursor"),
        ("opencode", ".config/opencode"),
        ("vscode", ".vscode"),
    ],
)
def test_setup_finds_each_by_its_own_folder(tmp_path, monkeypatch, host, folder):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    (tmp_path / folder).mkdir(parents=True)
    assert [name for name, one in agents.with_hook_command().items() if is_present(one)] == [host]


def test_a_managed_hook_uses_each_users_own_broker_and_is_readable_by_all(rig):
    path = rig.dir / "etc/policy.d/hookgate.json"
    rig.run("sh", "-c", f"umask 077; hookgate install copilot --managed --settings {path}")
    assert [one.stat().st_mode & 0o777 for one in (path, *path.parents[:2])] == [
        0o644,
        0o755,
        0o755,
    ]
    settings = open_settings("copilot", str(path), managed=True)
    times = {"timeout": "20", "wait": "300"}
    assert hook_line.installed_options(settings) == times | managed.OWN_BROKER
    assert str(rig.dir) not in path.read_text()


def test_a_managed_hook_for_a_shared_broker_passes_the_doctor_until_users_can_change_it(gate):
    where = ["cursor", "--managed", "--settings", gate.dir / "etc/hooks.json"]
    cli(gate, "install", *where, "--address", gate.address)
    assert "--receipts ignore" in where[-1].read_text()
    cli(gate, "doctor", *where)
    where[-1].chmod(0o666)
    assert "fail  users can change" in cli(gate, "doctor", *where, code=1)


def test_a_program_in_a_private_folder_is_found_to_be_closed(tmp_path):
    (tmp_path / "hook").touch()
    tmp_path.chmod(0o700)
    assert managed.closed_to_others(tmp_path / "hook") in (tmp_path, *tmp_path.parents)
    assert managed.closed_to_others(Path("/bin/sh")) is None
