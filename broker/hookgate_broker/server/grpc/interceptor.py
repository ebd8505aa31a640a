"""Lets a peer in before any of its messages is read, and turns errors into statuses."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1.health_pb2 import HealthCheckRequest

from hookgate._protocol.errors import InvalidEvent
from hookgate_broker.config.credentials import Identity, Presented, Role
from hookgate_broker.errors import REFUSED, Refusal, Status
from hookgate_broker.server.sessions import Sessions

Context = grpc.aio.ServicerContext[Any, Any]

ROLES: dict[str, Role] = {
    "hookgate.v1.HostService": "host",
    "hookgate.v1.PluginService": "plugin",
    "hookgate.v1.AdminService": "admin",
    "hookgate.v1.ApprovalService": "approver",
    "hookgate.v1.HistoryService": "approver",
}
# For a service of the role "approver", which admins may use too: who was let in for this call.
# It is kept, because a passphrase is too slow to check twice.
admitted: ContextVar[Identity] = ContextVar("admitted")
NOT_A_FRAME = "a message is not of the type that this method takes"

_OPEN_TO_ALL = "/grpc.health.v1.Health/Check"  # Probes and load balancers have no credentials.
_FIRST_MESSAGE_SECONDS = 10
_PROBES = 2
_PROBE_SECONDS = 1
# Clients may drop a status that is over 8 KiB on the wire, where a byte can take three.
_MAX_STATUS_BYTES = 2400


class Interceptor(grpc.aio.ServerInterceptor):
    """Wraps every gRPC method, so that none runs, and nothing is read, for an unknown peer."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._probes = asyncio.Semaphore(_PROBES)

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        handler = await continuation(handler_call_details)
        if handler is None:
            return None
        method = handler_call_details.method
        role = ROLES.get(method.split("/")[1])
        behaviour = handler.unary_unary or handler.unary_stream or handler.stream_stream

        # Every method is served as if its requests were a stream. On the wire that is the same,
        # but gRPC then leaves the reading to us.
        async def respond(requests: Any, context: Context) -> Any:
            if method == _OPEN_TO_ALL:
                return await behaviour(await self._probe(context), context)
            if role == "approver":
                admitted.set(await self._sessions.approver_or_admin(presented(context)))
            else:
                self._sessions.identify(presented(context), role)
            request = requests if handler.request_streaming else await first_message(context)
            if not inspect.isasyncgenfunction(behaviour):
                return await behaviour(request, context)
            async for response in behaviour(request, context):
                await context.write(response)
            return None

        async def serve(requests: Any, context: Context) -> Any:
            status: Status = "INVALID_ARGUMENT"
            try:
                return await respond(requests, context)
            except Refusal as refusal:
                status = refusal.status
                message = str(refusal)
            except InvalidEvent as error:
                message = str(error)
            except DecodeError:
                message = NOT_A_FRAME
            # What `abort` raises ends up in a reference cycle. Raised while handling an error, or
            # from a frame that has the request, it would keep the payload until a collection.
            return await context.abort(grpc.StatusCode[status], _fitted(message), ((REFUSED, "1"),))

        wrap = (
            grpc.stream_stream_rpc_method_handler
            if handler.response_streaming
            else grpc.stream_unary_rpc_method_handler
        )
        return wrap(serve, handler.request_deserializer, handler.response_serializer)

    async def _probe(self, context: Context) -> Any:
        """Reading is what lets a peer take up memory, so few probes are read, and briefly.

        The rest are taken to ask about the broker as a whole, as nearly all of them do.
        """
        if not self._probes.locked():
            async with self._probes:
                with contextlib.suppress(Refusal):
                    return await first_message(context, _PROBE_SECONDS)
        return HealthCheckRequest()


def _fitted(message: str) -> str:
    """Leaves out the middle of a long message, since a traceback has its cause at the end."""
    data = message.encode(errors="replace")
    half = _MAX_STATUS_BYTES // 2
    if len(data) > _MAX_STATUS_BYTES:
        data = data[:half] + b" [...] " + data[-half:]
    return data.decode(errors="ignore")


async def first_message(context: Context, seconds: float = _FIRST_MESSAGE_SECONDS) -> Any:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            message = await context.read()
            if message is not grpc.aio.EOF:
                return message
    raise Refusal("INVALID_ARGUMENT", "no message came")


def presented(context: Context) -> Presented:
    """The credentials that came with a call."""
    authorization = None
    for key, value in context.invocation_metadata() or ():
        if key == "authorization":
            authorization = str(value)
    if context.peer().startswith("unix:"):
        return Presented(local=True, authorization=authorization)
    names = tuple(name.decode(errors="replace") for name in context.peer_identities() or ())
    return Presented(local=False, authorization=authorization, certificate_names=names)
