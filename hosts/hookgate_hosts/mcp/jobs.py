"""Tasks that run beside whatever started them."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Jobs:
    """Keeps tasks until they end. Unlike a TaskGroup, it belongs to no one coroutine."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def finish(self) -> None:
        """Waits for them all, and for those that start meanwhile."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def fewer_than(self, count: int) -> None:
        while len(self._tasks) >= count:
            await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
