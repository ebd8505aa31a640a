from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ApprovalState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    APPROVAL_STATE_UNSPECIFIED: _ClassVar[ApprovalState]
    APPROVAL_STATE_OPEN: _ClassVar[ApprovalState]
    APPROVAL_STATE_APPROVED: _ClassVar[ApprovalState]
    APPROVAL_STATE_DENIED: _ClassVar[ApprovalState]
    APPROVAL_STATE_EXPIRED: _ClassVar[ApprovalState]
    APPROVAL_STATE_REDEEMED: _ClassVar[ApprovalState]
    APPROVAL_STATE_REPLACED: _ClassVar[ApprovalState]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_PASS: _ClassVar[Outcome]
    OUTCOME_BLOCK: _ClassVar[Outcome]
    OUTCOME_ASK: _ClassVar[Outcome]
    OUTCOME_ANSWER: _ClassVar[Outcome]

class Failure(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAILURE_UNSPECIFIED: _ClassVar[Failure]
    FAILURE_TIMEOUT: _ClassVar[Failure]
    FAILURE_UNAVAILABLE: _ClassVar[Failure]
    FAILURE_ERROR: _ClassVar[Failure]
    FAILURE_INVALID_REPLY: _ClassVar[Failure]
    FAILURE_OVERLOADED: _ClassVar[Failure]
    FAILURE_BROKER_UNAVAILABLE: _ClassVar[Failure]

class Result(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RESULT_UNSPECIFIED: _ClassVar[Result]
    RESULT_NO_OPINION: _ClassVar[Result]
    RESULT_REWRITE: _ClassVar[Result]
    RESULT_BLOCK: _ClassVar[Result]
    RESULT_ASK: _ClassVar[Result]
    RESULT_ANSWER: _ClassVar[Result]
    RESULT_FAILED: _ClassVar[Result]
    RESULT_NOT_REACHED: _ClassVar[Result]
    RESULT_NOT_AWAITED: _ClassVar[Result]
APPROVAL_STATE_UNSPECIFIED: ApprovalState
APPROVAL_STATE_OPEN: ApprovalState
APPROVAL_STATE_APPROVED: ApprovalState
APPROVAL_STATE_DENIED: ApprovalState
APPROVAL_STATE_EXPIRED: ApprovalState
APPROVAL_STATE_REDEEMED: ApprovalState
APPROVAL_STATE_REPLACED: ApprovalState
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_PASS: Outcome
OUTCOME_BLOCK: Outcome
OUTCOME_ASK: Outcome
OUTCOME_ANSWER: Outcome
FAILURE_UNSPECIFIED: Failure
FAILURE_TIMEOUT: Failure
FAILURE_UNAVAILABLE: Failure
FAILURE_ERROR: Failure
FAILURE_INVALID_REPLY: Failure
FAILURE_OVERLOADED: Failure
FAILURE_BROKER_UNAVAILABLE: Failure
RESULT_UNSPECIFIED: Result
RESULT_NO_OPINION: Result
RESULT_REWRITE: Result
RESULT_BLOCK: Result
RESULT_ASK: Result
RESULT_ANSWER: Result
RESULT_FAILED: Result
RESULT_NOT_REACHED: Result
RESULT_NOT_AWAITED: Result

class Event(_message.Message):
    __slots__ = ("id", "hook", "payload", "tool", "traceparent", "caller")
    ID_FIELD_NUMBER: _ClassVar[int]
    HOOK_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    id: str
    hook: str
    payload: bytes
    tool: Tool
    traceparent: str
    caller: str
    def __init__(self, id: _Optional[str] = ..., hook: _Optional[str] = ..., payload: _Optional[bytes] = ..., tool: _Optional[_Union[Tool, _Mapping]] = ..., traceparent: _Optional[str] = ..., caller: _Optional[str] = ...) -> None: ...

class Tool(_message.Message):
    __slots__ = ("kind", "command", "paths", "cwd", "project", "failed", "urls")
    KIND_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    URLS_FIELD_NUMBER: _ClassVar[int]
    kind: str
    command: str
    paths: _containers.RepeatedScalarFieldContainer[str]
    cwd: str
    project: str
    failed: bool
    urls: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, kind: _Optional[str] = ..., command: _Optional[str] = ..., paths: _Optional[_Iterable[str]] = ..., cwd: _Optional[str] = ..., project: _Optional[str] = ..., failed: bool = ..., urls: _Optional[_Iterable[str]] = ...) -> None: ...

class Decision(_message.Message):
    __slots__ = ("event_id", "outcome", "reason", "plugin", "failure", "payload", "rewritten", "answer", "asks", "trace", "microseconds", "rule", "notes", "approval_id", "approved_by", "approval_state")
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    REWRITTEN_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    ASKS_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    APPROVED_BY_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_STATE_FIELD_NUMBER: _ClassVar[int]
    event_id: str
    outcome: Outcome
    reason: str
    plugin: str
    failure: Failure
    payload: bytes
    rewritten: bool
    answer: bytes
    asks: _containers.RepeatedCompositeFieldContainer[Ask]
    trace: _containers.RepeatedCompositeFieldContainer[Step]
    microseconds: int
    rule: str
    notes: _containers.RepeatedCompositeFieldContainer[Note]
    approval_id: str
    approved_by: str
    approval_state: ApprovalState
    def __init__(self, event_id: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, str]] = ..., reason: _Optional[str] = ..., plugin: _Optional[str] = ..., failure: _Optional[_Union[Failure, str]] = ..., payload: _Optional[bytes] = ..., rewritten: bool = ..., answer: _Optional[bytes] = ..., asks: _Optional[_Iterable[_Union[Ask, _Mapping]]] = ..., trace: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., microseconds: _Optional[int] = ..., rule: _Optional[str] = ..., notes: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., approval_id: _Optional[str] = ..., approved_by: _Optional[str] = ..., approval_state: _Optional[_Union[ApprovalState, str]] = ...) -> None: ...

class Ask(_message.Message):
    __slots__ = ("plugin", "reason", "rule", "approvers")
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    APPROVERS_FIELD_NUMBER: _ClassVar[int]
    plugin: str
    reason: str
    rule: str
    approvers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, plugin: _Optional[str] = ..., reason: _Optional[str] = ..., rule: _Optional[str] = ..., approvers: _Optional[_Iterable[str]] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("plugin", "text")
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    plugin: str
    text: str
    def __init__(self, plugin: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("plugin", "handler", "result", "microseconds", "start", "failure", "reason", "rewrote", "second_look", "shadow", "rule")
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REWROTE_FIELD_NUMBER: _ClassVar[int]
    SECOND_LOOK_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    plugin: str
    handler: str
    result: Result
    microseconds: int
    start: int
    failure: Failure
    reason: str
    rewrote: bool
    second_look: bool
    shadow: bool
    rule: str
    def __init__(self, plugin: _Optional[str] = ..., handler: _Optional[str] = ..., result: _Optional[_Union[Result, str]] = ..., microseconds: _Optional[int] = ..., start: _Optional[int] = ..., failure: _Optional[_Union[Failure, str]] = ..., reason: _Optional[str] = ..., rewrote: bool = ..., second_look: bool = ..., shadow: bool = ..., rule: _Optional[str] = ...) -> None: ...
