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


plugin.run()
