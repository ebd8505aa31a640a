"""hookgate start, stop and logs"""

import json
import os
import sys

from hookgate_hosts.background.folder import MAX_LOG_BYTES
from rig import HOOKGATE, is_gone, wait_until
from setup.machine import CONFIG


def test_start_returns_when_ready_and_stop_when_all_has_ended(machine):
    machine.configure()
    assert "is ready" in machine.cli("start").stdout
    assert machine.status()["ready"]
    assert "is already running" in machine.cli("start").stdout
    family = [machine.broker, *machine.broker.children()]
    machine.config.unlink()  # Nothing about the config may keep a broker running.
    assert "the next call" in machine.cli("stop").stdout
    assert all(is_gone(process.pid) for process in family)
    assert "no background broker" in machine.cli("stop").stdout
    assert "listening on" in machine.cli("logs").stdout


def test_start_gives_the_cause(machine):
    assert "hookgate setup" in machine.cli("start").stderr
    machine.configure('[plugins.policy]\nscript = "missing.py"\n')
    for _ in range(2):
        result = machine.cli("start")
        assert (result.returncode, "there is no file" in result.stderr) == (2, True)
    assert machine.cli("logs").stdout.count("cannot start") == 2

    machine.write(machine.config, CONFIG)
    machine.write("policy.py", "import a_missing_library")
    result = machine.run(*HOOKGATE, "start")
    assert result.returncode == 1
    assert "[policy] ModuleNotFoundError: No module named 'a_missing_library'" in result.stderr


def test_stop_ends_no_other_process(machine):
    machine.configure()
    machine.cli("start")
    machine.kill_brokers()
    foreground = machine.serve(None, "--config", machine.config)
    bystander = machine.start(sys.executable, "-c", "import time; time.sleep(100)")
    state = machine.run_folder / "state.json"
    for process in foreground, bystander:  # After a reboot, the recorded id may be anybody's.
        state.write_text(json.dumps(json.loads(state.read_text()) | {"pid": process.pid}))
        assert "no background broker" in machine.cli("stop").stdout
        assert process.poll() is None
    assert "another broker is already listening" in machine.cli("start").stderr


def test_the_log_is_private_and_bounded_and_can_be_followed_as_it_rotates(machine):
    machine.configure()
    machine.cli("start")
    log = machine.run_folder / "broker.log"
    older = machine.run_folder / "broker.log.1"
    follower = machine.start(*HOOKGATE, "logs", "-f", "-n", "5")
    follower.wait_for("listening on")
    for count in 1, 2:
        with log.open("a") as file:
            file.write(f"{'x' * MAX_LOG_BYTES}\n\x1b[2Jfilled {count}\n")
        machine.cli("reload")
        wait_until(lambda: log.exists() and log.stat().st_size < MAX_LOG_BYTES)
        follower.wait_for(f"filled {count}")
    machine.cli("stop")
    follower.wait_for("stopping once")
    assert follower.log.count("filled") == 2
    assert "\x1b" not in follower.log
    assert sorted(machine.run_folder.glob("broker.log*")) == [log, older]
    assert [os.stat(path).st_mode & 0o777 for path in (log, older)] == [0o600, 0o600]
    follower.kill()
    follower.log_path.write_text("")
