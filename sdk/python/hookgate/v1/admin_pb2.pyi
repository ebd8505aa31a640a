from hookgate.v1 import plugin_pb2 as _plugin_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ACTION_UNSPECIFIED: _ClassVar[Action]
    ACTION_RESTART: _ClassVar[Action]
    ACTION_DISABLE: _ClassVar[Action]
    ACTION_ENABLE: _ClassVar[Action]
    ACTION_REMOVE: _ClassVar[Action]
ACTION_UNSPECIFIED: Action
ACTION_RESTART: Action
ACTION_DISABLE: Action
ACTION_ENABLE: Action
ACTION_REMOVE: Action

class StatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class StatusResponse(_message.Message):
    __slots__ = ("version", "ready", "event_timeout", "events_in_flight", "plugins", "hooks", "problems", "warnings", "config", "open_mode", "pid", "unknown_tools", "store", "approvers", "open_approvals", "waiting_hosts")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    EVENT_TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    EVENTS_IN_FLIGHT_FIELD_NUMBER: _ClassVar[int]
    PLUGINS_FIELD_NUMBER: _ClassVar[int]
    HOOKS_FIELD_NUMBER: _ClassVar[int]
    PROBLEMS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    OPEN_MODE_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_TOOLS_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    APPROVERS_FIELD_NUMBER: _ClassVar[int]
    OPEN_APPROVALS_FIELD_NUMBER: _ClassVar[int]
    WAITING_HOSTS_FIELD_NUMBER: _ClassVar[int]
    version: str
    ready: bool
    event_timeout: float
    events_in_flight: int
    plugins: _containers.RepeatedCompositeFieldContainer[PluginStatus]
    hooks: _containers.RepeatedCompositeFieldContainer[HookStatus]
    problems: _containers.RepeatedScalarFieldContainer[str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    config: str
    open_mode: bool
    pid: int
    unknown_tools: _containers.RepeatedScalarFieldContainer[str]
    store: StoreStatus
    approvers: _containers.RepeatedScalarFieldContainer[str]
    open_approvals: int
    waiting_hosts: int
    def __init__(self, version: _Optional[str] = ..., ready: bool = ..., event_timeout: _Optional[float] = ..., events_in_flight: _Optional[int] = ..., plugins: _Optional[_Iterable[_Union[PluginStatus, _Mapping]]] = ..., hooks: _Optional[_Iterable[_Union[HookStatus, _Mapping]]] = ..., problems: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ..., config: _Optional[str] = ..., open_mode: bool = ..., pid: _Optional[int] = ..., unknown_tools: _Optional[_Iterable[str]] = ..., store: _Optional[_Union[StoreStatus, _Mapping]] = ..., approvers: _Optional[_Iterable[str]] = ..., open_approvals: _Optional[int] = ..., waiting_hosts: _Optional[int] = ...) -> None: ...

class StoreStatus(_message.Message):
    __slots__ = ("url", "state", "error", "operations", "failures")
    URL_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    url: str
    state: str
    error: str
    operations: int
    failures: int
    def __init__(self, url: _Optional[str] = ..., state: _Optional[str] = ..., error: _Optional[str] = ..., operations: _Optional[int] = ..., failures: _Optional[int] = ...) -> None: ...

class PluginStatus(_message.Message):
    __slots__ = ("id", "name", "version", "state", "replicas", "restarts", "exit_code", "last_output", "calls", "blocks", "failures", "observer_drops", "p50_microseconds", "p99_microseconds", "idle_seconds", "pids", "warnings", "edited_files", "output")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    LAST_OUTPUT_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    OBSERVER_DROPS_FIELD_NUMBER: _ClassVar[int]
    P50_MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    P99_MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    IDLE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PIDS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    EDITED_FILES_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    id: str
    name: str
    version: str
    state: str
    replicas: int
    restarts: int
    exit_code: int
    last_output: _containers.RepeatedScalarFieldContainer[str]
    calls: int
    blocks: int
    failures: int
    observer_drops: int
    p50_microseconds: int
    p99_microseconds: int
    idle_seconds: float
    pids: _containers.RepeatedScalarFieldContainer[int]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    edited_files: _containers.RepeatedScalarFieldContainer[str]
    output: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., version: _Optional[str] = ..., state: _Optional[str] = ..., replicas: _Optional[int] = ..., restarts: _Optional[int] = ..., exit_code: _Optional[int] = ..., last_output: _Optional[_Iterable[str]] = ..., calls: _Optional[int] = ..., blocks: _Optional[int] = ..., failures: _Optional[int] = ..., observer_drops: _Optional[int] = ..., p50_microseconds: _Optional[int] = ..., p99_microseconds: _Optional[int] = ..., idle_seconds: _Optional[float] = ..., pids: _Optional[_Iterable[int]] = ..., warnings: _Optional[_Iterable[str]] = ..., edited_files: _Optional[_Iterable[str]] = ..., output: _Optional[_Iterable[str]] = ...) -> None: ...

class HookStatus(_message.Message):
    __slots__ = ("name", "handlers")
    NAME_FIELD_NUMBER: _ClassVar[int]
    HANDLERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    handlers: _containers.RepeatedCompositeFieldContainer[HandlerStatus]
    def __init__(self, name: _Optional[str] = ..., handlers: _Optional[_Iterable[_Union[HandlerStatus, _Mapping]]] = ...) -> None: ...

class HandlerStatus(_message.Message):
    __slots__ = ("plugin", "handler", "kind", "priority", "timeout", "on_failure", "shadow", "match", "tool_kinds")
    PLUGIN_FIELD_NUMBER: _ClassVar[int]
    HANDLER_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    ON_FAILURE_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    MATCH_FIELD_NUMBER: _ClassVar[int]
    TOOL_KINDS_FIELD_NUMBER: _ClassVar[int]
    plugin: str
    handler: str
    kind: _plugin_pb2.Kind
    priority: int
    timeout: float
    on_failure: str
    shadow: bool
    match: _containers.RepeatedScalarFieldContainer[str]
    tool_kinds: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, plugin: _Optional[str] = ..., handler: _Optional[str] = ..., kind: _Optional[_Union[_plugin_pb2.Kind, str]] = ..., priority: _Optional[int] = ..., timeout: _Optional[float] = ..., on_failure: _Optional[str] = ..., shadow: bool = ..., match: _Optional[_Iterable[str]] = ..., tool_kinds: _Optional[_Iterable[str]] = ...) -> None: ...

class ReloadRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ReloadResponse(_message.Message):
    __slots__ = ("changes",)
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, changes: _Optional[_Iterable[str]] = ...) -> None: ...

class ChangePluginRequest(_message.Message):
    __slots__ = ("id", "action")
    ID_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    id: str
    action: Action
    def __init__(self, id: _Optional[str] = ..., action: _Optional[_Union[Action, str]] = ...) -> None: ...

class ChangePluginResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TailRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class TailResponse(_message.Message):
    __slots__ = ("lines", "dropped")
    LINES_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    lines: bytes
    dropped: int
    def __init__(self, lines: _Optional[bytes] = ..., dropped: _Optional[int] = ...) -> None: ...
