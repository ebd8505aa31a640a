"""Chooses a broker for a host: one that is ready, or else one that answers."""

import asyncio
import random
import time
from functools import partial

from hookgate._client.stream import BrokerStream
from hookgate._protocol.address import Address
from hookgate._protocol.credentials import Credentials
from hookgate._transport import channel

# How long a broker or a name server may take, before the next one is tried in parallel.
_HEAD_START_SECONDS = 0.25
_RETRY_SECONDS = 0.1
_RESOLVE_SECONDS = 1
_MAX_ATTEMPTS = 3  # At once, to one broker.
_TIMED_OUT = "no answer in time"
_random = random.SystemRandom()  # The shared generator may be one that the host has seeded.

Dialled = dict[BrokerStream, float]  # The streams of one search, and when each was dialled.


class Failover:
    """Searches a host's addresses for a broker to use. One `find` runs at a time.

    It dials the brokers in order, and gives each a short head start on the next. The first that
    is ready wins. If none is ready, one that answers is used. The search gives up after
    `wanted_until`, which the client moves forward for as long as events wait.

    It owns every stream that it opens, until that stream ends.
    """

    def __init__(
        self, addresses: list[Address], credentials: Credentials, connect_timeout: float
    ) -> None:
        self.wanted_until = 0.0
        self._addresses = addresses
        self._credentials = credentials
        self._connect_timeout = connect_timeout
        self._streams: set[BrokerStream] = set()
        self._lookups: dict[Address, asyncio.Task[None]] = {}
        self._records: dict[Address, list[channel.Target]] = {}
        self._errors: dict[Address, str] = {}

    @property
    def errors(self) -> str:
        """Why each address gave no broker in the last search."""
        return "; ".join(f"{one}: {self._errors.get(one, _TIMED_OUT)}" for one in self._addresses)

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        return [*(stream.task for stream in self._streams), *self._lookups.values()]

    async def find(self, last: BrokerStream | None) -> BrokerStream | None:
        """Returns the stream to use in place of `last`, which may be `last` itself."""
        self._errors.clear()
        dialled: Dialled = {}
        best = None
        try:
            best = await self._race(last, dialled)
        finally:
            for stream in (*dialled, last):
                if stream and stream is not best and (stream.open or not stream.welcomed.done()):
                    stream.drain()
        return best or last

    async def _race(self, last: BrokerStream | None, dialled: Dialled) -> BrokerStream | None:
        settle_at = time.monotonic() + self._connect_timeout / 2
        resolve_at = 0.0
        while True:
            if time.monotonic() >= resolve_at:
                await self._resolve()
                resolve_at = time.monotonic() + _RESOLVE_SECONDS
            targets = self._targets(last)
            for target in targets:
                if not (_ready(dialled) or self._is_dialled(target, dialled)):
                    _make_room(target, dialled)
                    dialled[self._dial(target)] = time.monotonic()
                    await _next_answer(dialled, _HEAD_START_SECONDS)
            reached = [stream for stream in (last, *dialled) if stream and stream.open]
            if reached:
                best = max(reached, key=lambda stream: stream.ready)
                if best.ready or not _unanswered(dialled) or time.monotonic() > settle_at:
                    return best
            elif time.monotonic() > self.wanted_until:
                return None
            for stream in [stream for stream in dialled if stream.task.done()]:
                del dialled[stream]
            # If every broker is being dialled, frequent polling would only slow the handshakes.
            waiting = targets and all(self._is_dialled(target, dialled) for target in targets)
            pause = _RESOLVE_SECONDS if waiting and not reached else _RETRY_SECONDS
            await _next_answer(dialled, pause * _random.uniform(0.5, 1))

    def _is_dialled(self, target: channel.Target, dialled: Dialled) -> bool:
        """Whether it has a stream. After `connect_timeout`, it is dialled again in parallel."""
        recently = time.monotonic() - self._connect_timeout
        for stream, dialled_at in dialled.items():
            is_connecting = dialled_at > recently and not stream.welcomed.done()
            if stream.target == target and (stream.open or is_connecting):
                return True
        return False

    def _dial(self, target: channel.Target) -> BrokerStream:
        stream = BrokerStream(target, self._credentials)
        self._streams.add(stream)
        stream.task.add_done_callback(partial(self._ended, stream))
        return stream

    def _ended(self, stream: BrokerStream, task: asyncio.Task[None]) -> None:
        self._streams.discard(stream)
        welcomed = stream.welcomed
        if welcomed.done() and not welcomed.cancelled() and welcomed.result():
            self._errors[stream.target.address] = str(welcomed.result())

    async def _resolve(self) -> None:
        for address in self._addresses:
            if address not in self._lookups or self._lookups[address].done():
                self._lookups[address] = asyncio.create_task(self._look_up(address))
        await asyncio.wait(self._lookups.values(), timeout=_HEAD_START_SECONDS)

    def _targets(self, last: BrokerStream | None) -> list[channel.Target]:
        """The addresses in order, with each name's records shuffled. `last`'s broker comes last."""
        targets = []
        for address in self._addresses:
            records = self._records.get(address, [])
            targets += _random.sample(records, len(records))
        return sorted(targets, key=lambda target: bool(last and target == last.target))

    async def _look_up(self, address: Address) -> None:
        """While a name server is slow or down, its last answer is used."""
        try:
            self._records[address] = await channel.resolve(address)
        except OSError as error:
            self._errors[address] = str(error)


def _make_room(target: channel.Target, streams: Dialled) -> None:
    """Ends one attempt if the broker has its limit. The oldest stays: it may only be far away.

    gRPC itself closes the ended attempt's socket within 20 s.
    """
    slow = [stream for stream in streams if stream.target == target and not stream.welcomed.done()]
    if len(slow) >= _MAX_ATTEMPTS:
        slow[1].drain()


def _ready(streams: Dialled) -> bool:
    return any(stream.open and stream.ready for stream in streams)


def _unanswered(streams: Dialled) -> list[asyncio.Future[str | None]]:
    return [stream.welcomed for stream in streams if not stream.welcomed.done()]


async def _next_answer(streams: Dialled, seconds: float) -> None:
    answers = _unanswered(streams)
    if answers:
        await asyncio.wait(answers, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    else:
        await asyncio.sleep(seconds)
