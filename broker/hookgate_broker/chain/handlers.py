"""Handlers, the order in which they are called, and what their failure means."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from hookgate_broker.chain.hooks import Hook

HandlerKind = Literal["on", "guard", "observe"]


@dataclass(frozen=True, eq=False, slots=True)
class Handler:
    """A plugin's subscription to a hook, with the operator's config applied to it.

    A placeholder stands for a required plugin whose handlers are not known yet. It is a guard
    without a name, and its call ends when the plugin arrives or the timeout passes.
    """

    plugin: str
    name: str
    kind: HandlerKind
    priority: int = 0
    timeout: float = 5.0
    on_failure: Literal["block", "skip"] = "block"
    shadow: bool = False
    match: tuple[str, ...] = ()
    tool_kinds: tuple[str, ...] = ()
    key: str = ""  # Equal for the same handler in any of its plugin's replicas.
    is_placeholder: bool = False
    reads_labels: bool = False

    @property
    def is_awaited(self) -> bool:
        """Whether an event waits for this handler's reply."""
        return self.kind != "observe" and not self.shadow

    def sees_work_of(self, other: "Handler") -> bool:
        """Whether this handler sees the labels and values that another has given for an event.

        A guard never meets its own first look. Nor does it meet the guards that are called with
        it, since the decision must not depend on which of them replies first.
        """
        called_together = self.kind == other.kind == "guard" and self.priority == other.priority
        return other is not self and not called_together


# The handlers that are called at the same time: one `on` handler, or all guards of one priority.
Stage = tuple[Handler, ...]


def stages(handlers: Iterable[Handler]) -> tuple[Stage, ...]:
    """Orders `on` and `guard` handlers. Each plugin's must be given as it registered them.

    Placeholders come first, since nobody knows yet where their plugins' handlers belong.
    """
    by_plugin = sorted(handlers, key=lambda handler: handler.plugin)
    placeholders = tuple(handler for handler in by_plugin if handler.is_placeholder)
    registered = [handler for handler in by_plugin if not handler.is_placeholder]
    registered.sort(key=lambda handler: -handler.priority)

    ordered: list[Stage] = [placeholders]
    for _, group in itertools.groupby(registered, key=lambda handler: handler.priority):
        peers = list(group)
        ordered += [(handler,) for handler in peers if handler.kind == "on"]
        ordered.append(tuple(handler for handler in peers if handler.kind == "guard"))
    return tuple(stage for stage in ordered if stage)


def blocks_on_failure(hook: Hook, handler: Handler) -> bool:
    """Whether the event is blocked if this handler gives no verdict, for whatever reason."""
    return hook.on_failure == "block" and handler.on_failure == "block"
