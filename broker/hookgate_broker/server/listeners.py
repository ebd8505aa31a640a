"""Opens and closes all of the broker's listeners together: gRPC, HTTP and the console."""

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable

from hookgate._protocol.address import Address
from hookgate_broker.config.credentials import Authenticator
from hookgate_broker.history.history import History
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.server import sockets, tls
from hookgate_broker.server.console.site import Site
from hookgate_broker.server.grpc import server
from hookgate_broker.server.grpc.admin_service import AdminService
from hookgate_broker.server.grpc.history_service import HistoryService
from hookgate_broker.server.grpc.host_service import HostService
from hookgate_broker.server.sessions import Sessions

_NO_LIMIT_SECONDS = 86_400  # gRPC wants a grace period. The drain has limits of its own.
_LAST_WRITES_SECONDS = 0.5


class Listeners:
    """The servers on a broker's addresses.

    Call `bind` and then `start`, with `serve_http` at any time after `bind`. To stop without
    failing an event, call `drain`. Call `close` at the end, whatever happened.
    """

    def __init__(
        self,
        control: Control,
        history: History,
        addresses: list[Address],
        reload: Callable[[str], Awaitable[list[str]]],
    ) -> None:
        self._control = control
        self._engine = control.engine
        self._addresses = addresses
        self._socket_files = sockets.SocketFiles()
        authenticator = Authenticator(self._engine.registry.config, control.supervisor.launched)
        self._sessions = Sessions(authenticator)
        self._engine.approvals.fingerprints = authenticator.approver_fingerprints()
        self._hosts = HostService(self._engine, self._sessions)
        admin = AdminService(control, self._sessions, reload)
        self._console = Site(control, history, self._sessions)
        past = HistoryService(history, self._sessions, self._console.status)
        self._grpc = server.create(control, self._sessions, self._hosts, admin, past)
        self._http = contextlib.AsyncExitStack()
        self._hook_servers: list[asyncio.Server] = []

    def bind(self) -> None:
        for address in self._addresses:
            server.bind(self._grpc, address, lambda: self._engine.registry.config)
            if address.path:
                self._socket_files.add(address.path)

    async def start(self) -> None:
        self._console.start()
        await self._grpc.start()

    async def preload_http(self) -> None:
        """Imports aiohttp in a thread, so that the event loop can serve plugins meanwhile."""
        await asyncio.to_thread(importlib.import_module, "hookgate_broker.server.http.emit")

    async def serve_http(self) -> None:
        # Imported here, so that a program that serves nothing does not load aiohttp.
        from hookgate_broker.server.http import emit, listener

        for address in self._addresses:
            if address.path:
                bound = sockets.bound(address)
                self._socket_files.add(address.http_path)
                serving = listener.serving(emit.application(self._engine, self._sessions), bound)
                self._hook_servers.append(await self._http.enter_async_context(serving))
        registry = self._engine.registry
        if registry.config.litellm:
            from hookgate_broker.server.http import guardrail

            context = tls.https_context(lambda: registry.config) if registry.config.tls else None
            bound = sockets.bound(Address(registry.config.litellm.listen))
            app = guardrail.application(self._engine, self._sessions)
            serving = listener.serving(app, bound, context)
            self._hook_servers.append(await self._http.enter_async_context(serving))
        monitoring_address = registry.config.broker.http
        if monitoring_address:
            from hookgate_broker.server.http import monitoring

            bound = sockets.bound(Address(monitoring_address))
            serving = listener.serving(monitoring.application(self._control), bound)
            await self._http.enter_async_context(serving)

    def configure(self, authenticator: Authenticator) -> None:
        """After a reload: puts its credentials in force, and tells hosts of its limits."""
        self._sessions.configure(authenticator)
        self._engine.approvals.fingerprints = authenticator.approver_fingerprints()
        self._console.logins.forget_ended()
        self._hosts.welcome()

    def lost(self) -> list[str]:
        """The Unix sockets that someone has deleted or replaced."""
        return self._socket_files.lost()

    async def drain(self) -> None:
        """Refuses new connections, decides the events that were sent, and stops the plugins."""
        dispatcher = self._engine.dispatcher
        self._control.stopping = True
        self._socket_files.remove()
        self._engine.waiting.stop()
        # New calls go elsewhere from here on. Open streams, the plugins' among them, carry on.
        closing = asyncio.create_task(self._grpc.stop(grace=_NO_LIMIT_SECONDS))
        for hook_server in self._hook_servers:
            hook_server.close()
        self._console.stop()  # The next broker may want its port.
        await self._hosts.drain()
        await dispatcher.settled(dispatcher.last_event)
        await self._control.stop()
        await asyncio.wait([closing], timeout=_LAST_WRITES_SECONDS)
        await self._grpc.stop(grace=None)
        await closing

    async def close(self) -> None:
        try:
            await self._console.close()
            await self._http.aclose()
        finally:
            self._socket_files.remove()
