"""Checks what an MCP server says: a result, an error, a task's status, or text for the model."""

import dataclasses
import re
from typing import Any

from hookgate import AsyncClient
from hookgate.adapters.base.messages import content_with_notes
from hookgate.adapters.base.ruling import AFTER, Ruling, cannot_rewrite, with_notes
from hookgate_hosts.mcp.messages import GET_PROMPT, READ_RESOURCE, Json, field, text_result
from hookgate_hosts.mcp.rulings import Withheld, rule

_BASE64 = re.compile(r"[A-Za-z0-9+/=_\r\n-]*")
_UNSTRUCTURED = "The tool ran. A hookgate plugin rewrote its result, which has lost its structure."


@dataclasses.dataclass
class Call:
    """A tool call: its event's payload, and the notes that the model has yet to get."""

    payload: Json
    notes: list[str] = dataclasses.field(default_factory=list)
    was_approved: bool = False

    def take_notes(self) -> list[str]:
        notes = self.notes
        self.notes = []
        return notes


class Results:
    """Takes results through after_tool_call. With `errors_only`, good results pass unseen."""

    def __init__(self, gate: AsyncClient, *, errors_only: bool) -> None:
        self._gate = gate
        self._errors_only = errors_only

    async def replacement(self, call: Call, result: Any) -> Json | None:
        """The result to give in place of a tool's own, or None if that is to stay as it is."""
        error = "the tool reported an error" if field(result, "isError") else None
        if self._errors_only and not error:
            return None
        ruling = await self._rule(call, result, error)
        notes = call.take_notes()
        if ruling.refusal:
            return text_result(with_notes(ruling.refusal, notes), error=True)
        if ruling.rewritten:
            return _noted(_rewritten(result, ruling.value), notes)
        return _noted(result, notes) if notes and isinstance(result, dict) else None

    async def checked(self, call: Call, value: Any) -> Json:
        """For an object that is no tool's result, such as a resource. Raises Withheld."""
        ruling = await self._rule(call, value, None)
        if ruling.refusal:
            raise Withheld(with_notes(ruling.refusal, call.take_notes()))
        final = ruling.value if ruling.rewritten else value
        if not isinstance(final, dict):
            raise Withheld(cannot_rewrite("MCP needs an object here"))
        if ruling.rewritten and isinstance(final.get("contents"), list):
            final["contents"] = list(map(_valid_part, final["contents"]))
        return final

    async def text(self, call: Call, text: str) -> str:
        """What the model may read of a text, such as instructions. Plugins get it as a result."""
        result = await self.replacement(call, text_result(text, error=False))
        if result is None:
            return text
        return "\n\n".join(str(field(block, "text") or "") for block in result["content"])

    async def error_replacement(self, call: Call, error: Any) -> str | None:
        """The text to give in place of an error, or None if it is to stay as it is."""
        text = str(field(error, "message"))
        ruling = await self._rule(call, error, text)
        notes = call.take_notes()
        if ruling.refusal or ruling.rewritten:
            text = ruling.refusal or str(field(ruling.value, "message") or ruling.value)
            return with_notes(text, notes)
        if notes and isinstance(error, dict):
            error["message"] = with_notes(text, notes)
        return None

    async def check_task(self, call: Call, task: Json) -> None:
        """Edits a task's status, which may carry a result, an error, or the text of a failure."""
        result = task.get("result")
        error = task.get("error")
        if result is not None:
            task["result"] = await self.replacement(call, result) or result
        if error is not None:
            text = await self.error_replacement(call, error)
            if text is not None:
                task["error"] = {"code": field(error, "code"), "message": text}
                task.pop("statusMessage", None)  # It often repeats the error.
        elif _explains_failure(task):
            status = {"message": task["statusMessage"]}
            # The call's notes stay for its result, which the client can still fetch.
            text = await self.error_replacement(Call(call.payload), status)
            task["statusMessage"] = status["message"] if text is None else text

    async def _rule(self, call: Call, result: Any, error: str | None) -> Ruling:
        ruling = await rule(self._gate, AFTER, call.payload | {"result": result, "error": error})
        call.notes += ruling.notes
        return ruling


def with_notes_of_read(method: str, result: Json, notes: list[str]) -> Json:
    """Notes are one more part of a resource, or one more message of a prompt."""
    text = with_notes("", notes)
    if notes and method == READ_RESOURCE:
        part = {"uri": "hookgate://notes", "mimeType": "text/plain", "text": text}
        return result | {"contents": [*result.get("contents", ()), part]}
    if notes and method == GET_PROMPT:
        message = {"role": "user", "content": {"type": "text", "text": text}}
        return result | {"messages": [*result.get("messages", ()), message]}
    return result


def has_output(task: Any) -> bool:
    """Whether a task's status holds anything that its tool gave."""
    return bool(field(task, "result") or field(task, "error")) or _explains_failure(task)


def _explains_failure(task: Any) -> bool:
    return field(task, "status") == "failed" and bool(field(task, "statusMessage"))


def _rewritten(original: Any, value: Any) -> Json:
    """A plugin's version of a result, in a form that clients accept.

    If a tool has an output schema, a client raises on a good result with no `structuredContent`.
    The original's must not be kept, since it holds what the plugin took out.
    """
    if isinstance(value, str):
        result = text_result(value, error=bool(field(original, "isError")))
        key = _wrapper_key(original)
        if key is not None:
            result["structuredContent"] = {key: value}
    elif isinstance(field(value, "content"), list):
        result = dict(value)
    else:
        return text_result(cannot_rewrite("an MCP result needs a `content` list"), error=True)
    was_structured = field(original, "structuredContent") is not None
    if was_structured and result.get("structuredContent") is None and not result.get("isError"):
        return _noted(result | {"isError": True}, [_UNSTRUCTURED])
    return result


def _valid_part(part: Any) -> Any:
    """A plugin may put words in place of a resource's Base64, and clients would reject that."""
    blob = field(part, "blob")
    if isinstance(blob, str) and not _BASE64.fullmatch(blob):
        part["text"] = part.pop("blob")
    return part


def _wrapper_key(result: Any) -> str | None:
    """Servers wrap a tool's plain text in an object with one key, such as {"result": text}."""
    structured = field(result, "structuredContent")
    if not isinstance(structured, dict) or len(structured) != 1:
        return None
    [(key, text)] = structured.items()
    content = field(result, "content")
    texts = [field(block, "text") for block in content] if isinstance(content, list) else []
    return key if isinstance(text, str) and texts == [text] else None


def _noted(result: Json, notes: list[str]) -> Json:
    """Notes are one more block of text, so that the tool's own blocks stay as they are."""
    content = result.get("content") or []
    if not notes or not isinstance(content, list):
        return result
    return result | {"content": content_with_notes(content, notes)}
