"""The host's client: finds a broker, emits events, and fails closed."""

import asyncio
import math
import time
from typing import Self

from hookgate._client.fail_open import FAIL_OPEN_HOOKS, pass_outage
from hookgate._client.failover import Failover
from hookgate._client.stream import BrokerStream, unavailable
from hookgate._client.waiting import ApprovalCalls
from hookgate._protocol import wire
from hookgate._protocol.address import addresses
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.decision import Decision, is_open
from hookgate._protocol.errors import InvalidEvent
from hookgate._protocol.hooks import HOOKS
from hookgate._protocol.request import Payload, check_wait, for_wire, prepare
from hookgate._transport import grpc_setup
from hookgate.v1 import event_pb2, host_pb2

# While its broker is not ready, a client searches this often for one that is. Events wait for the
# result of that search, but only briefly.
_SEARCH_EVERY_SECONDS = 1.0
_SEARCH_WAIT_SECONDS = 0.5
_NEVER = -math.inf


class AsyncClient:
    """Emits events over one stream, from one event loop.

    `address` may name several brokers; the client uses the first that is ready, and moves on
    when it fails or is no longer ready. `timeout` limits each `emit`; without it, the broker's
    limit on an event does. An event waits up to `connect_timeout` for a broker to be reachable.
    """

    def __init__(
        self,
        address: str | list[str] | None = None,
        *,
        timeout: float | None = None,
        connect_timeout: float = 2.0,
        credentials: Credentials | None = None,
    ) -> None:
        brokers = addresses(address)
        # One host name may stand for several brokers.
        self._has_several_brokers = len(brokers) > 1 or not brokers[0].path
        self._brokers = tuple(map(str, brokers))
        self._credentials = credentials or Credentials()
        self._failover = Failover(brokers, self._credentials, connect_timeout)
        self._timeout = timeout
        self._connect_timeout = connect_timeout
        self._stream: BrokerStream | None = None
        self._last_stream: BrokerStream | None = None  # It stays when the client closes.
        self._connecting: asyncio.Task[None] | None = None
        self._search_began_at = _NEVER
        self._search_ended_at = _NEVER
        self._approvals = ApprovalCalls(self._credentials, lambda: self._connected(connect_timeout))

    async def emit(
        self,
        hook: str,
        payload: Payload,
        *,
        timeout: float | None = None,
        wait: float | None = None,
        traceparent: str | None = None,
    ) -> Decision:
        """Has the broker decide on an event. `payload` is a dict, or JSON bytes.

        If no broker answers, the decision is a block with the failure "broker_unavailable".
        On `before_stop` it is a pass with that failure, so that the agent can stop.
        With `wait`, an ask is put to the broker's approvers, who get that many more seconds.
        Raises InvalidEvent for an unknown hook or a payload that the hook cannot take.
        """
        if wait is None:
            return await self._send(hook, payload, timeout, traceparent)
        check_wait(wait)
        decision = await self._send(hook, payload, timeout, traceparent, opens_approval=True)
        if wait == 0:
            return decision
        return await self._wait(decision, wait, timeout or self._timeout, for_wire(traceparent))

    async def wait_for_approval(self, decision: Decision, seconds: float) -> Decision:
        """Goes on waiting, if the decision's approval is open. Otherwise returns the decision."""
        check_wait(seconds)
        return await self._wait(decision, seconds, self._timeout, traceparent="")

    async def report_answer(self, decision: Decision, approved: bool) -> None:
        """Has the broker log what the host's own user answered to an ask."""
        conversation = decision.payload.get("conversationId")
        request = host_pb2.ReportAnswerRequest(
            event_id=decision.event_id,
            approved=approved,
            conversation=wire.text(conversation) if isinstance(conversation, str) else "",
        )
        await self._report(request)

    async def wants(self, hook: str, *, timeout: float | None = None) -> bool:
        """Whether to emit on a built-in hook now. Ask before each event that is costly to send.

        It is False if no plugin would see the event, if the config declares a hook of its own by
        this name, or if the broker is older than the hook. While no broker answers, it is True
        unless the broker that was lost had no use for the hook.
        """
        if hook not in HOOKS:
            raise InvalidEvent(f"{hook!r:.80} is not a built-in hook")
        try:
            answer = await self._send(hook, b"", timeout, None, probe=True)
        except InvalidEvent:  # The broker knows no probes, and so only the first release's hooks.
            return HOOKS[hook].reserved
        if answer.failure is None:
            return not answer.proceed
        lost = self._last_stream
        # A client that has hung up or was forked has not heard of the latest plugins.
        if lost is None or self._stream is None or grpc_setup.forked():
            return True
        return HOOKS[hook].reserved or hook in lost.wanted_hooks

    async def _send(
        self,
        hook: str,
        payload: Payload,
        timeout: float | None,
        traceparent: str | None,
        probe: bool = False,
        opens_approval: bool = False,
    ) -> Decision:
        if timeout is None:
            timeout = self._timeout
        data, traceparent = prepare(hook, payload, timeout, traceparent)
        if grpc_setup.forked():
            return await self._emit_by_relay(
                hook, data, timeout, traceparent, probe, opens_approval
            )
        stream = self._stream
        if stream is None or not (stream.open and stream.ready):
            began = time.monotonic()
            stream = await self._connected(min(self._connect_timeout, timeout or math.inf))
            if stream is None:
                return self._decision(unavailable(self._failover.errors), hook, data)
            if timeout is not None:
                timeout -= time.monotonic() - began
        event_id, decided = stream.send(hook, data, timeout, traceparent, probe, opens_approval)
        try:
            return self._decision(await decided, hook, data)
        except asyncio.CancelledError:
            stream.cancel(event_id)
            raise

    async def close(self) -> None:
        """Hangs up. Events in flight are blocked."""
        if grpc_setup.forked():
            return
        tasks = self._failover.tasks
        if self._connecting:
            tasks.append(self._connecting)
        self._stream = None
        self._connecting = None
        for task in tasks:
            task.cancel()
        await self._approvals.close()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _wait(
        self, decision: Decision, seconds: float, timeout: float | None, traceparent: str
    ) -> Decision:
        if not is_open(decision._wire):
            return decision
        if grpc_setup.forked():
            from hookgate._client import fork_relay

            wait = fork_relay.Wait(
                decision._wire.SerializeToString(), seconds, timeout, traceparent
            )
            later = await fork_relay.send(
                self._brokers, self._connect_timeout, self._credentials, wait
            )
        else:
            later = await self._approvals.wait(decision._wire, seconds, timeout, traceparent)
        return Decision(later, decision._unchanged)

    async def _report(self, request: host_pb2.ReportAnswerRequest) -> None:
        if grpc_setup.forked():
            from hookgate._client import fork_relay

            report = fork_relay.Report(request.SerializeToString())
            await fork_relay.send(self._brokers, self._connect_timeout, self._credentials, report)
        else:
            await self._approvals.report(request)

    async def _emit_by_relay(
        self,
        hook: str,
        data: bytes,
        timeout: float | None,
        traceparent: str,
        probe: bool,
        opens_approval: bool,
    ) -> Decision:
        from hookgate._client import fork_relay  # Only a forked process needs it.

        deadline = None if timeout is None else time.monotonic() + timeout
        event = fork_relay.Emit(hook, data, traceparent, deadline, probe, opens_approval)
        decided = await fork_relay.send(
            self._brokers, self._connect_timeout, self._credentials, event, timeout
        )
        return Decision(decided, data)

    def _decision(self, decided: event_pb2.Decision, hook: str, data: bytes) -> Decision:
        if hook in FAIL_OPEN_HOOKS:
            announced = self._last_stream.fail_open_hooks if self._last_stream else None
            pass_outage(decided, hook, data, announced)
        return Decision(decided, data)

    async def _connected(self, wait: float) -> BrokerStream | None:
        """An open stream, or None if there is none after `wait` seconds or the client closes."""
        now = time.monotonic()
        deadline = now + wait
        is_search_due = now > self._search_ended_at + _SEARCH_EVERY_SECONDS
        if self._is_open() and self._has_several_brokers and is_search_due:
            # This broker is not ready, and another one may be.
            searching = self._connect()
            left = min(wait / 2, self._search_began_at + _SEARCH_WAIT_SECONDS - time.monotonic())
            if left > 0:
                await asyncio.wait([searching], timeout=left)
                if searching.cancelled():
                    return None
        # The search may outlast this event's own wait, so that the next event finds a stream.
        self._failover.wanted_until = now + self._connect_timeout
        while not self._is_open():
            left = deadline - time.monotonic()
            if left <= 0:
                return None
            connecting = self._connect()
            await asyncio.wait([connecting], timeout=left)
            if connecting.cancelled():
                return None
        return self._stream

    def _is_open(self) -> bool:
        return self._stream is not None and self._stream.open

    def _connect(self) -> asyncio.Task[None]:
        """Starts a search for a broker, unless one is running. Returns that search."""

        async def connect() -> None:
            self._stream = await self._failover.find(self._stream)
            self._last_stream = self._stream or self._last_stream
            self._search_ended_at = time.monotonic()

        if self._connecting is None or self._connecting.done():
            self._connecting = asyncio.create_task(connect())
            self._search_began_at = time.monotonic()
        return self._connecting
