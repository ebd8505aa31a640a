"""The plugin under load: it has no opinion. Arguments: the kind of handler, and how many miss."""

import asyncio
import os
import sys

from hookgate import Plugin, Verdict, ask
from hookgate.events import Event

plugin = Plugin(os.environ["HOOKGATE_PLUGIN_ID"])
kind, misses = sys.argv[1], int(sys.argv[2])


async def async_handler(event: Event) -> None:
    pass


def def_handler(event: Event) -> None:
    pass


async def sleeping_guard(event: Event) -> None:
    await asyncio.sleep(0.02)


async def counting_guard(event: Event) -> None:
    if "private" in event.labels or await event.count_async("calls", per=3600) < 1:
        raise AssertionError("the store gave a wrong answer")


async def asking_guard(event: Event) -> Verdict:
    return ask("a refund needs approval", rule="refund")


if kind == "asking-guard":
    plugin.guard("before_tool_call", match="refund")(asking_guard)
elif kind == "sleeping-guard":
    plugin.guard("before_tool_call")(sleeping_guard)
elif kind == "guard":
    plugin.guard("before_tool_call")(async_handler)
elif kind == "counting-guard":
    plugin.guard("before_tool_call")(counting_guard)
elif kind == "other-hook":
    plugin.register_hook("message_sending", async_handler)
else:
    plugin.register_hook("before_tool_call", def_handler if kind == "def" else async_handler)
for index in range(misses):
    plugin.register_hook("before_tool_call", async_handler, match=f"other_{index}_*")
plugin.run()
