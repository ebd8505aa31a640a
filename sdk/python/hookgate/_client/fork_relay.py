"""Emits events for a process that was forked after its parent started gRPC.

gRPC cannot run in such a child: its threads are gone, and its asyncio layer cannot be started
again. So the child starts one fresh Python process, the relay, which runs real clients for it.
Every kind of address, TLS and failover then work as they do anywhere else.

The relay is `python -m hookgate._client.fork_relay_main`. It ends when the child does.
"""

import asyncio
import contextlib
import itertools
import multiprocessing
import os
import queue
import threading
from concurrent.futures import Future, InvalidStateError
from typing import NamedTuple

from hookgate._client.fail_open import FAIL_OPEN_HOOKS, pass_outage
from hookgate._client.stream import unavailable
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.errors import InvalidEvent
from hookgate._transport import child_python
from hookgate.v1 import event_pb2

_MAIN = "hookgate._client.fork_relay_main"
_GRACE = 0.25  # For the relay's own decision to arrive, which says what was slow.


class Emit(NamedTuple):
    """An event. `deadline` is on the monotonic clock."""

    hook: str
    payload: bytes
    traceparent: str
    deadline: float | None
    probe: bool
    opens_approval: bool


class Wait(NamedTuple):
    """A wait for the approval of a serialized decision."""

    decision: bytes
    seconds: float
    timeout: float | None
    traceparent: str


class Report(NamedTuple):
    """A serialized ReportAnswerRequest. Its reply is an empty decision."""

    request: bytes


class Job(NamedTuple):
    """Work for the relay, with the settings of its client."""

    brokers: tuple[str, ...]
    connect_timeout: float
    credentials: Credentials
    work: Emit | Wait | Report


class _Ended:
    """The relay's process has ended, so an event will get no reply."""


class Relay:
    """The child's end of the pipe to its relay. It serves any thread and any event loop.

    It sends (number, Job), or (number, None) to cancel an event, and receives (number, reply).
    A reply is a serialized decision, or an InvalidEvent. `_Ended` stands for one that never came.
    """

    def __init__(self) -> None:
        self.alive = True
        self.pipe, other_end = multiprocessing.Pipe()
        with other_end:
            self._process = child_python.start(_MAIN, other_end.fileno())
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[bytes | InvalidEvent | _Ended]] = {}
        self._outgoing: queue.SimpleQueue[tuple[int, Job | None] | None] = queue.SimpleQueue()
        for work in (self._write, self._read):
            threading.Thread(target=work, name="hookgate-relay", daemon=True).start()

    async def send(self, job: Job, timeout: float | None) -> event_pb2.Decision:
        number = next(self._numbers)
        future = self._waiting[number] = Future()
        self._outgoing.put((number, job))
        if not self.alive:
            self._fail_all()
        try:
            reply = await asyncio.wait_for(
                asyncio.wrap_future(future), timeout and timeout + _GRACE
            )
        except TimeoutError:
            return _outage(job, "no decision came in time")
        finally:
            if self._waiting.pop(number, None):
                self._outgoing.put((number, None))
        if isinstance(reply, InvalidEvent):
            raise reply
        if isinstance(reply, _Ended):
            return _outage(job, "the relay of this forked process has ended")
        return event_pb2.Decision.FromString(reply)

    def _write(self) -> None:
        with contextlib.suppress(OSError):  # The reader finds that the relay has gone.
            for message in iter(self._outgoing.get, None):
                self.pipe.send(message)

    def _read(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                self._resolve(*self.pipe.recv())
        self.alive = False
        self._outgoing.put(None)
        self._fail_all()
        self._process.wait()

    def _resolve(self, number: int, reply: bytes | InvalidEvent | _Ended) -> None:
        future = self._waiting.pop(number, None)
        if future:
            with contextlib.suppress(InvalidStateError):  # It has just been cancelled.
                future.set_result(reply)

    def _fail_all(self) -> None:
        for number in list(self._waiting):
            self._resolve(number, _Ended())


_relay: Relay | None = None
_starting = threading.Lock()


async def send(
    brokers: tuple[str, ...],
    connect_timeout: float,
    credentials: Credentials,
    work: Emit | Wait | Report,
    timeout: float | None = None,
) -> event_pb2.Decision:
    global _relay
    job = Job(brokers, connect_timeout, credentials, work)
    with _starting:
        if _relay is None or not _relay.alive:
            try:
                _relay = Relay()
            except OSError as error:
                return _outage(job, f"this forked process cannot start its relay: {error}")
        relay = _relay
    return await relay.send(job, timeout)


def _outage(job: Job, why: str) -> event_pb2.Decision:
    """The decision when the relay gives none. Only the relay knows what a broker has announced."""
    decision = unavailable(why)
    event = job.work
    if isinstance(event, Emit) and event.hook in FAIL_OPEN_HOOKS:
        pass_outage(decision, event.hook, event.payload, announced=None)
    return decision


def _leave_to_parent() -> None:
    global _relay, _starting
    _starting = threading.Lock()  # One that was held at the fork would stay held.
    if _relay is not None:
        _relay.pipe.close()
        _relay = None


os.register_at_fork(after_in_child=_leave_to_parent)
