"""An event loop on a thread of its own, for callers that are not asynchronous."""

import asyncio
import functools
import os
import queue
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

_starting = threading.Lock()


@functools.cache
def _background_loop(pid: int) -> asyncio.AbstractEventLoop:
    """There is one loop for the process, since gRPC wakes each of its loops for each message."""
    loop = uvloop.new_event_loop()
    threading.Thread(target=loop.run_forever, name="hookgate-client", daemon=True).start()
    return loop


def _after_fork() -> None:
    """A lock that another thread held at the fork would stay held in the child."""
    global _starting
    _starting = threading.Lock()


os.register_at_fork(after_in_child=_after_fork)


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _background_loop(os.getpid())


def in_background(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(coroutine, _loop())


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine in the background, and returns its result.

    It waits on a queue, since a concurrent Future adds a tenth to an event's time.
    """
    loop = _loop()
    started: list[asyncio.Task[T]] = []
    finished: queue.SimpleQueue[asyncio.Task[T]] = queue.SimpleQueue()

    def start() -> None:
        task = loop.create_task(coroutine)
        started.append(task)
        task.add_done_callback(finished.put)

    loop.call_soon_threadsafe(start)
    try:
        return finished.get().result()
    except BaseException:
        # On Ctrl-C, this frees the event in the broker.
        loop.call_soon_threadsafe(lambda: started[0].cancel())
        raise
