"""Tells this broker's waiting hosts and watchers what has changed, on any broker of the store."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hookgate_broker.approvals import tables
from hookgate_broker.approvals.model import Approval
from hookgate_broker.store.database import Transaction
from hookgate_broker.store.store import Store
from hookgate_broker.timed_wait import wait_at_most

Follower = Callable[[list[Approval]], None]

# Another broker's change is found by asking the store. One made here is read at once.
_BUSY_SECONDS = 0.1
_IDLE_SECONDS = 1.0


class _News(NamedTuple):
    """What one look at the store has found."""

    latest: int
    changed: list[Approval]
    is_anything_due: bool


class Feed:
    """Reads the store's changes in order.

    To miss nothing, a listener first subscribes, then awaits `start`, and then reads the store.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: int | None = None  # The number of the last change that was passed on.
        self._starting = asyncio.Lock()
        self._wanted = asyncio.Event()
        self._followers: list[Follower] = []
        self._waiters: dict[str, set[asyncio.Event]] = {}  # By the approval's id.

    @property
    def has_started(self) -> bool:
        return self._seen is not None

    async def start(self) -> int:
        """Raises StoreError. Returns the number of the last change that was passed on."""
        async with self._starting:
            if self._seen is None:
                self._seen = await self._store.submit(tables.latest_change, atomic=False)
            return self._seen

    @contextlib.contextmanager
    def following(self, follower: Follower) -> Iterator[None]:
        """The follower gets the approvals that have changed, or none if only grants have."""
        self._followers.append(follower)
        self.hurry()
        try:
            yield
        finally:
            self._followers.remove(follower)

    @contextlib.contextmanager
    def waking(self, approval_id: str, event: asyncio.Event) -> Iterator[None]:
        """Sets the event whenever the approval changes."""
        if not self._waiters:
            self.hurry()
        self._waiters.setdefault(approval_id, set()).add(event)
        try:
            yield
        finally:
            self._waiters[approval_id].remove(event)
            if not self._waiters[approval_id]:
                del self._waiters[approval_id]

    def hurry(self) -> None:
        self._wanted.set()

    async def pause(self) -> None:
        """Waits until the next look is due."""
        seconds = _BUSY_SECONDS if self._followers or self._waiters else _IDLE_SECONDS
        await wait_at_most(self._wanted, seconds)
        self._wanted.clear()

    async def look(self) -> bool:
        """Passes on what is new. Returns whether any approval's time is over."""
        seen = await self.start()
        news = await self._store.submit(lambda db: self._read(db, seen), atomic=False)
        if news.latest != seen:
            self._seen = news.latest
            for approval in news.changed:
                for event in self._waiters.get(approval.id, ()):
                    event.set()
            for follower in list(self._followers):
                follower(news.changed)
        return news.is_anything_due

    def _read(self, db: Transaction, seen: int) -> _News:
        latest = tables.latest_change(db)
        changed = []
        if latest != seen:
            # A lower number means that the store has been replaced, so all of it is new.
            changed = tables.changed_between(db, seen if seen < latest else 0, latest)
        return _News(latest, changed, tables.is_anything_due(db, self._store.clock() + db.skew))
