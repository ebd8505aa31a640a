"""A host's calls about approvals. They go beside its stream, so they never hold up an event."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import grpc

from hookgate._client.stream import BrokerStream
from hookgate._protocol import wire
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.decision import is_open
from hookgate._transport.channel import Target, call_metadata, explain, open_channel
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc

_RETRY_SECONDS = 0.1
_STARTING_SECONDS = 5.0
_GRACE_SECONDS = 1.0
_REPORT_SECONDS = 2.0
_LONGEST_CALL_SECONDS = 3600.0
_FINAL = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNAUTHENTICATED,
)


class ApprovalCalls:
    """Waits for approvals, through restarts of the broker and from one broker to the next.

    `connected` gives the client's stream, which says where a broker is. The calls have a channel of
    their own, since a stream's channel closes with it, and a call that redeems must not be cut off.
    """

    def __init__(
        self, credentials: Credentials, connected: Callable[[], Awaitable[BrokerStream | None]]
    ) -> None:
        self._credentials = credentials
        self._connected = connected
        self._channels: dict[Target, grpc.aio.Channel] = {}
        self._closings = 0

    async def wait(
        self, decision: event_pb2.Decision, seconds: float, timeout: float | None, traceparent: str
    ) -> event_pb2.Decision:
        """The decision once its approval is no longer open, or else the last one that was."""
        deadline = time.monotonic() + seconds
        closings = self._closings
        # After a restart, the waits leave the broker alone until its plugins are back.
        hold_back_until = 0.0
        while True:
            stream = await self._connected()
            if stream is not None and (stream.ready or time.monotonic() >= hold_back_until):
                left = min(max(deadline - time.monotonic(), 0), _LONGEST_CALL_SECONDS)
                request = host_pb2.WaitRequest(
                    approval_id=decision.approval_id,
                    wait_ms=round(left * 1000),
                    timeout_ms=wire.milliseconds(timeout) if timeout else 0,
                    traceparent=traceparent,
                )
                decision = await self._wait_once(stream, request, decision)
                hold_back_until = time.monotonic() + _STARTING_SECONDS
            if not is_open(decision) or time.monotonic() >= deadline - 0.001:
                return decision
            await asyncio.sleep(_RETRY_SECONDS)
            if closings != self._closings:
                return decision

    async def report(self, request: host_pb2.ReportAnswerRequest) -> None:
        """An outage loses the record, and must not stop a call that its user has answered."""
        stream = await self._connected()
        if stream is None:
            return
        try:
            metadata = call_metadata(self._credentials)
            await self._stub(stream).ReportAnswer(
                request, metadata=metadata, timeout=_REPORT_SECONDS
            )
        except (grpc.aio.AioRpcError, OSError, ValueError):
            return

    async def close(self) -> None:
        """Ends the waits, with their approvals still open."""
        self._closings += 1
        while self._channels:
            await self._channels.popitem()[1].close()

    async def _wait_once(
        self, stream: BrokerStream, request: host_pb2.WaitRequest, last: event_pb2.Decision
    ) -> event_pb2.Decision:
        limit = request.wait_ms / 1000 + stream.event_timeout + _GRACE_SECONDS
        try:
            metadata = call_metadata(self._credentials)
            response = await self._stub(stream).Wait(request, metadata=metadata, timeout=limit)
        except grpc.aio.AioRpcError as error:
            return _refused(last, explain(error)) if error.code() in _FINAL else last
        except (OSError, ValueError):  # A file with a credential is being replaced.
            return last
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise
            return last  # Only the call was cancelled, because the client has closed.
        decision: event_pb2.Decision = response.decision
        if is_open(decision) and decision.approval_id == last.approval_id:
            return last  # It has the trace and the payload.
        if not decision.rewritten:
            decision.ClearField("payload")  # The host's own bytes have its own id for the call.
        return decision

    def _stub(self, stream: BrokerStream) -> host_pb2_grpc.HostServiceStub:
        if stream.target not in self._channels:
            self._channels[stream.target] = open_channel(
                stream.target, self._credentials, reconnects=True
            )
        return host_pb2_grpc.HostServiceStub(self._channels[stream.target])


def _refused(last: event_pb2.Decision, why: str) -> event_pb2.Decision:
    return event_pb2.Decision(
        event_id=last.event_id,
        outcome=event_pb2.OUTCOME_BLOCK,
        failure=event_pb2.FAILURE_ERROR,
        reason=f"hookgate cannot wait for the approval: {why}",
        approval_id=last.approval_id,
    )
