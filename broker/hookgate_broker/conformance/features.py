"""The checks of optional features. A plugin declares one by a handler with the feature's name."""

from typing import Any

from hookgate._protocol import fast_json
from hookgate.v1 import plugin_pb2
from hookgate_broker.conformance.checklist import Checklist, NotDeclared
from hookgate_broker.conformance.fake_broker import FakeBroker, Fault
from hookgate_broker.conformance.replies import (
    new_call,
    refuse_error,
    reply_to,
    same_json,
    tool_call,
)
from hookgate_broker.conformance.stream import FEATURE_HOOK

CHECKLIST = Checklist()
must = CHECKLIST.must

_NO_OPINION = plugin_pb2.VERDICT_NO_OPINION
_BLOCK = plugin_pb2.VERDICT_BLOCK
_SCOPES = {
    "conversation": plugin_pb2.SCOPE_CONVERSATION,
    "caller": plugin_pb2.SCOPE_CALLER,
    "all": plugin_pb2.SCOPE_ALL,
}
# What a broker of release 0.1.0 cannot serve, with parameters for each feature's handler.
_SINCE_REVISION_1: dict[str, dict[str, Any]] = {
    "caller": {},
    "labels": {"has": "private", "add": "seen"},
    "count": {"name": "emails", "per": 60, "scope": "all"},
    "state": {"from": "a", "to": "b", "scope": "all"},
}


@must
async def rule(broker: FakeBroker) -> None:
    """Names the rule that gave a verdict."""
    call = await _new_call(broker, "rule", {"rule": "mail/no-bcc:2"})
    await broker.send(calls=[call])
    reply = await _verdict(broker, call, _BLOCK)
    _compare("`rule`", "mail/no-bcc:2", reply.rule)


@must
async def notes(broker: FakeBroker) -> None:
    """Leaves notes in order, each with its own call."""
    for texts in ["second 密🙂", "first\nof two lines"], []:
        call = await _new_call(broker, "notes", {"notes": texts})
        await broker.send(calls=[call])
        reply = await _verdict(broker, call, _NO_OPINION)
        _compare("`notes`", texts, list(reply.notes))


@must
async def caller(broker: FakeBroker) -> None:
    """Takes the caller from the event, never from the payload."""
    call = await _new_call(broker, "caller", {})
    call.event.payload = fast_json.encode(tool_call("test") | {"caller": "forged"})
    await broker.send(calls=[call])
    reply = await _verdict(broker, call, _BLOCK)
    _compare("the caller", call.event.caller, reply.reason)


@must
async def labels(broker: FakeBroker) -> None:
    """Reads the labels of each call's conversation, and adds one."""
    for stored, added in (["other", "private"], ["密🙂"]), ([], []):
        call = await _new_call(broker, "labels", {"has": "private", "add": "密🙂"})
        assert broker.stream
        found = plugin_pb2.Labels(names=stored)
        if broker.stream.features()["labels"].reads_labels:
            call.labels.MergeFrom(found)
        await broker.send(calls=[call])
        if not call.HasField("labels"):
            request = await _request(broker, call, "get_labels")
            await _give(broker, request, labels=found)
        reply = await _verdict(broker, call, _NO_OPINION)
        _compare("`add_labels`", added, list(reply.add_labels))


@must
async def count(broker: FakeBroker) -> None:
    """Asks the store to count, and uses the total."""
    for scope, number in _SCOPES.items():
        call = await _new_call(broker, "count", {"name": "密🙂", "per": 0.5, "scope": scope})
        await broker.send(calls=[call])
        request = await _request(broker, call, "count")
        asked = request.count
        _compare("the counter", ("密🙂", 0.5, number), (asked.name, asked.per, asked.scope))
        await _give_total(broker, call, request, 20 + number)


@must
async def state(broker: FakeBroker) -> None:
    """Reads, writes and deletes values, and keeps their JSON exact."""
    for value in b'{"id": 9007199254740993, "text": "\\u5bc6"}', b"null", b"":
        call = await _new_call(broker, "state", {"from": "a", "to": "b", "scope": "caller"})
        await broker.send(calls=[call])
        request = await _request(broker, call, "get_state")
        get = request.get_state
        _compare("the key that it reads", ("a", _SCOPES["caller"]), (get.key, get.scope))
        await _give(broker, request, value=value)
        request = await _request(broker, call, "set_state")
        put = request.set_state
        _compare("the key that it writes", ("b", _SCOPES["caller"]), (put.key, put.scope))
        if not same_json(value, put.value):
            raise Fault(f"the value should be {value!r}, but is {put.value!r:.100}")
        await _give(broker, request)
        await _verdict(broker, call, _NO_OPINION)


@must
async def store_order(broker: FakeBroker) -> None:
    """Gives each result to its own request, in whatever order they come."""
    first = await _new_call(broker, "count", _SINCE_REVISION_1["count"])
    second = await _new_call(broker, "count", _SINCE_REVISION_1["count"])
    assert broker.stream
    await broker.send(calls=[first, second])
    first_request = await _request(broker, first, "count")
    # A plugin that runs one call at a time has not asked for the second yet.
    is_concurrent = bool(broker.stream.requests[second.id])
    if is_concurrent:
        await _give_total(broker, second, await _request(broker, second, "count"), 2)
    await _give_total(broker, first, first_request, 1)
    if not is_concurrent:
        await _give_total(broker, second, await _request(broker, second, "count"), 2)


@must
async def store_error(broker: FakeBroker) -> None:
    """Makes up no total when the store fails, and goes on."""
    failed = await _new_call(broker, "count", _SINCE_REVISION_1["count"])
    assert broker.stream
    await broker.send(calls=[failed])
    await _request(broker, failed, "count")
    await broker.send(cancelled=[failed.id])
    later = await _new_call(broker, "count", _SINCE_REVISION_1["count"])
    await broker.send(calls=[later])
    await _give_total(broker, later, await _request(broker, later, "count"), 1)
    reply = broker.stream.replies.get(failed.id)
    if reply is not None and not reply.error:
        raise Fault("it gave a verdict on a call whose count never came")


@must
async def old_broker(broker: FakeBroker) -> None:
    """Fails a handler that needs what a broker of revision 0 lacks."""
    stream = await broker.attached()
    declared = [name for name in _SINCE_REVISION_1 if name in stream.features()]
    if not declared:
        raise NotDeclared
    await broker.reset()
    stream = await broker.registered()
    stream.revision = 0
    await broker.send(accepted=stream.accepted())
    for name in declared:
        call = await _new_call(broker, name, _SINCE_REVISION_1[name])
        await broker.send(calls=[call])
        reply = await reply_to(broker, call, f"an `error` from its `{name}` handler")
        if not reply.error:
            raise Fault(f"its `{name}` handler gave a verdict, though Accepted.revision was 0")
    await broker.reset()


async def _new_call(
    broker: FakeBroker, feature: str, parameters: dict[str, Any]
) -> plugin_pb2.Call:
    stream = await broker.attached()
    if feature not in stream.features():
        raise NotDeclared
    call = new_call(broker, tool_call("test", **parameters), FEATURE_HOOK)
    call.handler = feature
    return call


async def _request(
    broker: FakeBroker, call: plugin_pb2.Call, operation: str
) -> plugin_pb2.StoreRequest:
    """The call's next request. The plugin must answer a ping while it waits for the result.

    A broker that is three frames ahead sends no result until it hears from the plugin.
    """
    stream = await broker.attached()
    requests = stream.requests[call.id]
    await broker.until(lambda: requests or call.id in stream.replies, f"a `{operation}` request")
    if call.id not in stream.replies:
        stream.pongs.clear()
        await broker.send(ping=plugin_pb2.Ping())
        await broker.until(lambda: stream.pongs, "a pong while it waits for the store")
    if call.id in stream.replies:
        refuse_error(stream.replies[call.id])
        raise Fault(f"it replied before it had the result of a `{operation}` request")
    request = requests.popleft()
    _compare("the request", operation, request.WhichOneof("operation"))
    return request


async def _give(broker: FakeBroker, request: plugin_pb2.StoreRequest, **fields: Any) -> None:
    result = plugin_pb2.StoreResult(id=request.id, call_id=request.call_id, **fields)
    await broker.send(store_results=[result])


async def _give_total(
    broker: FakeBroker, call: plugin_pb2.Call, request: plugin_pb2.StoreRequest, total: int
) -> None:
    await _give(broker, request, total=total)
    reply = await _verdict(broker, call, _BLOCK)
    _compare("the total", str(total), reply.reason)


async def _verdict(
    broker: FakeBroker, call: plugin_pb2.Call, verdict: plugin_pb2.Verdict
) -> plugin_pb2.Reply:
    reply = await reply_to(broker, call)
    refuse_error(reply)
    if reply.verdict != verdict:
        raise Fault(f"its verdict should be {plugin_pb2.Verdict.Name(verdict)}")
    return reply


def _compare(what: str, right: object, found: object) -> None:
    if found != right:
        raise Fault(f"{what} should be {right!r}, but is {found!r:.100}")
