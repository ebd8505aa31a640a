"""A guard of limited capacity, with no opinion. The argument is the kind of handler."""

import asyncio
import sys
import time

from hookgate import Plugin
from hookgate.events import Event

plugin = Plugin("p")
slots = asyncio.Semaphore(10)


def compute() -> None:
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass


def def_waits(event: Event) -> None:
    time.sleep(1)


def def_computes(event: Event) -> None:
    compute()


async def async_waits(event: Event) -> None:
    async with slots:
        await asyncio.sleep(0.1)


async def async_computes(event: Event) -> None:
    compute()


plugin.guard("before_tool_call")(globals()[sys.argv[1]])
plugin.run()
