"""One turn of a Python agent, through session_start, message_received and before_stop."""

from collections.abc import Sequence
from typing import Any

from hookgate.adapters.base.ruling import PROMPT, START, STOP, UNCHECKED, reason_to_continue
from hookgate.adapters.base.tool_call import Rule

Content = str | Sequence[Any]  # A prompt: text, or a list of texts and media.


class Turn:
    """The events around an agent's tool calls.

    `notes` collects what the model is to be told with the prompt. Once `reply` is set, the user
    gets that text, and the model must not be called.
    """

    def __init__(self, rule: Rule, origin: dict[str, Any]) -> None:
        self._rule = rule
        self._origin = origin
        self.notes: list[str] = []
        self.reply: str | None = None
        self.has_failed = False  # Whether the reply is there because a prompt could not be checked.

    async def start_session(self, conversation: str) -> None:
        ruling = await self._rule(START, self._origin | {"conversationId": conversation})
        self.notes += ruling.notes

    async def receive(self, prompt: Content) -> Content:
        """What the history is to hold for a prompt. A later turn would show it to the model."""
        items = [prompt] if isinstance(prompt, str) else list(prompt)
        texts = [_text_of(item) for item in items]
        text = "\n".join(text for text in texts if text is not None)
        payload = {"message": {"text": text}, "channel": self._origin["context"]["host"]}
        ruling = await self._rule(PROMPT, payload | self._origin)
        self.notes += ruling.notes
        if ruling.refusal:
            self.has_failed = ruling.refusal.startswith(UNCHECKED)
            self.reply = ruling.refusal if ruling.answer is None else ruling.answer
            return "(hookgate withheld this prompt)"
        if not ruling.rewritten:
            return prompt
        rewritten: str = ruling.value.get("text") or ""
        media = [item for item in items if _text_of(item) is None]
        return [rewritten, *media] if media else rewritten

    async def reason_to_continue(self, last_message: str | None, attempt: int) -> str:
        """What to tell a model that wants to stop, or "" if it may."""
        message = {"text": last_message} if last_message else None
        ruling = await self._rule(STOP, {"message": message, "attempt": attempt} | self._origin)
        return reason_to_continue(ruling, attempt)


def _text_of(item: Any) -> str | None:
    if isinstance(item, str):
        return item
    if isinstance(item, dict):  # One of LangChain's content blocks.
        return item.get("text")
    if getattr(item, "kind", None) == "text-content":  # Pydantic AI's TextContent.
        return str(item.content)
    return None
