"""Brings plugins' notes to the model: in the event's own reply, or else after a tool's result."""

from __future__ import annotations

from hookgate._protocol.hooks import HOOKS
from hookgate.adapters.base.ruling import STOP
from hookgate_hosts.agents.events import Prompt, ToolCall, ToolEvent, ToolResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate_hosts.agents.base import Event, Json

_ANY_CALL = "any call"


def deliver(event: Event, reply: Json, notes: list[str]) -> Json:
    """The reply, with the notes that it can carry. They never change what it decides."""
    # Half an emoji would make the whole reply unreadable to Codex.
    text = "\n\n".join(dict.fromkeys(notes)).encode(errors="replace").decode()
    takes_notes = event.takes_notes(reply)
    if event.agent.needs_memory:
        try:  # noqa: SIM105  # `contextlib` is slow to load.
            text = _with_memory(event, text, takes_notes)
        except OSError:
            pass  # A note that is lost must not become a refusal.
    return event.add_notes(reply, text) if text and takes_notes else reply


def _with_memory(event: Event, text: str, takes_notes: bool) -> str:
    """Keeps the notes that must wait, and adds those that have waited for this event."""
    if isinstance(event, Prompt) and not _is_reason_to_continue(event):
        event.turn().forget()
    if isinstance(event, ToolResult) and takes_notes:
        turn = event.turn()
        texts = [turn.take_notes(_ANY_CALL), turn.take_notes(_call(event)), text]
        return "\n\n".join(filter(None, texts))
    if text and not takes_notes:
        if isinstance(event, ToolCall):
            event.turn().keep_notes(_call(event), text)
        elif isinstance(event, (Prompt, ToolResult)):
            event.turn().keep_notes(_ANY_CALL, text)
    return text


def _call(event: ToolEvent) -> object:
    """What a call and its result have in common. Not every agent gives calls an id."""
    return [event.fields.get("tool_name"), event.fields.get("tool_use_id")]


def _is_reason_to_continue(prompt: Prompt) -> bool:
    """Some agents send our block of a stop back as a prompt, which begins no new turn."""
    return f"hookgate blocked {HOOKS[STOP].subject}" in str(prompt.fields.get("prompt"))
