"""What `hookgate install codex` changes in config.toml, and that `uninstall` undoes it."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters import policy
from hookgate_hosts.install import hook_line
from hookgate_hosts.install.forms import open_settings
from hookgate_hosts.install.settings_file import SettingsError

SERVERS = """
[mcp_servers.files]  # mine
command = "npx"
args = ["-y", "--", "été"]

[mcp_servers.files.env]
KEY = "1"

[mcp_servers.web]
url = "https://example.com/mcp"

[mcp_servers."bare one"]
command = "serve"
"""
CONFIGS = {
    "tables": f'# Mine\nmodel = "m"\n\n[features]\napps = false  # slow\n{SERVERS}',
    "no features": f'model = "m"\n{SERVERS}',
    "inline": 'features = { apps = false }\nmcp_servers = { files = { command = "npx" } }\n',
    "dotted": 'features.apps = false\nmcp_servers.files.command = "npx"\n[tui]\na = 1\n',
    "split": '[mcp_servers.files]\ncommand = "npx"\n[tui]\n[mcp_servers.b]\ncommand = "b"\n'
    '[mcp_servers.files.env]\nA = "1"',
    "long list": '[mcp_servers.files]\ncommand = "npx"\nargs = [\n  "a",  # why\n  "b",\n]\n',
    "only a comment": f"[features]  # mine\n# apps = true\n{SERVERS}",
    "empty list": '[mcp_servers.files]\ncommand = "npx"\nargs = [\n  # "--debug",\n]  # none\n',
    "comment first": '[mcp_servers.files]\ncommand = "npx"\nargs = [\n  # why\n  "a",\n]\n',
    "windows": "\ufeff" + f"# Mine\n{SERVERS}".replace("\n", "\r\n"),
}


def install(folder, **options):
    opened = open_settings("codex", str(folder / "hooks.json"))
    hook_line.install(opened, {"address": "unix:/a", "timeout": "20"} | options)
    opened.save()
    return opened


def uninstall(folder):
    opened = open_settings("codex", str(folder / "hooks.json"))
    opened.uninstall()
    opened.save()


def problems(folder):
    return list(open_settings("codex", str(folder / "hooks.json")).problems())


@pytest.mark.parametrize("text", CONFIGS.values(), ids=CONFIGS)
def test_the_changes_are_made_once_and_undone(tmp_path, text):
    path = tmp_path / "config.toml"
    path.write_bytes(text.encode())
    assert any("MCP server files" in problem for problem in problems(tmp_path))
    install(tmp_path, address="unix:/old")
    install(tmp_path)
    assert not install(tmp_path).is_changed
    assert not problems(tmp_path)
    config = tomllib.loads(path.read_text())
    words = config["mcp_servers"]["files"]["args"]
    assert config["features"]["unified_exec_tty"] is False
    assert words[words.index("--address") + 1 :][:3] == ["unix:/a", "--", "npx"]
    assert words.count("mcp-proxy") == 1

    uninstall(tmp_path)
    text = text.removeprefix("\ufeff")
    undone = path.read_bytes().decode()
    assert tomllib.loads(undone) == tomllib.loads(text)
    assert "".join(undone.split()) == "".join(text.split())
    assert ("\r\n" in undone) == ("\r\n" in text)


WORDS = st.text(st.characters(exclude_categories=["Cc", "Cs"])) | st.sampled_from(["--", "a\nb"])


@settings(max_examples=30)
@given(words=st.lists(WORDS, min_size=1, max_size=4))
def test_any_command_line_survives_install_and_uninstall(tmp_path_factory, words):
    folder = tmp_path_factory.mktemp("codex")
    path = folder / "config.toml"
    server = {"command": words[0]} | ({"args": words[1:]} if words[1:] else {})
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in server.items()]
    path.write_bytes("\n".join(["[mcp_servers.a]", *lines]).encode())
    install(folder)
    wrapped = tomllib.loads(path.read_bytes().decode())["mcp_servers"]["a"]["args"]
    assert wrapped[-len(words) - 1 :] == ["--", *words]
    uninstall(folder)
    assert tomllib.loads(path.read_bytes().decode()) == {"mcp_servers": {"a": server}}


def test_the_proxy_gets_the_hooks_token_file(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text(SERVERS)
    install(tmp_path, token_file="/a/token")
    server = tomllib.loads(path.read_text())["mcp_servers"]["files"]
    assert (server["command"], server["args"][0]) == (
        "/usr/bin/env",
        "HOOKGATE_TOKEN_FILE=/a/token",
    )
    uninstall(tmp_path)
    assert path.read_text() == SERVERS


def test_what_the_user_adds_after_install_stays(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text(SERVERS)
    install(tmp_path)
    later = '\n# [mcp_servers.later]\n# command = "later"\n'
    path.write_text(path.read_text().replace('"été"', '"été", "--new"') + later)
    uninstall(tmp_path)
    assert later in path.read_text()
    config = tomllib.loads(path.read_text())
    assert config["mcp_servers"]["files"]["args"] == ["-y", "--", "été", "--new"]
    assert not config.get("features")


def test_a_config_that_install_made_is_removed(tmp_path):
    install(tmp_path)
    assert (tmp_path / "config.toml").exists()
    uninstall(tmp_path)
    assert not (tmp_path / "config.toml").exists()


@pytest.mark.parametrize("choice", ["true", "false"])
def test_the_users_own_choices_stay(tmp_path, choice):
    text = f"""features.unified_exec_tty = {choice}
        [mcp_servers.a]
        command = "/bin/hookgate"
        args = ["mcp-proxy", "--", "a"]"""
    (tmp_path / "config.toml").write_text(text)
    install(tmp_path)
    uninstall(tmp_path)
    assert (tmp_path / "config.toml").read_text() == text


@pytest.mark.parametrize("text", ["[features", "features = 1"])
def test_a_broken_config_is_named_and_nothing_is_written(tmp_path, text):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(SettingsError, match=r"config\.toml"):
        install(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


@pytest.mark.parametrize(("failed", "text"), [(True, "[redacted]"), (False, "hunter2")])
def test_the_wrapped_server_has_only_its_errors_checked(gate, tmp_path, failed, text):
    result = {"isError": failed, "content": [{"type": "text", "text": "hunter2"}]}
    script = f"read call; echo '{json.dumps({'jsonrpc': '2.0', 'id': 1, 'result': result})}'"
    path = tmp_path / "config.toml"
    path.write_text(f'[mcp_servers.a]\ncommand = "sh"\nargs = ["-c", {json.dumps(script)}]')
    install(tmp_path, address=gate.address)
    server = tomllib.loads(path.read_text())["mcp_servers"]["a"]
    call = {"id": 1, "method": "tools/call", "params": {"name": "t", "arguments": {"a": "FORBID"}}}
    done = gate.run(server["command"], *server["args"], input=json.dumps(call) + "\n")
    assert json.loads(done.stdout)["result"]["content"][0]["text"] == text
    assert not failed or policy.seen(gate, "after_tool_call")["toolName"] == "mcp__a__t"
