"""The whole broker: puts the parts together, and starts and stops them in order."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Callable
from typing import Self

from hookgate._protocol.decision import Decision
from hookgate._protocol.request import Payload, check_wait, prepare
from hookgate.v1 import admin_pb2
from hookgate_broker import preflight
from hookgate_broker.config.load import load
from hookgate_broker.config.model import Config
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import ConfigError
from hookgate_broker.history.history import History
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.lifecycle.reload import Reloader
from hookgate_broker.server import sockets
from hookgate_broker.server.listeners import Listeners
from hookgate_broker.state.sweeper import keep_tidy
from hookgate_broker.store.location import locate
from hookgate_broker.store.store import Store
from hookgate_broker.telemetry import status, tracing

_log = logging.getLogger("hookgate")

_WATCH_SECONDS = 0.5


class Broker:
    """Runs the broker on the current event loop, for as long as its `async with` lasts.

    `config` is the path of a hookgate.toml. In its place, `open=True` is for development: any
    local plugin may join, and none is required. The broker listens on `listen`, or else where
    the config says, or else on a private socket; `address` is where to find it.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Config | None = None,
        *,
        listen: str | list[str] | None = None,
        open: bool = False,
        _on_demand: bool = False,  # Hooks are waiting for it. See _await_plugins.
        _clock: Callable[[], float] = time.time,  # The store's. A replay has its own.
    ) -> None:
        if open and config is not None:
            raise ConfigError("give Broker either a config or open=True, not both")
        if open:
            config = Config(open_registration=True)
        elif config is None:
            raise ConfigError(
                "give Broker the path of a hookgate.toml: without one, every event would pass. "
                "For development, Broker(open=True) lets any local plugin join"
            )
        elif not isinstance(config, Config):
            config = load(config)
        self._first_config = config
        self._on_demand = _on_demand
        self._clock = _clock
        self._addresses = config.listen(listen) if listen or config.broker.listen else []
        self._running = False
        self._unreachable = asyncio.Event()

    @property
    def address(self) -> str:
        if not self._addresses:
            raise RuntimeError(
                "the broker gets its private socket when it starts: read `address` inside "
                "`async with Broker(...) as broker`, or choose one with listen="
            )
        return str(self._addresses[0])

    async def emit(
        self,
        hook: str,
        payload: Payload,
        *,
        timeout: float | None = None,
        wait: float | None = None,
        traceparent: str | None = None,
        caller: str = "embedded",
    ) -> Decision:
        """The same as `AsyncClient.emit`, without the trip to another process.

        `caller` stands in for the name of a host's credential.
        """
        self._require_running()
        data, traceparent = prepare(hook, payload, timeout, traceparent)
        check_wait(wait)
        decided = await self._engine.waiting.decide(
            caller or "embedded",
            hook,
            data,
            timeout=timeout or 0,
            traceparent=traceparent,
            wait=wait,
        )
        return Decision(decided, data)

    async def ready(self, timeout: float | None = None) -> None:
        """Waits until every plugin in the config is connected, or raises TimeoutError."""
        self._require_running()
        registry = self._engine.registry
        try:
            async with asyncio.timeout(timeout):
                await registry.all_present()
        except TimeoutError:
            names = ", ".join(pool.id for pool in registry.absent)
            raise TimeoutError(f"these plugins have not connected: {names}") from None

    async def status(self) -> admin_pb2.StatusResponse:
        """What `hookgate status` shows, as the message of the admin service."""
        self._require_running()
        return await status.describe(self._control)

    async def unreachable(self) -> None:
        """Waits until one of the broker's Unix sockets has been deleted or replaced.

        Open connections and `emit` go on working, but nobody can connect there any more.
        """
        await self._unreachable.wait()

    async def reload(self, admin: str = "embedded") -> list[str]:
        """Applies the config file again, and says what changed. A bad one raises ConfigError."""
        self._require_running()
        return await self._reloader.reload(admin)

    def _require_running(self) -> None:
        if not self._running:
            raise RuntimeError("the broker is not running: use `async with Broker(...) as broker`")

    def _check(self, config: Config, guards: bool = True) -> None:
        for warning in preflight.check(config, self._addresses, guards=guards):
            _log.warning("%s", warning)

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            await self._start(stack)
            self._stack = stack.pop_all()
        self._running = True
        return self

    async def __aexit__(self, *_: object) -> None:
        self._running = False
        await self._stack.aclose()

    async def _start(self, stack: contextlib.AsyncExitStack) -> None:
        """Starts the parts. `stack` stops them in the reverse order, also if one fails to start."""
        config = self._first_config
        held = stack.enter_context(contextlib.ExitStack())
        if not self._addresses:
            self._addresses = [held.enter_context(sockets.private_address())]
        await asyncio.to_thread(self._check, config, guards=not self._on_demand)
        local = sockets.local_address(held, self._addresses)
        addresses = self._addresses if local in self._addresses else [*self._addresses, local]
        for address in addresses:
            if address.path:
                held.enter_context(sockets.claim(address, config.path))

        store = Store(locate(config), config.store.timeout, self._clock)
        stack.push_async_callback(store.aclose)
        self._engine = Engine(config, store)
        stack.enter_context(tracing.exporting(self._engine.journal))
        history = History(lambda: self._engine.registry.config, store)
        await stack.enter_async_context(history.recording(self._engine.journal))
        stack.push_async_callback(self._engine.close)
        self._engine.journal.configure(config)
        self._control = Control(self._engine, str(local))
        self._reloader = Reloader(
            self._control,
            check=self._check,
            on_commit=lambda authenticator: self._listeners.configure(authenticator),
        )

        self._listeners = Listeners(self._control, history, addresses, self._reloader.reload)
        stack.push_async_callback(self._listeners.close)
        self._listeners.bind()
        if not self._on_demand:
            await self._listeners.serve_http()
        await self._listeners.start()
        stack.push_async_callback(self._listeners.drain)

        self._engine.spawn(self._engine.keep_time())
        self._engine.spawn(self._watch())
        self._engine.spawn(keep_tidy(store))
        self._engine.spawn(self._engine.approvals.keep_watch())
        self._control.start()
        if self._on_demand:
            await self._await_plugins()
            await self._listeners.serve_http()

    async def _await_plugins(self) -> None:
        """Waits until each plugin that the broker starts has connected, or has failed once.

        Hooks use the HTTP socket. If it opened sooner, a slow start would use up their events'
        time. To start quickly, a built-in guard is checked only when it has failed, for the cause.
        """
        config = self._first_config
        slots = self._control.supervisor.slots()
        await self._listeners.preload_http()
        for slot in slots:
            if not await self._control.has_come_up(slot):
                entry = config.plugins[slot.plugin_id]
                await asyncio.to_thread(preflight.check_guard, slot.plugin_id, entry, config)

    async def _watch(self) -> None:
        """Looks for the changes that nothing announces: to files, and so to readiness."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            self._engine.journal.check()
            self._engine.registry.notify()
            lost = self._listeners.lost()
            if lost and not self._unreachable.is_set():
                _log.error("%s was deleted or replaced, so nobody can connect there", lost[0])
                self._unreachable.set()
