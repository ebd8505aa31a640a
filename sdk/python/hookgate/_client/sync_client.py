"""The blocking client: a shell over the async one, on a background event loop."""

from typing import Self

from hookgate._client.async_client import AsyncClient
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.decision import Decision
from hookgate._protocol.request import Payload
from hookgate._transport.background_loop import wait_for


class Client:
    """Emits events and waits for their decisions. Safe to share between threads.

    The arguments are those of `AsyncClient`.
    """

    def __init__(
        self,
        address: str | list[str] | None = None,
        *,
        timeout: float | None = None,
        connect_timeout: float = 2.0,
        credentials: Credentials | None = None,
    ) -> None:
        self._client = AsyncClient(
            address, timeout=timeout, connect_timeout=connect_timeout, credentials=credentials
        )

    def emit(
        self,
        hook: str,
        payload: Payload,
        *,
        timeout: float | None = None,
        wait: float | None = None,
        traceparent: str | None = None,
    ) -> Decision:
        """See `AsyncClient.emit`."""
        return wait_for(
            self._client.emit(hook, payload, timeout=timeout, wait=wait, traceparent=traceparent)
        )

    def wait_for_approval(self, decision: Decision, seconds: float) -> Decision:
        """See `AsyncClient.wait_for_approval`."""
        return wait_for(self._client.wait_for_approval(decision, seconds))

    def report_answer(self, decision: Decision, approved: bool) -> None:
        """See `AsyncClient.report_answer`."""
        wait_for(self._client.report_answer(decision, approved))

    def wants(self, hook: str, *, timeout: float | None = None) -> bool:
        """See `AsyncClient.wants`."""
        return wait_for(self._client.wants(hook, timeout=timeout))

    def close(self) -> None:
        wait_for(self._client.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
