"""Finds a host the best of its brokers: one that is ready, or else one that answers."""

import asyncio
import random
import time
from functools import partial

from hookgate._client.stream import Link
from hookgate._protocol.address import Address
from hookgate._protocol.credentials import Credentials
from hookgate._transport import channel

_HEAD_START = 0.25  # What a broker or a name server gets, before the next is tried beside it.
_RETRY_SECONDS = 0.1
_RESOLVE_SECONDS = 1
_MAX_ATTEMPTS = 3  # At once, to one broker.
_SILENT = "no answer in time"
_random = random.SystemRandom()  # The module's own may be the host's seeded sequence.


class Search:
    """Owns every link that it opens, until the link ends. One `find` runs at a time."""

    def __init__(self, addresses: list[Address], credentials: Credentials, patience: float) -> None:
        self.wanted_until = 0.0
        self._addresses = addresses
        self._credentials = credentials
        self._patience = patience
        self._links: set[Link] = set()
        self._lookups: dict[Address, asyncio.Task[None]] = {}
        self._records: dict[Address, list[channel.Target]] = {}
        self._troubles: dict[Address, str] = {}

    @property
    def trouble(self) -> str:
        return "; ".join(f"{one}: {self._troubles.get(one, _SILENT)}" for one in self._addresses)

    @property
    def tasks(self) -> list[asyncio.Task[None]]:
        return [*(link.task for link in self._links), *self._lookups.values()]

    async def find(self, last: Link | None) -> Link | None:
        """Returns the link to use in place of `last`, which may be `last` itself."""
        self._troubles.clear()
        dialled: dict[Link, float] = {}
        best = None
        try:
            best = await self._race(last, dialled)
        finally:
            for link in (*dialled, last):
                if link and link is not best and (link.open or not link.welcomed.done()):
                    link.retire()
        return best or last

    async def _race(self, last: Link | None, dialled: dict[Link, float]) -> Link | None:
        settle_at = time.monotonic() + self._patience / 2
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
                    await _next_answer(dialled, _HEAD_START)
            reached = [link for link in (last, *dialled) if link and link.open]
            if reached:
                best = max(reached, key=lambda link: link.ready)
                if best.ready or not _unanswered(dialled) or time.monotonic() > settle_at:
                    return best
            elif time.monotonic() > self.wanted_until:
                return None
            for link in [link for link in dialled if link.task.done()]:
                del dialled[link]
            # With nothing to try again, frequent looks would only slow a busy host's handshakes.
            waiting = targets and all(self._is_dialled(target, dialled) for target in targets)
            pause = _RESOLVE_SECONDS if waiting and not reached else _RETRY_SECONDS
            await _next_answer(dialled, pause * _random.uniform(0.5, 1))

    def _is_dialled(self, target: channel.Target, dialled: dict[Link, float]) -> bool:
        """After `patience`, a slow attempt stops counting, and another is made beside it."""
        recent = time.monotonic() - self._patience
        return any(
            link.target == target and (link.open or (at > recent and not link.welcomed.done()))
            for link, at in dialled.items()
        )

    def _dial(self, target: channel.Target) -> Link:
        link = Link(target, self._credentials)
        self._links.add(link)
        link.task.add_done_callback(partial(self._ended, link))
        return link

    def _ended(self, link: Link, task: asyncio.Task[None]) -> None:
        self._links.discard(link)
        welcomed = link.welcomed
        if welcomed.done() and not welcomed.cancelled() and (why := welcomed.result()):
            self._troubles[link.target.address] = why

    async def _resolve(self) -> None:
        for address in self._addresses:
            if address not in self._lookups or self._lookups[address].done():
                self._lookups[address] = asyncio.create_task(self._look_up(address))
        await asyncio.wait(self._lookups.values(), timeout=_HEAD_START)

    def _targets(self, last: Link | None) -> list[channel.Target]:
        """In the order given, a name's records shuffled, and the broker being left at the end."""
        targets = []
        for address in self._addresses:
            records = self._records.get(address, [])
            targets += _random.sample(records, len(records))
        return sorted(targets, key=lambda target: bool(last and target == last.target))

    async def _look_up(self, address: Address) -> None:
        """While a name server is slow or down, its last answer stands."""
        try:
            self._records[address] = await channel.resolve(address)
        except OSError as error:
            self._troubles[address] = str(error)


def _make_room(target: channel.Target, links: dict[Link, float]) -> None:
    """Ends one attempt if the broker has its limit. The oldest stays: it may only be far away.

    gRPC itself closes the ended attempt's socket within 20 s.
    """
    slow = [link for link in links if link.target == target and not link.welcomed.done()]
    if len(slow) >= _MAX_ATTEMPTS:
        slow[1].retire()


def _ready(links: dict[Link, float]) -> bool:
    return any(link.open and link.ready for link in links)


def _unanswered(links: dict[Link, float]) -> list[asyncio.Future[str | None]]:
    return [link.welcomed for link in links if not link.welcomed.done()]


async def _next_answer(links: dict[Link, float], seconds: float) -> None:
    if answers := _unanswered(links):
        await asyncio.wait(answers, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    else:
        await asyncio.sleep(seconds)
