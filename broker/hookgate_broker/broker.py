"""The whole broker: puts the parts together, starts them, reloads them and drains them."""

import asyncio
import contextlib
import importlib
import logging
import os
from typing import Self

import grpc

from hookgate._protocol.address import Address, is_plain_path
from hookgate._protocol.decision import Decision
from hookgate._protocol.request import Payload, prepare
from hookgate_broker import preflight
from hookgate_broker.config.credentials import Authenticator
from hookgate_broker.config.load import load
from hookgate_broker.config.model import Config
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import ConfigError
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.lifecycle.reload import Reload, read_again
from hookgate_broker.server import sockets
from hookgate_broker.server.grpc import server
from hookgate_broker.server.grpc.admin_service import AdminService
from hookgate_broker.server.grpc.host_service import HostService
from hookgate_broker.server.grpc.interceptor import Peers
from hookgate_broker.telemetry import tracing

_log = logging.getLogger("hookgate")

_WATCH_SECONDS = 0.5
_START_POLL_SECONDS = 0.01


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
        self._addresses = config.listen(listen) if listen or config.broker.listen else []
        self._reloading = asyncio.Lock()
        self._running = False
        self._socket_files = sockets.SocketFiles()
        self._unreachable = asyncio.Event()
        self._http_servers: list[asyncio.Server] = []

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
        traceparent: str | None = None,
    ) -> Decision:
        """The same as `AsyncClient.emit`, without the trip to another process."""
        self._require_running()
        data, traceparent = prepare(hook, payload, timeout, traceparent)
        decided = await self._engine.dispatcher.decide(
            "embedded", hook, data, timeout=timeout or 0, traceparent=traceparent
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

    async def unreachable(self) -> None:
        """Waits until one of the broker's Unix sockets has been deleted or replaced.

        Open connections and `emit` go on working, but nobody can connect there any more.
        """
        await self._unreachable.wait()

    async def reload(self, admin: str = "embedded") -> list[str]:
        """Applies the config file again, and says what changed. A bad one raises ConfigError."""
        self._require_running()
        return await self._reload_for(admin)

    async def _reload_for(self, admin: str) -> list[str]:
        # Shielded, since a reload that has begun must be finished or undone.
        result = await asyncio.shield(self._engine.spawn(self._reload(admin)))
        if isinstance(result, ConfigError):
            raise result
        return result

    def _require_running(self) -> None:
        if not self._running:
            raise RuntimeError("the broker is not running: use `async with Broker(...) as broker`")

    async def _reload(self, admin: str) -> list[str] | ConfigError:
        """Returns its error: raised after the admin has left, asyncio would log it as a crash."""
        async with self._reloading:
            try:
                changes = await self._apply(admin)
            except ConfigError as error:
                self._engine.journal.admin(admin, "reload_refused", detail=str(error))
                return error
            self._engine.journal.admin(admin, "reload", detail=", ".join(changes))
            return changes

    async def _apply(self, admin: str) -> list[str]:
        config = await asyncio.to_thread(read_again, self._engine.registry.config)
        await asyncio.to_thread(self._check, config)
        authenticator = Authenticator(config, self._control.supervisor.launched)
        reload = Reload(self._control, config, admin)
        try:
            await reload.prepare()
            changes = reload.commit()
        except BaseException:
            await reload.abort()
            raise
        self._peers.configure(authenticator)
        self._hosts.welcome()
        await reload.finish()
        return changes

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
        config, addresses = self._first_config, self._addresses
        if not addresses:
            self._addresses = addresses = [stack.enter_context(sockets.private_address())]
        await asyncio.to_thread(self._check, config, guards=not self._on_demand)
        # Supervised plugins always use a Unix socket, and so need no certificates. Any gRPC
        # library must be able to dial its address as it stands.
        local = next((address for address in addresses if is_plain_path(address.path)), None)
        if local is None:
            local = stack.enter_context(sockets.private_address())
            addresses = [*addresses, local]
        for address in addresses:
            if address.path:
                stack.enter_context(sockets.claim(address, config.path))
        self._engine = engine = Engine(config)
        stack.enter_context(tracing.exporting(engine.journal))
        stack.push_async_callback(engine.close)
        engine.journal.configure(config)
        self._control = control = Control(engine, str(local))
        self._peers = peers = Peers(Authenticator(config, control.supervisor.launched))
        self._hosts = HostService(engine, peers)
        grpc_server = server.create(
            control, peers, self._hosts, AdminService(control, peers, self._reload_for)
        )
        stack.callback(self._socket_files.remove)
        for address in addresses:
            server.bind(grpc_server, address, lambda: engine.registry.config)
            if address.path:
                self._socket_files.add(address.path)
        http_stack = await stack.enter_async_context(contextlib.AsyncExitStack())
        if not self._on_demand:
            await self._serve_http(http_stack, addresses)
        await grpc_server.start()
        stack.push_async_callback(self._drain, grpc_server)
        engine.spawn(engine.keep_time())
        engine.spawn(self._watch())
        control.start()
        if self._on_demand:
            await self._await_plugins()
            await self._serve_http(http_stack, addresses)

    async def _serve_http(self, stack: contextlib.AsyncExitStack, addresses: list[Address]) -> None:
        # Imported here, so that a program that serves nothing does not load aiohttp.
        from hookgate_broker.server.http import emit, listener

        for address in addresses:
            if address.path:
                bound = sockets.bound(address)
                self._socket_files.add(address.http_path)
                serving = listener.serving(emit.application(self._engine, self._peers), bound)
                self._http_servers.append(await stack.enter_async_context(serving))
        if self._first_config.broker.http:
            from hookgate_broker.server.http import monitoring

            bound = sockets.bound(Address(self._first_config.broker.http))
            await stack.enter_async_context(
                listener.serving(monitoring.application(self._control), bound)
            )

    async def _await_plugins(self) -> None:
        """Waits until each plugin that the broker starts has connected, or has failed once.

        Hooks use the HTTP socket. If it opened sooner, a slow start would use up their events'
        time. To start quickly, a built-in guard is checked only when it has failed, for the cause.
        """
        config = self._first_config
        slots = self._control.supervisor.slots()
        pools = dict(self._engine.registry.pools)
        await asyncio.to_thread(importlib.import_module, "hookgate_broker.server.http.emit")
        for slot in slots:
            pool = pools[slot.plugin_id]
            while not (pool.serving or slot.tried.is_set() or slot.retired.is_set()):
                await asyncio.sleep(_START_POLL_SECONDS)
            if not pool.serving:
                entry = config.plugins[pool.id]
                await asyncio.to_thread(preflight.check_guard, pool.id, entry, config)

    async def _watch(self) -> None:
        """Looks for the changes that nothing announces: to files, and so to readiness."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            self._engine.journal.check()
            self._engine.registry.notify()
            lost = self._socket_files.lost()
            if lost and not self._unreachable.is_set():
                _log.error("%s was deleted or replaced, so nobody can connect there", lost[0])
                self._unreachable.set()

    async def _drain(self, grpc_server: grpc.aio.Server) -> None:
        engine, control = self._engine, self._control
        control.stopping = True
        self._socket_files.remove()
        # New calls go elsewhere from here on. Open streams, the plugins' among them, carry on.
        closing = asyncio.create_task(grpc_server.stop(grace=86_400))
        for http_server in self._http_servers:
            http_server.close()
        await self._hosts.drain()
        await engine.dispatcher.settled(engine.dispatcher.last_event)
        await control.stop()
        await asyncio.wait([closing], timeout=0.5)
        await grpc_server.stop(grace=None)
        await closing
