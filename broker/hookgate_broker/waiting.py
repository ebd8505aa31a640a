"""Waiting for a state of affairs, where a few milliseconds do not matter."""

import asyncio
from collections.abc import Callable


async def until(condition: Callable[[], object]) -> None:
    while not condition():
        await asyncio.sleep(0.005)
