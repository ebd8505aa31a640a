"""A plugin, as its author sees it: typed ways to subscribe, and `run`."""

# The overloads read best as tables.
# ruff: noqa: E501

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from hookgate import events
from hookgate._credentials import Credentials
from hookgate._decision import Decision
from hookgate._declaration import Declaration
from hookgate._verdicts import Verdict
from hookgate.v1 import plugin_pb2

E = TypeVar("E", bound=events.Event)
Returned = Verdict | Mapping[str, Any] | None
Handler = Callable[[E], Returned | Awaitable[Returned]]
Observer = Callable[[E, Decision], Awaitable[None] | None]
TakesHandler = Callable[[Handler[E]], Handler[E]]
TakesObserver = Callable[[Observer[E]], Observer[E]]


class Options(TypedDict, total=False):
    priority: int  # Higher runs first; the default is 0.
    timeout: float | None  # Seconds for each call.
    match: str | Iterable[str]  # Globs over the hook's match field, such as the tool's name.
    tool_kinds: str | Iterable[str]  # Kinds of tool, such as "shell".


class _Subscribe:
    """The type of `plugin.on` and `plugin.guard`. The overloads give a hook's event its type."""

    def __init__(self, plugin: Declaration, kind: plugin_pb2.Kind) -> None:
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


class Plugin(Declaration):
    """Subscribe handlers with the decorators, then call `run`.

    `on` handlers may rewrite the event in place and give any verdict that the hook allows.
    `guard` handlers may block or ask. They always see the final payload, and so may be called
    twice. `observe` handlers are told the decision afterwards.

    An `async def` handler runs on the plugin's event loop, and a `def` handler on a thread.
    """

    def __init__(self, id: str, *, name: str = "", version: str = "") -> None:
        super().__init__(id, name, version)
        self.on = _Subscribe(self, plugin_pb2.KIND_ON)
        self.guard = _Subscribe(self, plugin_pb2.KIND_GUARD)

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

    def run(
        self, address: str | list[str] | None = None, *, credentials: Credentials | None = None
    ) -> None:
        """Serves every broker at `address` until SIGTERM or Ctrl-C, reconnecting as needed.

        Exits the process with a message if the plugin's code has a certain mistake, or if the
        broker refuses the plugin.
        """
        from hookgate import _process

        _process.prepare_grpc()
        from hookgate import _attach

        _attach.run(self, address, credentials)
