"""Has the worker read large payloads and replies, while the broker goes on with other events.

An event waits for the worker as it waits for a call: it counts as in flight, and its deadline
holds. If the worker fails or is too late, the broker refuses the event, whatever `on_failure`
says. A reply that nobody has read may hold an objection.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from hookgate._protocol.errors import InvalidEvent
from hookgate_broker.chain.payload import is_slow_to_parse
from hookgate_broker.chain.replies import Checked, Failed, Reply
from hookgate_broker.dispatch import reading
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.dispatch.payload_worker import PayloadWorker
from hookgate_broker.dispatch.warm_heap import WarmHeap
from hookgate_broker.plugins.call import Call
from hookgate_hosts.tools.describe import Tools

T = TypeVar("T")

_log = logging.getLogger("hookgate")

HUGE_BYTES = 4 << 20  # From here on, a call holds up its plugin's stream for 10 ms or more.
_PAUSE_SECONDS_PER_BYTE = 0.001 / (1 << 20)

_TOO_LATE = Failed("timeout", "the event's time ran out while the broker read a large payload")
_BROKEN = Failed("error", "the broker could not read a large payload")


def is_slow_to_check(call: Call, reply: Reply) -> bool:
    if reply.answer and is_slow_to_parse(reply.answer):
        return True
    if not reply.payload:
        return False
    return is_slow_to_parse(reply.payload) or is_slow_to_parse(call.payload)


def own_tools(flight: Flight) -> Tools:
    """For use off the event loop, which goes on noting unknown names in the snapshot's `tools`."""
    return Tools(flight.snapshot.config.tools)


class LargePayloads:
    """The work that waits for the worker. `then` is not called if `cancel` comes first."""

    def __init__(self) -> None:
        self._worker = PayloadWorker()
        self._heap = WarmHeap()
        self._tasks: set[asyncio.Task[None]] = set()
        self._shadow_bytes = 0  # Of shadows' replies. No limit on events in flight covers those.

    def read_event(self, flight: Flight, then: Callable[[Flight], None]) -> None:
        """Afterwards the event is read, invalid or refused."""
        flight.tasks += (self._spawn(self._read_event(flight, then)),)

    def check_reply(
        self,
        flight: Flight,
        call: Call,
        reply: Reply,
        then: Callable[[Call, Checked | Failed], None],
    ) -> None:
        if not call.handler.shadow:
            flight.tasks += (self._spawn(self._check_reply(flight, call, reply, then)),)
            return
        size = len(call.payload) + len(reply.payload) + len(reply.answer)
        if self._shadow_bytes >= call.quota.max_size:
            then(call, call.quota.full)
            return

        def release(_: object) -> None:
            self._shadow_bytes -= size

        self._shadow_bytes += size
        self._spawn(self._check_reply(flight, call, reply, then)).add_done_callback(release)

    def give_way(self, flight: Flight, then: Callable[[], None]) -> None:
        """Pauses a huge event between two stages, so that the events behind it can pass.

        They have waited for it on one plugin's stream, and would otherwise do so on every other.
        """

        async def pause() -> None:
            await asyncio.sleep(len(flight.run.payload) * _PAUSE_SECONDS_PER_BYTE)
            then()

        flight.tasks += (self._spawn(pause()),)

    async def run(self, function: Callable[..., T], *arguments: object) -> T:
        """Calls a function of `reading`: in the worker for a large payload, or else on a thread."""
        payloads = [argument for argument in arguments if isinstance(argument, bytes)]
        if any(map(is_slow_to_parse, payloads)):
            return await self._worker.run(function, *arguments)
        return await asyncio.to_thread(function, *arguments)

    def cancel(self, flight: Flight) -> None:
        for task in flight.tasks:
            task.cancel()
        flight.tasks = ()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._worker.stop()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._heap.keep()
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _read_event(self, flight: Flight, then: Callable[[Flight], None]) -> None:
        run = flight.run
        arguments = run.hook, run.original, flight.snapshot.config.limits, own_tools(flight)
        try:
            result = await self._in_time(flight, reading.read_event_apart, *arguments)
        except InvalidEvent as error:
            flight.invalid = str(error)
        else:
            if isinstance(result, Failed):
                run.refuse(result.failure, result.why)
            else:
                facts, described, unknown_tools = result
                flight.event.MergeFrom(described)
                flight.learn(facts)
                for name in unknown_tools:
                    flight.snapshot.tools.note_unknown(name)
        then(flight)

    async def _check_reply(
        self,
        flight: Flight,
        call: Call,
        reply: Reply,
        then: Callable[[Call, Checked | Failed], None],
    ) -> None:
        snapshot = flight.snapshot
        arguments = flight.run.hook, call.handler, call.payload, reply, snapshot.config.limits
        result = await self._in_time(flight, reading.check_reply, *arguments, own_tools(flight))
        if (result is _TOO_LATE or result is _BROKEN) and not call.handler.shadow:
            flight.run.refuse(result.failure, result.why)
        then(call, result)

    async def _in_time(
        self, flight: Flight, function: Callable[..., T], *arguments: object
    ) -> T | Failed:
        try:
            async with asyncio.timeout(flight.deadline - time.monotonic()):
                return await self._worker.run(function, *arguments)
        except InvalidEvent:
            raise
        except TimeoutError:
            return _TOO_LATE
        except Exception as error:
            _log.error("could not read a large payload of event %s: %r", flight.event.id, error)
            return _BROKEN
