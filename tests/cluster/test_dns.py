"""One name with changing records, through the system's resolver and a private hosts file."""

import json
import socket
import sys

import pytest

from access.keys import GUARD, TLS, authority, tls_env, token
from cluster.fleet import Member
from rig import free_port, missing, require, tool_call, wait_until

# Emits an event each time the file `go` appears, on one long-lived client.
HOST = f"""
import pathlib, time
from hookgate import Client

with Client(connect_timeout=20) as gate:
    while True:
        if pathlib.Path("go").exists():
            pathlib.Path("go").unlink()
            print(gate.emit("before_tool_call", {json.dumps(tool_call())}).outcome, flush=True)
        time.sleep(0.01)
"""


@pytest.fixture
def isolated(rig):
    """The start of a command whose only source of names is the rig's file `hosts`."""
    rig.write("hosts", "")
    rig.write("nsswitch.conf", "hosts: files\n")
    rig.write("host.conf", "multi on\n")
    mounts = "for f in hosts nsswitch.conf; do mount --bind $f /etc/$f || exit; done"
    command = [require("unshare"), "-rm", "sh", "-c", f'{mounts}; exec "$@"', "-"]
    if (result := rig.run(*command, "true")).returncode:
        missing(f"no private mount namespace: {result.stderr}")
    rig.env["RESOLV_HOST_CONF"] = str(rig.dir / "host.conf")
    return command


def test_plugins_and_clients_follow_the_records_of_a_name(rig, isolated):
    def publish(*members):
        rig.write("hosts", "".join(f"{m.address.split(':')[0]} gate.test\n" for m in members))

    def start(role, *arguments):
        env = {"HOOKGATE_ADDRESS": f"gate.test:{port}", "HOOKGATE_TOKEN": token(role)}
        return rig.start(*isolated, sys.executable, *arguments, env=env | tls_env(rig))

    def decide():
        before = host.log
        rig.write("go", "")
        return wait_until(lambda: host.log.removeprefix(before).strip())

    port = free_port()
    authority(rig, broker=["gate.test"])
    a, b, c = (Member(rig, f"127.0.0.{n}:{port}", TLS).start() for n in (2, 3, 4))
    plugin, host = start("plugin", rig.plugin("guard", GUARD)), start("host", "-c", HOST)
    plugin.wait_for("cannot resolve gate.test")

    publish(a, b)
    wait_until(lambda: a.ready and b.ready)
    assert (decide(), c.ready) == ("pass", False)

    publish(c)
    wait_until(lambda: c.ready)
    assert (a.ready, b.ready) == (True, True)  # They may still have hosts.
    a.stop()
    b.stop()
    assert (decide(), c.decisions) == ("pass", 1)

    with socket.create_server(("127.0.0.2", port)) as successor:
        publish()  # The name server is down, and its last answer stands.
        c.stop()
        c.start()
        wait_until(lambda: c.ready)
        assert decide() == "pass"
        successor.setblocking(False)
        with pytest.raises(BlockingIOError):
            successor.accept()
