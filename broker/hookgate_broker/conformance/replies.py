"""Makes calls on the test behaviour, and judges replies by the broker's own rules."""

import json
from decimal import Decimal
from typing import Any

from hookgate._protocol import fast_json, wire
from hookgate.v1 import plugin_pb2
from hookgate_broker.chain.handlers import Handler
from hookgate_broker.chain.hooks import BUILT_IN
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.replies import Reply
from hookgate_broker.chain.run import Run
from hookgate_broker.conformance.fake_broker import FakeBroker, Fault
from hookgate_broker.replay.json_diff import MISSING, Difference, differences

_VERDICTS = wire.words(plugin_pb2.Verdict)
_HANDLER = Handler("", "test", "on")


def tool_call(name: str, /, **parameters: object) -> dict[str, Any]:
    return {"toolName": name, "parameters": parameters}


def new_call(
    broker: FakeBroker, payload: dict[str, Any] | bytes, hook: str = "before_tool_call"
) -> plugin_pb2.Call:
    assert broker.stream
    data = payload if isinstance(payload, bytes) else fast_json.encode(payload)
    # Far longer than we wait, so that no call expires unless a check means it to.
    return broker.stream.call(hook, data, wire.milliseconds(broker.timeout + 60))


async def reply_to(
    broker: FakeBroker, call: plugin_pb2.Call, what: str = "a reply"
) -> plugin_pb2.Reply:
    assert broker.stream
    replies = broker.stream.replies
    await broker.until(lambda: call.id in replies, what)
    return replies[call.id]


async def try_call(
    broker: FakeBroker, payload: dict[str, Any] | bytes, hook: str = "before_tool_call"
) -> None:
    """Sends one call, and raises Fault unless the reply is that of the test behaviour."""
    await broker.attached()
    call = new_call(broker, payload, hook)
    await broker.send(calls=[call])
    await expect(broker, call)


async def expect(broker: FakeBroker, call: plugin_pb2.Call, what: str = "a reply") -> None:
    assert broker.stream
    reply = await reply_to(broker, call, what)
    seen = call.event.payload
    wanted = _behaviour(call.event.hook, _exact(seen), broker.stream.stamp)
    refuse_error(reply)
    run = Run(BUILT_IN[call.event.hook], ((_HANDLER,),), seen, Limits())
    [(_, step)] = run.advance()
    said = Reply(_VERDICTS.get(reply.verdict), reply.reason, reply.payload, reply.answer)
    failed = run.take(_HANDLER, step, seen, said)
    if failed:
        raise Fault(f"it {failed.why}" + (f" ({failed.detail})" if failed.detail else ""))
    got = {
        "verdict": said.verdict,
        "reason": step.reason if said.verdict != "answer" else "",
        "payload": _exact(reply.payload or seen),
        "answer": _exact(reply.answer) if said.verdict == "answer" else None,
    }
    difference = next(differences(wanted, got, ""), None)
    if difference:
        raise Fault(_describe(difference))


def refuse_error(reply: plugin_pb2.Reply) -> None:
    if reply.error:
        raise Fault(f"it replied with an error: {reply.error.strip()[-300:]}")


def same_json(right: bytes, found: bytes) -> bool:
    """Whether both are one JSON value, however it is spelled, or both are empty."""
    try:
        return not any(differences(_exact(right), _exact(found), ""))
    except ValueError:
        return right == found


def _describe(difference: Difference) -> str:
    path, right, wrong = difference
    if wrong is MISSING:
        return f"{path:.200} is missing"
    if right is MISSING:
        return f"{path:.200} should not be there"
    return f"{path:.200} should be {_show(right)}, but is {_show(wrong)}"


def _exact(data: bytes) -> Any:
    """JSON with no number rounded. Two spellings of one number are still equal."""
    return json.loads(data, parse_float=Decimal)


def _behaviour(hook: str, payload: dict[str, Any], stamp: str) -> dict[str, Any]:
    """What docs/protocol.md asks of the plugin under test."""
    wanted = {"verdict": "no_opinion", "reason": "", "payload": payload, "answer": None}
    if hook == "message_received":
        return wanted | {"verdict": "answer", "answer": payload["message"]}
    name = payload["toolName"]
    parameters = payload["parameters"]
    if name in ("block", "ask"):
        return wanted | {"verdict": name, "reason": parameters["reason"]}
    if name == "rewrite":
        parameters["stamp"] = stamp
        parameters.pop("drop", None)
    return wanted


def _show(value: Any) -> str:
    text = str(value) if isinstance(value, Decimal) else fast_json.encode(value).decode()
    return text if len(text) <= 80 else f"{text[:60]}... ({len(text):,} characters)"
