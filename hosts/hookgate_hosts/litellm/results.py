"""Takes the tool results in a request through after_tool_call.

A client sends its whole history again with each request, as it was before any plugin saw it. So
each decision is remembered, and applied again. One that has been forgotten is made again.
"""

from hookgate.adapters.base import messages
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.recent import Recent
from hookgate.adapters.base.ruling import AFTER, UNCHECKED, tool_call, with_notes
from hookgate.adapters.base.tool_call import Blocked, Rule
from hookgate_hosts.litellm import chat

_DECISION_BYTES = 32 << 20
_CALL_BYTES = 16 << 20
_NOTE_BYTES = 2 << 20


class Results:
    """The decisions on tool results, and the calls and notes that wait for a result."""

    def __init__(self) -> None:
        self._changes = Recent(_DECISION_BYTES)
        self._calls = Recent(_CALL_BYTES)
        self._notes = Recent(_NOTE_BYTES)

    def forget_decisions(self) -> None:
        self._changes = Recent(_DECISION_BYTES)

    def expect(self, owner: object, call: Json, notes: list[str]) -> None:
        """Keeps a call, since its result comes alone if the provider holds the history."""
        self._calls.set([owner, call.get("id")], call)
        if notes:
            self._notes.set([owner, call.get("id")], notes)

    async def checked(
        self, rows: list[Json], owner: object, origin: Json, rule: Rule | None
    ) -> list[Json]:
        """The messages as the model may read them. `rule` is None if no plugin wants results.

        `owner` keeps one conversation's decisions and notes from another's.
        """
        calls: dict[str | None, Json] = {}
        checked = []
        for row in rows:
            calls.update((call.get("id"), call) for call in row.get("tool_calls") or ())
            if chat.is_result(row):
                call_id = row.get("tool_call_id")
                if rule:
                    call = calls.get(call_id) or self._calls.get([owner, call_id])
                    row = await self._decided(row, call, owner, origin, rule)
                row = _noted(row, self._notes.get([owner, call_id], []))
            checked.append(row)
        return checked

    async def _decided(
        self, row: Json, call: Json | None, owner: object, origin: Json, rule: Rule
    ) -> Json:
        key = [owner, origin, call, row.get("name"), row.get("tool_call_id"), row.get("content")]
        change = self._changes.get(key)
        if change is None:
            change = await _change(row, call, origin, rule)
            self._changes.set(key, change)
        return row | change if change else row


async def _change(row: Json, call: Json | None, origin: Json, rule: Rule) -> Json:
    """The keys of the result's message that get a new value."""
    unknown = tool_call(row.get("name") or "unknown", {}, row.get("tool_call_id"))
    payload = chat.show_call(call) if call else unknown
    ruling = await rule(AFTER, payload | {"result": row.get("content")} | origin)
    if ruling.refusal.startswith(UNCHECKED):
        raise Blocked(ruling.refusal)  # It is not remembered, so the client may try again.
    if ruling.refusal:
        return {"content": with_notes(ruling.refusal, ruling.notes)}
    if not ruling.rewritten and not ruling.notes:
        return {}
    content = messages.result_as_content(ruling.value) if ruling.rewritten else row.get("content")
    return _noted({"content": content}, ruling.notes)


def _noted(row: Json, notes: list[str]) -> Json:
    if not notes:
        return row
    return row | {"content": messages.content_with_notes(row.get("content") or "", notes)}
