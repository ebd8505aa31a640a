"""What the frames from a plugin mean, and how its stream ends without failing a call."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from hookgate._protocol import wire
from hookgate.v1 import plugin_pb2
from hookgate_broker.dispatch.dispatcher import Dispatcher
from hookgate_broker.dispatch.fairness import Fairness, parts
from hookgate_broker.errors import Refusal
from hookgate_broker.log_throttle import Throttle
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.plugins.registry import Registry
from hookgate_broker.plugins.replica import Replica

_LOG_LEVELS = {
    plugin_pb2.LEVEL_DEBUG: logging.DEBUG,
    plugin_pb2.LEVEL_INFO: logging.INFO,
    plugin_pb2.LEVEL_WARNING: logging.WARNING,
    plugin_pb2.LEVEL_ERROR: logging.ERROR,
}


class PluginStreams:
    """The broker's end of every plugin's stream, whether gRPC or a test's harness carries it."""

    def __init__(
        self,
        registry: Registry,
        dispatcher: Dispatcher,
        fairness: Fairness,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._registry = registry
        self._dispatcher = dispatcher
        self._fairness = fairness
        self._spawn = spawn

    async def receive(
        self, pool: Pool, replica: Replica, frame: plugin_pb2.AttachRequest, log: Throttle
    ) -> None:
        """Takes in everything in a frame, except a registration."""
        replica.heard()
        for requests in parts(frame.store_requests):
            await self._fairness.take_turn(requests)
            self._dispatcher.store_requests.receive(pool, replica, requests)
        for replies in parts(frame.replies):
            await self._fairness.take_turn(replies)
            self._dispatcher.take_results(pool.receive(replica, replies))
        for lines in parts(frame.logs):
            await self._fairness.take_turn(lines)
            for line in lines:
                level = _LOG_LEVELS.get(line.level, logging.INFO)
                log.log(None, level, line.message[: wire.MAX_REASON])
        for warnings in parts(frame.warnings):
            await self._fairness.take_turn(warnings)
            for warning in warnings:
                replica.warnings.add(warning)
        if frame.HasField("pong"):
            was_warming = replica.warming
            replica.pong(frame.pong.stuck)
            if was_warming:
                self._registry.activate(replica)
        if frame.HasField("goodbye") and not replica.said_goodbye:
            replica.said_goodbye = True
            self._registry.drain(replica, self._dispatcher.last_event)
            self._spawn(self.dismiss(replica))

    async def drain(self, replica: Replica) -> None:
        """Keeps new events from a replica, and waits for those that may still need it."""
        self._registry.drain(replica, self._dispatcher.last_event)
        if replica.last_event is not None:  # Otherwise its stream had ended already.
            await self._dispatcher.done_with(replica.register.id, replica.last_event)
        # Only observers' calls are left. A plugin chooses their timeouts, so this wait has a limit.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._registry.config.broker.event_timeout):
                await replica.idle()

    async def dismiss(self, replica: Replica, refusal: Refusal | None = None) -> None:
        """Drains a replica, and then ends its stream."""
        await self.drain(replica)
        self._registry.end(replica, refusal)
