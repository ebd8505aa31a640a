from hookgate.v1 import event_pb2 as _event_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EmitRequest(_message.Message):
    __slots__ = ("hook", "payload", "timeout_ms", "traceparent", "id", "opens_approval", "probe")
    HOOK_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    OPENS_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    hook: str
    payload: bytes
    timeout_ms: int
    traceparent: str
    id: int
    opens_approval: bool
    probe: bool
    def __init__(self, hook: _Optional[str] = ..., payload: _Optional[bytes] = ..., timeout_ms: _Optional[int] = ..., traceparent: _Optional[str] = ..., id: _Optional[int] = ..., opens_approval: bool = ..., probe: bool = ...) -> None: ...

class EmitResponse(_message.Message):
    __slots__ = ("decision",)
    DECISION_FIELD_NUMBER: _ClassVar[int]
    decision: _event_pb2.Decision
    def __init__(self, decision: _Optional[_Union[_event_pb2.Decision, _Mapping]] = ...) -> None: ...

class EmitStreamRequest(_message.Message):
    __slots__ = ("events", "cancelled", "wants_receipt")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    WANTS_RECEIPT_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[EmitRequest]
    cancelled: _containers.RepeatedScalarFieldContainer[int]
    wants_receipt: bool
    def __init__(self, events: _Optional[_Iterable[_Union[EmitRequest, _Mapping]]] = ..., cancelled: _Optional[_Iterable[int]] = ..., wants_receipt: bool = ...) -> None: ...

class EmitStreamResponse(_message.Message):
    __slots__ = ("welcome", "results", "draining", "frames_read")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    DRAINING_FIELD_NUMBER: _ClassVar[int]
    FRAMES_READ_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    results: _containers.RepeatedCompositeFieldContainer[EmitResult]
    draining: bool
    frames_read: int
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., results: _Optional[_Iterable[_Union[EmitResult, _Mapping]]] = ..., draining: bool = ..., frames_read: _Optional[int] = ...) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("max_payload_bytes", "event_timeout_ms", "ready", "fail_open_hooks", "has_approvers", "wanted_hooks")
    MAX_PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    EVENT_TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    FAIL_OPEN_HOOKS_FIELD_NUMBER: _ClassVar[int]
    HAS_APPROVERS_FIELD_NUMBER: _ClassVar[int]
    WANTED_HOOKS_FIELD_NUMBER: _ClassVar[int]
    max_payload_bytes: int
    event_timeout_ms: int
    ready: bool
    fail_open_hooks: _containers.RepeatedScalarFieldContainer[str]
    has_approvers: bool
    wanted_hooks: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, max_payload_bytes: _Optional[int] = ..., event_timeout_ms: _Optional[int] = ..., ready: bool = ..., fail_open_hooks: _Optional[_Iterable[str]] = ..., has_approvers: bool = ..., wanted_hooks: _Optional[_Iterable[str]] = ...) -> None: ...

class EmitResult(_message.Message):
    __slots__ = ("id", "decision", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: int
    decision: _event_pb2.Decision
    error: str
    def __init__(self, id: _Optional[int] = ..., decision: _Optional[_Union[_event_pb2.Decision, _Mapping]] = ..., error: _Optional[str] = ...) -> None: ...

class WaitRequest(_message.Message):
    __slots__ = ("approval_id", "wait_ms", "timeout_ms", "traceparent")
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    WAIT_MS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    approval_id: str
    wait_ms: int
    timeout_ms: int
    traceparent: str
    def __init__(self, approval_id: _Optional[str] = ..., wait_ms: _Optional[int] = ..., timeout_ms: _Optional[int] = ..., traceparent: _Optional[str] = ...) -> None: ...

class WaitResponse(_message.Message):
    __slots__ = ("decision",)
    DECISION_FIELD_NUMBER: _ClassVar[int]
    decision: _event_pb2.Decision
    def __init__(self, decision: _Optional[_Union[_event_pb2.Decision, _Mapping]] = ...) -> None: ...

class ReportAnswerRequest(_message.Message):
    __slots__ = ("event_id", "approved", "conversation")
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    APPROVED_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    event_id: str
    approved: bool
    conversation: str
    def __init__(self, event_id: _Optional[str] = ..., approved: bool = ..., conversation: _Optional[str] = ...) -> None: ...

class ReportAnswerResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
