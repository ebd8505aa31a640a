"""Applies the rules to the store, each time in one transaction, and logs what came of it."""

import asyncio
import contextlib
import logging
import math
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar, get_args

from hookgate._protocol import wire
from hookgate_broker.approvals import encode, tables
from hookgate_broker.approvals.feed import Feed
from hookgate_broker.approvals.model import Action, Approval, Change, Choice, Grant, Page, Shown
from hookgate_broker.approvals.rules import Request, Rules, Ruling, Verdict
from hookgate_broker.config.model import Config
from hookgate_broker.errors import Refusal
from hookgate_broker.journal.journal import Journal
from hookgate_broker.store.database import StoreError, Transaction
from hookgate_broker.store.store import Store

T = TypeVar("T")
Grants = list[Grant]  # Inside the class, `list` is a method.

_log = logging.getLogger("hookgate")

_ID = re.compile(r"[0-9a-f]{1,32}")
_DEFAULT_PAGE = 200
_MAX_PAGE = 1000
_ERASE_SECONDS = 5.0  # Erasing waits for the disk, so it is not done more often than this.


class Inbox:
    """The approvals and grants of every broker that shares the store.

    Its methods raise Refusal. They check what an approver may answer, but not who is calling.
    `on_change` is told of the changes that this broker makes, and `actions` counts them.
    """

    def __init__(self, store: Store, journal: Journal, config: Callable[[], Config]) -> None:
        self.feed = Feed(store)
        self.actions = dict.fromkeys([*get_args(Action), "revoked"], 0)
        self.open_count = 0  # As `keep_watch` last found it.
        self.on_change: Callable[[Change], None] = lambda _: None
        self.fingerprints: Mapping[str, str] = {}  # Of the approvers' credentials in force.
        self._store = store
        self._journal = journal
        self._config = config
        self._writes: set[asyncio.Future[Any]] = set()
        self._has_deleted_payloads = False
        self._next_erasure = 0.0

    async def rule(
        self, request: Request, payload: bytes, original: bytes, timeout: float
    ) -> Ruling:
        """Opens, joins or redeems an approval for a call, as the rules say."""
        call = request.call

        def write(db: Transaction, rules: Rules) -> Ruling:
            latest = _latest(db, request)
            grants = tables.grants_in(db, call.conversation_key)
            ruling = rules.rule(request, latest, grants, tables.usage(db, call, rules.now))
            for action, approval in ruling.changes:
                if action == "opened":
                    tables.insert(db, approval, payload, original)
                else:
                    tables.update(db, approval, rules.now)
            if ruling.verdict is Verdict.ENDED and ruling.approval:
                _note_told(db, ruling.approval, rules)
            return ruling

        return await self._write(write, lambda ruling: self._publish(ruling.changes), timeout)

    async def find(self, approval_id: str) -> Approval:
        return await self._read(lambda db, rules: rules.as_it_stands(_known(db, approval_id)))

    async def get(self, approval_id: str) -> Shown:
        def read(db: Transaction, rules: Rules) -> Shown:
            _check_id(approval_id, "approval")
            # In this order, an approval that ends between the two reads is seen to have ended.
            payload, original = tables.payloads(db, approval_id)
            approval = rules.as_it_stands(_known(db, approval_id))
            if not approval.is_live:
                return Shown(approval, b"", b"")
            return Shown(approval, payload, original)

        return await self._read(read)

    async def list(self, closed: bool = False, limit: int = 0, offset: int = 0) -> Page:
        def read(db: Transaction, rules: Rules) -> Page:
            select = tables.closed_page if closed else tables.open_page
            page = select(db, rules.now, min(limit or _DEFAULT_PAGE, _MAX_PAGE), offset)
            return Page([rules.as_it_stands(approval) for approval in page.approvals], page.total)

        return await self._read(read)

    async def all_open(self) -> Sequence[Approval]:
        return await self._read(lambda db, rules: tables.all_open(db, rules.now))

    async def count_open(self) -> int:
        return await self._read(lambda db, rules: tables.count_open(db, rules.now))

    async def answer(
        self, approval_id: str, digest: str, approver: str, choice: Choice, comment: str = ""
    ) -> Approval:
        def write(db: Transaction, rules: Rules) -> Change:
            approval = _known(db, approval_id)
            change = rules.answer(approval, digest, approver, choice, wire.text(comment))
            tables.update(db, change.approval, rules.now)
            for grant in rules.grants_from(change.approval):
                tables.save_grant(db, grant)
            return change

        if choice != "deny" and self._journal.error:  # Nobody could tell later who approved.
            raise Refusal("UNAVAILABLE", self._journal.error)
        change = await self._write(write, lambda change: self._publish([change]))
        return change.approval

    async def note_told(self, approval: Approval) -> None:
        """A host is about to learn how this approval has ended."""
        if approval.state == "denied" and not approval.host_knows:
            await self._write(lambda db, rules: _note_told(db, approval, rules), lambda _: None)

    async def grants(self) -> Grants:
        """Those in force, which leaves out the grants of an approver who has left the config."""

        def read(db: Transaction, rules: Rules) -> Grants:
            return [grant for grant in tables.grants(db, rules.now) if rules.is_current(grant)]

        return await self._read(read)

    async def end_grants_of(self, removed: Collection[str]) -> None:
        """So that they do not come back if an approver is added again with the same credential."""
        if not removed:
            return
        try:
            await self._write(
                lambda db, _: tables.delete_grants_of(db, removed), lambda _: self.feed.hurry()
            )
        except Refusal as error:
            _log.warning("the grants of removed approvers were not deleted: %s", error)

    async def revoke(self, grant_id: str, approver: str) -> None:
        def write(db: Transaction, _: Rules) -> Grant:
            _check_id(grant_id, "grant")
            grant = tables.delete_grant(db, grant_id)
            if grant is None:
                raise _not_found("grant", grant_id)
            return grant

        def publish(grant: Grant) -> None:
            self.actions["revoked"] += 1
            self._journal.add(encode.revocation_record(grant, approver))
            self.feed.hurry()

        await self._write(write, publish)

    def may_answer(self, approval: Approval, approver: str) -> bool:
        rules = self._rules(self._store.clock())
        return any(rules.may_answer(approver, ask) for ask in approval.asks)

    async def keep_watch(self) -> None:
        """Passes on changes and expires approvals, until it is cancelled."""
        counted_at = None
        while True:
            try:
                if self._config().approvers or self.feed.has_started:
                    if await self.feed.look():
                        await self._write(_expire, self._publish)
                    latest_change = await self.feed.start()
                    if counted_at != latest_change:
                        counted_at = latest_change
                        self.open_count = await self.count_open()
                    await self._erase_payloads()
            except (StoreError, Refusal):
                counted_at = None  # The store has logged it.
            except Exception:
                _log.exception("failed while following approvals")
            await self.feed.pause()

    async def idle(self) -> None:
        """Waits for the writes that are under way. The store's timeout bounds each."""
        while self._writes:
            await asyncio.wait(self._writes)

    async def _erase_payloads(self) -> None:
        if self._has_deleted_payloads and time.monotonic() >= self._next_erasure:
            self._has_deleted_payloads = False
            self._next_erasure = time.monotonic() + _ERASE_SECONDS
            if not await self._store.submit(lambda db: db.erase_deleted(), atomic=False):
                self._has_deleted_payloads = True

    def _publish(self, changes: Sequence[Change]) -> None:
        for change in changes:
            self.actions[change.action] += 1
            self._journal.add(encode.record(change, with_summary=self._journal.summaries))
            self.on_change(change)
            if not change.approval.is_live:
                self._has_deleted_payloads = True
            self.feed.hurry()

    def _rules(self, now: float) -> Rules:
        config = self._config()
        return Rules(config.approvers, config.approvals, now, self.fingerprints)

    async def _read(self, work: Callable[[Transaction, Rules], T]) -> T:
        def read(db: Transaction) -> T:
            return work(db, self._rules(self._store.clock() + db.skew))

        with _store_errors():
            await self.feed.start()
            return await self._store.submit(read, atomic=False)

    async def _write(
        self,
        work: Callable[[Transaction, Rules], T],
        publish: Callable[[T], None],
        timeout: float = math.inf,
    ) -> T:
        """What was written is published, even if the caller has hung up meanwhile."""

        def write(db: Transaction) -> T:
            tables.lock(db)
            return work(db, self._rules(self._store.clock() + db.skew))

        def done(_: object) -> None:
            self._writes.discard(writing)
            if not writing.cancelled() and writing.exception() is None:
                publish(writing.result())

        writing = self._store.submit(write, atomic=True, timeout=timeout)
        self._writes.add(writing)
        writing.add_done_callback(done)
        with _store_errors():
            return await asyncio.shield(writing)


def _expire(db: Transaction, rules: Rules) -> list[Change]:
    tables.forget_old(db, rules.now)
    changes = []
    for approval in tables.overdue(db, rules.now):
        change = rules.expiry(approval)
        if change:
            tables.update(db, change.approval, rules.now)
            changes.append(change)
    return changes


def _note_told(db: Transaction, approval: Approval, rules: Rules) -> None:
    if approval.state == "denied":
        tables.update(db, rules.told(approval), rules.now)


def _latest(db: Transaction, request: Request) -> Approval | None:
    if not request.resumes:
        return tables.latest_for(db, request.call)
    resumed = _known(db, request.resumes)
    if resumed.state == "replaced":  # An identical call did that while the guards were looking.
        successor = _known(db, resumed.replaced_by)
        if successor.state == "open":
            return successor
    return resumed


def _known(db: Transaction, approval_id: str) -> Approval:
    _check_id(approval_id, "approval")
    approval = tables.by_id(db, approval_id)
    if approval is None:
        raise _not_found("approval", approval_id)
    return approval


def _check_id(text: str, what: str) -> None:
    """Text that a database cannot take, such as a NUL, must not count as the store's failure."""
    if not _ID.fullmatch(text):
        raise _not_found(what, text)


def _not_found(what: str, name: str) -> Refusal:
    return Refusal("NOT_FOUND", f"there is no {what} {name[:40]!r}")


@contextlib.contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise Refusal("UNAVAILABLE", f"approvals cannot use the store: {error.why}") from None
