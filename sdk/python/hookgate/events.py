"""The events that handlers receive.

The annotations here are the one definition of the built-in payloads: each becomes an attribute
that reads and writes the payload's camelCase key, and the broker derives its schemas from them.
`HOOKS` says which class each hook has, and what handlers may do on it.
"""

import inspect
import re
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hookgate._protocol import fast_json, spelling
from hookgate._protocol.errors import StoreError
from hookgate._protocol.hooks import HOOKS as HOOKS
from hookgate.model import ModelMessage, ToolCall, ToolDefinition
from hookgate.state import Scope, State, _CallStore, _count, _label
from hookgate.v1 import event_pb2, plugin_pb2


class _Fields:
    """Typed attributes over a JSON object. Slots make a misspelt one an error."""

    if not TYPE_CHECKING:  # A type checker would take the annotated fields for missing slots.
        __slots__ = ()

    def __init_subclass__(cls) -> None:
        for name, annotation in inspect.get_annotations(cls).items():
            setattr(cls, name, _Field(name, annotation))


class _Field:
    """An attribute that stands for one key of the payload."""

    def __init__(self, name: str, annotation: Any) -> None:
        self.key = re.sub("_(.)", lambda match: match[1].upper(), name)
        # The class of a nested object, such as `Message`, whether or not it is optional.
        self.nested: Any = None
        for kind in typing.get_args(annotation) or [annotation]:
            if isinstance(kind, type) and issubclass(kind, _Fields):
                self.nested = kind

    def __get__(self, view: Any, owner: type) -> Any:
        if view is None:  # It was read from the class, as when a schema is derived.
            return self
        value = view.payload.get(self.key)
        return self.nested(value) if self.nested and value is not None else value

    def __set__(self, view: Any, value: Any) -> None:
        view.payload[self.key] = value.payload if isinstance(value, _Object) else value


class _Object(_Fields):
    """An object inside a payload. `payload` is the plain dict, with any other keys that it has."""

    __slots__ = ("payload",)

    def __init__(self, payload: dict[str, Any]) -> None:
        self.payload = payload

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.payload!r})"


class Message(_Object):
    """A chat message."""

    __slots__ = ()

    text: str | None
    attachments: list[Any] | None


class ModelRequest(_Object):
    """What a model is about to read: the whole conversation, its instructions and its tools."""

    __slots__ = ()

    messages: list[ModelMessage]
    system: str | None
    tools: list[ToolDefinition] | None


class ModelResponse(_Object):
    """What a model wrote."""

    __slots__ = ()

    text: str | None
    tool_calls: list[ToolCall]


class Event(_Fields):
    """An event on any hook. To rewrite it, edit the hook's rewritable field in place."""

    __slots__ = ("_call", "_notes", "_open_store", "_payload", "_snapshot", "_store", "_wire")

    conversation_id: str | None

    def __init__(
        self,
        wire: event_pb2.Event,
        call: plugin_pb2.Call | None = None,
        open_store: Callable[[plugin_pb2.Call], _CallStore] | None = None,
    ) -> None:
        self._wire = wire
        self._call = call
        self._open_store = open_store
        self._store: _CallStore | None = None  # It is opened on first use.
        self._payload: dict[str, Any] | None = None  # It is parsed on first use.
        self._snapshot: bytes | None = None  # Of the payload, as it was parsed.
        self._notes: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self._wire.id

    @property
    def hook(self) -> str:
        return self._wire.hook

    @property
    def caller(self) -> str:
        """The name of the credential that the host used, or "local". No payload can set it."""
        return self._since_revision_1("event.caller").caller

    @property
    def traceparent(self) -> str | None:
        """The W3C trace context to continue."""
        return self._wire.traceparent or None

    @property
    def payload(self) -> dict[str, Any]:
        """The whole payload, as plain dicts and lists."""
        if self._payload is None:
            self._payload = fast_json.decode(self._wire.payload)
            self._snapshot = fast_json.snapshot(self._payload)
        return self._payload

    @property
    def context(self) -> dict[str, Any]:
        """Whatever else the host chose to say."""
        return self.payload.get("context") or {}

    def note(self, text: str) -> None:
        """Leaves words for the model. They stop nothing, and go with any verdict."""
        self._notes += (str(text),)

    @property
    def labels(self) -> frozenset[str]:
        """Facts about this conversation, which all plugins share."""
        return self._require_revision(1, "labels").labels()

    def add_label(self, name: str) -> None:
        """It is stored before the host gets the decision, unless the event is blocked."""
        self._require_revision(1, "labels").add_label(_label(name))

    def count(self, name: str, per: float, scope: Scope = "conversation") -> int:
        """Counts this event, and returns how many have been counted in the last `per` seconds.

        An event counts once, however often this is called. If it is blocked, it is taken out again.
        """
        return self._require_revision(1, "counters").request(_count(name, per, scope)).total

    async def count_async(self, name: str, per: float, scope: Scope = "conversation") -> int:
        """The same as `count`, for an `async` handler."""
        store = self._require_revision(1, "counters")
        result = await store.request_async(_count(name, per, scope))
        return result.total

    @property
    def state(self) -> State:
        """Small JSON values that only this plugin sees."""
        return State(self._require_revision(1, "state"))

    def _require_revision(self, revision: int, feature: str) -> _CallStore:
        """Fails the handler if the broker is too old for a feature. Returns the call's store."""
        if self._store is None:
            if self._call is None or self._open_store is None:
                raise StoreError(f"only an event from a broker or a Harness has {feature}")
            self._store = self._open_store(self._call)
        self._store.require_revision(revision, feature)
        return self._store

    def _since_revision_1(self, field: str) -> event_pb2.Event:
        """For a field that an older broker leaves empty. Only such a broker names no caller."""
        if not self._wire.caller:
            self._require_revision(1, field)
        return self._wire

    def _rewrite(self) -> bytes:
        """The payload as JSON if the handler changed it. As in the proto, empty means unchanged."""
        if self._payload is None:
            return b""
        if self._snapshot is not None and self._snapshot == fast_json.snapshot(self._payload):
            return b""
        return spelling.rewrite(self._wire.payload, self._payload)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"


class ToolEvent(Event):
    """A tool call. Its properties, from `tool_kind` on, mean the same on every host.

    They describe the call as it reached this handler, before any edit of its own.
    """

    __slots__ = ()

    tool_name: str
    parameters: dict[str, Any]
    tool_call_id: str | None

    @property
    def tool_kind(self) -> str:
        """One of shell, file_read, file_write, fetch, mcp and other."""
        return self._wire.tool.kind

    @property
    def command(self) -> str | None:
        """A shell tool's command line. None for other tools, and if it cannot be read."""
        tool = self._wire.tool
        return tool.command if tool.HasField("command") else None

    @property
    def paths(self) -> list[str]:
        """The paths that a file tool names, as they were written."""
        return list(self._wire.tool.paths)

    @property
    def urls(self) -> list[str]:
        """The addresses that a fetch tool names, as they were written."""
        return list(self._since_revision_1("event.urls").tool.urls)

    @property
    def failed(self) -> bool:
        """Whether the tool has run and failed."""
        return self._since_revision_1("event.failed").tool.failed

    @property
    def cwd(self) -> str | None:
        """The directory that the call runs in, if the host said."""
        return self._wire.tool.cwd or None

    @property
    def project(self) -> str | None:
        """The root of the session's project, if the host said. It stays when `cwd` moves."""
        return self._wire.tool.project or None


class BeforeToolCall(ToolEvent):
    """A tool is about to run. Handlers may rewrite `parameters`, block or ask."""

    __slots__ = ()


class AfterToolCall(ToolEvent):
    """A tool has run, and the model has not seen it yet. Handlers may rewrite `result` or block."""

    __slots__ = ()

    result: Any
    error: str | None


class MessageEvent(Event):
    """A chat message, with the channel that it travels on."""

    __slots__ = ()

    message: Message
    channel: str | None


class MessageReceived(MessageEvent):
    """A message is on its way to the agent. Handlers may rewrite `message`, cancel or answer."""

    __slots__ = ()


class MessageSending(MessageEvent):
    """The agent is about to send a message. Handlers may rewrite `message` or cancel."""

    __slots__ = ()


class MessageSent(MessageEvent):
    """A message was sent, or failed with `error`."""

    __slots__ = ()

    error: str | None


class BeforeStop(Event):
    """The agent is about to end its turn. A block keeps it working, and the reason says why."""

    __slots__ = ()

    message: Message | None
    attempt: int


class BeforeModelCall(Event):
    """A request is about to go to a model. Handlers may rewrite `request` or block."""

    __slots__ = ()

    model: str
    request: ModelRequest


class AfterModelCall(Event):
    """A model has responded. Handlers may rewrite `response` or block."""

    __slots__ = ()

    model: str
    response: ModelResponse


class ToolsListed(Event):
    """A server has listed its tools. Handlers may rewrite `tools` or block."""

    __slots__ = ()

    server: str
    tools: list[ToolDefinition]


class Session(Event):
    """A conversation started or ended."""

    __slots__ = ()

    conversation_id: str


class ConversationBinding(Event):
    """A conversation was bound to an agent and a channel."""

    __slots__ = ()

    conversation_id: str
    agent_id: str
    channel_id: str


class ApprovalEvent(Event):
    """An approval has opened, or is no longer open. The broker has masked credentials in it."""

    __slots__ = ()

    approval_id: str
    approval_state: str
    host: str
    agent: str | None
    event_hook: str
    tool_name: str | None
    summary: str
    reason: str
    approvers: list[str]
    expires_at: int
    answered_by: str | None
    comment: str | None
    url: str | None


# The class of each built-in hook's events. A custom hook's events are plain `Event`s.
EVENT_TYPES: dict[str, type[Event]] = {hook: globals()[spec.event] for hook, spec in HOOKS.items()}
