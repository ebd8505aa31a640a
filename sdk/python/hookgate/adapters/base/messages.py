"""Shows a host's messages to plugins in the common shape, and carries their edits back.

Whatever plugins leave as it was goes on as the host's own object. An edit that the host cannot
take raises ValueError.
"""

import collections
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from hookgate._protocol import fast_json
from hookgate.adapters.base import values
from hookgate.adapters.base.ruling import with_notes
from hookgate.adapters.base.values import Role

T = TypeVar("T")
Json = dict[str, Any]

_BETWEEN_TEXTS = "\n"


def rebuilt(
    originals: Sequence[T],
    shown: Sequence[Any],
    edited: Sequence[Any],
    build: Callable[[T | None, Any], T],
) -> list[T]:
    """A list of the host's, after plugins were `shown` its items and left them as `edited`.

    `build` makes each item that changed. It gets the original that the item seems to be an edit
    of, or None for a new item.
    """
    pairs = zip(_origins(shown, edited), edited, strict=True)
    items = []
    for position, item in pairs:
        if position is None:
            items.append(build(None, item))
        elif values.same(shown[position], item):
            items.append(originals[position])
        else:
            items.append(build(originals[position], item))
    return items


def _origins(shown: Sequence[Any], edited: Sequence[Any]) -> Iterator[int | None]:
    """For each edited item, the position of the item that it comes from. It takes linear time."""
    before = [fast_json.encode(item) for item in shown]
    after = [fast_json.encode(item) for item in edited]
    positions = {key: position for position, key in reversed(list(enumerate(before)))}
    to_come = collections.Counter(after)
    cursor = 0
    for item, key in zip(edited, after, strict=True):
        to_come[key] -= 1
        has_next = cursor < len(before)
        if has_next and before[cursor] == key:
            position = cursor
        elif key in positions:
            position = positions[key]
        elif has_next and not to_come[before[cursor]] and _is_alike(shown[cursor], item):
            position = cursor
        else:
            yield None
            continue
        yield position
        cursor = position + 1


def _is_alike(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return all(one.get(key) == other.get(key) for key in ("role", "type"))
    return type(one) is type(other)


def joined(texts: Sequence[str]) -> str:
    return _BETWEEN_TEXTS.join(texts)


def spread(texts: Sequence[str], edited: str) -> list[str]:
    """Divides an edit of `joined(texts)` among as many texts. Some may become empty.

    The texts before and after the edit stay as they were, so they keep their places among images.
    """
    first = 0
    start = 0
    while first < len(texts) - 1 and edited.startswith(texts[first] + _BETWEEN_TEXTS, start):
        start += len(texts[first]) + len(_BETWEEN_TEXTS)
        first += 1
    last = len(texts) - 1
    end = len(edited)
    while last > first and edited.endswith(_BETWEEN_TEXTS + texts[last], start, end):
        end -= len(texts[last]) + len(_BETWEEN_TEXTS)
        last -= 1
    return [*texts[:first], edited[start:end], *[""] * (last - first), *texts[last + 1 :]]


class Blocks:
    """A message's content as a list of blocks: the texts are its `text`, and the rest its `parts`.

    This class reads the usual form, `{"type": "text", "text": ...}`. A subclass reads another.
    """

    def text_of(self, block: Any) -> str | None:
        if isinstance(block, dict) and block.get("type") in ("text", "input_text", "output_text"):
            block = block.get("text")
        return block if isinstance(block, str) else None

    def with_text(self, block: Any, text: str) -> Any:
        """`block` is None if the message had no text."""
        return text if isinstance(block, str) else (block or {"type": "text"}) | {"text": text}

    def show_part(self, block: Any) -> Any:
        return values.shown(block, Role.CONTEXT)

    def build_part(self, block: Any, edited: Any) -> Any:
        return edited

    def show(self, content: str | Sequence[Any] | None) -> Json:
        blocks = [content] if isinstance(content, str) else content or []
        texts = [text for text in map(self.text_of, blocks) if text is not None]
        parts = [self.show_part(block) for block in blocks if self.text_of(block) is None]
        fields: Json = {"text": joined(texts)} if texts else {}
        return fields | {"parts": parts} if parts else fields

    def edit(self, content: str | Sequence[Any] | None, message: Json) -> Any:
        """The content that has the message's `text` and `parts`. Plain text stays plain."""
        text = message.get("text") or ""
        if content is None or isinstance(content, str):
            if not message.get("parts"):
                return text
            content = []
        return self._with_parts(self._with_texts(content, text), message.get("parts", []))

    def _with_texts(self, blocks: Sequence[Any], edited: str) -> list[Any]:
        texts = [text for text in map(self.text_of, blocks) if text is not None]
        if not texts:
            return [*blocks, self.with_text(None, edited)] if edited else list(blocks)
        new_texts = iter(spread(texts, edited))
        result = []
        for block in blocks:
            old = self.text_of(block)
            new = None if old is None else next(new_texts)
            if new == old:
                result.append(block)
            elif new:  # Providers refuse an empty text.
                result.append(self.with_text(block, new))
        return result

    def _with_parts(self, blocks: list[Any], edited: list[Any]) -> list[Any]:
        parts = [block for block in blocks if self.text_of(block) is None]
        shown = [self.show_part(part) for part in parts]
        new_parts = collections.deque(rebuilt(parts, shown, edited, self.build_part))
        result = []
        for block in blocks:
            if self.text_of(block) is not None:
                result.append(block)
            elif new_parts:
                result.append(new_parts.popleft())
        return [*result, *new_parts]


def tool_message(name: str | None, call_id: str | None, result: Any) -> Json:
    shown = {"toolCallId": call_id, "toolName": name, "result": result}
    return {"role": "tool", "toolResults": [shown]}


def only_result(message: Json) -> Json:
    """The one result of an edited message whose role is "tool"."""
    results = message.get("toolResults", [])
    if len(results) != 1 or any(message.get(key) for key in ("text", "toolCalls", "parts")):
        raise ValueError("a tool's message must hold one result, and nothing else")
    result: Json = results[0]
    return result


def check_role(message: Json) -> None:
    """Refuses an edited message that no provider could take."""
    role = message["role"]
    if role not in ("system", "user", "assistant", "tool"):
        raise ValueError(f"{role!r:.40} is not a role")
    if message.get("toolCalls") and role != "assistant":
        raise ValueError("only an assistant's message may hold tool calls")
    if message.get("toolResults") and role != "tool":
        raise ValueError("only a tool's message may hold results")


def result_as_content(result: Any) -> str | list[Any]:
    """For a host whose tool results are text, or a list of blocks."""
    is_blocks = isinstance(result, list) and all(
        isinstance(block, dict) and "type" in block for block in result
    )
    if isinstance(result, str) or is_blocks:
        content: str | list[Any] = result
        return content
    return fast_json.encode(result).decode()


def content_with_notes(content: str | list[Any], notes: list[str]) -> str | list[Any]:
    """Notes follow a text. In a list of blocks, they are one more block."""
    if not notes:
        return content
    if isinstance(content, str):
        return with_notes(content, notes)
    return [*content, {"type": "text", "text": with_notes("", notes)}]


def parameters_of(arguments: str) -> Json:
    """A call's arguments as a Python tool reads them. What is no JSON object shows as `input`."""
    try:
        parameters = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        parameters = None
    return parameters if isinstance(parameters, dict) else {"input": arguments}


def show_function_tool(tool: Json) -> Json:
    """A tool in OpenAI's format. A provider's built-in tool has no schema, and shows as it came."""
    function = tool.get("function")
    if not isinstance(function, dict):
        return tool | {"name": str(tool.get("name") or tool.get("type") or "")}
    return {
        "name": function.get("name"),
        "description": function.get("description"),
        "inputSchema": function.get("parameters"),
    }


def build_function_tool(tool: Json | None, edited: Json) -> Json:
    if tool is not None and "function" not in tool:
        return {key: value for key, value in edited.items() if key != "name" or key in tool}
    tool = tool or {"type": "function", "function": {}}
    function = tool["function"] | {
        "name": edited["name"],
        "description": edited.get("description") or "",
        "parameters": edited.get("inputSchema") or {"type": "object", "properties": {}},
    }
    return tool | {"function": function}
