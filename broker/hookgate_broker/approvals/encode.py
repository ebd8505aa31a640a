"""The forms that approvals take: messages, log records, notifications and words for the model."""

from collections.abc import Iterable
from datetime import UTC, datetime

from hookgate._protocol import wire
from hookgate._protocol.decision import Ask
from hookgate.v1 import approval_pb2, event_pb2
from hookgate_broker.approvals.model import Approval, Change, Grant
from hookgate_broker.chain.replies import joined_reasons
from hookgate_broker.journal import records
from hookgate_broker.masking import masked

STATES = wire.numbers(event_pb2.ApprovalState)

_CHOICES = wire.numbers(approval_pb2.Choice)
_ANSWERS = ("approved", "granted", "denied")


def approval(one: Approval) -> approval_pb2.Approval:
    answers = [
        approval_pb2.Answer(
            approver=answer.approver,
            choice=_CHOICES[answer.choice],
            comment=answer.comment,
            at=answer.at,
        )
        for answer in one.answers
    ]
    return approval_pb2.Approval(
        id=one.id,
        state=STATES[one.state],
        digest=one.digest,
        event_id=one.event_id,
        hook=one.hook,
        caller=one.caller,
        conversation=one.conversation,
        tool=one.tool,
        agent=one.agent,
        summary=one.summary,
        asks=[event_pb2.Ask(**ask._asdict()) for ask in one.asks],
        answers=answers,
        opened_at=one.opened_at,
        expires_at=one.expires_at,
        rewritten=one.rewritten,
        grantable=one.grantable,
    )


def grant(one: Grant) -> approval_pb2.Grant:
    return approval_pb2.Grant(
        id=one.id,
        approval_id=one.approval_id,
        approver=one.approver,
        caller=one.caller,
        conversation=one.conversation,
        hook=one.hook,
        plugin=one.plugin,
        rule=one.rule,
        granted_at=one.granted_at,
        expires_at=one.expires_at,
    )


def record(change: Change, *, with_summary: bool) -> records.ApprovalRecord:
    one = change.approval
    written = records.ApprovalRecord(
        version=records.VERSION,
        time=datetime.now(UTC),
        action=change.action,
        approval_id=one.id,
        event_id=one.event_id,
        hook=one.hook,
        host=one.caller,
        conversation=one.conversation or None,
        tool=one.tool or None,
        summary=one.summary if with_summary else "",
        rules=tuple(dict.fromkeys(records.RuleName(ask.plugin, ask.rule) for ask in one.asks)),
    )
    if change.action in _ANSWERS:
        written.approver = one.answers[-1].approver
        written.comment = masked(one.answers[-1].comment)
        written.still_open = one.state == "open"
    elif change.action == "redeemed":
        written.approver = one.approved_by
    return written


def revocation_record(one: Grant, approver: str) -> records.ApprovalRecord:
    return records.ApprovalRecord(
        version=records.VERSION,
        time=datetime.now(UTC),
        action="revoked",
        approval_id=one.approval_id,
        hook=one.hook,
        host=one.caller,
        conversation=one.conversation,
        approver=approver,
        rules=(records.RuleName(one.plugin, one.rule),),
    )


def host_answer_record(
    host: str, event_id: str, approved: bool, conversation: str
) -> records.ApprovalRecord:
    """For the answer to a host's own prompt. It is the host's word, so it names no approver."""
    return records.ApprovalRecord(
        version=records.VERSION,
        time=datetime.now(UTC),
        action="host_approved" if approved else "host_denied",
        event_id=wire.text(event_id[: records.MAX_LABEL]),
        host=host,
        conversation=wire.text(conversation[: records.MAX_LABEL]) or None,
    )


def notification(change: Change, console_url: str | None) -> dict[str, object]:
    """The payload of `approval_requested` and `approval_resolved`. It holds no credential."""
    one = change.approval
    payload: dict[str, object] = {
        "approvalId": one.id,
        "approvalState": one.state,
        "host": one.caller,
        "eventHook": one.hook,
        "summary": one.summary,
        "reason": joined_reasons(one.asks),
        "approvers": list(dict.fromkeys(name for ask in one.asks for name in ask.approvers)),
        "expiresAt": int(one.expires_at),
    }
    optional = {
        "conversationId": one.conversation,
        "toolName": masked(one.tool),
        "agent": masked(one.agent),
        "url": console_url and f"{console_url}/#/inbox/{one.id}",
    }
    if change.action in _ANSWERS:
        last = one.answers[-1]
        optional["answeredBy"] = last.approver if last.choice == "deny" else one.approved_by
        optional["comment"] = masked(last.comment)
    return payload | {key: value for key, value in optional.items() if value}


def explained(asks: Iterable[Ask], sentence: str) -> str:
    asked = joined_reasons(asks)
    stop = "" if asked.endswith((".", "?", "!")) else "."
    return f"{asked}{stop} {sentence}"


def advice(one: Approval) -> str:
    """Tells the model where an approval stands, and what to do about it."""
    if one.state == "denied":
        denial = one.answers[-1]
        comment = f": {denial.comment}" if denial.comment.strip() else ". Do not try it again"
        return explained(one.asks, f"{denial.approver} denied this call{comment}")
    if one.state == "expired":
        return explained(one.asks, f"Approval {one.id} has expired. Repeat the call to ask again")
    if one.state == "redeemed":
        return explained(one.asks, f"An identical call has already used approval {one.id}")
    return explained(
        one.asks,
        f"It waits for a person's approval ({one.replaced_by or one.id}). "
        "Repeat exactly the same call later, and it runs if it has been approved",
    )
