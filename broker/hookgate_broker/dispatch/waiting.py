"""Hosts that wait for an approval. They wait here, so no event stays in the dispatcher."""

import asyncio
import time

from hookgate._protocol.decision import is_open
from hookgate.v1 import event_pb2
from hookgate_broker.approvals import encode
from hookgate_broker.approvals.inbox import Inbox
from hookgate_broker.approvals.model import Approval, Shown
from hookgate_broker.dispatch.asking import clearance_of
from hookgate_broker.dispatch.dispatcher import Dispatcher
from hookgate_broker.errors import Refusal
from hookgate_broker.plugins.registry import Registry
from hookgate_broker.timed_wait import wait_at_most

_RETRY_SECONDS = 0.25


class Waiting:
    """The calls that wait on this broker."""

    def __init__(self, inbox: Inbox, dispatcher: Dispatcher, registry: Registry) -> None:
        self._inbox = inbox
        self._dispatcher = dispatcher
        self._registry = registry
        self._alarms: dict[str, set[asyncio.Event]] = {}  # One for each call, by its caller.
        self._stopping = False

    @property
    def count(self) -> int:
        return sum(map(len, self._alarms.values()))

    async def decide(
        self,
        caller: str,
        hook: str,
        payload: bytes,
        *,
        timeout: float = 0,
        traceparent: str = "",
        wait: float | None = None,
    ) -> event_pb2.Decision:
        """Decides an event, and then waits up to `wait` seconds for its approval."""
        decision = await self._dispatcher.decide(
            caller,
            hook,
            payload,
            timeout=timeout,
            traceparent=traceparent,
            opens_approval=wait is not None,
        )
        if not wait:
            return decision
        deadline = time.monotonic() + wait
        while is_open(decision) and not self._stopping and time.monotonic() < deadline:
            left = deadline - time.monotonic()
            try:
                later = await self.wait(caller, decision.approval_id, left, timeout, traceparent)
            except Refusal as refusal:
                if refusal.status != "UNAVAILABLE":
                    break
                await asyncio.sleep(min(left, _RETRY_SECONDS))
                continue
            if not is_open(later) or later.approval_id != decision.approval_id:
                if not later.rewritten:
                    later.payload = payload  # It may have joined a call with another id.
                decision = later
        return decision

    async def wait(
        self, caller: str, approval_id: str, seconds: float, timeout: float, traceparent: str
    ) -> event_pb2.Decision:
        """HostService.Wait. Raises Refusal."""
        approval = await self._answered(caller, approval_id, seconds)
        while approval.state == "replaced":  # The new one may name approvers, or have its answer.
            approval = await self._inbox.find(approval.replaced_by)
        if approval.state == "approved" and not self._stopping:
            shown = await self._inbox.get(approval.id)
            if shown.payload and not self._stopping:
                return await self._redeem(shown, timeout, traceparent)
            approval = shown.approval
        await self._inbox.note_told(approval)
        return _without_redeeming(approval)

    def stop(self) -> None:
        """Ends every wait now, with its approval still open. The hosts go on at another broker."""
        self._stopping = True
        for alarms in self._alarms.values():
            for alarm in alarms:
                alarm.set()

    async def _answered(self, caller: str, approval_id: str, seconds: float) -> Approval:
        """The approval when it is no longer open, or when the time is over."""
        alarms = self._alarms.setdefault(caller, set())
        # As with events, a caller may hold no more than is still free.
        if len(alarms) >= self._registry.config.limits.events - self.count:
            raise Refusal("UNAVAILABLE", "too many calls wait for approvals (limits.events)")
        deadline = time.monotonic() + seconds
        alarm = asyncio.Event()
        alarms.add(alarm)
        try:
            with self._inbox.feed.waking(approval_id, alarm):
                while True:
                    alarm.clear()
                    approval = await self._inbox.find(approval_id)
                    if approval.caller != caller:
                        raise Refusal("NOT_FOUND", f"there is no approval {approval_id!r}")
                    left = deadline - time.monotonic()
                    if approval.state != "open" or left <= 0 or self._stopping:
                        return approval
                    await wait_at_most(alarm, left)
                    if self._stopping or not alarm.is_set():
                        return approval
        finally:
            alarms.remove(alarm)

    async def _redeem(self, shown: Shown, timeout: float, traceparent: str) -> event_pb2.Decision:
        approval = shown.approval
        decision = await self._dispatcher.decide(
            approval.caller,
            approval.hook,
            shown.payload,
            timeout=timeout,
            traceparent=traceparent,
            resumes=shown,
        )
        decision.rewritten = approval.rewritten
        _add_notes(approval, decision)
        return decision


def _without_redeeming(approval: Approval) -> event_pb2.Decision:
    clearance = clearance_of(approval)
    first = approval.asks[0]
    decision = event_pb2.Decision(
        event_id=approval.event_id,
        outcome=event_pb2.OUTCOME_BLOCK,
        reason=encode.advice(approval),
        plugin=first.plugin,
        rule=first.rule,
        approval_id=clearance.approval_id,
        approval_state=encode.STATES[clearance.state],
    )
    if clearance.state == "open":
        decision.asks.extend(event_pb2.Ask(**ask._asdict()) for ask in approval.asks)
        if not any(ask.approvers for ask in approval.asks):
            decision.outcome = event_pb2.OUTCOME_ASK
    _add_notes(approval, decision)
    return decision


def _add_notes(approval: Approval, decision: event_pb2.Decision) -> None:
    """The model has not read the first event's notes, since its host went on to wait."""
    given = {(note.plugin, note.text) for note in decision.notes}
    for note in approval.notes:
        if (note.plugin, note.text) not in given:
            decision.notes.add(plugin=note.plugin, text=note.text)
