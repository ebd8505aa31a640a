"""Keeps the console listening. Nothing that goes wrong here keeps the guards from running."""

import asyncio
import importlib
import logging
import socket

from hookgate._protocol.address import Address
from hookgate.v1 import history_pb2
from hookgate_broker.errors import ConfigError
from hookgate_broker.history.history import History
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.server import sockets, tls
from hookgate_broker.server.console.logins import Logins, login_kinds
from hookgate_broker.server.sessions import Sessions
from hookgate_broker.telemetry import status

_log = logging.getLogger("hookgate")

_RETRY_SECONDS = 2.0


class Site:
    """The console's listener. If its port is taken, it says so and goes on trying."""

    def __init__(self, control: Control, history: History, sessions: Sessions) -> None:
        self.logins = Logins(sessions)
        self._control = control
        self._history = history
        self._registry = control.engine.registry
        self._error = ""
        self._task: asyncio.Task[None] | None = None
        control.warning_sources += [self._warnings, history.warnings]

    def start(self) -> None:
        """If the port is free, connections to it wait from now on, and are soon served."""
        table = self._registry.config.console
        if table:
            address = Address(table.listen)
            self._task = asyncio.create_task(self._serve(address, self._bind(address)))

    def stop(self) -> None:
        """Frees the port, and does not wait for open requests."""
        if self._task and not self._task.cancelling():
            self._task.cancel()

    async def close(self) -> None:
        self.stop()
        if self._task:
            await asyncio.wait([self._task])

    async def status(self) -> history_pb2.GetStatusResponse:
        config = self._registry.config
        return history_pb2.GetStatusResponse(
            status=await status.describe(self._control),
            console_url=None if self._error else config.console_url,
            console_error=self._error,
            has_login=any(login_kinds(config)),
        )

    def _warnings(self) -> list[str]:
        return [f"the console is not running: {self._error}"] if self._error else []

    def _bind(self, address: Address) -> socket.socket | None:
        try:
            bound = sockets.bound(address)
        except ConfigError as error:
            if not self._error:
                _log.warning("the console is off until this ends: %s", error)
            self._error = f"{error}; choose another console.listen"
            return None
        self._error = ""
        _log.info("the console is at %s", self._registry.config.console_url)
        return bound

    async def _serve(self, address: Address, bound: socket.socket | None) -> None:
        while bound is None:
            await asyncio.sleep(_RETRY_SECONDS)
            bound = self._bind(address)
        with bound:
            # aiohttp is slow to import, and the event loop has events to serve meanwhile.
            await asyncio.to_thread(importlib.import_module, f"{__package__}.app")
            from hookgate_broker.server.console import app
            from hookgate_broker.server.http import listener

            has_tls = self._registry.config.tls is not None
            context = tls.https_context(lambda: self._registry.config) if has_tls else None
            application = app.application(self._control, self._history, self.logins)
            async with listener.serving(application, bound.dup(), context):
                bound.close()  # The server has a copy of its own.
                await asyncio.Event().wait()
