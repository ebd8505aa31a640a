"""A call: one handler's turn on one event, from the moment it is due until it ends."""

from collections.abc import Callable, Hashable
from typing import Protocol

from msgspec import Struct

from hookgate._protocol.decision import Step
from hookgate.v1 import event_pb2
from hookgate_broker.chain.handlers import Handler
from hookgate_broker.chain.replies import Checked, Failed, Reply
from hookgate_broker.plugins.replica import Replica
from hookgate_broker.state.ledger import Draft

Result = Reply | Checked | Failed

# The result of a placeholder's call, once its plugin is there. The chain starts again.
PLUGIN_ARRIVED = Failed("unavailable", "has only just connected")


class Origin(Protocol):
    """What routing and admission need to know about the event that a call belongs to."""

    @property
    def number(self) -> int:
        """Events are numbered in the order of their arrival."""

    @property
    def host(self) -> Hashable: ...

    @property
    def conversation(self) -> str | None: ...

    def restart_key(self, plugin_id: str) -> str:
        """The plugin's `restart_key` in the config that the event arrived to."""


class Quota:
    """The count and the bytes of one class of a plugin's calls, and the bounds on both.

    `full` is the result of a call for which there is no room.
    """

    def __init__(self, name: str) -> None:
        self.full = Failed("overloaded", f"is overloaded (limits.{name}_calls or {name}_bytes)")
        self.count = 0
        self.size = 0
        self.max_count = 0
        self.max_size = 0


class Call(Struct, eq=False):
    """A request to one handler. `done` is told its result if it ends without a reply."""

    origin: Origin
    handler: Handler
    step: Step
    event: event_pb2.Event
    payload: bytes
    began: float
    deadline: float
    done: Callable[["Call", Result], None]
    quota: Quota
    decision: event_pb2.Decision | None = None  # For an observer.
    id: int = 0  # Given by the pool, in rising order.
    replica: Replica | None = None  # None while it waits for the plugin to connect.
    labels: list[str] | None = None  # For a handler that reads them, once the store has answered.
    draft: Draft | None = None  # From its first request to the store.

    @property
    def awaits_labels(self) -> bool:
        return self.handler.reads_labels and self.labels is None

    @property
    def awaits_result(self) -> bool:
        """Whether the store has yet to answer one of its requests."""
        return self.draft is not None and self.draft.unanswered > 0
