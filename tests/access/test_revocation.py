"""A reload ends the open streams whose credentials it takes away, and no others."""

import queue
import signal

import pytest

from access import wire
from access.keys import GUARD, MUTUAL, authority, replace, tls_credentials, token, write_tokens
from cluster.traffic import is_right
from hookgate import Credentials
from hookgate.v1 import admin_pb2, admin_pb2_grpc, host_pb2_grpc
from rig import free_port, wait_until


def revoke(rig, name):
    replace(rig, f"{name}.token", token("other").encode())
    rig.brokers[0].send_signal(signal.SIGHUP)


def test_a_host_that_ignores_the_request_to_leave_is_cut_off(rig):
    write_tokens(rig, "gone", "kept")
    rig.serve('[hosts.gone]\ntoken_file = "gone.token"\n[hosts.kept]\ntoken_file = "kept.token"')
    kept, frames = rig.client(credentials=Credentials(token=token("kept"))), queue.SimpleQueue()
    assert is_right(kept)
    with wire.channel(rig.address) as channel:
        stream = host_pb2_grpc.HostServiceStub(channel).EmitStream(
            iter(frames.get, None), metadata=wire.bearer(token("gone")), timeout=30
        )
        next(stream)
        revoke(rig, "gone")
        assert wire.ending(stream) != "DEADLINE_EXCEEDED"
        frames.put(None)
    assert is_right(kept)


def test_a_revoked_admin_stops_seeing_decisions(rig):
    write_tokens(rig, "admin")
    rig.serve('[admins.ops]\ntoken_file = "admin.token"')
    with wire.channel(rig.address) as channel:
        stream = admin_pb2_grpc.AdminServiceStub(channel).Tail(
            admin_pb2.TailRequest(), metadata=wire.bearer(token("admin")), timeout=30
        )
        next(stream)
        revoke(rig, "admin")
        assert wire.ending(stream) == "UNAUTHENTICATED"


@pytest.mark.parametrize("had_one", [True, False])
def test_a_plugin_without_the_credential_of_its_entry_is_put_out(rig, had_one):
    write_tokens(rig, "plugin")
    entry = '[plugins.guard]\ntoken_file = "plugin.token"'
    rig.serve(entry if had_one else "[plugins.guard]", wait="listening on")
    plugin = rig.service(
        rig.plugin("guard", GUARD), env={"HOOKGATE_TOKEN": token("plugin") * had_one}
    )
    rig.write("hookgate.toml", entry)
    revoke(rig, "plugin")
    assert plugin.wait(30) == 1
    assert "the broker refused plugin 'guard'" in plugin.log
    assert not rig.status()["ready"]


def test_a_certificate_is_revoked_by_taking_its_name_out_of_the_config(rig):
    authority(rig, "host")
    address, config = f"127.0.0.1:{free_port()}", MUTUAL + '[hosts.a]\ncertificate = "host.test"'
    broker = rig.serve(config, "--listen", address)
    client = rig.client(address, credentials=tls_credentials(rig, "host"), connect_timeout=1)
    wait_until(lambda: is_right(client))
    rig.write("hookgate.toml", config.replace("host.test", "host-2.test"))
    broker.send_signal(signal.SIGHUP)
    wait_until(lambda: not is_right(client))
