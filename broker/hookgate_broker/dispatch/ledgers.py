"""Opens an event's ledger when a handler first needs it, and settles it when the event is over.

| The event ends    | Labels | Counts    | Values |
|-------------------|--------|-----------|--------|
| pass, ask, answer | stored | confirmed | stored |
| block             |        | taken out | stored |
| abandoned         |        | taken out |        |

Nothing of a failed handler's is kept. If the store cannot take what is to be kept, the handlers
that it came from have failed after all, unless they only set values that they may forget. A plugin
in shadow mode is settled by itself, and nobody waits for that.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Coroutine
from typing import Any

from hookgate_broker.chain.handlers import Handler
from hookgate_broker.chain.replies import Failed
from hookgate_broker.dispatch.failure_log import FailureLog
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.state.keys import Conversation
from hookgate_broker.state.ledger import Changes, Ledger, Standing
from hookgate_broker.state.limits import OverLimit
from hookgate_broker.store.database import StoreError
from hookgate_broker.store.store import Store

_log = logging.getLogger("hookgate")

# A decision waits this long for its event to be taken out of counters, so that the host's next
# event gets the right total. A commit gets at least as long, even if the event's time has run out.
_GRACE_SECONDS = 0.25


def failure_of(error: BaseException) -> Failed:
    """How a handler has failed, if its use of the store ended with this error."""
    if isinstance(error, StoreError):
        return Failed("error", f"could not use the store: {error.why}", error.detail)
    if isinstance(error, OverLimit):
        return Failed("invalid_reply", f"made an invalid request to the store: {error}")
    _log.error("failed in a use of the store", exc_info=error)
    return Failed("error", "could not use the store: the broker failed")


class Ledgers:
    """The ledgers of the events that use the store, and the work that is under way for them."""

    def __init__(self, store: Store, failures: FailureLog) -> None:
        self._store = store
        self._failures = failures
        self._under_way: set[asyncio.Future[Any]] = set()

    def of(self, flight: Flight) -> Ledger:
        if flight.ledger is None:
            flight.ledger = Ledger(
                self._store,
                flight.snapshot.config.store.expire_after,
                Conversation(flight.host.name, flight.conversation or ""),
                flight.event.id,
                seconds_left=flight.deadline - time.monotonic(),
            )
        return flight.ledger

    def when_done(
        self, work: asyncio.Future[Any], then: Callable[[asyncio.Future[Any]], None]
    ) -> None:
        """`then` is not called if the work is cancelled, as it is when the event loop ends."""

        def done(_: object) -> None:
            self._under_way.discard(work)
            if not work.cancelled():
                then(work)

        self._under_way.add(work)
        work.add_done_callback(done)

    async def idle(self) -> None:
        """Waits for the work that is under way. The store's timeout bounds each piece."""
        while self._under_way:
            await asyncio.wait(self._under_way)

    def settle(self, flight: Flight, then: Callable[[Flight], None]) -> None:
        """For an event that has its outcome. That may have become a block when `then` is called."""
        ledger = self.of(flight)
        if self._changes(flight).handlers or ledger.surplus(ledger.drafts(None), []):
            self.when_done(asyncio.create_task(self._settle(flight)), lambda _: then(flight))
        else:
            then(flight)

    def undo_counts(self, flight: Flight) -> None:
        """For an event that is abandoned, or is blocked after it was settled."""
        if flight.ledger is not None:
            surplus = flight.ledger.surplus(flight.ledger.drafts(None), [])
            self._start(flight.ledger.take_out(surplus))

    def settle_shadows(self, flight: Flight) -> None:
        """For an event that is over. It is called again whenever a shadow replies after that."""
        ledger = self.of(flight)
        for plugin in ledger.shadows():
            if all(draft.standing is not Standing.OPEN for draft in ledger.drafts(plugin)):
                self._start(self._settle_shadow(flight, plugin))

    def _changes(self, flight: Flight) -> Changes:
        ledger = self.of(flight)
        run = flight.run
        return ledger.changes(ledger.drafts(None), run.labels, blocked=run.outcome == "block")

    async def _settle(self, flight: Flight) -> None:
        ledger = self.of(flight)
        changes = self._changes(flight)
        while changes.handlers:
            time_left = flight.deadline - time.monotonic()
            allowed = min(time_left, *(handler.timeout for handler in changes.handlers))
            try:
                await ledger.commit(changes, max(allowed, _GRACE_SECONDS))
                break
            except OverLimit as error:
                self._fail(flight, changes.labellers, error)
            except StoreError as error:
                ledger.drop(changes.handlers)
                self._fail(flight, self._dependent(flight, changes), error)
            except Exception as error:
                self._fail(flight, changes.handlers, error)
            changes = self._changes(flight)
        surplus = ledger.surplus(ledger.drafts(None), changes.hits)
        if surplus:
            taking_out = self._start(ledger.take_out(surplus))
            if self._store.error is None:
                await asyncio.wait([taking_out], timeout=_GRACE_SECONDS)

    def _dependent(self, flight: Flight, changes: Changes) -> list[Handler]:
        """The handlers whose verdicts do not stand if these changes are lost."""
        counting = [draft.handler for draft in self.of(flight).drafts(None) if draft.counted]
        return [
            handler
            for handler in changes.handlers
            if handler in counting
            or handler in changes.labellers
            or not flight.snapshot.pools[handler.plugin].entry.may_forget
        ]

    def _fail(self, flight: Flight, handlers: list[Handler], error: Exception) -> None:
        failed = failure_of(error)
        self.of(flight).drop(handlers)
        flight.run.fail_afterwards(handlers, failed)
        for handler in handlers:
            flight.snapshot.pools[handler.plugin].stats.failures[failed.failure] += 1
            self._failures.add(flight, handler, failed)

    async def _settle_shadow(self, flight: Flight, plugin: str) -> None:
        """Its counters come out as they would if it were enforced."""
        ledger = self.of(flight)
        drafts = ledger.drafts(plugin)
        outcome = flight.run.outcome
        blocked = outcome == "block" or any(draft.blocks for draft in drafts)
        changes = ledger.changes(drafts if outcome else [], {}, blocked=blocked)
        if changes.handlers:
            with contextlib.suppress(StoreError):  # The store has logged it.
                await ledger.commit(changes, self._store.timeout)
        await ledger.take_out(ledger.surplus(drafts, changes.hits))

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.when_done(task, lambda done: done.result())
        return task
