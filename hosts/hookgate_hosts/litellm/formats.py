"""The bodies that LiteLLM posts, as payloads. An edit gives the body that it is to go on with.

An edit that LiteLLM would ignore raises ValueError, since the original would go through.
"""

from hookgate.adapters.base import messages, values
from hookgate.adapters.base.messages import Json
from hookgate_hosts.litellm import chat


class Requests:
    """The format of requests. For an API without messages, such as embeddings, each text is one."""

    def show(self, original: Json) -> Json:
        if original.get("structured_messages"):
            shown = [chat.show_message(row) for row in original["structured_messages"]]
        else:
            shown = [{"role": "user", "text": text} for text in original.get("texts") or ()]
        tools = [messages.show_function_tool(tool) for tool in original.get("tools") or ()]
        return {"messages": shown, "tools": tools}

    def edit(self, original: Json, shown: Json, edited: Json) -> Json:
        history = edited["messages"]
        if edited.get("system"):
            history = [{"role": "system", "text": edited["system"]}, *history]
        rows = original.get("structured_messages")
        if not history:
            raise ValueError("LiteLLM ignores an empty list of messages")
        if rows:
            rows = messages.rebuilt(rows, shown["messages"], history, chat.build_message)
            body = original | {"structured_messages": rows}
        else:
            body = original | {"texts": _texts(shown["messages"], history)}
        tools = edited.get("tools") or []
        if values.same(tools, shown["tools"]):
            return body
        if not tools or not rows:
            raise ValueError("LiteLLM cannot remove the last tool, or give tools to this API")
        build = messages.build_function_tool
        tools = messages.rebuilt(original.get("tools") or [], shown["tools"], tools, build)
        return body | {"tools": tools}


def _texts(shown: list[Json], edited: list[Json]) -> list[str]:
    texts = [message.get("text") or "" for message in edited]
    if len(texts) != len(shown) or edited != [{"role": "user", "text": text} for text in texts]:
        raise ValueError("LiteLLM can change only the texts of this request")
    return texts


class Responses:
    """The format of responses. LiteLLM can change only the text, and only if it is not streamed."""

    def __init__(self, may_be_streamed: bool) -> None:
        self._may_be_streamed = may_be_streamed

    def show(self, original: Json) -> Json:
        calls = [chat.show_call(call, strict=True) for call in original.get("tool_calls") or ()]
        shown: Json = {"toolCalls": calls}
        if original.get("texts"):
            shown["text"] = messages.joined(original["texts"])
        if original.get("images"):
            shown["parts"] = original["images"]
        return shown

    def edit(self, original: Json, shown: Json, edited: Json) -> Json:
        if not values.same(edited | {"text": ""}, shown | {"text": ""}) or "text" not in shown:
            raise ValueError("LiteLLM can change only a text that the model wrote")
        if self._may_be_streamed:
            raise ValueError("LiteLLM cannot change a streamed response")
        return original | {"texts": messages.spread(original["texts"], edited.get("text") or "")}
