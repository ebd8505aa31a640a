"""A reload ends the open streams whose credentials it takes away, and no others."""

import signal

import grpc
import pytest

from access.keys import GUARD, MUTUAL, authority, replace, tls_credentials, token, write_tokens
from cluster.traffic import fault, is_right
from hookgate import Credentials
from hookgate.v1 import admin_pb2, approval_pb2, approval_pb2_grpc
from raw import RawHost, Stream
from rig import free_port, wait_until


def revoke(rig, name):
    replace(rig, f"{name}.token", token("other").encode())
    rig.brokers[0].send_signal(signal.SIGHUP)


def test_a_host_that_ignores_the_request_to_leave_is_cut_off(rig):
    write_tokens(rig, "gone", "kept")
    rig.serve('[hosts.gone]\ntoken_file = "gone.token"\n[hosts.kept]\ntoken_file = "kept.token"')
    kept = rig.client(credentials=Credentials(token=token("kept")))
    assert is_right(kept)
    with RawHost(rig.address, token("gone")) as host:
        revoke(rig, "gone")
        assert host.ending()[0] != "DEADLINE_EXCEEDED"
    assert is_right(kept)


def test_a_revoked_admin_stops_seeing_decisions(rig):
    write_tokens(rig, "admin")
    rig.serve('[admins.ops]\ntoken_file = "admin.token"')
    method = "/hookgate.v1.AdminService/Tail"
    with Stream(rig.address, method, admin_pb2.TailResponse, token("admin")) as tail:
        tail.send(admin_pb2.TailRequest())
        next(tail.stream)
        revoke(rig, "admin")
        assert tail.ending()[0] == "UNAUTHENTICATED"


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
    wait_until(lambda: "a certificate that it knows" in (fault(client, 0) or ""))
    assert broker.poll() is None


@pytest.mark.parametrize("section", ["approvers", "admins"])
def test_a_replaced_certificate_stops_seeing_approvals(rig, section):
    authority(rig, "old")
    address = f"127.0.0.1:{free_port()}"
    config = MUTUAL + f'[{section}.ops]\ncertificate = "old.test"'
    broker = rig.serve(config, "--listen", address)
    files = [(rig.dir / name).read_bytes() for name in ("ca.pem", "old.key", "old.pem")]
    with grpc.secure_channel(address, grpc.ssl_channel_credentials(*files)) as channel:
        service = approval_pb2_grpc.ApprovalServiceStub(channel)
        watch = service.WatchApprovals(approval_pb2.WatchApprovalsRequest(), timeout=20)
        next(watch)
        rig.write("hookgate.toml", config.replace("old.test", "new.test"))
        broker.send_signal(signal.SIGHUP)
        assert watch.code() == grpc.StatusCode.UNAUTHENTICATED
