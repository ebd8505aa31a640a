"""Approvals and grants as data. They are stored as JSON, so a new field needs a default."""

from typing import Literal, NamedTuple

from msgspec import Struct

from hookgate._protocol.decision import ApprovalState, Ask, Note

Choice = Literal["approve", "grant", "deny"]
Action = Literal["opened", "approved", "granted", "denied", "expired", "redeemed", "replaced"]


# A guard's name for a call that it could not check. Such an ask may stand for any reason at all.
UNREADABLE = "unreadable"


def may_be_granted(ask: Ask) -> bool:
    return ask.rule is not None and ask.rule != UNREADABLE


class Call(Struct, frozen=True, kw_only=True):
    """An event that has ended with asks. The comments in approval.proto explain the fields."""

    event_id: str
    hook: str
    caller: str
    conversation: str
    tool: str = ""
    agent: str = ""
    summary: str = ""
    asks: tuple[Ask, ...]
    notes: tuple[Note, ...] = ()
    rewritten: bool = False
    conversation_key: bytes  # Stands for the caller and the conversation's whole id.
    call_key: bytes  # Equal for a call and its repeat: it stands for the host's own payload.
    payload_key: bytes  # Stands for the final payload, which is the one that would run.
    size: int = 0  # The bytes that it takes in the store.


class Answer(Struct, frozen=True):
    """What one approver said."""

    approver: str
    choice: Choice
    comment: str
    at: float
    fingerprint: str = ""  # Of the approver's credentials at that time.


class Approval(Call, frozen=True, kw_only=True):
    """A call that has been put to a person."""

    id: str
    state: ApprovalState
    digest: str
    opened_at: float
    expires_at: float
    answers: tuple[Answer, ...] = ()
    host_knows: bool = False  # Whether a host has been told of its denial.
    redeemed_by: str = ""  # The id of the event that used it.
    replaced_by: str = ""  # The id of the approval that has its place.

    @property
    def is_live(self) -> bool:
        """Whether its call may still come to run."""
        return self.state in ("open", "approved")

    @property
    def grantable(self) -> bool:
        return bool(self.conversation) and any(map(may_be_granted, self.asks))

    @property
    def approved_by(self) -> str:
        return ", ".join(answer.approver for answer in self.answers if answer.choice != "deny")


class Grant(Struct, frozen=True, kw_only=True):
    """Leave for one rule not to ask again in one conversation."""

    id: str
    approval_id: str
    approver: str
    caller: str
    conversation: str
    conversation_key: bytes
    hook: str
    plugin: str
    rule: str
    granted_at: float
    expires_at: float
    fingerprint: str = ""  # Of the approver's credentials at that time.


class Change(NamedTuple):
    """Something that happened to an approval, and the approval as it then stood."""

    action: Action
    approval: Approval


class Usage(NamedTuple):
    """What a caller has in the store, towards its bounds."""

    in_conversation: int = 0
    of_caller: int = 0
    size: int = 0
    size_in_conversation: int = 0


class Page(NamedTuple):
    """Some approvals, and how many there are in all."""

    approvals: list[Approval]
    total: int


class Shown(NamedTuple):
    """An approval with its whole call. Both payloads are empty once it has ended."""

    approval: Approval
    payload: bytes
    original: bytes  # Empty unless a plugin rewrote it.
