"""Peers written straight on the stubs, which can break the protocol as no SDK would."""

import queue

import grpc

from hookgate.v1 import host_pb2, plugin_pb2

NO_OPINION = plugin_pb2.VERDICT_NO_OPINION


def channel(address):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(address, options)


def bearer(token):
    return [("authorization", f"Bearer {token}")] if token else []


def ending(stream):
    """Reads to the end, and returns the status's name and text."""
    try:
        list(stream)
    except grpc.RpcError as error:
        return error.code().name, error.details()
    return "OK", ""


class Stream:
    def __init__(self, address, method, response, token=None):
        self._channel = channel(address)
        self._frames = queue.SimpleQueue()
        call = self._channel.stream_stream(method, response_deserializer=response.FromString)
        self.stream = call(iter(self._frames.get, None), metadata=bearer(token), timeout=100)

    def send(self, frame):
        self._frames.put(frame if isinstance(frame, bytes) else frame.SerializeToString())

    def ending(self):
        return ending(self.stream)

    def half_close(self):
        self._frames.put(None)

    def close(self):
        self.half_close()
        self._channel.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def registration(id="raw", version="", **subscription):
    fields = {"hook": "before_tool_call", "handler": "h", "kind": plugin_pb2.KIND_ON}
    register = {"id": id, "version": version, "subscriptions": [fields | subscription]}
    return plugin_pb2.AttachRequest(register=register)


class RawPlugin(Stream):
    def __init__(self, address, id=None, token=None, **subscription):
        method = "/hookgate.v1.PluginService/Attach"
        super().__init__(address, method, plugin_pb2.AttachResponse, token)
        self._calls = []
        self.cancelled = []
        if id:
            self.send(registration(id, **subscription))
            assert next(self.stream).HasField("accepted")

    def read(self):
        frame = next(self.stream)
        self._calls += frame.calls
        self.cancelled += frame.cancelled
        if frame.HasField("ping"):
            self.send(plugin_pb2.AttachRequest(pong={}))

    def call(self):
        while not self._calls:
            self.read()
        return self._calls.pop(0)

    def reply(self, call, **fields):
        self.send(plugin_pb2.AttachRequest(replies=[{"id": call.id, **fields}]))


class RawHost(Stream):
    def __init__(self, address, token=None):
        method = "/hookgate.v1.HostService/EmitStream"
        super().__init__(address, method, host_pb2.EmitStreamResponse, token)
        self.welcome = next(self.stream).welcome

    def emit(self, ids, hook, payload):
        events = [{"id": id, "hook": hook, "payload": payload} for id in ids]
        self.send(host_pb2.EmitStreamRequest(events=events))

    def results(self, count):
        results = []
        while len(results) < count:
            results += next(self.stream).results
        return results
