"""A whole plugin on the generated stubs alone, with the behaviour that the conformance kit tests.

It does one thing at a time, and exits when the stream ends: the broker starts it again.
A handler that uses the store is a generator, so the loop goes on while it waits for a result.
"""

import json
import os
import queue
import time
from decimal import Decimal

import grpc

from hookgate.v1 import plugin_pb2 as pb
from hookgate.v1.plugin_pb2_grpc import PluginServiceStub

FEATURES = ["rule", "notes", "caller", "labels", "count", "state"]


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


def optional_feature(call, revision):
    """Yields each request to the store, and is sent its result. Returns the reply."""
    given = json.loads(call.event.payload)["parameters"]
    if call.handler == "rule":
        return pb.Reply(verdict="VERDICT_BLOCK", rule=given["rule"])
    if call.handler == "notes":
        return pb.Reply(verdict="VERDICT_NO_OPINION", notes=given["notes"])
    if revision < 1:
        raise RuntimeError("the broker is too old")
    if call.handler == "caller":
        return pb.Reply(verdict="VERDICT_BLOCK", reason=call.event.caller)
    if call.handler == "labels":
        result = yield pb.StoreRequest(get_labels=pb.GetLabels())
        added = [given["add"]] if given["has"] in result.labels.names else []
        return pb.Reply(verdict="VERDICT_NO_OPINION", add_labels=added)
    scope = "SCOPE_" + given["scope"].upper()
    if call.handler == "count":
        count = pb.Count(name=given["name"], per=given["per"], scope=scope)
        result = yield pb.StoreRequest(count=count)
        return pb.Reply(verdict="VERDICT_BLOCK", reason=str(result.total))
    result = yield pb.StoreRequest(get_state=pb.GetState(key=given["from"], scope=scope))
    yield pb.StoreRequest(set_state=pb.SetState(key=given["to"], scope=scope, value=result.value))
    return pb.Reply(verdict="VERDICT_NO_OPINION")


def start(call, accepted):
    if call.event.hook == "after_tool_call":
        return (yield from optional_feature(call, accepted.revision))
    return handle(call.event, json.loads(accepted.settings))


def serve():
    register = pb.Register(id=os.environ["HOOKGATE_PLUGIN_ID"])
    for hook in ("before_tool_call", "message_received"):
        register.subscriptions.add(hook=hook, handler="handle", kind=pb.KIND_ON)
    for feature in FEATURES:
        register.subscriptions.add(hook="after_tool_call", handler=feature, kind="KIND_ON")
    outbox = queue.SimpleQueue()
    waiting = {}  # The handlers that wait for the store, by their call's id.

    def resume(call_id, handler, result=None):
        """Runs a handler up to its next request, or to its reply."""
        try:
            request = handler.send(result)
        except StopIteration as finished:
            reply = finished.value
        except Exception as error:
            reply = pb.Reply(error=repr(error))
        else:
            request.call_id = call_id  # A call has one request at a time, so that needs no id.
            waiting[call_id] = handler
            outbox.put(pb.AttachRequest(store_requests=[request]))
            return
        reply.id = call_id
        outbox.put(pb.AttachRequest(replies=[reply]))

    outbox.put(pb.AttachRequest(register=register))
    options = [("grpc.max_receive_message_length", -1), ("grpc.default_authority", "localhost")]
    stub = PluginServiceStub(grpc.insecure_channel(os.environ["HOOKGATE_ADDRESS"], options))
    metadata = [("authorization", "Bearer " + os.environ["HOOKGATE_TOKEN"])]
    for frame in stub.Attach(iter(outbox.get, None), metadata=metadata):
        if frame.HasField("accepted"):
            accepted = frame.accepted
        for call in frame.calls:
            resume(call.id, start(call, accepted))
        for result in frame.store_results:
            resume(result.call_id, waiting.pop(result.call_id), result)
        for call_id in frame.cancelled:
            waiting.pop(call_id, None)
        if frame.HasField("ping"):
            outbox.put(pb.AttachRequest(pong=pb.Pong()))


serve()
