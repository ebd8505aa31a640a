"""hookgate install, uninstall and doctor, in a throwaway HOME."""

import json
import stat
import subprocess

import pytest

from hookgate_hosts.install.jsonc import Document

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
each_host = pytest.mark.parametrize("host", FILES)

THEIRS = """\
// My settings
{
\t"theme": "Été", /* for now */
\t"ratio": 1.50,
\t"hooks": {
\t\t"BeforeTool": [
\t\t\t{"matcher": "glob", "hooks": [{"type": "command", "command": "mine // x"}]} // first
\t\t]
\t} // that is all
}
"""


def cli(rig, *arguments, code=0, **options):
    done = rig.cli(*arguments, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def before_hook(value):
    hooks = value["hooks"]
    return (hooks.get("PreToolUse") or hooks["BeforeTool"])[-1]["hooks"][0]


@each_host
def test_install_is_repeatable_passes_the_doctor_and_is_undone(gate, host):
    path = gate.write(FILES[host], '{\n  "description": "mine"\n}\n')
    cli(gate, "install", host, "--timeout", "5")
    installed = path.read_text()
    assert before_hook(json.loads(installed))["timeout"] == (315_000 if host == "gemini" else 315)
    assert "already installed" in cli(gate, "install", host, "--timeout", "5")
    assert path.read_text() == installed
    report = cli(gate, "doctor")
    assert "ok    a call is refused when the broker is unreachable" in report
    assert ("/hooks" in report) == (host == "codex")
    cli(gate, "uninstall", host)
    assert path.read_text() == '{\n  "description": "mine"\n}\n'


@pytest.mark.parametrize("host", [*FILES, "copilot", "cursor", "opencode", "vscode"])
def test_uninstall_leaves_no_file_that_install_made(rig, host):
    cli(rig, "install", host)
    cli(rig, "uninstall", host)
    assert [path for path in rig.dir.rglob("*") if path.is_file()] == []


def test_an_empty_object_behind_a_link_stays(rig):
    target = rig.write("dotfiles/claude.json", "{}\n")
    (rig.dir / "link.json").symlink_to(target)
    for command in ("install", "uninstall"):
        cli(rig, command, "claude-code", "--settings", "link.json")
    assert target.read_text() == "{}\n"


def test_an_administrators_hook_trusts_no_standby(rig):
    cli(rig, "install", "claude-code", "--managed", "--settings", "managed.json")
    line = before_hook(json.loads((rig.dir / "managed.json").read_text()))["command"]
    assert "/bin/hookgate-hook claude-code " in line
    assert "--standby" not in line


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_layout_links_and_mode_are_kept(rig, newline):
    original = THEIRS.replace("\n", newline).encode()
    real = rig.write("dotfiles/gemini.json", "")
    real.write_bytes(original)
    real.chmod(0o640)
    (rig.dir / ".gemini").mkdir()
    (link := rig.dir / FILES["gemini"]).symlink_to(real)
    cli(rig, "install", "gemini")
    text = real.read_bytes().decode()
    assert text.count("\n") == text.count(newline)
    groups = Document(text, comments=True).value["hooks"]["BeforeTool"]
    assert [group["hooks"][0].get("name") for group in groups] == [None, "hookgate"]
    cli(rig, "uninstall", "gemini")
    assert real.read_bytes() == original
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.parametrize("text", ["", "\n", '\ufeff{"a": 1}'])
def test_an_empty_file_or_a_byte_order_mark_becomes_plain_json(rig, text):
    path = rig.write(FILES["codex"], text)
    cli(rig, "install", "codex")
    assert json.loads(path.read_text()).keys() == ({"a", "hooks"} if "a" in text else {"hooks"})


def test_new_options_replace_the_old_and_spare_a_handler_in_the_same_group(rig):
    old = {"type": "command", "command": "'/old place/hookgate-hook' codex"}
    theirs = {"type": "command", "command": "mine"}
    hooks = {"PreToolUse": [{"hooks": [old, theirs]}], "PostToolUse": [{"hooks": [old]}, {}]}
    path = rig.write(FILES["codex"], json.dumps({"hooks": hooks}))
    cli(rig, "install", "codex", "--address", "unix:new.sock")
    hooks = json.loads(path.read_text())["hooks"]
    ours = hooks["UserPromptSubmit"][0]
    assert f"--address unix:{rig.dir}/new.sock" in ours["hooks"][0]["command"]
    waiting = {"hooks": [ours["hooks"][0] | {"timeout": 330}]}
    assert hooks["PreToolUse"] == [{"hooks": [theirs]}, waiting]
    assert hooks["PostToolUse"] == [ours, {}]


def test_a_dry_run_and_a_needless_uninstall_write_nothing(rig):
    assert '+    "PreToolUse": [' in cli(rig, "install", "codex", "--dry-run")
    assert "not installed" in cli(rig, "uninstall", "codex")
    assert not (rig.dir / ".codex").exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"a": 1,}', "line 1 column"),
        (b"// no\n{}", "not JSON"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b"[]", "must hold an object"),
        (b'{"hooks": {"PreToolUse": {}}}', "hooks.PreToolUse must be a list"),
        (b"{}", "read-only"),
    ],
)
def test_a_file_that_cannot_be_edited_is_left_alone(rig, data, cause):
    path = rig.write(FILES["claude-code"], "")
    path.write_bytes(data)
    path.chmod(0o444 if cause == "read-only" else 0o644)
    assert cause in cli(rig, "install", "claude-code", code=2)
    assert path.read_bytes() == data


def test_a_token_goes_in_by_its_file_and_odd_paths_stay_text(rig):
    token = rig.write("it's $(a) || token", "a-token-of-the-host")
    token.chmod(0o600)
    rig.plugin("p", 'plugin.guard("before_tool_call")(lambda event: None)')
    rig.serve('[plugins.p]\nscript = "p.py"\n' + f'[hosts.a]\ntoken_file = "{token}"')
    assert "--token-file" in cli(rig, "install", "codex", env={"HOOKGATE_TOKEN": "x"}, code=2)
    env = {"CODEX_HOME": str(rig.dir / "elsewhere")}
    cli(rig, "install", "codex", "--token-file", token.name, "--timeout", "5", env=env)
    assert "a-token-of" not in (rig.dir / "elsewhere/hooks.json").read_text()
    cli(rig, "doctor", "codex", env=env)


def test_the_installed_line_refuses_with_a_reason_when_the_hook_dies_silently(rig):
    cli(rig, "install", "gemini")
    command = before_hook(json.loads((rig.dir / FILES["gemini"]).read_text()))["command"]
    line = "false " + command.partition(" ")[2]
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith("hookgate refused this: its hook failed")
    assert done.stderr.endswith("hookgate setup\n")


def test_the_doctor_fails_when_nothing_is_installed(rig):
    assert "no agent is guarded" in cli(rig, "doctor", code=1)


def test_the_doctor_fails_when_the_broker_guards_nothing(rig):
    rig.serve()
    cli(rig, "install", "gemini")
    assert "fail  no plugin checks shell commands" in cli(rig, "doctor", code=1)


def test_the_doctor_fails_when_the_only_guard_is_skipped(rig):
    rig.plugin("p", 'plugin.guard("before_tool_call")(lambda event: 1 / 0)')
    rig.serve('[plugins.p]\nscript = "p.py"\non_failure = "skip"')
    cli(rig, "install", "gemini")
    assert "fail  shell commands skip p: error" in cli(rig, "doctor", code=1)


@pytest.mark.parametrize("admins", ["", '[admins.ops]\ntoken_env = "OPS"'])
def test_the_doctor_fails_when_a_plugin_is_disabled_or_says_that_it_cannot_tell(rig, admins):
    rig.plugin("p", 'plugin.guard("before_tool_call")(lambda event: None)')
    rig.plugin("q", 'plugin.guard("after_tool_call")(lambda event: None)')
    plugins = '[plugins.p]\nscript = "p.py"\n[plugins.q]\nscript = "q.py"\n'
    rig.serve(plugins + admins, env={"OPS": "o" * 20})
    cli(rig, "install", "gemini")
    rig.cli("plugin", "disable", "q", env={"HOOKGATE_TOKEN": "o" * 20} if admins else {})
    if admins:
        assert "todo  as an admin, run `hookgate status`" in cli(rig, "doctor")
        as_admin = rig.cli("doctor", env={"HOOKGATE_TOKEN": "o" * 20})
        assert (as_admin.returncode, "plugin q is disabled" in as_admin.stdout) == (1, True)
    else:
        assert "fail  plugin q is disabled" in cli(rig, "doctor", code=1)


def test_the_doctor_fails_when_the_plugin_for_results_is_absent(rig):
    rig.plugin("p", 'plugin.guard("before_tool_call")(lambda event: None)')
    config = '[plugins.p]\nscript = "p.py"\n[plugins.q]\nhooks = ["after_tool_call"]'
    rig.serve(config, wait="'p' connected")
    cli(rig, "install", "gemini")
    assert "fail  plugin q is absent" in cli(rig, "doctor", code=1)


def test_the_doctor_tries_the_agents_own_shell_tool_without_the_users_variables(rig):
    rig.plugin("p", 'plugin.guard("before_tool_call", match=["Bash"])(lambda event: None)')
    rig.serve('[plugins.p]\nscript = "p.py"')
    cli(rig, "install", "codex")
    cli(rig, "install", "gemini")
    assert "checked by p" in cli(rig, "doctor", "codex", env={"HOOKGATE_TOKEN_FILE": "gone"})
    assert "no plugin checks shell commands" in cli(rig, "doctor", "gemini", code=1)


@pytest.mark.parametrize(
    ("host", "switch", "fault"),
    [
        ("gemini", {"hooksConfig": {"disabled": ["hookgate"]}}, "hooksConfig.disabled lists"),
        ("codex", {}, "features.hooks is false"),
    ],
)
def test_the_doctor_finds_a_switch_that_turns_hooks_off(rig, host, switch, fault):
    rig.write(FILES[host], json.dumps(switch))
    rig.write(".codex/config.toml", "[features]\nhooks = false")
    assert f"fail  {fault}" in cli(rig, "doctor", host, code=1)


def test_the_doctor_names_each_fault(rig):
    cli(rig, "install", "gemini", "--timeout", "1")
    value = json.loads((path := rig.dir / FILES["gemini"]).read_text())
    handler = before_hook(value)
    handler |= {"timeout": 30, "command": handler["command"].partition("||")[0] + "|| exit 1"}
    value["hooks"]["AfterTool"][0]["matcher"] = "glob"
    del value["hooks"]["BeforeAgent"]
    path.write_text(json.dumps(value | {"hooksConfig": {"enabled": False}}))
    report = cli(rig, "doctor", code=1)
    for fault in (
        "the agent gives up on the BeforeTool hook before it can refuse",
        "the AfterTool hook is limited to some calls",
        "BeforeAgent has no hook",
        "hooksConfig.enabled is false",
        "the installed command gets no decision",
        "a call would run when hookgate-hook cannot start",
    ):
        assert f"fail  {fault}" in report
