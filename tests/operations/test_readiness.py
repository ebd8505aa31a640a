"""`status` and the health checks say what is really in force, and when events cannot be decided."""

import shutil
import signal

import psutil
import pytest

from cluster.fleet import get
from cluster.test_health import health
from operations.policy import logged
from rig import free_port, tool_call, wait_until

HOOK = "before_tool_call"
NOT_READY = [False, False, True, 503, 200]
READY = [True, True, True, 200, 200]


class Monitored:
    """A broker with an HTTP address, as `health` needs it."""

    def __init__(self, rig, config):
        self.address = rig.address
        self.http = f"127.0.0.1:{free_port()}"
        self.process = rig.serve(f'[broker]\nhttp = "{self.http}"\n{config}')


def test_a_log_that_cannot_be_written_is_noticed_and_left_behind_without_any_event(rig):
    (rig.dir / "logs").mkdir()
    broker = Monitored(rig, '[log]\npath = "logs/decisions.jsonl"')
    shutil.rmtree(rig.dir / "logs")
    wait_until(lambda: health(broker) == NOT_READY, timeout=10)
    assert "the decision log cannot be written" in rig.cli("status").stdout
    (rig.dir / "logs").mkdir()
    wait_until(lambda: health(broker) == READY)
    assert rig.client().emit(HOOK, tool_call()).proceed


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can limit a running process")
def test_a_full_disk_is_not_ready_until_there_is_room_and_the_log_marks_the_gap(rig):
    broker = Monitored(rig, '[log]\npath = "decisions.jsonl"\npayloads = true')
    process = psutil.Process(broker.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (4000, psutil.RLIM_INFINITY))
    assert rig.client().emit(HOOK, tool_call(text="x" * 4000)).failure == "error"
    assert get(broker.http, "/readyz")[0] == 503
    wait_until(lambda: health(broker) == NOT_READY)
    assert not rig.status()["ready"]
    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    wait_until(lambda: health(broker) == READY)
    [gap] = logged(rig, "admin")
    assert gap["action"] == "log_resumed"
    assert gap["detail"].startswith("records lost: 1;")


def test_a_required_plugin_that_has_stopped_answering_is_not_ready_until_it_answers(rig):
    rig.plugin("p", f"plugin.guard({HOOK!r})(lambda event: None)")
    broker = Monitored(rig, 'hang_timeout = 100\n[plugins.p]\nscript = "p.py"\ntimeout = 0.2')
    process = psutil.Process(rig.status("p")["pids"][0])
    process.send_signal(signal.SIGSTOP)
    assert rig.client().emit(HOOK, tool_call()).failure == "timeout"
    wait_until(lambda: health(broker) == NOT_READY, timeout=10)
    assert rig.status()["problems"] == ["plugin 'p' is required, and has stopped answering"]
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: health(broker) == READY)


def test_status_warns_of_a_plugin_that_fails_every_call(rig):
    rig.plugin("p", f"plugin.guard({HOOK!r})(lambda event: event.parameters['key'])")
    rig.serve('[plugins.p]\nscript = "p.py"')
    gate = rig.client()
    for _ in range(5):
        gate.emit(HOOK, tool_call())
    assert "its last 5 calls have all failed" in rig.cli("status").stdout
    assert gate.emit(HOOK, tool_call(key=None)).proceed
    assert rig.status("p")["warnings"] == []


def test_status_shows_open_mode(rig):
    rig.serve()
    assert "open mode" in rig.cli("status").stdout
    assert rig.status()["open_mode"]


@pytest.mark.parametrize("config", ["", '[plugins.p]\nscript = "p.py"\nmode = "shadow"'])
def test_status_says_when_a_config_guards_nothing(rig, config):
    rig.plugin("p", f"plugin.guard({HOOK!r})(lambda event: block('no'))")
    rig.serve(config)
    assert "every event passes" in rig.cli("status").stdout


def test_status_names_the_config_and_says_when_the_file_is_not_in_force(rig):
    rig.plugin("p", f"plugin.guard({HOOK!r})(lambda event: None)")
    broker = rig.serve('[plugins.p]\nscript = "p.py"')
    status = rig.status()
    assert (status["config"], status["pid"]) == (str(rig.dir / "hookgate.toml"), broker.pid)
    assert (status["open_mode"], status["warnings"]) == (False, [])
    rig.write("hookgate.toml", '[plugins.p]\nscript = "p.py"\ntimeout = 1')
    assert "has changed since it was loaded" in rig.cli("status").stdout
    rig.cli("reload")
    assert rig.status()["warnings"] == []
