"""PluginService: one stream for each plugin process."""

import asyncio
import contextlib
import logging
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import Refusal
from hookgate_broker.log_throttle import Throttle, plugin_log
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.plugins.replica import Replica
from hookgate_broker.server.grpc.interceptor import (
    NOT_A_FRAME,
    Context,
    first_message,
    presented,
)
from hookgate_broker.server.sessions import Sessions

_REVOKED = Refusal("UNAVAILABLE", "its credential has changed")


class PluginService:
    """Carries each plugin process's frames over gRPC, from its registration until it ends."""

    def __init__(self, engine: Engine, sessions: Sessions) -> None:
        self._engine = engine
        self._sessions = sessions
        self._refusals = Throttle(logging.getLogger("hookgate"), burst=2)

    async def Attach(self, _: object, context: Context) -> None:
        engine = self._engine
        await context.send_initial_metadata((("hookgate-protocol", "1"),))
        first = await first_message(context)
        try:
            if not first.HasField("register"):
                raise Refusal("INVALID_ARGUMENT", "the first frame must have `register`")
            pool, replica = engine.registry.join(
                first.register, self._sessions.identify(presented(context), "plugin")
            )
        except Refusal as refusal:
            if refusal.status != "UNAVAILABLE":
                message = f"refused plugin {first.register.id!r:.80}: {refusal}"
                self._refusals.log(None, logging.WARNING, message)
            raise
        first.ClearField("register")
        tasks = [
            asyncio.create_task(self._read(context, pool, replica, first)),
            asyncio.create_task(self._write(context, replica)),
        ]

        def revoke() -> None:
            engine.spawn(engine.plugin_streams.dismiss(replica, _REVOKED))

        try:
            with self._sessions.hold(presented(context), "plugin", revoke):
                ending = await asyncio.shield(replica.ended)
                if ending:
                    raise Refusal(ending.status, str(ending))
        finally:
            engine.registry.end(replica)
            for task in tasks:
                task.cancel()

    async def _read(self, context: Context, pool: Pool, replica: Replica, frame: Any) -> None:
        log = plugin_log(pool.id)
        refusal = None
        try:
            while frame is not grpc.aio.EOF:
                if frame.HasField("register"):
                    refusal = Refusal("INVALID_ARGUMENT", "it sent `register` twice")
                    break
                await self._engine.plugin_streams.receive(pool, replica, frame, log)
                frame = await context.read()
        except DecodeError:
            refusal = Refusal("INVALID_ARGUMENT", NOT_A_FRAME)
        finally:
            self._engine.registry.end(replica, refusal)

    async def _write(self, context: Context, replica: Replica) -> None:
        # The reader ends the stream, after any replies that came before the connection broke.
        with contextlib.suppress(grpc.aio.BaseError):
            await replica.outbox.pump(context.write)
