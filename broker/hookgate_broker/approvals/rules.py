"""The rules of approvals, with no I/O and no clock. docs/approvals.md has the same list.

    open --+--> approved --+--> redeemed
           |               +--> expired, replaced
           +--> denied, expired, replaced

1. An approval opens if the host waits, or if an ask names approvers. A repeat of the call joins it.
2. Each ask needs an approver that it names, or any approver if it names none. One denial is enough.
3. An answer counts only while the approval is open, and only for the digest that was shown.
4. An approval is redeemed once, for the payload that was shown, after the guards have seen it.
5. An ask that was not shown, word for word, replaces the approval with a new one.
6. A grant covers one plugin's rule, in one conversation, for an ask that its approver may answer.
7. An approval expires if it is not answered in time, and again if it is not redeemed in time.
8. A denial is told to one host. The next repeat after that asks again.
9. The live approvals of a conversation, and those of a caller, are bounded.

An approver who has left the config, or has new credentials, has approved and granted nothing.
"""

import enum
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import asdict, replace

from hookgate._protocol.decision import Ask
from hookgate_broker.approvals.model import (
    Action,
    Answer,
    Approval,
    Call,
    Change,
    Choice,
    Grant,
    Usage,
    may_be_granted,
)
from hookgate_broker.config.model import ApprovalsTable, ApproverTable
from hookgate_broker.errors import Refusal

MAX_COMMENT = 2000

_ACTIONS: dict[Choice, Action] = {"approve": "approved", "grant": "granted", "deny": "denied"}


class Verdict(enum.Enum):
    """What is to become of a call."""

    PASS = "an approval or grants cover every ask"
    LOOK_AGAIN = "the guards must look at the approved payload, which is not this event's"
    WAIT = "its approval is open"
    ENDED = "its approval was denied, has expired, or was used by an identical call"
    ASK_HOST = "the host may ask its own user"
    NO_APPROVER = "an ask names nobody who is in the config"
    TOO_MANY = "a bound was reached"


class Ruling(NamedTuple):
    """What is to become of a call, and the changes that must be stored before that."""

    verdict: Verdict
    approval: Approval | None = None
    asks: tuple[Ask, ...] = ()  # Those that no grant covers.
    approved_by: str = ""
    why: str = ""
    changes: tuple[Change, ...] = ()


class Request(NamedTuple):
    """A call, and what its host wants."""

    call: Call
    new_id: str  # For the approval, if one is opened.
    host_waits: bool = False
    resumes: str = ""  # The approval that the host has waited for, if this is not a new emit.


@dataclass(frozen=True)
class Rules:
    """The rules under one config, at one moment."""

    approvers: Mapping[str, ApproverTable]
    settings: ApprovalsTable
    now: float
    fingerprints: Mapping[str, str] = field(default_factory=dict)  # Of approvers' credentials.

    def is_current(self, given: Answer | Grant) -> bool:
        """Whether its approver is still in the config, and is not another of the same name."""
        fingerprint = self.fingerprints.get(given.approver, "")
        return given.approver in self.approvers and given.fingerprint == fingerprint

    def _counts_for(self, given: Answer | Grant, ask: Ask) -> bool:
        return self.is_current(given) and self.may_answer(given.approver, ask)

    def may_answer(self, approver: str, ask: Ask) -> bool:
        entry = self.approvers.get(approver)
        if entry is None:
            return False
        return not ask.approvers or not {approver, *entry.groups}.isdisjoint(ask.approvers)

    def expiry(self, approval: Approval) -> Change | None:
        if approval.is_live and self.now >= approval.expires_at:
            return Change("expired", replace(approval, state="expired"))
        return None

    def as_it_stands(self, approval: Approval) -> Approval:
        """It has expired when its time is over, whether or not a broker has stored that yet."""
        expiry = self.expiry(approval)
        return expiry.approval if expiry else approval

    def rule(
        self, request: Request, latest: Approval | None, grants: Sequence[Grant], usage: Usage
    ) -> Ruling:
        """`latest` is the approval that is resumed, or else the last one for an identical call."""
        expiry = self.expiry(latest) if latest else None
        if expiry:
            ruling = self.rule(request, expiry.approval, grants, usage)
            return ruling._replace(changes=(expiry, *ruling.changes))

        call = request.call
        asks, granters = self._without_granted(call, grants)
        if latest is not None:
            if latest.redeemed_by == call.event_id:  # The store runs a transaction again.
                return self._redeem(call, latest, granters)
            if latest.state == "approved":
                return self._use(request, latest, asks, granters, usage)
            is_news = latest.state == "denied" and not latest.host_knows
            if request.resumes or (is_news and self.now < latest.expires_at):
                return Ruling(Verdict.WAIT if latest.is_live else Verdict.ENDED, latest)
        if not asks:
            return Ruling(Verdict.PASS, approved_by=_joined(granters))
        if latest is not None and latest.state == "open":
            if all(_is_among(ask, latest.asks) for ask in asks):
                return Ruling(Verdict.WAIT, latest)
            return self._replace(request, latest, asks, usage)
        if any(ask.approvers for ask in asks) or (request.host_waits and self.approvers):
            return self._open(request, asks, usage)
        return Ruling(Verdict.ASK_HOST, asks=asks)

    def answer(
        self, approval: Approval, digest: str, approver: str, choice: Choice, comment: str
    ) -> Change:
        """Raises Refusal if the answer does not count."""
        approval = self.as_it_stands(approval)
        if not any(self.may_answer(approver, ask) for ask in approval.asks):
            raise Refusal("PERMISSION_DENIED", f"this approval is not for {approver!r} to answer")
        if approval.state != "open":
            raise Refusal("FAILED_PRECONDITION", f"this approval is already {approval.state}")
        if digest != approval.digest:
            raise Refusal("FAILED_PRECONDITION", "the digest is not this approval's: look again")
        if choice not in _ACTIONS:
            raise Refusal("INVALID_ARGUMENT", "the answer must be approve, grant or deny")
        if len(comment) > MAX_COMMENT:
            raise Refusal("INVALID_ARGUMENT", f"a comment may have {MAX_COMMENT:,} characters")
        if choice == "grant" and not approval.grantable:
            missing = (
                "no ask has a rule to grant" if approval.conversation else "the call names none"
            )
            raise Refusal(
                "INVALID_ARGUMENT", f"it cannot be approved for the conversation: {missing}"
            )

        others = [answer for answer in approval.answers if answer.approver != approver]
        new = Answer(approver, choice, comment, self.now, self.fingerprints.get(approver, ""))
        approval = replace(approval, answers=(*others, new))
        if choice == "deny":
            approval = replace(approval, state="denied")
        elif self._is_approved(approval):
            expires_at = self.now + self.settings.expire_after
            approval = replace(approval, state="approved", expires_at=expires_at)
        return Change(_ACTIONS[choice], approval)

    def told(self, denied: Approval) -> Approval:
        """A host has learnt of the denial, so the next repeat asks again."""
        return replace(denied, host_knows=True)

    def grants_from(self, approval: Approval) -> list[Grant]:
        """They begin only when the whole call is approved."""
        if approval.state != "approved":
            return []
        return [
            self._grant(approval, answer.approver, ask.plugin, ask.rule or "")
            for answer in approval.answers
            for ask in filter(may_be_granted, approval.asks)
            if answer.choice == "grant" and self._counts_for(answer, ask)
        ]

    def _grant(self, approval: Approval, approver: str, plugin: str, rule: str) -> Grant:
        return Grant(
            # The same leave has the same id, so that giving it again only renews it.
            id=_digest(approval.conversation_key.hex(), approval.hook, plugin, rule, approver)[:16],
            approval_id=approval.id,
            approver=approver,
            caller=approval.caller,
            conversation=approval.conversation,
            conversation_key=approval.conversation_key,
            hook=approval.hook,
            plugin=plugin,
            rule=rule,
            granted_at=self.now,
            expires_at=self.now + self.settings.grant_for,
            fingerprint=self.fingerprints.get(approver, ""),
        )

    def _without_granted(
        self, call: Call, grants: Sequence[Grant]
    ) -> tuple[tuple[Ask, ...], list[str]]:
        """The asks that no grant covers, and the approvers whose grants cover the others."""
        left = []
        granters = []
        for ask in call.asks:
            covering = [grant.approver for grant in grants if self._covers(grant, call, ask)]
            if covering:
                granters.append(covering[0])
            else:
                left.append(ask)
        return tuple(left), granters

    def _covers(self, grant: Grant, call: Call, ask: Ask) -> bool:
        return (
            (grant.conversation_key, grant.hook) == (call.conversation_key, call.hook)
            and (grant.plugin, grant.rule) == (ask.plugin, ask.rule)
            and self.now < grant.expires_at
            and self._counts_for(grant, ask)
        )

    def _is_approved(self, approval: Approval) -> bool:
        return all(
            any(self._counts_for(answer, ask) for answer in approval.answers)
            for ask in approval.asks
        )

    def _use(
        self,
        request: Request,
        approval: Approval,
        asks: tuple[Ask, ...],
        granters: list[str],
        usage: Usage,
    ) -> Ruling:
        if request.call.payload_key != approval.payload_key:
            return Ruling(Verdict.LOOK_AGAIN, approval)
        if self._is_approved(approval) and all(_is_among(ask, approval.asks) for ask in asks):
            return self._redeem(request.call, approval, granters)
        if not asks and not request.resumes:  # Its approver has left, but grants cover the call.
            return Ruling(Verdict.PASS, approved_by=_joined(granters))
        return self._replace(request, approval, asks, usage)

    def _redeem(self, call: Call, approval: Approval, granters: list[str]) -> Ruling:
        redeemed = replace(approval, state="redeemed", redeemed_by=call.event_id)
        approvers = [answer.approver for answer in approval.answers]
        return Ruling(
            Verdict.PASS,
            redeemed,
            approved_by=_joined(approvers + granters),
            changes=(Change("redeemed", redeemed),),
        )

    def _replace(
        self, request: Request, old: Approval, asks: tuple[Ask, ...], usage: Usage
    ) -> Ruling:
        if request.resumes:
            # Only the guards have looked again, so what other handlers asked still stands.
            # A rule that has asked again stands with its new reason alone.
            asked_again = set(map(_source, asks))
            asks += tuple(ask for ask in old.asks if _source(ask) not in asked_again)
        ruling = self._open(request, asks, usage)
        if ruling.verdict is not Verdict.WAIT:
            return ruling
        replaced = replace(old, state="replaced", replaced_by=request.new_id)
        return ruling._replace(changes=(Change("replaced", replaced), *ruling.changes))

    def _open(self, request: Request, asks: tuple[Ask, ...], usage: Usage) -> Ruling:
        call = replace(request.call, asks=asks)
        for ask in asks:
            if not any(self.may_answer(approver, ask) for approver in self.approvers):
                wanted = " or ".join(map(repr, ask.approvers)) or "an approver"
                why = f"It needs the approval of {wanted}, and the config has no such approver"
                return Ruling(Verdict.NO_APPROVER, asks=asks, why=why)
        bound = self._bound_reached(call, usage)
        if bound:
            why = f"Too many calls wait for approval already (approvals.{bound})"
            return Ruling(Verdict.TOO_MANY, asks=asks, why=why)
        approval = Approval(
            **asdict(call),
            id=request.new_id,
            state="open",
            digest=_digest(request.new_id, call.call_key.hex(), call.payload_key.hex(), asks),
            opened_at=self.now,
            expires_at=self.now + self.settings.expire_after,
        )
        return Ruling(Verdict.WAIT, approval, changes=(Change("opened", approval),))

    def _bound_reached(self, call: Call, usage: Usage) -> str | None:
        """A conversation may hold no more than its caller still has free, so it leaves room.

        Events with no conversation may be many agents', so their number has only that bound.
        """
        settings = self.settings
        if call.conversation and usage.in_conversation >= settings.per_conversation:
            return "per_conversation"
        if usage.in_conversation >= settings.per_caller - usage.of_caller:
            return "per_caller"
        if usage.size_in_conversation + call.size > settings.bytes_per_caller - usage.size:
            return "bytes_per_caller"
        return None


def _is_among(ask: Ask, shown: Iterable[Ask]) -> bool:
    """The whole reason counts: a number in it may be the amount that the person agreed to."""
    return any(_source(ask) == _source(other) and ask.reason == other.reason for other in shown)


def _source(ask: Ask) -> object:
    """Which rule asks, and whom."""
    return ask.plugin, ask.rule, frozenset(ask.approvers)


def _joined(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
