"""Two brokers behind haproxy, with the configs in deploy/haproxy."""

import json

import grpc
import pytest

from access.keys import TLS, authority, tls_credentials, tls_env, token
from cluster.fleet import Member, guard
from cluster.traffic import Traffic, is_right
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc
from raw import bearer
from rig import ROOT, free_port, require, tool_call, wait_until


def balanced(rig, config):
    """Returns haproxy's address, and the brokers behind it."""
    haproxy, front = require("haproxy"), f"127.0.0.1:{free_port()}"
    authority(rig)
    rig.env |= tls_env(rig)
    rig.write("front.pem", "".join((rig.dir / f"broker.{x}").read_text() for x in ("pem", "key")))
    pair = Member(rig, config=TLS).start(), Member(rig, config=TLS).start()
    guard(rig, *pair)
    env = {
        "HOOKGATE_FRONT": front,
        "FRONT_CERT_AND_KEY": "front.pem",
        "BROKER_CA_FILE": "ca.pem",
        "BROKER_NAME": "localhost",
    }
    for name, member in zip("AB", pair, strict=True):
        env[f"BROKER_{name}"] = member.address
        env[f"BROKER_{name}_HTTP_PORT"] = member.http.split(":")[1]
    rig.start(haproxy, "-db", "-f", ROOT / "deploy/haproxy" / config, env=env)
    return front, pair


@pytest.mark.soak
@pytest.mark.parametrize("config", ["haproxy.cfg", "haproxy-grpc.cfg"])
def test_a_rolling_restart_behind_haproxy_fails_no_event(rig, config):
    front, pair = balanced(rig, config)

    def client():
        return rig.client(front, credentials=tls_credentials(rig, token=token("host")))

    def is_in_use(member):
        with client() as newcomer:
            before = member.decisions
            return is_right(newcomer) and member.decisions > before

    for member in pair:
        wait_until(lambda member=member: is_in_use(member))
    with Traffic(client(), client()) as traffic:
        for member in pair:
            member.stop()
            traffic.flow()
            member.start()
            wait_until(lambda member=member: is_in_use(member))


def test_unary_calls_on_one_connection_are_shared_between_the_brokers(rig):
    front, pair = balanced(rig, "haproxy-grpc.cfg")
    tls = grpc.ssl_channel_credentials((rig.dir / "ca.pem").read_bytes())
    payload = json.dumps(tool_call("bad")).encode()
    request = host_pb2.EmitRequest(hook="before_tool_call", payload=payload)
    with grpc.secure_channel(front, tls, [("grpc.enable_http_proxy", 0)]) as channel:
        emit = host_pb2_grpc.HostServiceStub(channel).Emit

        def both_have_decided():
            response = emit(
                request, metadata=bearer(token("host")), wait_for_ready=True, timeout=30
            )
            assert (response.decision.outcome, response.decision.reason) == (
                event_pb2.OUTCOME_BLOCK,
                "no",
            )
            return all(member.decisions for member in pair)

        wait_until(both_have_decided)
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            emit(request, timeout=30)
