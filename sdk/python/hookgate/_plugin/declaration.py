"""What a plugin declares to a broker, and the settings that it gets in return."""

import inspect
import logging
import math
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FrameType
from typing import Any, TypeVar

from msgspec import Struct

from hookgate import events
from hookgate._plugin import slips, source_code
from hookgate._plugin.label_reads import reads_labels
from hookgate._plugin.slips import Slip
from hookgate._plugin.source_code import Place
from hookgate._protocol import wire
from hookgate._protocol.errors import Refused, SettingsFailed
from hookgate.v1 import plugin_pb2

Function = TypeVar("Function", bound=Callable[..., Any])

_MAX_WARNINGS = 20  # As many as a broker keeps.
_MAX_SOURCE_LENGTH = 100  # Of a handler's "FILE:LINE". The start of a longer one is cut off.

# Where handlers have been subscribed in this process, and to which plugin object, by its id.
_subscribed: dict[str, dict[Place, "Declaration"]] = {}


class Registered(Struct):
    """A handler, with what is needed to call it, and the place where it was subscribed."""

    function: Callable[..., Any]
    is_async: bool
    observes: bool
    is_guard: bool
    is_shadow: bool
    event_type: type[events.Event]
    place: Place
    labels: bool | None  # As it was subscribed: None leaves it to the SDK.


class Declaration:
    """A plugin's handlers, its settings, and the warnings about its code."""

    def __init__(self, id: str, name: str, version: str) -> None:
        self.id = id
        self.name = name
        self.version = version
        self.logger = logging.getLogger(f"hookgate.plugin.{id}")
        self._subscriptions: list[plugin_pb2.Subscription] = []
        self._handlers: dict[tuple[str, str], Registered] = {}  # By hook and name.
        self._checked = False
        self._registered = False
        self._settings: dict[str, Any] | None = None
        self._settings_text = ""
        self._on_settings: list[Callable[[dict[str, Any]], object]] = []
        self._warnings: list[str] = []  # It only grows, so a stream can send just the new ones.
        self._unused_decorators: set[Place] = set()
        creator = next(source_code.callers())
        self._place = source_code.place_of(creator)
        self._creator = creator.f_code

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
        labels: bool | None = None,
        shadow: bool = False,
    ) -> Callable[[Function], Function]:
        """The decorator behind `on`, `guard` and `observe`."""
        if not isinstance(hook, str):
            raise TypeError('name the hook, as in @plugin.on("before_tool_call")')
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive number of seconds")
        globs = [match] if isinstance(match, str) else list(match)
        kinds = [tool_kinds] if isinstance(tool_kinds, str) else list(tool_kinds)
        place = source_code.place_of(next(source_code.callers()))
        self._unused_decorators.add(place)

        def subscribe(function: Function) -> Function:
            if self._registered:
                raise RuntimeError("subscribe before the plugin runs: the broker has its handlers")
            self._unused_decorators.discard(place)
            _subscribed.setdefault(self.id, {})[place] = self
            name = self._unique_name(hook, function)
            self._handlers[hook, name] = Registered(
                function=function,
                is_async=inspect.iscoroutinefunction(function),
                observes=kind == plugin_pb2.KIND_OBSERVE,
                is_guard=kind == plugin_pb2.KIND_GUARD,
                is_shadow=shadow,
                event_type=events.EVENT_TYPES.get(hook, events.Event),
                place=place,
                labels=labels,
            )
            self._subscriptions.append(
                plugin_pb2.Subscription(
                    hook=hook,
                    handler=name,
                    kind=kind,
                    priority=priority,
                    timeout_ms=wire.milliseconds(timeout) if timeout else 0,
                    match=globs,
                    tool_kinds=kinds,
                    shadow=shadow,
                    source=wire.text(str(place))[-_MAX_SOURCE_LENGTH:],
                )
            )
            return function

        return subscribe

    def _unique_name(self, hook: str, function: Callable[..., Any]) -> str:
        """The function's name, with a number if the hook has a handler of that name already."""
        own_name: str = getattr(function, "__name__", type(function).__name__)
        name = own_name
        count = 1
        while (hook, name) in self._handlers:
            count += 1
            name = f"{own_name}#{count}"
        return name

    def _warn(self, text: str) -> None:
        """Tells the operator of a likely mistake, through the broker's log and status."""
        if text not in self._warnings and len(self._warnings) < _MAX_WARNINGS:
            self._warnings.append(text)

    def _check(self, callers: Sequence[FrameType] = ()) -> None:
        """Raises Refused for a certain slip, and warns of the others.

        `callers` are the frames that led to `run`, if the plugin is about to run.
        """
        found = list(self._slips_in_handlers())
        for frame in callers:
            if frame is callers[0] or not source_code.is_library(frame.f_code.co_filename):
                found += slips.after_run(self, frame)
        if callers:
            found += self._slips_in_same_id(callers[0])
        certain = dict.fromkeys(str(slip) for slip in found if slip.certain)
        if certain:
            raise Refused(f"plugin {self.id!r} cannot start: " + "\n".join(certain))
        for slip in found:
            self._warn(str(slip))
        self._checked = True

    def _slips_in_handlers(self) -> Iterator[Slip]:
        handlers = self._handlers.values()
        deciding = [handler.function for handler in handlers if not handler.observes]
        for handler in handlers:
            yield from slips.in_signature(handler.function, handler.observes, handler.place)
            if not handler.observes:
                yield from slips.in_deciding_handler(handler.function)
            elif handler.function not in deciding:
                yield from slips.in_observer(handler.function)
        for place in sorted(self._unused_decorators):
            yield from slips.in_unused_decorator(place)
        for file in {self._place.file, *(handler.place.file for handler in handlers)}:
            yield from slips.in_file(file)

    def _slips_in_same_id(self, caller: FrameType) -> Iterator[Slip]:
        """Handlers that went to another plugin object with this id, which does not run."""
        own = {handler.place for handler in self._handlers.values()}
        for place, other in _subscribed.get(self.id, {}).items():
            if place in own or other._registered:
                continue
            is_global = other._creator.co_name == "<module>"
            if not is_global and source_code.is_within(place, other._creator):
                continue  # A function makes whole plugins, and the script chose one.
            if other._place.file != self._place.file and not os.path.isfile(other._place.file):
                continue  # An earlier cell of a notebook made it.
            if is_global and other._place == self._place:
                problem = (
                    "this handler is on a second copy of the plugin, made by importing the main "
                    "script: create the Plugin in a module that both files import"
                )
            else:
                problem = (
                    f"this handler is on another Plugin with the same id, made at {other._place}, "
                    "which does not run"
                )
            # A script may make several plugins on purpose, in a function or under several names.
            is_named = any(value is other for value in caller.f_globals.values())
            yield Slip(place, problem, certain=is_global and not is_named)

    def _registration(self) -> plugin_pb2.Register:
        """The first message to a broker. After it, no more handlers can be subscribed."""
        if not self._checked:
            self._check()
        if not self._registered:
            self._mark_label_reads()
        self._registered = True
        return plugin_pb2.Register(
            id=self.id,
            name=self.name,
            version=self.version,
            subscriptions=self._subscriptions,
            warms_up=bool(self._on_settings),
        )

    def _mark_label_reads(self) -> None:
        """This waits until now, since a handler may call a function that is defined after it."""
        for subscription in self._subscriptions:
            handler = self._handlers[subscription.hook, subscription.handler]
            if handler.labels is None:
                subscription.reads_labels = reads_labels(handler.function)
            else:
                subscription.reads_labels = handler.labels

    def _configure(self, settings: dict[str, Any]) -> None:
        """Takes the settings from a broker, and runs `on_settings` if they have changed."""
        # They are compared as text, because 1 == True, and a handler may edit the dict.
        if self._settings is not None and repr(settings) == self._settings_text:
            return
        self._settings = settings
        self._settings_text = repr(settings)
        try:
            for function in self._on_settings:
                function(settings)
        except Exception as error:
            # It is wrapped, because an OSError would be taken for a broken connection.
            self._settings = None
            authors_frames = error.__traceback__.tb_next if error.__traceback__ else None
            report = "".join(traceback.format_exception(type(error), error, authors_frames))
            raise SettingsFailed(f"on_settings failed: {error}\n{report.rstrip()}") from error
