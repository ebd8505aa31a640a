"""A peer that speaks the protocol by hand, to do what the SDK never would."""

import contextlib
import queue

import grpc

from hookgate.v1 import plugin_pb2, plugin_pb2_grpc


def channel(address):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(address, options)


def bearer(token):
    return [("authorization", f"Bearer {token}")] if token else []


@contextlib.contextmanager
def attached(address, id, token, hook="before_tool_call"):
    """Yields a function that sends a frame, and the frames that follow `accepted`."""
    outgoing = queue.SimpleQueue()

    def send(**fields):
        outgoing.put(plugin_pb2.AttachRequest(**fields))

    with channel(address) as opened:
        stub = plugin_pb2_grpc.PluginServiceStub(opened)
        frames = stub.Attach(iter(outgoing.get, None), metadata=bearer(token), timeout=60)
        handler = {"hook": hook, "handler": "check", "kind": plugin_pb2.KIND_GUARD}
        send(register={"id": id, "subscriptions": [handler]})
        try:
            assert next(frames).HasField("accepted")
            yield send, frames
        finally:
            outgoing.put(None)


def ending(stream):
    """Reads a stream to its end, and returns its status."""
    with contextlib.suppress(grpc.RpcError):
        for _ in stream:
            pass
    return stream.code().name
