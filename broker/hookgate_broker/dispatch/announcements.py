"""Emits the hooks that only the broker may emit: `approval_requested` and `approval_resolved`."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any

from hookgate._protocol import fast_json
from hookgate._protocol.errors import InvalidEvent
from hookgate_broker.approvals import encode
from hookgate_broker.approvals.model import Change
from hookgate_broker.dispatch.dispatcher import Dispatcher
from hookgate_broker.journal.records import BROKER_CALLER
from hookgate_broker.plugins.registry import Registry

_log = logging.getLogger("hookgate")


class Announcements:
    """Tells plugins of the changes that this broker makes. Nothing waits for that."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        registry: Registry,
        spawn: Callable[[Coroutine[Any, Any, None]], object],
    ) -> None:
        self._dispatcher = dispatcher
        self._registry = registry
        self._spawn = spawn

    def announce(self, change: Change) -> None:
        hook = _hook_for(change)
        if hook is None:
            return
        snapshot = self._registry.snapshot
        chain = snapshot.chains[hook]
        # A config may have declared a hook of its own with this name.
        if chain.hook.from_broker and chain.everything.handlers():
            payload = encode.notification(change, snapshot.config.console_url)
            self._spawn(self._emit(hook, fast_json.encode(payload)))

    async def _emit(self, hook: str, payload: bytes) -> None:
        try:
            await self._dispatcher.decide(BROKER_CALLER, hook, payload, from_broker=True)
        except InvalidEvent as error:
            _log.warning("cannot emit %s: %s", hook, error)


def _hook_for(change: Change) -> str | None:
    if change.action == "opened":
        return "approval_requested"
    if change.approval.state in ("approved", "denied", "expired", "replaced"):
        return "approval_resolved"
    return None
