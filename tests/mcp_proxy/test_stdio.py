"""The proxy's pipes, its signals and its exit."""

import json
import os
import select
import signal
import socket
import subprocess

import pytest

from adapters import policy
from mcp_proxy.wire import CALL, PING, Side, Wire, call, patched, result, text
from rig import HOOKGATE, wait_until


def test_a_carriage_return_cannot_make_a_line_of_its_own(wire):
    wire.client.send(b'{"method":"notifications/x","params":\r' + CALL + b"\r}")
    assert b"\r" not in wire.server.reader.readline()


def test_a_server_that_is_not_reading_delays_no_result(wire):
    wire.client.send(call(1))
    wire.server.read()
    wire.client.send(big := call(2, a="x" * 4_000_000))
    wire.server.reader.peek(1)
    wire.server.send(result(1, "hunter2"))
    assert text(wire.client.read()) == "[redacted]"
    assert wire.server.read() == big
    wire.server.send(result(2, "done"))
    assert text(wire.client.read()) == "done"


def test_half_a_line_does_not_hold_back_the_one_before(wire):
    line = json.dumps({"method": "notifications/x", "params": "é"}, ensure_ascii=False).encode()
    wire.client.writer.write(line + b"\n" + line[:-3])
    wire.client.writer.flush()
    assert wire.server.reader.readline() == line + b"\n"
    wire.client.send(line[-3:])
    assert wire.server.reader.readline() == line + b"\n"


def test_a_cancelled_call_never_runs_and_the_exit_code_is_the_servers(gate):
    wire = Wire(gate)
    wire.client.send(call(1, a="HOLD"))
    wire.client.send(call(2, a="HOLD"))
    policy.wait_until_held(gate)
    wire.client.send({"method": "notifications/cancelled", "params": {"requestId": 1}})
    wire.assert_quiet()
    wire.process.stdin.close()
    gate.write("release", "")
    assert [json.loads(line)["id"] for line in wire.server.reader] == [2]
    wire.server.send(result(2, "last"))
    wire.link.shutdown(socket.SHUT_WR)
    assert text(wire.client.read()) == "last"
    assert wire.process.wait() == 7


@pytest.mark.parametrize("blocking", [True, False])
def test_a_message_arrives_whole_through_a_full_pipe_and_a_stop(rig, blocking):
    (stdin, to_proxy), (from_proxy, stdout) = os.pipe(), os.pipe()
    for end in (stdin, stdout):
        os.set_blocking(end, blocking)
    argv, env = [*HOOKGATE, "mcp-proxy", "cat"], rig.env | {"PYTHONUNBUFFERED": "1"}
    proxy = subprocess.Popen(argv, env=env, stdin=stdin, stdout=stdout)
    os.close(stdin)
    big = {"method": "notifications/x", "params": "x" * 2_000_000}
    with open(from_proxy, "rb") as reader, open(to_proxy, "wb") as writer:
        Side(reader, writer).send(big)
        wait_until(lambda: not select.select([], [stdout], [], 0)[1])
        proxy.send_signal(signal.SIGSTOP)
        os.waitpid(proxy.pid, os.WUNTRACED)
        proxy.send_signal(signal.SIGCONT)
        assert os.get_blocking(stdout) == blocking
        os.close(stdout)
        writer.close()
        assert json.loads(reader.read()) == big
    assert proxy.wait() == 0


def test_the_client_sees_the_end_of_the_output_while_the_server_lives(rig):
    argv = [*HOOKGATE, "mcp-proxy", "sh", "-c", "exec >&-; read _; exit 7"]
    with subprocess.Popen(
        argv, env=rig.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as proxy:
        assert proxy.stdout.read() == b""
    assert proxy.returncode == 7


def test_output_that_cannot_be_written_ends_the_proxy_and_the_server(rig):
    argv = [*HOOKGATE, "mcp-proxy", "sh", "-c", "echo {}; exec sleep 100"]
    done = rig.run("sh", "-c", '"$@" 1</dev/null', "sh", *argv, timeout=30)
    assert done.returncode == 1
    assert done.stderr == "hookgate mcp-proxy: cannot write to the client: Bad file descriptor\n"


def test_a_client_that_has_stopped_reading_is_logged_once(rig):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*HOOKGATE, "mcp-proxy", "cat"], env=rig.env, **pipes) as proxy:
        proxy.stdout.close()
        client = Side(None, proxy.stdin)
        client.send({})
        assert b"the client has stopped reading" in proxy.stderr.readline()
        client.send({})
        proxy.stdin.close()
        assert proxy.stderr.read() == b""
    assert proxy.returncode == 0


def test_the_server_gets_signals_but_no_credentials(rig):
    server = 'echo "token=$HOOKGATE_TOKEN." >&2; kill $PPID; exec sleep 100'
    done = rig.cli("mcp-proxy", "sh", "-c", "read _; " + server, env={"HOOKGATE_TOKEN": "secret"})
    assert (done.returncode, done.stderr) == (143, "token=.\n")


def test_a_log_that_nobody_reads_does_not_stop_the_relay(rig):
    server = f"read _; echo junk; echo '{json.dumps(PING)}'"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    argv = [*HOOKGATE, "mcp-proxy", "sh", "-c", server]
    with subprocess.Popen(argv, env=rig.env, **pipes) as proxy:
        proxy.stderr.close()
        proxy.stdin.close()
        assert json.loads(proxy.stdout.read()) == PING


@pytest.mark.parametrize("step", ["from_client", "_from_server"])
def test_a_fault_in_the_relay_itself_ends_it_and_the_server(gate, step):
    argv = [*patched(f"session.Session.{step} = lambda *_: 1 / 0"), "mcp-proxy", "sh", "-c"]
    # The run is over only once the server too has let go of stderr.
    done = gate.run(*argv, "echo {}; exec sleep 100", input=json.dumps(call(1)), timeout=30)
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr


def test_a_server_that_cannot_start_is_named(rig):
    done = rig.cli("mcp-proxy", "--", "none-such")
    assert (done.returncode, "cannot start none-such" in done.stderr) == (2, True)
