"""The broker's end of one stream: what the plugin has sent, and the first rule that it broke."""

import asyncio
import contextlib
import itertools
import secrets
import time
from collections import deque
from collections.abc import Callable

import grpc
from google.protobuf.message import DecodeError

from hookgate._protocol import fast_json, wire
from hookgate.v1 import event_pb2, plugin_pb2
from hookgate_broker.chain.limits import Limits
from hookgate_broker.server.grpc.interceptor import Context

FEATURE_HOOK = "after_tool_call"

_ids = itertools.count(2**32)  # A busy broker gets this far.
_EPOCH = time.monotonic()


class Stream:
    """One `Attach` stream from the plugin under test.

    `fault` says why the stream is of no more use. `closed` is set if the plugin closed it.
    """

    def __init__(self, context: Context, log: Callable[[str], None]) -> None:
        self.authorization = dict(context.invocation_metadata() or ()).get("authorization")
        self.register: plugin_pb2.Register | None = None
        self.replies: dict[int, plugin_pb2.Reply] = {}
        # The requests that no check has taken yet, for each call that has been made.
        self.requests: dict[int, deque[plugin_pb2.StoreRequest]] = {}
        self.revision = wire.REVISION
        self.pongs: list[plugin_pb2.Pong] = []
        self.said_goodbye = False
        self.closed = False
        self.fault: str | None = None
        self.stamp = f"stamp-{secrets.token_hex(4)}"
        self._context = context
        self._log = log
        self._status: asyncio.Future[tuple[grpc.StatusCode, str]] = asyncio.Future()

    async def serve(self) -> None:
        """Runs as the stream's gRPC handler, until `end`."""
        await self._context.send_initial_metadata((("hookgate-protocol", "1"),))
        reader = asyncio.create_task(self._read())
        try:
            code, message = await asyncio.shield(self._status)
        finally:
            self.closed = True
            reader.cancel()
        if code is not grpc.StatusCode.OK:
            await self._context.abort(code, message)

    def end(self, code: grpc.StatusCode, message: str = "") -> None:
        self._status.set_result((code, message))

    def accepted(self) -> plugin_pb2.Accepted:
        return plugin_pb2.Accepted(
            settings=fast_json.encode({"stamp": self.stamp}),
            max_payload_bytes=Limits().payload_bytes,
            sent_at=_clock(),
            revision=self.revision,
        )

    def handler(self, hook: str) -> str | None:
        """The name of the handler with the test behaviour on this hook."""
        assert self.register
        for subscription in self.register.subscriptions:
            narrowed = subscription.match or subscription.tool_kinds
            is_on = subscription.kind == plugin_pb2.KIND_ON
            if subscription.hook == hook and is_on and not narrowed:
                return subscription.handler
        return None

    def features(self) -> dict[str, plugin_pb2.Subscription]:
        """The handlers that may declare an optional feature, by name."""
        assert self.register
        subscriptions = self.register.subscriptions
        return {each.handler: each for each in subscriptions if each.hook == FEATURE_HOOK}

    def call(self, hook: str, payload: bytes, timeout_ms: int) -> plugin_pb2.Call:
        """A call that the plugin may reply to from now on. It is not sent yet."""
        call_id = next(_ids)
        self.requests[call_id] = deque()
        event = event_pb2.Event(id=f"event-{call_id}", hook=hook, payload=payload)
        if hook in ("before_tool_call", FEATURE_HOOK):
            event.tool.kind = "other"
        if self.revision >= 1:
            event.caller = "test-host"
        return plugin_pb2.Call(
            id=call_id,
            handler=self.handler(hook),
            event=event,
            timeout_ms=timeout_ms,
            sent_at=_clock(),
        )

    async def write(self, frame: plugin_pb2.AttachResponse) -> None:
        with contextlib.suppress(grpc.aio.BaseError):  # The reader finds out what became of it.
            await self._context.write(frame)

    async def _read(self) -> None:
        try:
            frame = await self._context.read()
            while frame is not grpc.aio.EOF:
                self.fault = self.fault or self._take(frame)
                frame = await self._context.read()
        except DecodeError:
            self.fault = self.fault or "it sent a message that is not an AttachRequest"
        self.closed = True

    def _take(self, frame: plugin_pb2.AttachRequest) -> str | None:
        """Notes what is in a frame. Returns the rule that it breaks, if any."""
        if frame.HasField("register"):
            if self.register:
                return "it sent `register` twice"
            self.register = frame.register
        elif not self.register:
            return "its first frame has no `register`"
        for line in frame.logs:
            self._log(line.message)
        for request in frame.store_requests:
            if request.call_id not in self.requests:
                return f"it sent a request for {request.call_id}, which is no call on this stream"
            self.requests[request.call_id].append(request)
        for reply in frame.replies:
            if reply.id not in self.requests:
                return f"it sent a reply with the id {reply.id}, which no call on this stream has"
            if reply.id in self.replies:
                return "it replied twice to one call"
            self.replies[reply.id] = reply
        if frame.HasField("pong"):
            self.pongs.append(frame.pong)
        self.said_goodbye |= frame.HasField("goodbye")
        return None


def _clock() -> float:
    """Far behind the plugin's own steady clock, as that of another machine may be."""
    return time.monotonic() - _EPOCH
