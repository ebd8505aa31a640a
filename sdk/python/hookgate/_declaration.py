"""What a plugin declares to a broker, and the settings that it gets in return."""

import inspect
import logging
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from msgspec import Struct

from hookgate import _wire, events
from hookgate.v1 import plugin_pb2

Function = TypeVar("Function", bound=Callable[..., Any])


class Registered(Struct):
    function: Callable[..., Any]
    is_async: bool
    observes: bool
    event_type: type[events.Event]


class Declaration:
    def __init__(self, id: str, name: str, version: str) -> None:
        self.id, self.name, self.version = id, name, version
        self.logger = logging.getLogger(f"hookgate.plugin.{id}")
        self._subscriptions: list[plugin_pb2.Subscription] = []
        self._handlers: dict[tuple[str, str], Registered] = {}
        self._registered = False
        self._settings: dict[str, Any] | None = None
        self._on_settings: list[Callable[[dict[str, Any]], object]] = []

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
