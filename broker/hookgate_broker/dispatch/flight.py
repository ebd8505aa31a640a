"""An event in flight, and the host that waits for it."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, field

from hookgate.v1 import event_pb2
from hookgate_broker.approvals.model import Shown
from hookgate_broker.chain.handlers import Handler, stages
from hookgate_broker.chain.run import Run
from hookgate_broker.dispatch import reading
from hookgate_broker.plugins.call import Call
from hookgate_broker.plugins.snapshot import Snapshot
from hookgate_broker.state.ledger import Ledger

_log = logging.getLogger("hookgate")


@dataclass(eq=False, slots=True)
class HostShare:
    """One connection's share of the events in flight. `deliver` is told each one's decision."""

    name: str
    deliver: Callable[["Flight"], None]
    count: int = 0
    size: int = 0  # The bytes of their payloads.


class Flight(Struct, eq=False, kw_only=True):
    """An event, from its arrival until its decision is delivered."""

    number: int
    host: HostShare
    tag: Any  # What the host's connection knows the event by.
    hook: str
    subject: object  # The value of the payload field that handlers match on.
    conversation: str | None
    agent: str | None = None  # The payload's `context.host`.
    event: event_pb2.Event  # As the next handler will get it.
    began: float
    deadline: float
    snapshot: Snapshot
    run: Run
    observers: tuple[Handler, ...]
    calls: list[Call] = field(default_factory=list)  # Those that it waits for.
    microseconds: int = 0
    progress: asyncio.Event | None = None  # It exists only once somebody waits for it.
    ledger: Ledger | None = None  # It exists only once a handler uses the store.
    opens_approval: bool = False  # Whether its host will wait for an approver.
    resumes: Shown | None = None  # The approved call that it brings before the guards again.
    is_read: bool = True  # False for a large payload until the worker has accepted it.
    invalid: str = ""  # Why the worker did not. The host gets this in place of a decision.
    tasks: tuple[asyncio.Task[None], ...] = ()  # What `LargePayloads` does for it.

    def restart_key(self, plugin_id: str) -> str:
        return self.snapshot.config.plugins[plugin_id].restart_key

    def fail(self) -> None:
        """Blocks the event because of the exception that is being handled: a bug of our own."""
        _log.exception("failed on event %s", self.event.id)
        self.run.refuse("error", "the broker failed on this event")

    def learn(self, facts: reading.Facts) -> None:
        """Takes in what the worker has read, and lines up the handlers that match."""
        self.subject = facts.subject
        self.conversation = facts.conversation
        self.agent = facts.agent
        self.is_read = True
        self.begin_again(self.snapshot)

    def begin_again(self, snapshot: Snapshot) -> None:
        """Replaces a run that has called no handler. An approved call goes only to the guards."""
        chain = snapshot.chains[self.hook]
        selection = chain.select(self.subject, self.event.tool.kind)
        chosen = selection.stages
        if self.resumes is not None:
            guards = [handler for handler in selection.handlers() if handler.kind == "guard"]
            chosen = stages(guard for guard in guards if not guard.shadow)
        self.snapshot = snapshot
        self.observers = selection.observers
        self.run = Run(chain.hook, chosen, self.run.original, snapshot.config.limits)

    def apply_rewrite(self, tool: event_pb2.Tool | None = None) -> None:
        """Gives later calls the rewritten payload, and adds the handlers that match it now.

        The old message is left as it is, since earlier calls may still be waiting to be sent.
        `tool` describes the rewritten call, if the worker has done that.
        """
        old = self.event
        payload = self.run.payload
        event = event_pb2.Event(
            id=old.id,
            hook=old.hook,
            payload=payload,
            traceparent=old.traceparent,
            caller=old.caller,
        )
        if self.run.hook.has_tool:
            if tool is None:
                tool = reading.describe(payload, self.snapshot.tools)
            event.tool.CopyFrom(tool)
            event.tool.failed = old.tool.failed  # An edit of the result does not change that.
            if tool.kind != old.tool.kind:
                selection = self.snapshot.chains[self.hook].select(self.subject, tool.kind)
                self.run.add_guards(selection.stages)
                self.observers = tuple(dict.fromkeys(self.observers + selection.observers))
        self.event = event

    async def next_progress(self) -> None:
        """Waits until one of the event's calls ends, or the event is over."""
        if self.progress is None:
            self.progress = asyncio.Event()
        self.progress.clear()
        await self.progress.wait()

    def may_call(self, plugin_id: str) -> bool:
        """Whether this event waits for a plugin now, or may still come to call it."""
        chain = self.snapshot.chains[self.hook]
        if not self.is_read:
            return any(handler.plugin == plugin_id for handler in chain.everything.handlers())
        selection = chain.select(self.subject, self.event.tool.kind)
        matching = [handler for stage in selection.stages for handler in stage]
        answered = {
            (step.plugin, step.handler) for step in self.run.trace if step.result != "not_awaited"
        }
        ahead = [handler for handler in matching if (handler.plugin, handler.name) not in answered]
        if any(handler.plugin == plugin_id for handler in (*ahead, *self.observers)):
            return True
        # A rewrite has guards look again. It can also change the kind of tool, and so who matches.
        may_be_rewritten = self.run.rewritten or any(handler.kind == "on" for handler in ahead)
        return may_be_rewritten and any(
            handler in matching or bool(handler.tool_kinds)
            for handler in chain.everything.handlers()
            if handler.plugin == plugin_id
        )


def flight_of(call: Call) -> Flight:
    """The pools know a call's event only as an `Origin`."""
    assert isinstance(call.origin, Flight)
    return call.origin
