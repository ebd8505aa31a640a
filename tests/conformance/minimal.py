"""A whole plugin on the generated stubs alone, with the behaviour that the conformance kit tests.

It does one thing at a time, and exits when the stream ends: the broker starts it again.
"""

import json
import os
import queue
import time
from decimal import Decimal

import grpc

from hookgate.v1 import plugin_pb2 as pb
from hookgate.v1.plugin_pb2_grpc import PluginServiceStub


def to_json(value):
    """Unlike `json.dumps`, it writes a Decimal, with all of its digits."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{to_json(value[key])}" for key in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(to_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def handle(event, settings):
    payload = json.loads(event.payload, parse_float=Decimal)
    if event.hook == "message_received":
        return pb.Reply(verdict=pb.VERDICT_ANSWER, answer=to_json(payload["message"]).encode())
    name, parameters = payload["toolName"], payload["parameters"]
    if name == "block":
        return pb.Reply(verdict=pb.VERDICT_BLOCK, reason=parameters["reason"])
    if name == "ask":
        return pb.Reply(verdict=pb.VERDICT_ASK, reason=parameters["reason"])
    if name == "rewrite":
        parameters["stamp"] = settings["stamp"]
        parameters.pop("drop", None)
        return pb.Reply(verdict=pb.VERDICT_NO_OPINION, payload=to_json(payload).encode())
    if name == "fail":
        raise RuntimeError("told to fail")
    if name == "sleep":
        time.sleep(parameters["ms"] / 1000)
    return pb.Reply(verdict=pb.VERDICT_NO_OPINION)


def serve():
    register = pb.Register(id=os.environ["HOOKGATE_PLUGIN_ID"])
    for hook in ("before_tool_call", "message_received"):
        register.subscriptions.add(hook=hook, handler="handle", kind=pb.KIND_ON)
    outbox = queue.SimpleQueue()
    outbox.put(pb.AttachRequest(register=register))
    options = [("grpc.max_receive_message_length", -1), ("grpc.default_authority", "localhost")]
    stub = PluginServiceStub(grpc.insecure_channel(os.environ["HOOKGATE_ADDRESS"], options))
    metadata = [("authorization", "Bearer " + os.environ["HOOKGATE_TOKEN"])]
    for frame in stub.Attach(iter(outbox.get, None), metadata=metadata):
        if frame.HasField("accepted"):
            settings = json.loads(frame.accepted.settings)
        for call in frame.calls:
            try:
                reply = handle(call.event, settings)
            except Exception as error:
                reply = pb.Reply(error=repr(error))
            reply.id = call.id
            outbox.put(pb.AttachRequest(replies=[reply]))
        if frame.HasField("ping"):
            outbox.put(pb.AttachRequest(pong=pb.Pong()))


serve()
