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
    subject: what a refusal calls the event, as in "hookgate blocked this call".
    reserved: whether a config is refused if it declares a hook of this name. A new hook must not
        be reserved, because a stored config may already use its name.
    """

    def __init__(
        self,
        event: str,
        *,
        on_failure: Literal["block", "skip"],
        verdicts: tuple[Literal["block", "ask", "answer"], ...] = (),
        rewritable: str | None = None,
        match: str | None = None,
        subject: str = "this event",
        reserved: bool = False,
    ) -> None:
        self.event = event
        self.on_failure = on_failure
        self.verdicts = verdicts
        self.rewritable = rewritable
        self.match = match
        self.subject = subject
        self.reserved = reserved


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
    "message_sent": HookSpec("MessageSent", on_failure="skip", match="channel", reserved=True),
    "conversation_binding_resolved": HookSpec(
        "ConversationBinding", on_failure="skip", match="channelId", reserved=True
    ),
    "session_start": HookSpec("Session", on_failure="skip", reserved=True),
    "session_end": HookSpec("Session", on_failure="skip", reserved=True),
}
