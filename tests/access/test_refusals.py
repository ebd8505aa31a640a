"""What a refused call leaves in the broker."""

import psutil

import raw
from hookgate.v1 import host_pb2, host_pb2_grpc


def test_the_payloads_of_invalid_events_are_not_kept(rig):
    broker = psutil.Process(rig.serve().pid)
    request = host_pb2.EmitRequest(hook="before_tool_call", payload=b"x" * (8 << 20))
    before, count = broker.memory_info().rss, 30
    with raw.channel(rig.address) as channel:
        emit = host_pb2_grpc.HostServiceStub(channel).Emit
        for _ in range(count):
            assert emit.future(request, timeout=60).code().name == "INVALID_ARGUMENT"
    assert broker.memory_info().rss - before < count * len(request.payload)
