"""The history as a whole. Its methods take and give the messages of HistoryService."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

from hookgate.v1 import history_pb2
from hookgate_broker.config.model import Config, ConsoleTable
from hookgate_broker.errors import Refusal
from hookgate_broker.history import exceptions, figures, search
from hookgate_broker.history.recorder import Recorder
from hookgate_broker.history.times import DAY, BadFilter, moment
from hookgate_broker.journal.journal import Journal
from hookgate_broker.state import labels
from hookgate_broker.state.keys import Conversation
from hookgate_broker.store.database import StoreError, Transaction
from hookgate_broker.store.location import IN_MEMORY, locate
from hookgate_broker.store.store import Store

T = TypeVar("T")

_READERS = 2
_TIMEOUT_SECONDS = 5.0
_POLL_SECONDS = 0.25


class _State(NamedTuple):
    """What all the brokers of a store have written, in batches, and how many records they lost."""

    writes: int
    dropped: int


def _state(db: Transaction) -> _State:
    [row] = db.rows("SELECT writes, dropped FROM hookgate_history_state")
    return _State(*row)


class History:
    """Records decisions while its `recording` lasts, and answers questions about them.

    It has threads and connections of its own. So no handler waits in line behind a search, and a
    failure here does not make the handlers' store count as failing.
    """

    def __init__(self, config: Callable[[], Config], handlers_store: Store) -> None:
        self._config = config
        database = locate(config())
        # A database in memory has only one connection.
        self._is_shared = database.url == IN_MEMORY
        self._writer = self._reader = handlers_store
        if not self._is_shared:
            self._writer = Store(database, _TIMEOUT_SECONDS, handlers_store.clock, threads=1)
            self._reader = Store(database, _TIMEOUT_SECONDS, handlers_store.clock, _READERS)
        self._recorder = Recorder(self._writer, self._table)
        self._followers: list[Callable[[], object]] = []
        self._polling: asyncio.Task[None] | None = None

    @contextlib.asynccontextmanager
    async def recording(self, journal: Journal) -> AsyncIterator[None]:
        """Without a [console] table it does nothing, and decisions pay nothing for it."""
        async with contextlib.AsyncExitStack() as stack:
            if not self._is_shared:
                stack.push_async_callback(self._writer.aclose)
                stack.push_async_callback(self._reader.aclose)
            if self._config().console:
                stack.push_async_callback(self._recorder.flush)
                stack.callback(asyncio.create_task(self._recorder.run()).cancel)
                journal.followers.append(self._recorder.follow)
                stack.callback(journal.followers.remove, self._recorder.follow)
            yield

    def warnings(self) -> list[str]:
        """For `status`, which must answer while the store does not."""
        warnings = []
        if self._recorder.lost:
            warnings.append(f"{self._recorder.lost:,} records never reached the history")
        if self._recorder.error:
            warnings.append(f"the history lacks the latest decisions: {self._recorder.error}")
        return warnings

    async def list_decisions(
        self, request: history_pb2.ListDecisionsRequest
    ) -> history_pb2.ListDecisionsResponse:
        page = await self._read(search.Search(request, self._reader.clock()).run)
        page.history.CopyFrom(await self._status())
        return page

    async def get_decision(
        self, request: history_pb2.GetDecisionRequest
    ) -> history_pb2.GetDecisionResponse:
        decision = await self._read(partial(search.find_event, event_id=request.event_id))
        if decision is None:
            raise Refusal("NOT_FOUND", "the history has no such event; it may be too old")
        return history_pb2.GetDecisionResponse(decision=decision)

    async def get_conversation(
        self, request: history_pb2.GetConversationRequest
    ) -> history_pb2.GetConversationResponse:
        key = Conversation(request.caller, request.conversation).key
        names = await self._read(lambda db: labels.peek(db, key, self._reader.clock() + db.skew))
        return history_pb2.GetConversationResponse(labels=sorted(names))

    async def list_choices(self) -> history_pb2.ListChoicesResponse:
        return await self._read(search.choices)

    async def report(self, request: history_pb2.ReportRequest) -> history_pb2.ReportResponse:
        now = self._reader.clock()
        since = moment("since", request.since or "7d", now)
        if since > now:
            raise BadFilter("since", "it is in the future")
        since = max(since, now - self._table().keep_days * DAY)
        response = await self._read(partial(figures.report, since=since, until=now))
        response.history.CopyFrom(await self._status())
        for rule in response.rules:
            exceptions.suggest(rule, self._config())
        return response

    @contextlib.contextmanager
    def following(self, follower: Callable[[], object]) -> Iterator[None]:
        """Has `follower` called whenever any broker has written, or this one no longer can."""
        self._table()
        self._followers.append(follower)
        if self._polling is None:
            self._polling = asyncio.create_task(self._poll())
        try:
            yield
        finally:
            self._followers.remove(follower)
            if not self._followers and self._polling:
                self._polling.cancel()
                self._polling = None

    async def _poll(self) -> None:
        seen = None
        while True:
            writes = None
            with contextlib.suppress(Refusal):
                writes = (await self._read(_state)).writes
            if (writes, self._recorder.error) != seen:
                seen = writes, self._recorder.error
                for follower in self._followers:
                    follower()
            await asyncio.sleep(_POLL_SECONDS)

    def _table(self) -> ConsoleTable:
        table = self._config().console
        if table is None:
            raise Refusal(
                "FAILED_PRECONDITION",
                "this broker keeps no history: add a [console] table to its config, and restart it",
            )
        return table

    async def _status(self) -> history_pb2.HistoryStatus:
        state = await self._read(_state)
        return history_pb2.HistoryStatus(
            dropped=state.dropped + self._recorder.dropped,
            error=self._recorder.error,
            keep_days=self._table().keep_days,
            max_decisions=self._table().max_decisions,
        )

    async def _read(self, work: Callable[[Transaction], T]) -> T:
        self._table()
        try:
            result = await self._reader.submit(work, atomic=False)
        except StoreError as error:
            raise Refusal("UNAVAILABLE", f"the store cannot be read: {error.why}") from None
        if not self._is_shared:
            self._reader.error = None  # A store that only reads has no write to prove it well.
        return result
