"""The whole broker: puts the parts together, starts them, reloads them and drains them."""

import asyncio
import contextlib
import logging
import os
import tempfile
from functools import partial
from typing import Self

import grpc

from hookgate._address import Address, is_plain_path
from hookgate._client import Payload, prepare
from hookgate._decision import Decision
from hookgate_broker import listeners, preflight, tracing
from hookgate_broker.access import Access
from hookgate_broker.config import Config, load
from hookgate_broker.control import Control
from hookgate_broker.core import Core
from hookgate_broker.errors import ConfigError
from hookgate_broker.services import http, http_emit, server
from hookgate_broker.services.admin import AdminService
from hookgate_broker.services.host import HostService
from hookgate_broker.services.peers import Peers
from hookgate_broker.waiting import until

_log = logging.getLogger("hookgate")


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
        self._addresses = config.listen(listen) if listen or config.broker.listen else []
        self._reloading = asyncio.Lock()
        self._running = False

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
        decide = self._core.dispatcher.decide
        return Decision(await decide("embedded", hook, data, timeout or 0, traceparent), data)

    async def ready(self, timeout: float | None = None) -> None:
        """Waits until every plugin in the config is connected, or raises TimeoutError."""
        self._require_running()
        registry = self._core.registry
        try:
            await asyncio.wait_for(until(lambda: not registry.absent), timeout)
        except TimeoutError:
            names = ", ".join(pool.id for pool in registry.absent)
            raise TimeoutError(f"these plugins have not connected: {names}") from None

    async def reload(self, admin: str = "embedded") -> list[str]:
        """Applies the config file again, and says what changed. A bad one raises ConfigError."""
        self._require_running()
        return await self._reload_for(admin)

    async def _reload_for(self, admin: str) -> list[str]:
        # Shielded, since a reload that has begun must be finished or undone.
        result = await asyncio.shield(self._core.spawn(self._reload(admin)))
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
                changes = await self._apply(await asyncio.to_thread(self._read_again), admin)
            except ConfigError as error:
                self._core.journal.admin(admin, "reload_refused", detail=str(error))
                return error
            self._core.journal.admin(admin, "reload", detail=", ".join(changes))
            return changes

    async def _apply(self, config: Config, admin: str) -> list[str]:
        core, control = self._core, self._control
        access = Access(config, control.supervisor.launched)
        core.registry.check(config)
        async with control.trial(config) as started:
            if core.journal.log and config.log != core.registry.config.log:
                core.journal.admin(admin, "log_change")  # The old log's last word.
            core.journal.configure(config)  # The last thing that can refuse the config.
            switch = control.switch(config, started)
            self._peers.configure(access)
            self._hosts.welcome()
        await asyncio.gather(*switch.work)
        return switch.changes

    def _read_again(self) -> Config:
        old = self._core.registry.config
        if old.path is None:
            raise ConfigError("this broker was started in open mode, without a config")
        new = load(old.path)
        before, after = _fixed(old), _fixed(new)
        for key in before:
            if before[key] != after[key]:
                raise ConfigError(f"{key} can only be changed by restarting the broker")
        self._check(new)
        return new

    def _check(self, config: Config) -> None:
        for warning in preflight.check(config, self._addresses):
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
            self._addresses = addresses = [_private_socket(stack)]
        await asyncio.to_thread(self._check, config)
        # Supervised plugins always use a Unix socket, and so need no certificates. Any gRPC
        # library must be able to dial its address as it stands.
        local = next((address for address in addresses if is_plain_path(address.path)), None)
        if local is None:
            addresses = [*addresses, local := _private_socket(stack)]
        for address in addresses:
            if address.path:
                stack.enter_context(listeners.claim(address))
        self._core = core = Core(config)
        stack.enter_context(tracing.exporting(core.journal))
        stack.push_async_callback(core.close)
        core.journal.configure(config)
        self._control = control = Control(core, str(local))
        self._peers = peers = Peers(Access(config, control.supervisor.launched))
        self._hosts = HostService(core, peers)
        grpc_server = server.create(
            control, peers, self._hosts, AdminService(control, peers, self._reload_for)
        )
        for address in addresses:
            server.bind(grpc_server, address, lambda: core.registry.config)
        emit = partial(http_emit.emit, core, peers)
        http_servers = [
            await stack.enter_async_context(http.serving(emit, listeners.bound(address)))
            for address in addresses
            if address.path
        ]
        if config.broker.http:
            from hookgate_broker.services.monitoring import Monitoring

            listener = listeners.bound(Address(config.broker.http))
            await stack.enter_async_context(http.serving(Monitoring(control).route, listener))
        await grpc_server.start()
        stack.push_async_callback(self._drain, grpc_server, http_servers)
        core.spawn(core.keep_time())
        control.start()

    async def _drain(
        self, grpc_server: grpc.aio.Server, http_servers: list[asyncio.Server]
    ) -> None:
        core, control = self._core, self._control
        control.stopping = True
        # New calls go elsewhere from here on. Open streams, the plugins' among them, carry on.
        closing = asyncio.create_task(grpc_server.stop(grace=86_400))
        for http_server in http_servers:
            http_server.close()
        await self._hosts.drain()
        await core.dispatcher.settled(core.dispatcher.last_event)
        await control.stop()
        await asyncio.wait([closing], timeout=0.5)
        await grpc_server.stop(grace=None)
        await closing


def _private_socket(stack: contextlib.AsyncExitStack) -> Address:
    """A socket in a new directory. That is under /tmp if gRPC could not dial it under TMPDIR."""
    parent = tempfile.gettempdir()
    if not is_plain_path(parent):
        parent = "/tmp"
    directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="hookgate-", dir=parent))
    try:
        return Address(f"unix:{directory}/gate.sock")
    except ValueError as error:
        raise ConfigError(f"{error}; set TMPDIR to a shorter one") from None


def _fixed(config: Config) -> dict[str, object]:
    """What the listening sockets were made from."""
    return {
        "broker.listen": config.broker.listen,
        "broker.http": config.broker.http,
        "limits.payload_bytes": config.limits.payload_bytes,
        "the use of [tls]": bool(config.tls),
        "the use of tls.client_ca_file": bool(config.tls and config.tls.client_ca_file),
    }
