"""A process that parses large payloads for the broker.

A JSON parser holds Python's global lock from its first byte to its last, so on a thread it would
stop the event loop too. The two processes exchange pickles over a socket that nobody else has.
"""

import asyncio
import gc
import pickle
import socket
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from hookgate._protocol.errors import InvalidEvent
from hookgate._transport import child_python

T = TypeVar("T")

_IDLE_SECONDS = 60.0


class PayloadWorker:
    """Runs one function at a time, so that only one large payload is ever held as objects.

    Its process starts when it is needed. It ends after a minute without work, or when the caller
    that it works for is cancelled.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._process: _Process | None = None
        self._idle_timer: asyncio.TimerHandle | None = None

    async def run(self, function: Callable[..., T], *arguments: object) -> T:
        """Raises the function's InvalidEvent, and another exception for any other failure."""
        async with self._turn:
            if self._idle_timer:
                self._idle_timer.cancel()
            if self._process is None or self._process.has_ended():
                self.stop()
                self._process = _Process()
            try:
                result = await self._process.call(function, arguments)
            except BaseException:
                self.stop()  # Or the next caller would get this one's result.
                raise
            self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self.stop)
        if isinstance(result, Exception):
            raise result
        return cast(T, result)

    def stop(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._process:
            self._process.kill()
            self._process = None


class _Process:
    """One life of the worker's process, and the thread that waits for it."""

    def __init__(self) -> None:
        self._socket, other_end = socket.socketpair()
        self._socket.setblocking(True)  # Whatever default timeout an embedding program has set.
        other_end.setblocking(True)
        with other_end:
            self._child = child_python.start(__name__, other_end.fileno())
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="hookgate-payloads")

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    async def call(self, function: Callable[..., object], arguments: tuple[object, ...]) -> object:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._exchange, (function, arguments))

    def kill(self) -> None:
        self._child.kill()  # This ends an exchange that is under way.
        self._thread.submit(self._clean_up)
        self._thread.shutdown(wait=False)

    def _exchange(self, request: object) -> object:
        _send(self._socket, request)
        return _receive(self._socket)

    def _clean_up(self) -> None:
        self._child.wait()
        self._socket.close()


def _send(connection: socket.socket, value: object) -> None:
    with connection.makefile("wb") as file:
        pickle.dump(value, file)


def _receive(connection: socket.socket) -> Any:
    with connection.makefile("rb") as file:
        return pickle.load(file)


def _result_of(function: Callable[..., object], arguments: tuple[object, ...]) -> object:
    try:
        return function(*arguments)
    except InvalidEvent as error:
        return error
    except Exception:
        return RuntimeError(f"the payload worker failed:\n{traceback.format_exc()}")


def _serve() -> None:
    """The worker's side. It ends when the broker does."""
    connection = socket.socket(fileno=sys.stdin.fileno())
    gc.disable()  # Parsed JSON has no cycles, and looking for them doubles the time to parse it.
    while True:
        try:
            request = _receive(connection)
        except (EOFError, OSError, pickle.UnpicklingError):
            return
        result = _result_of(*request)
        try:
            _send(connection, result)
        except OSError:
            return
        del request, result
        gc.collect(0)  # All that this request has left behind.


if __name__ == "__main__":
    _serve()
