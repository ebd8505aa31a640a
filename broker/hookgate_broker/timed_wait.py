"""Waits for an asyncio event, for a limited time."""

import asyncio
import contextlib


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    """Python 3.11's `asyncio.wait_for` loses a cancellation that comes just as the event is set."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
