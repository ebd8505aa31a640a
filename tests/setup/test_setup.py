"""hookgate setup, and hookgate uninstall --all"""

import json
import os
import pty
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

from rig import HOOKGATE, ROOT
from setup.machine import CONFIG
from terminal import Terminal

OTHERS = '{\n  "model": "mine"\n}\n'


def test_a_new_user_is_guarded_by_one_command_and_can_undo_it(machine):
    machine.settings.write_text(OTHERS)
    for name in "claude", "codex":
        machine.write(f"bin/{name}", f"#!/bin/sh\ntouch {machine.dir}/ran\n").chmod(0o755)
    machine.env["PATH"] = f"{machine.dir}/bin:{machine.env['PATH']}"
    machine.write("hookgate.toml", "# A project's file is not the machine's policy.")
    first = machine.set_up()
    assert "Preparing secrets" in first.stderr
    assert f"will change {machine.settings}" in first.stdout
    assert "shell commands are checked by paths, secrets, shell" in first.stdout
    assert not (machine.dir / "ran").exists()
    assert not (machine.dir / ".codex").exists()
    config = tomllib.loads(machine.config.read_text())
    assert [plugin["builtin"] for plugin in config["plugins"].values()] == list(config["plugins"])

    machine.kill_brokers()
    assert machine.call("ls") == ""
    assert "[switch-off]" in machine.call("hookgate stop")
    for path in machine.config, machine.run_folder / "environment.json", machine.settings:
        assert "may not be changed" in machine.call(tool="Write", given={"file_path": str(path)})

    assert machine.cli("uninstall", "--all").returncode == 0
    assert machine.settings.read_text() == OTHERS
    assert not machine.background_brokers()
    assert tomllib.loads(machine.config.read_text()) == config
    assert "switch-off" in (machine.config.parent / config["log"]["path"]).read_text()


def test_it_asks_first_and_changes_nothing_without_a_yes(machine):
    refused = machine.cli("setup")
    assert (refused.returncode, "hookgate setup --yes" in refused.stderr) == (2, True)
    assert not machine.config.parent.exists()

    machine.configure()
    for answer in "n", "y":
        assert not machine.settings.exists()
        assert not machine.background_brokers()
        keyboard, terminal = pty.openpty()
        os.write(keyboard, f"{answer}\nn\n".encode())  # The second is about an approver.
        subprocess.run([*HOOKGATE, "setup"], stdin=terminal, env=machine.env, cwd=machine.dir)
        os.close(keyboard)
        os.close(terminal)
    assert "not this one" in machine.call("forbidden")


def test_setup_offers_an_approver_whom_the_broker_then_knows(machine):
    machine.configure()
    terminal = Terminal(machine, "setup").answer("changes? [Y/n]: ", "y")
    terminal.answer("approver now? [Y/n]: ", "y").answer("Name", "dana")
    terminal.answer("for dana: ", "long enough").answer("confirmation: ", "long enough")
    assert terminal.finish() == 0, terminal.screen
    assert machine.status()["approvers"] == ["dana"]


def test_a_second_run_keeps_all_and_a_broken_file_stops_no_other_agent(machine):
    machine.configure("")
    own = machine.write("team/my policy.toml", CONFIG)
    broken = machine.write(".codex/hooks.json", '{"hooks": ')
    first = machine.cli("setup", "--yes", "--config", own)
    assert first.returncode == 1
    assert f"Codex is NOT guarded: {broken} is not JSON" in first.stdout
    assert "not this one" in machine.call("forbidden")
    before = machine.broker, machine.settings.read_text()

    second = machine.cli("setup")  # There is nothing to ask about.
    assert "are up to date" in second.stdout
    assert (machine.broker, machine.settings.read_text()) == before
    assert own.read_text() == CONFIG

    undone = machine.cli("uninstall", "--all")
    assert (undone.returncode, str(broken) in undone.stderr) == (2, True)
    assert not machine.settings.exists()
    assert not machine.background_brokers()
    assert broken.read_text() == '{"hooks": '


def test_servers_keys_are_not_shown_and_servers_come_back_with_the_hooks_deleted(machine):
    machine.configure()
    server = {"env": {"KEY": "hunter2"}, "command": "serve", "args": ["a"]}
    texts = {
        ".cursor/mcp.json": json.dumps({"mcpServers": {"vault": server}}),
        ".codex/config.toml": 'mcp_servers.vault = {env = {KEY = "hunter2"}, command = "serve"}\n',
    }
    for name, text in texts.items():
        machine.write(name, text)
    shown = machine.set_up().stdout
    assert "hunter2" not in shown
    assert all(name in shown for name in texts)

    for name in ".cursor", ".codex":
        (machine.dir / name / "hooks.json").unlink()
    assert machine.cli("uninstall", "--all").returncode == 0
    for name in texts:
        assert "hookgate" not in (machine.dir / name).read_text()


def test_no_hook_goes_in_without_a_broker_or_a_guard(machine):
    machine.write("site/hookgate_guards/__init__.py", "raise SystemExit('no library')")
    bare = machine.cli("setup", "--yes", env={"PYTHONPATH": str(machine.dir / "site")})
    assert (bare.returncode, ".[guards]" in bare.stderr) == (2, True)
    assert not machine.config.exists()

    machine.configure('[plugins.policy]\nscript = "missing.py"\n')
    assert "there is no file" in machine.cli("setup", "--yes").stderr
    assert not machine.settings.exists()


def test_a_hook_line_of_the_first_release_works_and_its_policy_is_not_dropped(machine):
    machine.configure("")
    own = machine.write("team/hookgate.toml", CONFIG)
    old_line = (
        f"{Path(sys.executable).with_name('hookgate-hook')} claude-code "
        f"--address unix:{machine.dir}/.hookgate/gate.sock --timeout 45 "
        """|| /bin/sh -c 'echo "hookgate refused this: its hook failed" >&2; exit 2'"""
    )
    group = {"hooks": [{"type": "command", "command": old_line, "timeout": 55}]}
    events = "PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit"
    machine.settings.write_text(json.dumps({"hooks": {event: [group] for event in events}}))
    broker = machine.serve(None, "--config", own)
    assert "not this one" in machine.call("forbidden")
    assert "run `hookgate setup`" in machine.cli("doctor").stdout
    assert f"hookgate setup --config {own}" in machine.cli("setup", "--yes").stderr
    assert machine.hook_line == old_line

    machine.set_up("--config", own)
    assert "--timeout 45 --wait 300" in machine.hook_line
    broker.terminate()
    broker.wait()
    assert "not this one" in machine.call("forbidden")


def test_the_hook_leaves_a_standby_unless_the_user_has_turned_that_off(machine):
    folder = machine.dir / ".hookgate/standby"
    machine.configure()
    machine.cli("install", "claude-code", "--no-standby")
    machine.set_up()
    assert "not this one" in machine.call("forbidden")
    assert not folder.exists()

    machine.cli("install", "claude-code")
    assert machine.cli("doctor").returncode == 0
    assert not folder.exists()
    assert "not this one" in machine.call("forbidden")
    assert list(folder.iterdir())
    machine.cli("uninstall", "--all")
    assert not list(folder.glob("*.lock"))


def test_settings_from_another_home_get_this_homes_standby(machine):
    machine.configure()
    machine.cli("install", "claude-code")
    text = machine.settings.read_text()
    machine.settings.write_text(text.replace("/.hookgate/standby", "/old/standby"))
    machine.set_up()
    assert f"--standby {machine.dir}/.hookgate/standby " in machine.hook_line


def test_a_hook_for_a_broker_elsewhere_keeps_it(machine):
    machine.configure()
    machine.serve(None, "--config", machine.config, "--listen", "unix:team.sock")
    machine.cli("install", "claude-code", "--address", "unix:team.sock")
    line = machine.hook_line
    machine.set_up()
    assert machine.hook_line == line


@pytest.fixture
def copy(machine):
    """An environment with a copy of hookgate's code, which a test may upgrade or move."""
    folder = machine.dir / "env"
    venv.create(folder, symlinks=True)
    [site] = folder.glob("lib/*/site-packages")
    shutil.copytree(ROOT / "hosts/hookgate_hosts", site / "hookgate_hosts")
    (site / "rest.pth").write_text("\n".join(filter(os.path.isabs, sys.path)))
    script = Path(sysconfig.get_path("scripts"), "hookgate-hook").read_text()
    script = script.replace(os.path.dirname(sys.executable), f"{folder}/bin")
    machine.write("env/bin/hookgate-hook", script).chmod(0o755)
    return folder


def test_an_upgrade_and_a_move_are_noticed_and_setup_mends_them(machine, copy):
    def hookgate(*arguments):
        return machine.run(copy / "bin/python", *HOOKGATE[1:], *arguments)

    machine.configure(f"{CONFIG}[limits]\npayload_bytes = 2000\n")
    assert hookgate("setup", "--yes").returncode == 0
    old_broker = machine.broker
    [source] = copy.glob("lib/*/site-packages/hookgate_hosts/hook/main.py")
    times = source.stat().st_atime_ns, source.stat().st_mtime_ns
    source.write_text(f"{source.read_text()}# A new release.\n")
    os.utime(source, ns=times)
    doctor = hookgate("doctor")
    assert (doctor.returncode, "upgraded or moved" in doctor.stdout) == (1, True)
    assert "upgraded or moved after the broker started" in machine.call("x" * 3000)
    assert hookgate("setup").returncode == 0
    assert machine.broker != old_broker

    copy = copy.rename(machine.dir / "moved env")
    assert "hookgate setup" in machine.call()
    doctor = hookgate("doctor")
    assert (doctor.returncode, "hookgate setup" in doctor.stdout) == (1, True)
    assert hookgate("setup", "--yes").returncode == 0
    machine.kill_brokers()
    assert "not this one" in machine.call("forbidden")


def test_setup_shows_what_it_changes_beside_the_hooks(machine):
    machine.configure()
    machine.write(".codex/config.toml", '[mcp_servers.files]\ncommand = "serve"\n')
    shown = machine.cli("setup").stdout
    assert f"and  {machine.dir}/.codex/config.toml" in shown
    assert "`hookgate install codex --dry-run`" in shown
    assert "+unified_exec_tty = false" in machine.cli("install", "codex", "--dry-run").stdout
