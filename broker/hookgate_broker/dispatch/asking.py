"""Takes an event that has ended with asks to the inbox, and applies the ruling to it."""

import secrets
import time

from msgspec.structs import replace

from hookgate._protocol.decision import Ask, Outcome
from hookgate_broker.approvals import encode as words
from hookgate_broker.approvals.inbox import Inbox
from hookgate_broker.approvals.model import Approval, Call, Usage
from hookgate_broker.approvals.rules import Request, Rules, Ruling, Verdict
from hookgate_broker.chain.replies import joined_reasons
from hookgate_broker.chain.run import Clearance
from hookgate_broker.dispatch import encode, reading
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.dispatch.large_payloads import LargePayloads, own_tools
from hookgate_broker.errors import Refusal
from hookgate_broker.masking import masked
from hookgate_broker.state.keys import Conversation, digest
from hookgate_broker.summary import summarize

_GRACE_SECONDS = 0.5  # The store gets this long, even if the event's time has run out.


def concerns_approvers(flight: Flight) -> bool:
    """For an event that has its outcome: whether approvals or grants can change that."""
    run = flight.run
    if flight.resumes is not None:
        return run.outcome in ("pass", "ask")
    return bool(flight.snapshot.config.approvers) or any(ask.approvers for ask in run.asks)


async def consult(inbox: Inbox, payloads: LargePayloads, flight: Flight) -> None:
    """Afterwards the event has its last outcome, or none if its guards must look again."""
    run = flight.run
    config = flight.snapshot.config
    keys = await payloads.run(reading.call_keys, run.payload, _original(flight), run.hook.has_tool)
    request = Request(
        _call(flight, keys),
        new_id=secrets.token_hex(6),
        host_waits=flight.opens_approval,
        resumes=flight.resumes.approval.id if flight.resumes else "",
    )
    if not config.approvers and not request.resumes:
        _apply(flight, Rules({}, config.approvals, now=0).rule(request, None, [], Usage()))
        return
    try:
        timeout = max(flight.deadline - time.monotonic(), _GRACE_SECONDS)
        ruling = await inbox.rule(request, run.payload, _original(flight), timeout)
        if ruling.verdict is Verdict.LOOK_AGAIN and ruling.approval:
            await _look_again(inbox, payloads, flight, ruling.approval)
        else:
            _apply(flight, ruling)
    except Refusal as refusal:
        # A host with a prompt of its own can do without the store.
        if request.host_waits or request.resumes or any(ask.approvers for ask in run.asks):
            run.refuse("error", str(refusal))


def _apply(flight: Flight, ruling: Ruling) -> None:
    run = flight.run
    approval = ruling.approval
    if ruling.verdict is Verdict.PASS:
        run.overrule("pass")
        if approval:
            run.clearance = Clearance(approval.id, approval.state, ruling.approved_by)
        else:
            run.clearance = Clearance(approved_by=ruling.approved_by)
    elif ruling.verdict is Verdict.ASK_HOST:
        asks = _as_asked(flight, ruling.asks)
        run.overrule("ask", joined_reasons(asks), asks)
    elif ruling.verdict is Verdict.NO_APPROVER:
        run.overrule("block", words.explained(ruling.asks, ruling.why), ruling.asks)
    elif ruling.verdict is Verdict.TOO_MANY:
        run.refuse("overloaded", words.explained(ruling.asks, ruling.why))
    else:
        assert approval
        clearance = clearance_of(approval)
        outcome: Outcome = "ask" if clearance.state == "open" else "block"
        run.overrule(outcome, words.advice(approval), approval.asks)
        run.clearance = clearance
        if flight.ledger is not None:
            flight.ledger.defer_guards_counts()


def clearance_of(approval: Approval) -> Clearance:
    """What a host is told of an approval that it cannot redeem now."""
    if approval.state == "replaced":
        return Clearance(approval.replaced_by, "open")
    return Clearance(approval.id, "open" if approval.is_live else approval.state)


async def _look_again(
    inbox: Inbox, payloads: LargePayloads, flight: Flight, approval: Approval
) -> None:
    """A handler has rewritten the repeat in another way. What runs is what the person saw."""
    run = flight.run
    shown = await inbox.get(approval.id)
    if not shown.payload:
        _apply(flight, Ruling(Verdict.ENDED, shown.approval))
        return
    field = run.hook.rewritable
    if field is None:
        payload = shown.payload  # A reload has changed the hook since it was rewritten.
    else:
        payload = await payloads.run(reading.with_field, run.original, shown.payload, field)
    tool = None
    if run.hook.has_tool:
        tool = await payloads.run(reading.describe, payload, own_tools(flight))
    run.look_again(payload)
    flight.apply_rewrite(tool)


def _original(flight: Flight) -> bytes:
    """The host's own payload, if it is not the final one."""
    if flight.resumes is not None:
        return flight.resumes.original
    return flight.run.original if flight.run.rewritten else b""


def _call(flight: Flight, keys: reading.CallKeys) -> Call:
    run = flight.run
    asks = tuple(map(_masked, run.asks))
    original = _original(flight)
    texts = [ask.reason for ask in asks] + [note.text for note in run.notes]
    call = Call(
        event_id=flight.event.id,
        hook=flight.hook,
        caller=flight.host.name,
        conversation=encode.label(flight.conversation) or "",
        tool=(encode.label(flight.subject) or "") if run.hook.has_tool else "",
        agent=encode.label(flight.agent) or "",
        summary=summarize(flight.event),
        asks=asks,
        notes=run.notes,
        rewritten=bool(original),
        conversation_key=Conversation(flight.host.name, flight.conversation or "").key,
        call_key=digest(flight.host.name, flight.hook, keys.original.hex()),
        payload_key=keys.payload,
        size=len(run.payload) + len(original) + sum(map(len, texts)),
    )
    if flight.resumes is not None:
        notes = dict.fromkeys(flight.resumes.approval.notes + run.notes)
        return replace(call, notes=tuple(notes))
    return call


def _masked(ask: Ask) -> Ask:
    return ask._replace(reason=masked(ask.reason))


def _as_asked(flight: Flight, asks: tuple[Ask, ...]) -> tuple[Ask, ...]:
    """The same asks without masks. The host sent the call, so it may read them whole."""
    return tuple(ask for ask in flight.run.asks if _masked(ask) in asks)
