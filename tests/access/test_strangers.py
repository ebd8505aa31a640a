"""What a peer without credentials can get a broker to keep."""

import contextlib
import queue
import socket
import sys

import grpc
import psutil
import pytest

import raw
from access.keys import token, write_tokens
from cluster.traffic import is_right
from hookgate import Credentials
from rig import free_port, wait_until

# The real broker, but with the timers that close connections cut to 2 seconds.
HURRIED = """
from hookgate_broker import cli
from hookgate_broker.server.grpc import server

timers = "grpc.server_handshake_timeout_ms", "grpc.max_connection_idle_ms"
server.OPTIONS[:] = [(k, 2000 if k in timers else v) for k, v in server.OPTIONS]
cli.main(["serve"])
"""
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0"
CHECK = "/grpc.health.v1.Health/Check"


@pytest.fixture(scope="module")
def gate(shared_rig):
    rig = shared_rig
    rig.port = free_port()
    rig.address = rig.env["HOOKGATE_ADDRESS"] = f"127.0.0.1:{rig.port}"
    write_tokens(rig, "host")
    rig.write("hookgate.toml", '[hosts.agent]\ntoken_file = "host.token"')
    broker = rig.start(sys.executable, "-c", HURRIED)
    broker.wait_for(" ready\n")
    rig.broker = psutil.Process(broker.pid)
    return rig


def test_silent_connections_are_closed_while_a_quiet_host_keeps_its_stream(gate):
    client = gate.client(credentials=Credentials(token=token("host")))
    assert is_right(client)

    def peers():
        return {one.raddr for one in gate.broker.net_connections("tcp") if one.raddr}

    before = peers()
    with contextlib.ExitStack() as stack:
        connections = []
        for greeting in (b"", b"PRI", HTTP2_GREETING) * 10:
            connections.append(
                stack.enter_context(socket.create_connection(("127.0.0.1", gate.port), 30))
            )
            connections[-1].sendall(greeting)
        for connection in connections:
            with contextlib.suppress(ConnectionResetError):
                while connection.recv(4096):
                    pass
    wait_until(lambda: peers() == before)
    assert is_right(client)


@pytest.mark.parametrize(
    ("method", "status"),
    [
        ("/hookgate.v1.HostService/Emit", "UNAUTHENTICATED"),
        ("/hookgate.v1.HostService/EmitStream", "UNAUTHENTICATED"),
        ("/hookgate.v1.PluginService/Attach", "UNAUTHENTICATED"),
        ("/grpc.health.v1.Health/Watch", "UNAUTHENTICATED"),
        (CHECK, "OK"),
    ],
)
def test_streams_that_send_nothing_are_ended(gate, method, status):
    never = queue.SimpleQueue()
    with raw.channel(gate.address) as channel:
        call = channel.stream_stream(method)
        streams = [call(iter(never.get, None), timeout=30) for _ in range(30)]
        assert {raw.ending(stream)[0] for stream in streams} == {status}
        for _ in streams:
            never.put(None)


@pytest.mark.parametrize("method", ["/hookgate.v1.HostService/Emit", CHECK])
def test_large_messages_are_not_taken_in(gate, method):
    message, peak = b"\xff" * (16 << 20), 0
    before = gate.broker.memory_info().rss
    with raw.channel(gate.address) as channel:
        calls = [channel.unary_unary(method).future(message, timeout=60) for _ in range(64)]

        def finished():
            nonlocal peak
            peak = max(peak, gate.broker.memory_info().rss - before)
            return all(call.done() for call in calls)

        wait_until(finished, 60)
    assert grpc.StatusCode.DEADLINE_EXCEEDED not in {call.code() for call in calls}
    print(f"peak growth: {peak >> 20} MiB")
    assert peak < 64 * len(message) / 2
