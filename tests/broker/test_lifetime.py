"""A broker that its operator has left, or that nobody can reach, does not linger."""

import contextlib
import os
import pty
import re
import resource
import shlex
import shutil
import signal
import sys

import psutil
import pytest

from hookgate_broker.cli.commands import serve
from rig import HOOKGATE, is_gone, require, tool_call, wait_until

# Makes its standard input the controlling terminal of a new session, and runs a shell there.
LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
SERVE = shlex.join([*HOOKGATE, "serve"]) + " >broker.log 2>&1"


class Window:
    """A terminal window with an interactive bash, in which a command has started a broker."""

    def __init__(self, rig, command):
        self._log = rig.write("broker.log", "")
        rig.write("hookgate.toml", "")
        self._master, terminal = pty.openpty()
        argv = sys.executable, "-c", LOGIN, require("bash"), "--norc", "-i"
        self.shell = psutil.Popen(argv, stdin=terminal, cwd=rig.dir, env=rig.env)
        os.close(terminal)
        os.write(self._master, f"{command}\n".encode())
        self.wait_for(" ready\n")
        [self.broker] = self.shell.children()

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.log)

    def close(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None
        self.shell.wait(30)


@pytest.fixture
def window(rig):
    opened = []

    def open_window(command):
        opened.append(Window(rig, command))
        return opened[-1]

    yield open_window
    for one in opened:
        with contextlib.suppress(psutil.NoSuchProcess):
            one.broker.kill()
        one.close()


@pytest.mark.parametrize("command", [SERVE, SERVE + " &"], ids=["foreground", "background"])
@pytest.mark.parametrize("signal_first", [False, True])
def test_closing_its_terminal_stops_the_broker(rig, window, command, signal_first):
    terminal = window(command)
    if signal_first:  # Some terminal programs send SIGHUP to the shell, and close afterwards.
        terminal.shell.send_signal(signal.SIGHUP)
        terminal.shell.wait(30)
    terminal.close()
    wait_until(lambda: is_gone(terminal.broker.pid), timeout=10)
    assert "terminal has closed" in terminal.log
    assert "reload" not in terminal.log
    assert not (rig.dir / "gate.sock").exists()


def test_sighup_from_kill_reloads_a_broker_in_a_terminal(window):
    terminal = window(SERVE)
    terminal.broker.send_signal(signal.SIGHUP)
    terminal.wait_for("SIGHUP: reload")
    assert "stopping" not in terminal.log


@pytest.mark.parametrize(
    "command", [f"nohup {SERVE} &", f"{SERVE} & disown"], ids=["nohup", "disown"]
)
def test_a_detached_broker_outlives_its_terminal_and_still_reloads(rig, window, command):
    terminal = window(command)
    terminal.close()
    if "disown" in command:
        terminal.wait_for("goes on without")
    terminal.broker.send_signal(signal.SIGHUP)
    terminal.wait_for("SIGHUP: reload")
    assert rig.client().emit("before_tool_call", tool_call()).proceed


def test_a_second_broker_names_the_process_and_config_of_the_first(rig):
    first = rig.serve("")
    for _ in range(2):
        error = rig.cli("serve").stderr
        assert re.search(rf"already listening.*\b{first.pid}\b.*{rig.dir}/hookgate.toml", error)


@pytest.mark.parametrize("name", ["gate.sock", "gate.sock.http"])
def test_a_broker_whose_socket_is_deleted_exits_and_says_why(rig, name):
    broker = rig.serve()
    (rig.dir / name).unlink()
    assert broker.wait(10) == 1
    assert f"{rig.dir / name} was deleted or replaced" in broker.log
    assert not list(rig.dir.glob("gate.sock.*[!k]")) + list(rig.dir.glob("gate.sock"))


@pytest.mark.parametrize("told_to_stop", [False, True])
def test_a_broker_removes_only_its_own_sockets(rig, told_to_stop):
    del rig.env["HOOKGATE_ADDRESS"]
    directory = rig.dir / ".hookgate"
    first = rig.serve()
    first.send_signal(signal.SIGSTOP)
    shutil.rmtree(directory)
    rig.serve()
    files = {path: path.stat().st_ino for path in directory.iterdir()}
    if told_to_stop:
        first.terminate()
    first.send_signal(signal.SIGCONT)
    first.wait(10)
    assert {path: path.stat().st_ino for path in directory.iterdir()} == files
    gate = rig.client(f"unix:{directory}/gate.sock")
    assert gate.emit("before_tool_call", tool_call()).proceed


@pytest.mark.parametrize(
    ("soft", "hard", "kernel", "expected"),
    [
        (256, 2**63 - 1, 10_240, 10_240),  # macOS: "unlimited", but the kernel has its own limit.
        (256, -1, 10_240, 10_240),
        (1024, 524_288, 2**20, 524_288),
        (20_000, 2**63 - 1, 20_000, 20_000),
        (256, 4096, 2**20, 4096),
    ],
)
def test_the_limit_on_open_files_is_raised_as_far_as_it_goes(
    monkeypatch, soft, hard, kernel, expected
):
    """This machine's kernel cannot be given the limits of another system."""
    limits = [soft, hard]

    def setrlimit(_, wanted):
        if not 0 <= wanted[0] <= kernel:
            raise ValueError("current limit exceeds maximum limit")
        limits[:] = wanted

    monkeypatch.setattr(resource, "getrlimit", lambda _: tuple(limits))
    monkeypatch.setattr(resource, "setrlimit", setrlimit)
    serve.raise_file_limit()
    assert limits == [expected, hard]
