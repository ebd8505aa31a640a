"""Takes the journal's records to the store, without ever making a decision wait."""

import asyncio
import logging
import secrets
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from hookgate_broker.config.model import ConsoleTable
from hookgate_broker.history import vocabulary, writing
from hookgate_broker.history.times import DAY
from hookgate_broker.journal.records import (
    BROKER_CALLER,
    AdminRecord,
    DecisionRecord,
    Record,
)
from hookgate_broker.store.database import REFUSED, StoreError
from hookgate_broker.store.store import Store
from hookgate_broker.timed_wait import wait_at_most

_log = logging.getLogger("hookgate")

_GATHER_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_TIDY_SECONDS = 600.0
_TIDY_AFTER_RECORDS = 1000
_MANY_RECORDS = 200  # In one batch.
_CLOSE_SECONDS = 2.0
_MAX_WAITING_BYTES = 24 << 20


class Recorder:
    """Holds records in memory, and writes them in batches.

    While the store is slow or failing they go on waiting, up to a bound. Later ones are dropped
    and counted. `error` says why the latest write failed, and is empty if it did not.
    """

    def __init__(self, store: Store, table: Callable[[], ConsoleTable]) -> None:
        self.error = ""
        self.dropped = 0  # Records whose loss is not yet counted in the store.
        self.lost = 0  # All that this run of the broker has dropped.
        self._store = store
        self._table = table
        self._name = secrets.token_hex(8)
        self._batches = 0
        self._waiting: deque[writing.Batch] = deque()  # The oldest first. The last may grow.
        self._waiting_bytes = 0
        self._has_work = asyncio.Event()
        self._unwritten: writing.Batch | None = None
        self._written_since_tidy = 0
        self._next_tidy = 0.0
        self._is_busy = False

    def follow(self, records: list[Record]) -> None:
        """A follower of the journal."""
        for record in records:
            if isinstance(record, AdminRecord):
                continue
            if isinstance(record, DecisionRecord) and record.host == BROKER_CALLER:
                continue  # A notification of the broker's own is nothing that an agent did.
            if self._waiting_bytes >= _MAX_WAITING_BYTES:
                self._drop()
                continue
            if not self._waiting or self._waiting[-1].records >= writing.MAX_BATCH:
                self._waiting.append(self._new_batch())
            batch = self._waiting[-1]
            self._waiting_bytes -= batch.size
            batch.add(record)
            self._waiting_bytes += batch.size
        self._has_work.set()

    async def run(self) -> None:
        """Writes until it is cancelled."""
        while True:
            try:
                await self._write_all()
                await self._tidy()
                await self._list_words()
            except StoreError as error:  # The store has logged it.
                self.error = f"the store cannot be written: {error.why}"
                if error.why == REFUSED:
                    self._give_up_batch()
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            self.error = ""
            await wait_at_most(self._has_work, _TIDY_SECONDS)
            await asyncio.sleep(_GATHER_SECONDS)

    async def flush(self) -> None:
        """After `run` has been cancelled: writes what is waiting, if that is quick."""
        try:
            async with asyncio.timeout(_CLOSE_SECONDS):
                while self._unwritten or self._waiting or self.dropped:
                    await self._write_all()
        except (StoreError, TimeoutError):
            _log.warning("the latest decisions could not be written to the history")

    def _drop(self) -> None:
        if not self.dropped:
            _log.warning("the store is not keeping up, so the history will have a gap")
        self.dropped += 1
        self.lost += 1

    def _give_up_batch(self) -> None:
        """For a batch that the database itself refuses. Trying again would hold up all the rest."""
        if self._unwritten is not None:
            self.dropped += len(self._unwritten.rows)
            self.lost += len(self._unwritten.rows)
            self._unwritten = None

    async def _write_all(self) -> None:
        """Goes on until it has caught up. A batch that fails is tried again as it is."""
        self._has_work.clear()
        is_behind = bool(self._unwritten or self._waiting or self.dropped)
        while is_behind:
            if self._unwritten is None:
                self._unwritten = self._next_batch()
            batch = self._unwritten
            work = partial(writing.append, batch=batch, now=self._store.clock())
            await self._store.submit(work, atomic=True)
            self._unwritten = None
            self.error = ""
            self.dropped -= batch.dropped
            self._written_since_tidy += len(batch.rows)
            self._is_busy |= len(batch.rows) >= _MANY_RECORDS
            await self._tidy()
            is_behind = len(self._waiting) > 1
        if self._waiting or self.dropped:
            self._has_work.set()

    def _new_batch(self) -> writing.Batch:
        self._batches += 1
        return writing.Batch((), self._name, self._batches)

    def _next_batch(self) -> writing.Batch:
        batch = self._waiting.popleft() if self._waiting else self._new_batch()
        self._waiting_bytes -= batch.size
        batch.dropped = self.dropped
        return batch

    async def _list_words(self) -> None:
        """Goes on until all is listed, or there are records to write. A busy broker puts it off."""
        if self._is_busy:
            self._is_busy = False
            self._has_work.set()  # To come back here, if nothing more has to be written by then.
            return
        while await self._store.submit(vocabulary.list_next_block, atomic=False):
            if self._waiting:
                return

    async def _tidy(self) -> None:
        is_due = time.monotonic() >= self._next_tidy
        if not is_due and self._written_since_tidy < _TIDY_AFTER_RECORDS:
            return
        table = self._table()
        work = partial(
            writing.delete_oldest,
            oldest_time=self._store.clock() - table.keep_days * DAY,
            max_decisions=table.max_decisions,
        )
        has_more = await self._store.submit(work, atomic=True)
        self._written_since_tidy = 0
        self._next_tidy = time.monotonic() + (0 if has_more else _TIDY_SECONDS)
        if has_more:
            self._has_work.set()
