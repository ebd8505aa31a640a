"""Gemini CLI's traffic with its model. A hook gets only the texts, and no tool call or result."""

from __future__ import annotations

from hookgate.adapters.base.ruling import Ruling, cannot_rewrite, with_notes
from hookgate_hosts.agents.base import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate_hosts.agents.base import Json

_OUR_ROLES = {"user": "user", "model": "assistant", "system": "system"}


class BeforeModel(Event):
    """A request is about to go to the model. Gemini CLI puts edited texts back by position."""

    hook = "before_model_call"
    is_optional = True

    def payload(self) -> Json:
        request = self.fields["llm_request"]
        messages = [_shown(message, message["content"]) for message in request["messages"]]
        return {"model": request["model"], "request": {"messages": messages}}

    def reply(self, ruling: Ruling) -> Json:
        if ruling.refusal:
            return self.refuse(ruling.refusal)
        if not (ruling.rewritten or ruling.notes):
            return {}
        given = self.fields["llm_request"]["messages"]
        request = ruling.value if ruling.rewritten else self.payload()["request"]
        texts = [message.get("text") for message in request["messages"]]
        pairs = list(zip(given, texts, strict=False))
        with_new_texts = {"messages": [_shown(message, text) for message, text in pairs]}
        edited = {key: value for key, value in request.items() if value}
        if len(texts) != len(given) or not all(texts) or edited != with_new_texts:
            return self.refuse(cannot_rewrite("Gemini CLI can change only the messages' texts"))
        messages = [message | {"content": text} for message, text in pairs]
        if ruling.notes:
            messages.append({"role": "user", "content": with_notes("", ruling.notes)})
        return self.specific(llm_request={"messages": messages})

    def refusal(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}


class AfterModel(Event):
    """One fragment of a response has arrived. Those before it are on the screen already."""

    hook = "after_model_call"
    is_optional = True

    def payload(self) -> Json:
        candidates = self.fields["llm_response"]["candidates"]
        text = "".join(part for one in candidates for part in one["content"]["parts"])
        response = {"text": text, "toolCalls": [], "partial": True}
        return {"model": self.fields["llm_request"]["model"], "response": response}

    def reply(self, ruling: Ruling) -> Json:
        if ruling.rewritten:
            return self.refuse(cannot_rewrite("Gemini CLI would lose the fragment's tool calls"))
        return self.refuse(ruling.refusal) if ruling.refusal else {}

    def refusal(self, reason: str) -> Json:
        """After a mere denial, Gemini CLI would still show the fragment and run its tool calls."""
        return {"continue": False, "stopReason": reason}


def _shown(message: Json, text: str) -> Json:
    return {"role": _OUR_ROLES[message["role"]], "text": text}
