"""The plugins under chaos, by id. SIGUSR1 makes one misbehave for a moment."""

import asyncio
import json
import os
import random
import signal
import time

import grpc
from store_judge import LIMIT

from hookgate import Plugin, ask, block
from hookgate.v1 import plugin_pb2, plugin_pb2_grpc

HOOK = "before_tool_call"
name = os.environ["HOOKGATE_PLUGIN_ID"]
plugin = Plugin(name)
until = 0.0
one_at_a_time = asyncio.Lock()


def misbehave(*_):
    global until
    until = time.monotonic() + 0.5


async def dawdle():
    if time.monotonic() < until:
        await asyncio.sleep(random.uniform(0, 1))


def leave_note(event, saw=None):
    event.note(json.dumps({"n": event.parameters["n"], "saw": saw}))


async def guard(event):
    await dawdle()
    parameters = event.parameters
    rule = f"rule-{parameters['n']}"
    if "noted" in parameters:
        leave_note(event)
    if parameters["case"] == "bad" or "evil" in parameters:
        return block(parameters["n"], rule=rule)
    return ask(parameters["n"], rule=rule) if parameters["case"] == "risky" else None


async def rewriter(event):
    await dawdle()
    event.parameters.setdefault("stamps", []).append(event.parameters["n"])
    if event.parameters["case"] == "smuggled":
        event.parameters["evil"] = True
    if "noted" in event.parameters:
        leave_note(event)


async def count(event):
    total = await event.count_async("events", per=3600)
    await dawdle()
    leave_note(event, total)
    return block(event.parameters["n"], rule="limit") if total > LIMIT else None


async def mark(event):
    event.add_label(str(event.parameters["n"]))
    await event.state.set_async("marked", event.parameters["n"])
    await dawdle()
    leave_note(event)


def recall(event):
    leave_note(event, {"labels": sorted(event.labels), "state": event.state.get("marked")})


async def scarce(event):
    """It answers 100 events a second at most."""
    async with one_at_a_time:
        await asyncio.sleep(0.01)
    return block(event.parameters["n"]) if event.parameters["case"] == "costly" else None


def optional(event, decision=None):
    if time.monotonic() < until:
        time.sleep(random.uniform(0, 1))


def replies(call):
    """The right reply, or else a wrong one that a broker must not take for it."""
    parameters = json.loads(call.event.payload)["parameters"]
    passing = {"id": call.id, "verdict": "VERDICT_NO_OPINION"}
    right = passing
    if parameters["case"] == "raw":
        right = {"id": call.id, "verdict": "VERDICT_BLOCK", "reason": str(parameters["n"])}
    if time.monotonic() >= until:
        return [right]
    return random.choice(
        [
            [right, passing],
            [{"id": call.id}],
            [{"id": call.id, "verdict": 77}],
            [passing | {"id": call.id + 10**9}],
            [passing | {"payload": os.urandom(20)}],
            [passing | {"payload": b'{"toolName":"other","parameters":{}}'}],
            [passing | {"error": "\x1b" * 10_000}],
        ]
    )


async def raw():
    """On the stubs alone. It exits when its stream ends."""
    subscription = {"hook": HOOK, "handler": "raw", "kind": "KIND_GUARD", "priority": 5}
    metadata = [("authorization", f"Bearer {os.environ['HOOKGATE_TOKEN']}")]
    async with grpc.aio.insecure_channel(os.environ["HOOKGATE_ADDRESS"]) as channel:
        stream = plugin_pb2_grpc.PluginServiceStub(channel).Attach(metadata=metadata)
        register = {"id": name, "subscriptions": [subscription]}
        await stream.write(plugin_pb2.AttachRequest(register=register))
        async for frame in stream:
            answer = {"replies": [reply for call in frame.calls for reply in replies(call)]}
            if frame.HasField("ping"):
                answer["pong"] = {}
            if time.monotonic() < until and random.random() < 0.02:
                answer["register"] = register
            await stream.write(plugin_pb2.AttachRequest(**answer))


signal.signal(signal.SIGUSR1, misbehave)
if name == "raw":
    asyncio.run(raw())
elif name == "guard":
    plugin.guard(HOOK, priority=20)(guard)
elif name == "rewriter":
    plugin.on(HOOK, priority=10)(rewriter)
elif name == "memory":
    for handler in count, mark, recall:
        plugin.guard(HOOK, priority=25, match=handler.__name__)(handler)
elif name == "scarce":
    plugin.guard(HOOK, priority=30, match="scarce")(scarce)
else:
    plugin.on(HOOK, match="optional")(optional)
    plugin.observe(HOOK, match="optional")(optional)
if name != "raw":
    plugin.run()
