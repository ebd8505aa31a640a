"""Peers that use the stubs alone, rightly and wrongly."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc, plugin_pb2
from raw import NO_OPINION, RawHost, RawPlugin, registration
from rig import tool_call, wait_until

HOOK = "before_tool_call"
PAYLOAD = b'{"toolName": "t", "parameters": {}}'


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([plugin_pb2.AttachRequest(pong={})], "the first frame must have `register`"),
        ([b"\xff\xff\xff"], "not of the type"),
        ([registration(kind=0)], "its kind must be"),
        ([registration(handler="")], "needs a name"),
        ([registration(hook="session_end"), registration()], "`register` twice"),
        ([registration(hook="session_end"), b"\xff\xff\xff"], "not of the type"),
    ],
)
def test_a_plugin_that_breaks_the_protocol_is_told_how_and_harms_nobody(open_rig, frames, message):
    with RawPlugin(open_rig.address) as plugin:
        for frame in frames:
            plugin.send(frame)
        status, text = plugin.ending()
    assert status == "INVALID_ARGUMENT"
    assert message in text
    assert open_rig.client().emit(HOOK, tool_call()).proceed


@pytest.mark.parametrize("reply", [{}, {"verdict": 99}])
def test_a_reply_without_a_known_verdict_is_never_a_pass(open_rig, reply):
    with RawPlugin(open_rig.address, "p") as plugin, ThreadPoolExecutor() as threads:
        decided = threads.submit(open_rig.client().emit, HOOK, tool_call())
        plugin.reply(plugin.call(), **reply)
        assert decided.result().failure == "invalid_reply"


def test_events_that_arrive_together_share_a_frame_and_may_be_answered_singly(open_rig):
    with RawPlugin(open_rig.address, "p") as plugin, RawHost(open_rig.address) as host:
        host.emit(range(10), HOOK, PAYLOAD)
        calls = next(frame.calls for frame in plugin.stream if frame.calls)
        assert len(calls) == 10
        for index, call in reversed(list(enumerate(calls))):
            plugin.reply(call, verdict="VERDICT_BLOCK", reason=str(index))
        assert {r.id: r.decision.reason for r in host.results(10)} == {n: str(n) for n in range(10)}


def test_a_host_can_ask_how_many_of_its_frames_have_been_read(open_rig):
    with RawHost(open_rig.address) as host:
        host.send(host_pb2.EmitStreamRequest())
        host.send(host_pb2.EmitStreamRequest(wants_receipt=True))
        assert next(host.stream).frames_read == 2


def test_events_that_wait_do_not_hold_back_the_frames_behind_them(rig):
    rig.serve("[broker]\ntimeout = 100\nevent_timeout = 100\n[plugins.p]", wait="listening")
    with ThreadPoolExecutor(10) as threads, RawPlugin(rig.address, "p") as plugin:
        gate = rig.client()
        for n in range(10):
            threads.submit(gate.emit, HOOK, tool_call(n=n))
            assert f'"n":{n}'.encode() in plugin.call().event.payload


def test_a_plugins_log_line_cannot_forge_or_style_the_brokers(rig):
    broker = rig.serve()
    with RawPlugin(rig.address, "p") as plugin:
        plugin.send(plugin_pb2.AttachRequest(logs=[{"message": "a\x1b[31m\nforged"}]))
        broker.wait_for("[p] a\\x1b[31m\n    forged")


def test_unary_emit_returns_the_hosts_own_bytes_and_names_bad_input(open_rig):
    with grpc.insecure_channel(open_rig.address) as channel:
        emit = host_pb2_grpc.HostServiceStub(channel).Emit
        decision = emit(host_pb2.EmitRequest(hook=HOOK, payload=PAYLOAD)).decision
        assert (decision.outcome, decision.payload) == (event_pb2.OUTCOME_PASS, PAYLOAD)
        with pytest.raises(grpc.RpcError, match=r"limits\.payload_bytes") as raised:
            emit(host_pb2.EmitRequest(hook=HOOK, payload=b" " * (2**24 + 1)))
        assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_an_oversized_event_leaves_the_stream_alone(rig):
    rig.serve("[limits]\npayload_bytes = 100")
    with RawHost(rig.address) as host:
        assert host.welcome.max_payload_bytes == 100
        host.emit([1], HOOK, PAYLOAD.ljust(101))
        host.emit([2], HOOK, PAYLOAD.ljust(100))
        refused, decided = host.results(2)
    assert "limits.payload_bytes" in refused.error
    assert decided.decision.outcome == event_pb2.OUTCOME_PASS


def test_a_host_that_half_closes_still_gets_its_decisions(open_rig):
    with RawPlugin(open_rig.address, "p") as plugin, RawHost(open_rig.address) as host:
        host.emit([1], HOOK, PAYLOAD)
        host.half_close()
        plugin.reply(plugin.call(), verdict=NO_OPINION)
        assert host.results(1)[0].decision.outcome == event_pb2.OUTCOME_PASS
        assert host.ending() == ("OK", "")


def test_health_follows_readiness_and_reflection_lists_the_services(rig):
    rig.serve("[plugins.p]", wait="listening")
    with grpc.insecure_channel(rig.address) as channel:

        def serving():
            response = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
            return response.status == response.SERVING

        assert not serving()
        with RawPlugin(rig.address, "p"):
            wait_until(serving)
        wait_until(lambda: not serving())
        services = ProtoReflectionDescriptorDatabase(channel).get_services()
        assert {f"hookgate.v1.{name}Service" for name in ("Host", "Plugin", "Admin")} < set(
            services
        )
