"""The broker without its sockets: plugins, events, and the frames that connect them."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

from hookgate._protocol import wire
from hookgate.v1 import plugin_pb2
from hookgate_broker.config.model import Config
from hookgate_broker.dispatch.dispatcher import Dispatcher
from hookgate_broker.dispatch.fairness import Fairness, parts
from hookgate_broker.errors import Refusal
from hookgate_broker.journal.journal import Journal
from hookgate_broker.log_throttle import Throttle
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.plugins.registry import Registry
from hookgate_broker.plugins.replica import TICK, Replica
from hookgate_broker.waiting import until

T = TypeVar("T")


class Engine:
    """Joins the registry, the dispatcher and the journal, and owns their background tasks."""

    def __init__(self, config: Config) -> None:
        self.registry = Registry(config)
        self.journal = Journal()
        self.dispatcher = Dispatcher(self.registry, self.journal)
        self.fairness = Fairness()
        self._tasks: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self.journal.close()

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            self.registry.tick()

    async def receive(
        self, pool: Pool, replica: Replica, frame: plugin_pb2.AttachRequest, log: Throttle
    ) -> None:
        """Takes in a frame from a plugin, its registration aside."""
        replica.heard()
        for replies in parts(frame.replies):
            await self.fairness.take(replies)
            pool.receive(replica, replies)
        for lines in parts(frame.logs):
            await self.fairness.take(lines)
            for line in lines:
                known = 0 < line.level <= plugin_pb2.LEVEL_ERROR
                level = 10 * line.level if known else logging.INFO
                log.log(None, level, line.message[: wire.MAX_REASON])
        for warnings in parts(frame.warnings):
            await self.fairness.take(warnings)
            for warning in warnings:
                replica.warnings.add(warning)
        if frame.HasField("pong"):
            was_warming = replica.warming
            replica.pong(frame.pong.stuck)
            if was_warming:
                self.registry.activate(replica)
        if frame.HasField("goodbye") and not replica.said_goodbye:
            replica.said_goodbye = True
            self.registry.drain(replica, self.dispatcher.last_event)
            self.spawn(self.dismiss(replica))

    async def quiesce(self, replica: Replica) -> None:
        """Keeps new events from a replica, and waits for those that may still need it."""
        self.registry.drain(replica, self.dispatcher.last_event)
        if replica.last_event is not None:  # Otherwise its stream had ended already.
            await self.dispatcher.done_with(replica.register.id, replica.last_event)
        # What is left is for observers, whose timeouts are the plugin's to choose.
        deadline = time.monotonic() + self.registry.config.broker.event_timeout
        await until(lambda: not replica.load or replica.ended.done() or time.monotonic() > deadline)

    async def dismiss(self, replica: Replica, refusal: Refusal | None = None) -> None:
        """Ends a replica's stream without failing a call."""
        await self.quiesce(replica)
        self.registry.end(replica, refusal)
