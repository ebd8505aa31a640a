from hookgate.v1 import event_pb2 as _event_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_ON: _ClassVar[Kind]
    KIND_GUARD: _ClassVar[Kind]
    KIND_OBSERVE: _ClassVar[Kind]

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_NO_OPINION: _ClassVar[Verdict]
    VERDICT_BLOCK: _ClassVar[Verdict]
    VERDICT_ASK: _ClassVar[Verdict]
    VERDICT_ANSWER: _ClassVar[Verdict]

class Scope(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCOPE_UNSPECIFIED: _ClassVar[Scope]
    SCOPE_CONVERSATION: _ClassVar[Scope]
    SCOPE_CALLER: _ClassVar[Scope]
    SCOPE_ALL: _ClassVar[Scope]

class Level(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    LEVEL_UNSPECIFIED: _ClassVar[Level]
    LEVEL_DEBUG: _ClassVar[Level]
    LEVEL_INFO: _ClassVar[Level]
    LEVEL_WARNING: _ClassVar[Level]
    LEVEL_ERROR: _ClassVar[Level]
KIND_UNSPECIFIED: Kind
KIND_ON: Kind
KIND_GUARD: Kind
KIND_OBSERVE: Kind
VERDICT_UNSPECIFIED: Verdict
VERDICT_NO_OPINION: Verdict
VERDICT_BLOCK: Verdict
VERDICT_ASK: Verdict
VERDICT_ANSWER: Verdict
SCOPE_UNSPECIFIED: Scope
SCOPE_CONVERSATION: Scope
SCOPE_CALLER: Scope
SCOPE_ALL: Scope
LEVEL_UNSPECIFIED: Level
LEVEL_DEBUG: Level
LEVEL_INFO: Level
LEVEL_WARNING: Level
LEVEL_ERROR: Level

class AttachRequest(_message.Message):
    __slots__ = ("register", "replies", "pong", "logs", "goodbye", "warnings", "store_requests")
    REGISTER_FIELD_NUMBER: _ClassVar[int]
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    PONG_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    GOODBYE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    STORE_REQUESTS_FIELD_NUMBER: _ClassVar[int]
    register: Register
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    pong: Pong
    logs: _containers.RepeatedCompositeFieldContainer[LogLine]
    goodbye: Goodbye
    warnings: _containers.RepeatedScalarFieldContainer[str]
    store_requests: _containers.RepeatedCompositeFieldContainer[StoreRequest]
    def __init__(self, register: _Optional[_Union[Register, _Mapping]] = ..., replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ..., pong: _Optional[_Union[Pong, _Mapping]] = ..., logs: _Optional[_Iterable[_Union[LogLine, _Mapping]]] = ..., goodbye: _Optional[_Union[Goodbye, _Mapping]] = ..., warnings: _Optional[_Iterable[str]] = ..., store_requests: _Optional[_Iterable[_Union[StoreRequest, _Mapping]]] = ...) -> None: ...

class AttachResponse(_message.Message):
    __slots__ = ("accepted", "calls", "ping", "cancelled", "store_results")
    ACCEPTED_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    PING_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    STORE_RESULTS_FIELD_NUMBER: _ClassVar[int]
    accepted: Accepted
    calls: _containers.RepeatedCompositeFieldContainer[Call]
    ping: Ping
    cancelled: _containers.RepeatedScalarFieldContainer[int]
    store_results: _containers.RepeatedCompositeFieldContainer[StoreResult]
    def __init__(self, accepted: _Optional[_Union[Accepted, _Mapping]] = ..., calls: _Optional[_Iterable[_Union[Call, _Mapping]]] = ..., ping: _Optional[_Union[Ping, _Mapping]] = ..., cancelled: _Optional[_Iterable[int]] = ..., store_results: _Optional[_Iterable[_Union[StoreResult, _Mapping]]] = ...) -> None: ...

class Register(_message.Message):
    __slots__ = ("id", "name", "version", "subscriptions", "warms_up")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIPTIONS_FIELD_NUMBER: _ClassVar[int]
    WARMS_UP_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    version: str
    subscriptions: _containers.RepeatedCompositeFieldContainer[Subscription]
    warms_up: bool
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[str] = ..., subscriptions: _Optional[_Iterable[_Union[Subscription, _Mapping]]] = ..., warms_up: bool = ...) -> None: ...

class Subscription(_message.Message):
    __slots__ = ("hook", "handler", "kind", "priority", "timeout_ms", "match", "tool_kinds", "source", "reads_labels", "shadow")
    HOOK_FIELD_NUMBER: _ClassVar[int]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    MATCH_FIELD_NUMBER: _ClassVar[int]
    TOOL_KINDS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    READS_LABELS_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    hook: str
    handler: str
    kind: Kind
    priority: int
    timeout_ms: int
    match: _containers.RepeatedScalarFieldContainer[str]
    tool_kinds: _containers.RepeatedScalarFieldContainer[str]
    source: str
    reads_labels: bool
    shadow: bool
    def __init__(self, hook: _Optional[str] = ..., handler: _Optional[str] = ..., kind: _Optional[_Union[Kind, str]] = ..., priority: _Optional[int] = ..., timeout_ms: _Optional[int] = ..., match: _Optional[_Iterable[str]] = ..., tool_kinds: _Optional[_Iterable[str]] = ..., source: _Optional[str] = ..., reads_labels: bool = ..., shadow: bool = ...) -> None: ...

class Accepted(_message.Message):
    __slots__ = ("settings", "max_payload_bytes", "sent_at", "revision")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    MAX_PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    SENT_AT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    settings: bytes
    max_payload_bytes: int
    sent_at: float
    revision: int
    def __init__(self, settings: _Optional[bytes] = ..., max_payload_bytes: _Optional[int] = ..., sent_at: _Optional[float] = ..., revision: _Optional[int] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("id", "handler", "event", "timeout_ms", "sent_at", "decision", "labels")
    ID_FIELD_NUMBER: _ClassVar[int]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_MS_FIELD_NUMBER: _ClassVar[int]
    SENT_AT_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    id: int
    handler: str
    event: _event_pb2.Event
    timeout_ms: int
    sent_at: float
    decision: _event_pb2.Decision
    labels: Labels
    def __init__(self, id: _Optional[int] = ..., handler: _Optional[str] = ..., event: _Optional[_Union[_event_pb2.Event, _Mapping]] = ..., timeout_ms: _Optional[int] = ..., sent_at: _Optional[float] = ..., decision: _Optional[_Union[_event_pb2.Decision, _Mapping]] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("id", "verdict", "reason", "payload", "answer", "error", "rule", "notes", "add_labels", "approvers", "more_asks")
    ID_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    ADD_LABELS_FIELD_NUMBER: _ClassVar[int]
    APPROVERS_FIELD_NUMBER: _ClassVar[int]
    MORE_ASKS_FIELD_NUMBER: _ClassVar[int]
    id: int
    verdict: Verdict
    reason: str
    payload: bytes
    answer: bytes
    error: str
    rule: str
    notes: _containers.RepeatedScalarFieldContainer[str]
    add_labels: _containers.RepeatedScalarFieldContainer[str]
    approvers: _containers.RepeatedScalarFieldContainer[str]
    more_asks: _containers.RepeatedCompositeFieldContainer[_event_pb2.Ask]
    def __init__(self, id: _Optional[int] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., reason: _Optional[str] = ..., payload: _Optional[bytes] = ..., answer: _Optional[bytes] = ..., error: _Optional[str] = ..., rule: _Optional[str] = ..., notes: _Optional[_Iterable[str]] = ..., add_labels: _Optional[_Iterable[str]] = ..., approvers: _Optional[_Iterable[str]] = ..., more_asks: _Optional[_Iterable[_Union[_event_pb2.Ask, _Mapping]]] = ...) -> None: ...

class Labels(_message.Message):
    __slots__ = ("names",)
    NAMES_FIELD_NUMBER: _ClassVar[int]
    names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, names: _Optional[_Iterable[str]] = ...) -> None: ...

class StoreRequest(_message.Message):
    __slots__ = ("id", "call_id", "get_labels", "count", "get_state", "set_state")
    ID_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    GET_LABELS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    GET_STATE_FIELD_NUMBER: _ClassVar[int]
    SET_STATE_FIELD_NUMBER: _ClassVar[int]
    id: int
    call_id: int
    get_labels: GetLabels
    count: Count
    get_state: GetState
    set_state: SetState
    def __init__(self, id: _Optional[int] = ..., call_id: _Optional[int] = ..., get_labels: _Optional[_Union[GetLabels, _Mapping]] = ..., count: _Optional[_Union[Count, _Mapping]] = ..., get_state: _Optional[_Union[GetState, _Mapping]] = ..., set_state: _Optional[_Union[SetState, _Mapping]] = ...) -> None: ...

class StoreResult(_message.Message):
    __slots__ = ("id", "call_id", "labels", "total", "value")
    ID_FIELD_NUMBER: _ClassVar[int]
    CALL_ID_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    id: int
    call_id: int
    labels: Labels
    total: int
    value: bytes
    def __init__(self, id: _Optional[int] = ..., call_id: _Optional[int] = ..., labels: _Optional[_Union[Labels, _Mapping]] = ..., total: _Optional[int] = ..., value: _Optional[bytes] = ...) -> None: ...

class GetLabels(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Count(_message.Message):
    __slots__ = ("name", "per", "scope")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PER_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    name: str
    per: float
    scope: Scope
    def __init__(self, name: _Optional[str] = ..., per: _Optional[float] = ..., scope: _Optional[_Union[Scope, str]] = ...) -> None: ...

class GetState(_message.Message):
    __slots__ = ("key", "scope")
    KEY_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    key: str
    scope: Scope
    def __init__(self, key: _Optional[str] = ..., scope: _Optional[_Union[Scope, str]] = ...) -> None: ...

class SetState(_message.Message):
    __slots__ = ("key", "scope", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    scope: Scope
    value: bytes
    def __init__(self, key: _Optional[str] = ..., scope: _Optional[_Union[Scope, str]] = ..., value: _Optional[bytes] = ...) -> None: ...

class Ping(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Pong(_message.Message):
    __slots__ = ("stuck",)
    STUCK_FIELD_NUMBER: _ClassVar[int]
    stuck: bool
    def __init__(self, stuck: bool = ...) -> None: ...

class LogLine(_message.Message):
    __slots__ = ("level", "message")
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    level: Level
    message: str
    def __init__(self, level: _Optional[_Union[Level, str]] = ..., message: _Optional[str] = ...) -> None: ...

class Goodbye(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
