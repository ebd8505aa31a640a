"""Learns that the user said yes to an agent's own prompt, so that the broker can log it.

No agent tells a hook the answer. But if a call that was asked about has a result, it was allowed.
"""

from __future__ import annotations

from hookgate_hosts.agents.events import ToolCall, ToolResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate.adapters.base.ruling import Ruling
    from hookgate_hosts.agents.base import Event, Json


def remember(event: Event, ruling: Ruling) -> None:
    is_asked = isinstance(event, ToolCall) and event.can_ask() and ruling.question
    if is_asked and ruling.event_id and event.fields.get("tool_use_id"):
        event.turn().keep_notes(_subject(event), ruling.event_id)


def approval_shown_by(event: Event) -> Json | None:
    """What to report to the broker, if this is the result of such a call."""
    if not (event.agent.has_prompt and isinstance(event, ToolResult)):
        return None
    event_id = event.turn().take_notes(_subject(event))
    if not event_id:
        return None
    conversation = event.agent.origin(event.fields)["conversationId"]
    return {"event_id": event_id, "approved": True, "conversation": conversation or ""}


def _subject(event: Event) -> object:
    return ["asked", event.fields.get("tool_use_id")]
