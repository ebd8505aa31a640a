from hookgate.v1 import event_pb2 as _event_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Choice(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CHOICE_UNSPECIFIED: _ClassVar[Choice]
    CHOICE_APPROVE: _ClassVar[Choice]
    CHOICE_GRANT: _ClassVar[Choice]
    CHOICE_DENY: _ClassVar[Choice]
CHOICE_UNSPECIFIED: Choice
CHOICE_APPROVE: Choice
CHOICE_GRANT: Choice
CHOICE_DENY: Choice

class Approval(_message.Message):
    __slots__ = ("id", "state", "digest", "event_id", "hook", "caller", "conversation", "tool", "summary", "asks", "answers", "opened_at", "expires_at", "rewritten", "grantable", "agent")
    ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    HOOK_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    ASKS_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    OPENED_AT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    REWRITTEN_FIELD_NUMBER: _ClassVar[int]
    GRANTABLE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    id: str
    state: _event_pb2.ApprovalState
    digest: str
    event_id: str
    hook: str
    caller: str
    conversation: str
    tool: str
    summary: str
    asks: _containers.RepeatedCompositeFieldContainer[_event_pb2.Ask]
    answers: _containers.RepeatedCompositeFieldContainer[Answer]
    opened_at: float
    expires_at: float
    rewritten: bool
    grantable: bool
    agent: str
    def __init__(self, id: _Optional[str] = ..., state: _Optional[_Union[_event_pb2.ApprovalState, str]] = ..., digest: _Optional[str] = ..., event_id: _Optional[str] = ..., hook: _Optional[str] = ..., caller: _Optional[str] = ..., conversation: _Optional[str] = ..., tool: _Optional[str] = ..., summary: _Optional[str] = ..., asks: _Optional[_Iterable[_Union[_event_pb2.Ask, _Mapping]]] = ..., answers: _Optional[_Iterable[_Union[Answer, _Mapping]]] = ..., opened_at: _Optional[float] = ..., expires_at: _Optional[float] = ..., rewritten: bool = ..., grantable: bool = ..., agent: _Optional[str] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("approver", "choice", "comment", "at")
    APPROVER_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    COMMENT_FIELD_NUMBER: _ClassVar[int]
    AT_FIELD_NUMBER: _ClassVar[int]
    approver: str
    choice: Choice
    comment: str
    at: float
    def __init__(self, approver: _Optional[str] = ..., choice: _Optional[_Union[Choice, str]] = ..., comment: _Optional[str] = ..., at: _Optional[float] = ...) -> None: ...

class Grant(_message.Message):
    __slots__ = ("id", "approval_id", "approver", "caller", "conversation", "hook", "plugin", "rule", "granted_at", "expires_at")
    ID_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    APPROVER_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    HOOK_FIELD_NUMBER: _ClassVar[int]
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    GRANTED_AT_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_AT_FIELD_NUMBER: _ClassVar[int]
    id: str
    approval_id: str
    approver: str
    caller: str
    conversation: str
    hook: str
    plugin: str
    rule: str
    granted_at: float
    expires_at: float
    def __init__(self, id: _Optional[str] = ..., approval_id: _Optional[str] = ..., approver: _Optional[str] = ..., caller: _Optional[str] = ..., conversation: _Optional[str] = ..., hook: _Optional[str] = ..., plugin: _Optional[str] = ..., rule: _Optional[str] = ..., granted_at: _Optional[float] = ..., expires_at: _Optional[float] = ...) -> None: ...

class ListApprovalsRequest(_message.Message):
    __slots__ = ("closed", "limit", "offset")
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    closed: bool
    limit: int
    offset: int
    def __init__(self, closed: bool = ..., limit: _Optional[int] = ..., offset: _Optional[int] = ...) -> None: ...

class ListApprovalsResponse(_message.Message):
    __slots__ = ("approvals", "total")
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    approvals: _containers.RepeatedCompositeFieldContainer[Approval]
    total: int
    def __init__(self, approvals: _Optional[_Iterable[_Union[Approval, _Mapping]]] = ..., total: _Optional[int] = ...) -> None: ...

class GetApprovalRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class GetApprovalResponse(_message.Message):
    __slots__ = ("approval", "payload", "original_payload")
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    payload: bytes
    original_payload: bytes
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ..., payload: _Optional[bytes] = ..., original_payload: _Optional[bytes] = ...) -> None: ...

class WatchApprovalsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchApprovalsResponse(_message.Message):
    __slots__ = ("approvals",)
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    approvals: _containers.RepeatedCompositeFieldContainer[Approval]
    def __init__(self, approvals: _Optional[_Iterable[_Union[Approval, _Mapping]]] = ...) -> None: ...

class AnswerApprovalRequest(_message.Message):
    __slots__ = ("id", "digest", "choice", "comment")
    ID_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    CHOICE_FIELD_NUMBER: _ClassVar[int]
    COMMENT_FIELD_NUMBER: _ClassVar[int]
    id: str
    digest: str
    choice: Choice
    comment: str
    def __init__(self, id: _Optional[str] = ..., digest: _Optional[str] = ..., choice: _Optional[_Union[Choice, str]] = ..., comment: _Optional[str] = ...) -> None: ...

class AnswerApprovalResponse(_message.Message):
    __slots__ = ("approval",)
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ...) -> None: ...

class ListGrantsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListGrantsResponse(_message.Message):
    __slots__ = ("grants",)
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    grants: _containers.RepeatedCompositeFieldContainer[Grant]
    def __init__(self, grants: _Optional[_Iterable[_Union[Grant, _Mapping]]] = ...) -> None: ...

class RevokeGrantRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class RevokeGrantResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
