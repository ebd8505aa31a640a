"""AdminService: status, reload, actions on plugins, and following decisions."""

from collections.abc import Awaitable, Callable

from hookgate._protocol import wire
from hookgate._transport.outbox import Outbox
from hookgate.v1 import admin_pb2
from hookgate_broker.errors import ConfigError, Refusal
from hookgate_broker.journal import records
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.server.grpc.interceptor import Context, presented
from hookgate_broker.server.sessions import Sessions
from hookgate_broker.telemetry import status

_ACTIONS = wire.words(admin_pb2.Action)
_TAIL_BACKLOG_BYTES = 8 << 20


class AdminService:
    """Serves an operator's commands over gRPC."""

    def __init__(
        self, control: Control, sessions: Sessions, reload: Callable[[str], Awaitable[list[str]]]
    ) -> None:
        self._control = control
        self._sessions = sessions
        self._reload = reload

    def _admin(self, context: Context) -> str:
        return self._sessions.name(presented(context), "admin")

    async def Status(self, _: object, context: Context) -> admin_pb2.StatusResponse:
        return await status.describe(self._control)

    async def Reload(self, _: object, context: Context) -> admin_pb2.ReloadResponse:
        try:
            return admin_pb2.ReloadResponse(changes=await self._reload(self._admin(context)))
        except ConfigError as error:
            raise Refusal("FAILED_PRECONDITION", f"{error}\nThe old config goes on.") from None

    async def ChangePlugin(
        self, request: admin_pb2.ChangePluginRequest, context: Context
    ) -> admin_pb2.ChangePluginResponse:
        if request.action not in _ACTIONS:
            raise Refusal("INVALID_ARGUMENT", "the request has no action")
        await self._control.change(self._admin(context), _ACTIONS[request.action], request.id)
        return admin_pb2.ChangePluginResponse()

    async def Tail(self, _: object, context: Context) -> None:
        """Streams records. An admin that reads too slowly is told how many were left out."""
        outbox = Outbox(admin_pb2.TailResponse)
        outbox.frame()  # An empty frame tells the admin that following has begun.
        dropped = 0

        def follow(batch: list[records.Record]) -> None:
            nonlocal dropped
            if outbox.size > _TAIL_BACKLOG_BYTES:
                dropped += len(batch)
                return
            lines = records.to_lines(batch)
            outbox.frame(len(lines)).lines += lines

        async def write(frame: admin_pb2.TailResponse) -> None:
            nonlocal dropped
            await context.write(frame)
            if dropped:
                outbox.frame().dropped += dropped
                dropped = 0

        followers = self._control.engine.journal.followers

        def stop() -> None:
            outbox.close()
            if follow in followers:
                followers.remove(follow)

        followers.append(follow)
        try:
            with self._sessions.hold(presented(context), "admin", stop):
                await outbox.pump(write)
        finally:
            stop()
        # Only a reload that takes the credential away closes the outbox. This raises the refusal.
        self._admin(context)
