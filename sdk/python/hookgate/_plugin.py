"""A plugin: a set of handlers, and the process that serves them."""

# The overloads read best as tables.
# ruff: noqa: E501

import inspect
import logging
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from msgspec import Struct

from hookgate import _wire, events
from hookgate._credentials import Credentials
from hookgate._decision import Decision
from hookgate._verdicts import Verdict
from hookgate.v1 import plugin_pb2

E = TypeVar("E", bound=events.Event)
Returned = Verdict | Mapping[str, Any] | None
Handler = Callable[[E], Returned | Awaitable[Returned]]
Observer = Callable[[E, Decision], Awaitable[None] | None]
TakesHandler = Callable[[Handler[E]], Handler[E]]
TakesObserver = Callable[[Observer[E]], Observer[E]]
Function = TypeVar("Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    priority: int  # Higher runs first; the default is 0.
    timeout: float | None  # Seconds for each call.
    match: str | Iterable[str]  # Globs over the hook's match field, such as the tool's name.
    tool_kinds: str | Iterable[str]  # Kinds of tool, such as "shell".


class Registered(Struct):
    function: Callable[..., Any]
    is_async: bool
    observes: bool
    event_type: type[events.Event]


class _Subscribe:
    """The type of `plugin.on` and `plugin.guard`. The overloads give a hook's event its type."""

    def __init__(self, plugin: "Plugin", kind: plugin_pb2.Kind) -> None:
        self._plugin, self._kind = plugin, kind

    # fmt: off
    @overload
    def __call__(self, hook: Literal["before_tool_call"], **options: Unpack[Options]) -> TakesHandler[events.BeforeToolCall]: ...
    @overload
    def __call__(self, hook: Literal["after_tool_call"], **options: Unpack[Options]) -> TakesHandler[events.AfterToolCall]: ...
    @overload
    def __call__(self, hook: Literal["message_received"], **options: Unpack[Options]) -> TakesHandler[events.MessageReceived]: ...
    @overload
    def __call__(self, hook: Literal["message_sending"], **options: Unpack[Options]) -> TakesHandler[events.MessageSending]: ...
    @overload
    def __call__(self, hook: Literal["message_sent"], **options: Unpack[Options]) -> TakesHandler[events.MessageSent]: ...
    @overload
    def __call__(self, hook: Literal["conversation_binding_resolved"], **options: Unpack[Options]) -> TakesHandler[events.ConversationBinding]: ...
    @overload
    def __call__(self, hook: Literal["session_start", "session_end"], **options: Unpack[Options]) -> TakesHandler[events.Session]: ...
    @overload
    def __call__(self, hook: str, **options: Unpack[Options]) -> TakesHandler[Any]: ...
    # fmt: on
    def __call__(self, hook: str, **options: Unpack[Options]) -> Any:
        return self._plugin._subscriber(self._kind, hook, **options)


class Plugin:
    """Subscribe handlers with the decorators, then call `run`.

    `on` handlers may rewrite the event in place and give any verdict that the hook allows.
    `guard` handlers may block or ask. They always see the final payload, and so may be called
    twice. `observe` handlers are told the decision afterwards.

    An `async def` handler runs on the plugin's event loop, and a `def` handler on a thread.
    """

    def __init__(self, id: str, *, name: str = "", version: str = "") -> None:
        self.id, self.name, self.version = id, name, version
        self.logger = logging.getLogger(f"hookgate.plugin.{id}")
        self.on = _Subscribe(self, plugin_pb2.KIND_ON)
        self.guard = _Subscribe(self, plugin_pb2.KIND_GUARD)
        self._subscriptions: list[plugin_pb2.Subscription] = []
        self._handlers: dict[tuple[str, str], Registered] = {}
        self._registered = False
        self._settings: dict[str, Any] | None = None
        self._on_settings: list[Callable[[dict[str, Any]], object]] = []

    # fmt: off
    @overload
    def observe(self, hook: Literal["before_tool_call"], **options: Unpack[Options]) -> TakesObserver[events.BeforeToolCall]: ...
    @overload
    def observe(self, hook: Literal["after_tool_call"], **options: Unpack[Options]) -> TakesObserver[events.AfterToolCall]: ...
    @overload
    def observe(self, hook: Literal["message_received"], **options: Unpack[Options]) -> TakesObserver[events.MessageReceived]: ...
    @overload
    def observe(self, hook: Literal["message_sending"], **options: Unpack[Options]) -> TakesObserver[events.MessageSending]: ...
    @overload
    def observe(self, hook: Literal["message_sent"], **options: Unpack[Options]) -> TakesObserver[events.MessageSent]: ...
    @overload
    def observe(self, hook: Literal["conversation_binding_resolved"], **options: Unpack[Options]) -> TakesObserver[events.ConversationBinding]: ...
    @overload
    def observe(self, hook: Literal["session_start", "session_end"], **options: Unpack[Options]) -> TakesObserver[events.Session]: ...
    @overload
    def observe(self, hook: str, **options: Unpack[Options]) -> TakesObserver[Any]: ...
    # fmt: on
    def observe(self, hook: str, **options: Unpack[Options]) -> Any:
        """Subscribes a function of the final event and its decision."""
        return self._subscriber(plugin_pb2.KIND_OBSERVE, hook, **options)

    def register_hook(self, hook: str, handler: Handler[Any], **options: Unpack[Options]) -> None:
        """The same as `on`, without the decorator."""
        self.on(hook, **options)(handler)

    def on_conversation_binding_resolved(
        self, handler: Handler[events.ConversationBinding]
    ) -> Handler[events.ConversationBinding]:
        return self.on("conversation_binding_resolved")(handler)

    def on_settings(self, function: Function) -> Function:
        """Has `function(settings)` called before the first event, and when the settings change.

        If it raises, the plugin exits.
        """
        if inspect.iscoroutinefunction(function):
            raise TypeError("on_settings takes a plain def function")
        self._on_settings.append(function)
        return function

    @property
    def settings(self) -> dict[str, Any]:
        """The operator's table for this plugin."""
        if self._settings is None:
            # An empty table here would quietly turn a configured guard into one that stops nothing.
            raise RuntimeError(
                "settings arrive when the broker accepts the plugin: "
                "read them in a handler, or use @plugin.on_settings"
            )
        return self._settings

    def run(
        self, address: str | list[str] | None = None, *, credentials: Credentials | None = None
    ) -> None:
        """Serves every broker at `address` until SIGTERM or Ctrl-C, reconnecting as needed.

        Exits the process with a message if the broker refuses the plugin.
        """
        from hookgate import _process

        _process.prepare_grpc()
        from hookgate import _attach

        _attach.run(self, address, credentials)

    def _subscriber(
        self,
        kind: plugin_pb2.Kind,
        hook: str,
        *,
        priority: int = 0,
        timeout: float | None = None,
        match: str | Iterable[str] = (),
        tool_kinds: str | Iterable[str] = (),
    ) -> Callable[[Function], Function]:
        if not isinstance(hook, str):
            raise TypeError('name the hook, as in @plugin.on("before_tool_call")')
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive number of seconds")
        globs = [match] if isinstance(match, str) else list(match)
        kinds = [tool_kinds] if isinstance(tool_kinds, str) else list(tool_kinds)

        def subscribe(function: Function) -> Function:
            if self._registered:
                raise RuntimeError("subscribe before the plugin runs: the broker has its handlers")
            name = first = getattr(function, "__name__", type(function).__name__)
            count = 1
            while (hook, name) in self._handlers:
                count += 1
                name = f"{first}#{count}"
            self._handlers[hook, name] = Registered(
                function,
                inspect.iscoroutinefunction(function),
                kind == plugin_pb2.KIND_OBSERVE,
                events.EVENT_TYPES.get(hook, events.Event),
            )
            self._subscriptions.append(
                plugin_pb2.Subscription(
                    hook=hook,
                    handler=name,
                    kind=kind,
                    priority=priority,
                    timeout_ms=_wire.milliseconds(timeout) if timeout else 0,
                    match=globs,
                    tool_kinds=kinds,
                )
            )
            return function

        return subscribe

    def _registration(self) -> plugin_pb2.Register:
        self._registered = True
        return plugin_pb2.Register(
            id=self.id,
            name=self.name,
            version=self.version,
            subscriptions=self._subscriptions,
            warms_up=bool(self._on_settings),
        )

    def _configure(self, settings: dict[str, Any]) -> None:
        if settings == self._settings:
            return
        self._settings = settings
        try:
            for function in self._on_settings:
                function(settings)
        except Exception as error:
            # As it is, the error could pass for a broken connection, and be retried past.
            self._settings = None
            raise RuntimeError(f"on_settings failed: {error}") from error
