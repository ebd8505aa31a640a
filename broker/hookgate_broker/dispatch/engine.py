"""The broker without its sockets and processes."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from hookgate_broker.approvals.inbox import Inbox
from hookgate_broker.config.model import Config
from hookgate_broker.dispatch.announcements import Announcements
from hookgate_broker.dispatch.dispatcher import Dispatcher
from hookgate_broker.dispatch.fairness import Fairness
from hookgate_broker.dispatch.plugin_streams import PluginStreams
from hookgate_broker.dispatch.waiting import Waiting
from hookgate_broker.journal.journal import Journal
from hookgate_broker.plugins.registry import Registry
from hookgate_broker.plugins.replica import TICK
from hookgate_broker.store.store import Store

T = TypeVar("T")


class Engine:
    """The parts that together decide events, and the owner of their background tasks."""

    def __init__(self, config: Config, store: Store) -> None:
        self.store = store
        self.registry = Registry(config)
        self.journal = Journal()
        self.approvals = Inbox(store, self.journal, lambda: self.registry.config)
        self.dispatcher = Dispatcher(self.registry, self.journal, store, self.approvals)
        self.waiting = Waiting(self.approvals, self.dispatcher, self.registry)
        self.approvals.on_change = Announcements(
            self.dispatcher, self.registry, self.spawn
        ).announce
        self.fairness = Fairness()
        self.plugin_streams = PluginStreams(
            self.registry, self.dispatcher, self.fairness, self.spawn
        )
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Starts a task that lives until it ends or the engine closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        await self.dispatcher.ledgers.idle()
        await self.approvals.idle()
        await self.dispatcher.large_payloads.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.journal.close()

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            self.registry.tick()
