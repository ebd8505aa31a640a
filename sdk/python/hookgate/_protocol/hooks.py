"""The one table of built-in hooks.

A hook's payload is described by its class in `hookgate.events`, and all else by its row here.
`make proto` derives the schemas, the typed overloads, the Node types and the manual's table.

The hook command loads this on every tool call, so it imports nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal


class HookSpec:
    """What may happen on one built-in hook. A hook without verdicts is a notification.

    event: the name of its class in `hookgate.events`.
    on_failure: what a handler's failure does to the event, unless the operator chose "skip".
    rewritable: the one top-level field that `on` handlers may change.
    match: the top-level field that `match` globs look at.
    last_attempt: a block no longer counts once the payload's `attempt` has reached this.
    subject: what a refusal calls the event, as in "hookgate blocked this call".
    from_broker: the broker emits it, and no host may.
    reserved: whether a config is refused if it declares a hook of this name. A new hook must not
        be reserved, because a stored config may already use its name. For the same reason, an
        entry with no `hooks` list is not required on a new hook until its plugin subscribes to it.

    A hook that has verdicts and skips failures `fails_open`: its events also pass when the broker
    itself fails, or cannot be reached.
    """

    def __init__(
        self,
        event: str,
        *,
        on_failure: Literal["block", "skip"],
        verdicts: tuple[Literal["block", "ask", "answer"], ...] = (),
        rewritable: str | None = None,
        match: str | None = None,
        last_attempt: int | None = None,
        subject: str = "this event",
        from_broker: bool = False,
        reserved: bool = False,
    ) -> None:
        self.event = event
        self.on_failure = on_failure
        self.verdicts = verdicts
        self.rewritable = rewritable
        self.match = match
        self.last_attempt = last_attempt
        self.subject = subject
        self.from_broker = from_broker
        self.reserved = reserved
        self.fails_open = bool(verdicts) and on_failure == "skip"


HOOKS = {
    "before_tool_call": HookSpec(
        "BeforeToolCall",
        on_failure="block",
        verdicts=("block", "ask"),
        rewritable="parameters",
        match="toolName",
        subject="this call",
        reserved=True,
    ),
    "after_tool_call": HookSpec(
        "AfterToolCall",
        on_failure="block",
        verdicts=("block",),
        rewritable="result",
        match="toolName",
        subject="the result of this call",
        reserved=True,
    ),
    "message_received": HookSpec(
        "MessageReceived",
        on_failure="block",
        verdicts=("block", "answer"),
        rewritable="message",
        match="channel",
        subject="this prompt",
        reserved=True,
    ),
    "message_sending": HookSpec(
        "MessageSending",
        on_failure="block",
        verdicts=("block",),
        rewritable="message",
        match="channel",
        subject="this message",
        reserved=True,
    ),
    "before_stop": HookSpec(
        "BeforeStop",
        on_failure="skip",  # A block keeps the agent working, so a failure must not be one.
        verdicts=("block",),
        last_attempt=5,
        subject="the end of this turn",
    ),
    "before_model_call": HookSpec(
        "BeforeModelCall",
        on_failure="block",
        verdicts=("block",),
        rewritable="request",
        match="model",
        subject="this request to the model",
    ),
    "after_model_call": HookSpec(
        "AfterModelCall",
        on_failure="block",
        verdicts=("block",),
        rewritable="response",
        match="model",
        subject="the model's response",
    ),
    "tools_listed": HookSpec(
        "ToolsListed",
        on_failure="block",
        verdicts=("block",),
        rewritable="tools",
        match="server",
        subject="this list of tools",
    ),
    "message_sent": HookSpec("MessageSent", on_failure="skip", match="channel", reserved=True),
    "conversation_binding_resolved": HookSpec(
        "ConversationBinding", on_failure="skip", match="channelId", reserved=True
    ),
    "session_start": HookSpec("Session", on_failure="skip", reserved=True),
    "session_end": HookSpec("Session", on_failure="skip", reserved=True),
    "approval_requested": HookSpec(
        "ApprovalEvent", on_failure="skip", match="toolName", from_broker=True
    ),
    "approval_resolved": HookSpec(
        "ApprovalEvent", on_failure="skip", match="toolName", from_broker=True
    ),
}
