"""The behaviour that the conformance kit tests, on the Python SDK."""

import asyncio
import os

from hookgate import Plugin, answer, ask, block

plugin = Plugin(os.environ["HOOKGATE_PLUGIN_ID"])


@plugin.on("before_tool_call")
async def obey(event):
    match event.tool_name:
        case "block":
            return block(event.parameters["reason"])
        case "ask":
            return ask(event.parameters["reason"])
        case "rewrite":
            event.parameters["stamp"] = plugin.settings["stamp"]
            event.parameters.pop("drop", None)
        case "fail":
            raise RuntimeError("told to fail")
        case "sleep":
            await asyncio.sleep(event.parameters["ms"] / 1000)
    return None


@plugin.on("message_received")
def echo(event):
    return answer(event.message.payload)


@plugin.on("after_tool_call")
def rule(event):
    return block("", rule=event.parameters["rule"])


@plugin.on("after_tool_call")
def notes(event):
    for text in event.parameters["notes"]:
        event.note(text)


@plugin.on("after_tool_call")
def caller(event):
    return block(event.caller)


@plugin.on("after_tool_call")
def labels(event):
    if event.parameters["has"] in event.labels:
        event.add_label(event.parameters["add"])


@plugin.on("after_tool_call")
async def count(event):
    return block(str(await event.count_async(**event.parameters)))


@plugin.on("after_tool_call")
def state(event):
    scope = event.parameters["scope"]
    absent = object()
    value = event.state.get(event.parameters["from"], absent, scope=scope)
    if value is absent:
        event.state.delete(event.parameters["to"], scope=scope)
    else:
        event.state.set(event.parameters["to"], value, scope=scope)


plugin.run()
