from hookgate.v1 import admin_pb2 as _admin_pb2
from hookgate.v1 import event_pb2 as _event_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListDecisionsRequest(_message.Message):
    __slots__ = ("since", "until", "outcome", "hook", "caller", "host", "tool", "plugin", "rule", "conversation", "text", "shadow", "before", "after", "limit")
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    HOOK_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    since: str
    until: str
    outcome: str
    hook: str
    caller: str
    host: str
    tool: str
    plugin: str
    rule: str
    conversation: str
    text: str
    shadow: bool
    before: int
    after: int
    limit: int
    def __init__(self, since: _Optional[str] = ..., until: _Optional[str] = ..., outcome: _Optional[str] = ..., hook: _Optional[str] = ..., caller: _Optional[str] = ..., host: _Optional[str] = ..., tool: _Optional[str] = ..., plugin: _Optional[str] = ..., rule: _Optional[str] = ..., conversation: _Optional[str] = ..., text: _Optional[str] = ..., shadow: bool = ..., before: _Optional[int] = ..., after: _Optional[int] = ..., limit: _Optional[int] = ...) -> None: ...

class ListDecisionsResponse(_message.Message):
    __slots__ = ("decisions", "next", "searched_to", "newest", "history")
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_TO_FIELD_NUMBER: _ClassVar[int]
    NEWEST_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[PastDecision]
    next: int
    searched_to: float
    newest: int
    history: HistoryStatus
    def __init__(self, decisions: _Optional[_Iterable[_Union[PastDecision, _Mapping]]] = ..., next: _Optional[int] = ..., searched_to: _Optional[float] = ..., newest: _Optional[int] = ..., history: _Optional[_Union[HistoryStatus, _Mapping]] = ...) -> None: ...

class PastDecision(_message.Message):
    __slots__ = ("id", "time", "event_id", "hook", "caller", "host", "conversation", "tool", "summary", "outcome", "reason", "plugin", "rule", "failure", "rewritten", "microseconds", "approval_id", "approved_by", "notes", "trace", "ending")
    ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    HOOK_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    REWRITTEN_FIELD_NUMBER: _ClassVar[int]
    MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    APPROVAL_ID_FIELD_NUMBER: _ClassVar[int]
    APPROVED_BY_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    id: int
    time: float
    event_id: str
    hook: str
    caller: str
    host: str
    conversation: str
    tool: str
    summary: str
    outcome: _event_pb2.Outcome
    reason: str
    plugin: str
    rule: str
    failure: _event_pb2.Failure
    rewritten: bool
    microseconds: int
    approval_id: str
    approved_by: str
    notes: _containers.RepeatedCompositeFieldContainer[_event_pb2.Note]
    trace: _containers.RepeatedCompositeFieldContainer[_event_pb2.Step]
    ending: _event_pb2.ApprovalState
    def __init__(self, id: _Optional[int] = ..., time: _Optional[float] = ..., event_id: _Optional[str] = ..., hook: _Optional[str] = ..., caller: _Optional[str] = ..., host: _Optional[str] = ..., conversation: _Optional[str] = ..., tool: _Optional[str] = ..., summary: _Optional[str] = ..., outcome: _Optional[_Union[_event_pb2.Outcome, str]] = ..., reason: _Optional[str] = ..., plugin: _Optional[str] = ..., rule: _Optional[str] = ..., failure: _Optional[_Union[_event_pb2.Failure, str]] = ..., rewritten: bool = ..., microseconds: _Optional[int] = ..., approval_id: _Optional[str] = ..., approved_by: _Optional[str] = ..., notes: _Optional[_Iterable[_Union[_event_pb2.Note, _Mapping]]] = ..., trace: _Optional[_Iterable[_Union[_event_pb2.Step, _Mapping]]] = ..., ending: _Optional[_Union[_event_pb2.ApprovalState, str]] = ...) -> None: ...

class HistoryStatus(_message.Message):
    __slots__ = ("dropped", "error", "keep_days", "max_decisions")
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    KEEP_DAYS_FIELD_NUMBER: _ClassVar[int]
    MAX_DECISIONS_FIELD_NUMBER: _ClassVar[int]
    dropped: int
    error: str
    keep_days: float
    max_decisions: int
    def __init__(self, dropped: _Optional[int] = ..., error: _Optional[str] = ..., keep_days: _Optional[float] = ..., max_decisions: _Optional[int] = ...) -> None: ...

class GetDecisionRequest(_message.Message):
    __slots__ = ("event_id",)
    EVENT_ID_FIELD_NUMBER: _ClassVar[int]
    event_id: str
    def __init__(self, event_id: _Optional[str] = ...) -> None: ...

class GetDecisionResponse(_message.Message):
    __slots__ = ("decision",)
    DECISION_FIELD_NUMBER: _ClassVar[int]
    decision: PastDecision
    def __init__(self, decision: _Optional[_Union[PastDecision, _Mapping]] = ...) -> None: ...

class GetConversationRequest(_message.Message):
    __slots__ = ("caller", "conversation")
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    caller: str
    conversation: str
    def __init__(self, caller: _Optional[str] = ..., conversation: _Optional[str] = ...) -> None: ...

class GetConversationResponse(_message.Message):
    __slots__ = ("labels",)
    LABELS_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, labels: _Optional[_Iterable[str]] = ...) -> None: ...

class ListChoicesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListChoicesResponse(_message.Message):
    __slots__ = ("hooks", "callers", "hosts", "tools", "plugins", "rules")
    HOOKS_FIELD_NUMBER: _ClassVar[int]
    CALLERS_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    TOOLS_FIELD_NUMBER: _ClassVar[int]
    PLUGINS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    hooks: _containers.RepeatedScalarFieldContainer[str]
    callers: _containers.RepeatedScalarFieldContainer[str]
    hosts: _containers.RepeatedScalarFieldContainer[str]
    tools: _containers.RepeatedScalarFieldContainer[str]
    plugins: _containers.RepeatedScalarFieldContainer[str]
    rules: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, hooks: _Optional[_Iterable[str]] = ..., callers: _Optional[_Iterable[str]] = ..., hosts: _Optional[_Iterable[str]] = ..., tools: _Optional[_Iterable[str]] = ..., plugins: _Optional[_Iterable[str]] = ..., rules: _Optional[_Iterable[str]] = ...) -> None: ...

class ReportRequest(_message.Message):
    __slots__ = ("since",)
    SINCE_FIELD_NUMBER: _ClassVar[int]
    since: str
    def __init__(self, since: _Optional[str] = ...) -> None: ...

class ReportResponse(_message.Message):
    __slots__ = ("since", "until", "bucket_seconds", "decisions", "stopped", "decisions_over_time", "rules", "history", "stopped_over_time")
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    BUCKET_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    STOPPED_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_OVER_TIME_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    STOPPED_OVER_TIME_FIELD_NUMBER: _ClassVar[int]
    since: float
    until: float
    bucket_seconds: int
    decisions: int
    stopped: int
    decisions_over_time: _containers.RepeatedScalarFieldContainer[int]
    rules: _containers.RepeatedCompositeFieldContainer[RuleFigures]
    history: HistoryStatus
    stopped_over_time: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, since: _Optional[float] = ..., until: _Optional[float] = ..., bucket_seconds: _Optional[int] = ..., decisions: _Optional[int] = ..., stopped: _Optional[int] = ..., decisions_over_time: _Optional[_Iterable[int]] = ..., rules: _Optional[_Iterable[_Union[RuleFigures, _Mapping]]] = ..., history: _Optional[_Union[HistoryStatus, _Mapping]] = ..., stopped_over_time: _Optional[_Iterable[int]] = ...) -> None: ...

class RuleFigures(_message.Message):
    __slots__ = ("plugin", "rule", "blocks", "asks", "failures", "approved", "denied", "expired", "shadow_blocks", "shadow_asks", "stops_over_time", "shadow_over_time", "exception", "exception_help", "latest")
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    ASKS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    APPROVED_FIELD_NUMBER: _ClassVar[int]
    DENIED_FIELD_NUMBER: _ClassVar[int]
    EXPIRED_FIELD_NUMBER: _ClassVar[int]
    SHADOW_BLOCKS_FIELD_NUMBER: _ClassVar[int]
    SHADOW_ASKS_FIELD_NUMBER: _ClassVar[int]
    STOPS_OVER_TIME_FIELD_NUMBER: _ClassVar[int]
    SHADOW_OVER_TIME_FIELD_NUMBER: _ClassVar[int]
    EXCEPTION_FIELD_NUMBER: _ClassVar[int]
    EXCEPTION_HELP_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    plugin: str
    rule: str
    blocks: int
    asks: int
    failures: int
    approved: int
    denied: int
    expired: int
    shadow_blocks: int
    shadow_asks: int
    stops_over_time: _containers.RepeatedScalarFieldContainer[int]
    shadow_over_time: _containers.RepeatedScalarFieldContainer[int]
    exception: str
    exception_help: str
    latest: PastDecision
    def __init__(self, plugin: _Optional[str] = ..., rule: _Optional[str] = ..., blocks: _Optional[int] = ..., asks: _Optional[int] = ..., failures: _Optional[int] = ..., approved: _Optional[int] = ..., denied: _Optional[int] = ..., expired: _Optional[int] = ..., shadow_blocks: _Optional[int] = ..., shadow_asks: _Optional[int] = ..., stops_over_time: _Optional[_Iterable[int]] = ..., shadow_over_time: _Optional[_Iterable[int]] = ..., exception: _Optional[str] = ..., exception_help: _Optional[str] = ..., latest: _Optional[_Union[PastDecision, _Mapping]] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("status", "console_url", "console_error", "has_login")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    CONSOLE_URL_FIELD_NUMBER: _ClassVar[int]
    CONSOLE_ERROR_FIELD_NUMBER: _ClassVar[int]
    HAS_LOGIN_FIELD_NUMBER: _ClassVar[int]
    status: _admin_pb2.StatusResponse
    console_url: str
    console_error: str
    has_login: bool
    def __init__(self, status: _Optional[_Union[_admin_pb2.StatusResponse, _Mapping]] = ..., console_url: _Optional[str] = ..., console_error: _Optional[str] = ..., has_login: bool = ...) -> None: ...

class WatchHistoryRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class WatchHistoryResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
