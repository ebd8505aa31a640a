"""One event's dealings with the store.

    while handlers run          labels, count, get, set     only `count` writes: a lease
    once there is an outcome    commit                      what is to last, in one transaction
                                take_out                    the leases that are not to last

Nothing that a call sets reaches the store before `commit`. So a handler that fails, and an event
that is abandoned, leave nothing behind.
"""

import asyncio
import contextlib
import enum
import math
import time
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from hookgate_broker.chain.handlers import Handler
from hookgate_broker.state import counters, labels, values
from hookgate_broker.state.counters import Hit
from hookgate_broker.state.expiry import Lifetime
from hookgate_broker.state.keys import Conversation, Scope, digest
from hookgate_broker.state.limits import MAX_KEYS, OverLimit
from hookgate_broker.state.values import Slot
from hookgate_broker.store.database import StoreError, Transaction
from hookgate_broker.store.store import Store

T = TypeVar("T")

_LEASE_MARGIN_SECONDS = 2.0


class Standing(enum.Enum):
    """What has come of the call that a draft belongs to."""

    OPEN = "it has given no result"
    KEPT = "its reply was valid"
    DROPPED = "it failed"


@dataclass(eq=False, slots=True)
class Draft:
    """What one call has counted and set."""

    handler: Handler
    keeps_state: bool = False  # Whether its values outside the conversation never expire.
    standing: Standing = Standing.OPEN
    blocks: bool = False  # Whether the call's verdict was a block.
    will_count_again: bool = False  # A guard does, when it looks at the approved call.
    counted: set[bytes] = field(default_factory=set)  # The ids of counters.
    values: dict[Slot, bytes] = field(default_factory=dict)
    requests: int = 0
    unanswered: int = 0  # Of its requests.


class Changes(NamedTuple):
    """What an event is to leave in the store, and the handlers that depend on that."""

    hits: list[Hit]
    values: dict[Slot, bytes]
    labels: Set[str]
    handlers: list[Handler]
    labellers: list[Handler]  # Those of the handlers that the labels come from.


class _Count(NamedTuple):
    """The event's place in one counter. Every handler and look that asks gets this total."""

    hit: Hit
    total: asyncio.Future[int]


class Ledger:
    """What one event has read from the store, and what its handlers want written.

    `seconds_left` is the time that the event has until its deadline.
    """

    def __init__(
        self,
        store: Store,
        expire_after: float,
        conversation: Conversation,
        event_id: str,
        seconds_left: float,
    ) -> None:
        self._store = store
        self._expire_after = expire_after
        self._conversation = conversation
        self._event_id = event_id
        self._opened = time.monotonic()
        self._lease_ends = store.clock() + max(seconds_left, 0) + _LEASE_MARGIN_SECONDS
        self._stored_labels: asyncio.Future[frozenset[str]] | None = None
        self._counts: dict[bytes, _Count] = {}  # By the counter's id.
        self._stored_hits: dict[bytes, Hit] = {}
        self._drafts: list[Draft] = []

    def new_draft(self, handler: Handler, *, keeps_state: bool = False) -> Draft:
        self._drafts.append(Draft(handler, keeps_state))
        return self._drafts[-1]

    def labels(self) -> asyncio.Future[frozenset[str]]:
        """The labels in the store. An event reads them once, and its handlers share the result."""
        if self._stored_labels is None:
            key = self._conversation.key
            self._stored_labels = self._read(lambda db: labels.read(db, key, self._lifetime(db)))
        return self._stored_labels

    def count(self, draft: Draft, name: str, per: float, scope: Scope) -> asyncio.Future[int]:
        counter = digest(self._owner(draft, scope).hex(), name, per)
        draft.counted.add(counter)
        if counter not in self._counts:
            now = self._store.clock()
            hit = Hit(counter, self._event_id, min(self._lease_ends, now + per), now + per)
            total = self._write(
                lambda db: counters.lease(db, self._as_stored(db, hit), now + db.skew)
            )
            self._counts[counter] = _Count(hit, total)
        return self._counts[counter].total

    async def get(self, draft: Draft, key: str, scope: Scope) -> bytes:
        slot = self._slot(draft, key, scope)
        unwritten = self._seen_by(draft)
        if slot in unwritten:
            return unwritten[slot]
        return await self._read(lambda db: values.read(db, slot, self._lifetime(db)))

    async def set(self, draft: Draft, key: str, scope: Scope, value: bytes) -> None:
        """Raises OverLimit if the key is one too many."""
        slot = self._slot(draft, key, scope)
        draft.values[slot] = value
        if not value:
            return
        now = self._store.clock()
        keys = await self._read(lambda db: values.neighbours(db, slot, now + db.skew))
        if slot.id in keys:
            return
        for other, other_value in self._seen_by(draft).items():
            if not other_value:
                keys.discard(other.id)
            elif other.owner == slot.owner:
                keys.add(other.id)
        if len(keys) > MAX_KEYS:
            raise OverLimit(f"a plugin may have at most {MAX_KEYS:,} keys in one scope")

    def drop(self, handlers: Iterable[Handler]) -> None:
        """Forgets what these handlers have counted and set."""
        for handler in handlers:
            for draft in self._drafts:
                if draft.handler is handler:
                    draft.standing = Standing.DROPPED

    def defer_guards_counts(self) -> None:
        """For a call that waits for approval. Guards count it when it is about to run."""
        for draft in self.drafts(None):
            draft.will_count_again = draft.handler.kind == "guard"

    def shadows(self) -> Set[str]:
        """The plugins whose shadows have used the store."""
        return {draft.handler.plugin for draft in self._drafts if draft.handler.shadow}

    def drafts(self, plugin: str | None) -> list[Draft]:
        """The drafts of one plugin's shadows, or with None, those of all enforced handlers."""
        if plugin is None:
            return [draft for draft in self._drafts if not draft.handler.shadow]
        shadows = (draft for draft in self._drafts if draft.handler.shadow)
        return [draft for draft in shadows if draft.handler.plugin == plugin]

    def changes(
        self, drafts: list[Draft], added: Mapping[Handler, Set[str]], *, blocked: bool
    ) -> Changes:
        """What is to last of these drafts, and of the labels that each handler has added."""
        kept = [draft for draft in drafts if draft.standing is Standing.KEPT]
        handlers = []
        counted: set[bytes] = set()
        for draft in kept:
            if draft.counted and not blocked and not draft.will_count_again:
                counted |= draft.counted
                handlers.append(draft.handler)
        written: dict[Slot, bytes] = {}
        for draft in _latest_looks(kept):
            if draft.values:
                written |= draft.values
                handlers.append(draft.handler)
        new_labels: set[str] = set()
        labellers = []
        for handler, names in added.items():
            if not names <= self._known_labels():
                new_labels |= names
                labellers.append(handler)
        # Every broker locks rows in the same order, so that two of them cannot deadlock.
        hits = [self._counts[counter].hit for counter in sorted(counted)]
        written = dict(sorted(written.items()))
        return Changes(
            hits, written, new_labels, list(dict.fromkeys(handlers + labellers)), labellers
        )

    def commit(self, changes: Changes, timeout: float) -> asyncio.Future[None]:
        """It ends with OverLimit if the labels are too many. Nothing has been written then."""

        def write(db: Transaction) -> None:
            lifetime = self._lifetime(db)
            if changes.labels:
                labels.add(db, self._conversation.key, changes.labels, lifetime)
            for slot, value in changes.values.items():
                values.write(db, slot, value, lifetime)
            for hit in changes.hits:
                counters.confirm(db, self._as_stored(db, hit), lifetime.now)

        return self._write(write, timeout)

    def surplus(self, drafts: list[Draft], lasting: list[Hit]) -> list[bytes]:
        """The counters that these drafts have added the event to, and that it must leave."""
        counted = {counter for draft in drafts for counter in draft.counted}
        return sorted(counted - {hit.counter for hit in lasting})

    async def take_out(self, surplus: list[bytes]) -> None:
        """If the store fails, the leases end by themselves a few seconds later."""
        if not surplus:
            return
        counts = [self._counts[counter] for counter in surplus]
        await asyncio.gather(*(count.total for count in counts), return_exceptions=True)

        def write(db: Transaction) -> None:
            for count in counts:
                counters.take_out(db, self._as_stored(db, count.hit))

        with contextlib.suppress(StoreError):
            await self._write(write)

    def _known_labels(self) -> Set[str]:
        read = self._stored_labels
        if read is None or not read.done() or read.cancelled() or read.exception():
            return frozenset()
        return read.result()

    def _seen_by(self, draft: Draft) -> dict[Slot, bytes]:
        """The values that are set and not yet written, as one call sees them."""
        kept = [other for other in self._drafts if other.standing is Standing.KEPT]
        seen: dict[Slot, bytes] = {}
        for other in _latest_looks(kept):
            if draft.handler.sees_work_of(other.handler):
                seen |= other.values
        return seen | draft.values

    def _owner(self, draft: Draft, scope: Scope) -> bytes:
        return self._conversation.owner(draft.handler.plugin, draft.handler.shadow, scope)

    def _slot(self, draft: Draft, key: str, scope: Scope) -> Slot:
        owner = self._owner(draft, scope)
        expires = scope == "conversation" or not draft.keeps_state
        return Slot(digest(owner.hex(), key), owner, expires)

    def _lifetime(self, db: Transaction) -> Lifetime:
        return Lifetime(self._store.clock() + db.skew, self._expire_after)

    def _as_stored(self, db: Transaction, hit: Hit) -> Hit:
        """The hit on the database's clock. Its row is found by its times, so they never change."""
        return self._stored_hits.setdefault(hit.counter, hit.later_by(db.skew))

    def _read(self, work: Callable[[Transaction], T]) -> asyncio.Future[T]:
        return self._store.submit(work, atomic=False, since=self._opened)

    def _write(
        self, work: Callable[[Transaction], T], timeout: float = math.inf
    ) -> asyncio.Future[T]:
        return self._store.submit(work, atomic=True, timeout=timeout, since=self._opened)


def _latest_looks(drafts: list[Draft]) -> list[Draft]:
    """Each handler's last draft, in the order in which they were made."""
    latest = {draft.handler: draft for draft in drafts}
    return [draft for draft in drafts if latest[draft.handler] is draft]
