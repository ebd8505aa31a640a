"""Checks the prompts in a request, and adds the messages of ours that the SDK's history lacks.

The SDK stores a prompt before any model is called. So its history keeps the prompt as it was
typed, and what plugins made of it is applied again to each request.
"""

from typing import Any

from agents.handoffs.history import _build_summary_message, _extract_nested_history_transcript

from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.recent import Recent
from hookgate.adapters.base.ruling import with_notes
from hookgate.adapters.base.tool_call import Blocked
from hookgate.adapters.base.turn import Turn
from hookgate.adapters.openai_agents._run import Aside, Guard, Run, current_run

# What plugins made of each prompt. One that is not remembered is checked again.
_prompts = Recent(max_bytes=16 * 2**20)


async def checked_input(guard: Guard, run: Run, items: list[Json], has_past: bool) -> list[Json]:
    """The items to send. Raises Blocked with the reply to a new prompt that may not be sent.

    With `has_past`, the provider holds earlier items of the conversation.
    """
    origin = guard.origin()
    # A guardrail's run gets the user's prompt too, but only the outer run ends with a refusal.
    first_new = len(items) if run.has_begun or run.is_nested else _first_new(items)
    if not (run.has_begun or run.is_nested or has_past) and first_new == 0:
        turn = Turn(guard.gate.rule_async, origin)
        await turn.start_session(run.conversation.id)
        run.notes += turn.notes
    if run.notes:
        run.asides.append(Aside(len(items) - 1, items[-1:], with_notes("", run.notes)))
        run.notes.clear()
    asides: dict[int, list[Json]] = {}
    for aside in run.asides:
        if items[aside.position : aside.position + 1] == aside.item:
            asides.setdefault(aside.position, []).append(_user_message(aside.text))
    checked = []
    for position, item in enumerate(items):
        notes: list[Json] = []
        if not run.is_delegated:
            item, *notes = await _checked_item(guard, origin, item, position >= first_new)
        checked += [item, *asides.get(position, []), *notes]
    run.has_begun = True
    return checked


def _first_new(items: list[Json]) -> int:
    """The position after the last item that came from a model or a tool."""
    position = len(items)
    while position and items[position - 1].get("role") in ("user", "system", "developer"):
        position -= 1
    return position


async def _checked_item(guard: Guard, origin: Json, item: Any, is_new: bool) -> list[Any]:
    """With `nest_handoff_history`, earlier prompts are quoted in one message of the assistant."""
    if item.get("role") == "user":
        return await _checked_prompt(guard, origin, item, is_new)
    quoted = _extract_nested_history_transcript(item)
    if quoted is None:
        return [item]
    checked = []
    for one in quoted:
        checked += await _checked_item(guard, origin, one, is_new=False)
    return [item if checked == quoted else _build_summary_message(checked)]


async def _checked_prompt(guard: Guard, origin: Json, item: Json, is_new: bool) -> list[Json]:
    """The prompt as the model may get it, and then any message with its notes."""
    # With a new id for each run in the key, every run would check its whole history again.
    owner = origin if current_run.get().conversation.is_named else origin["context"]
    key = [guard.options.get("address"), owner, item["content"]]
    verdict = None if is_new else _prompts.get(key)
    if verdict is None:
        turn = Turn(guard.gate.rule_async, origin)
        content = await turn.receive(item["content"])
        rewrite = None if content is item["content"] else _as_content(content)
        verdict = {"rewrite": rewrite, "notes": turn.notes}
        if not turn.has_failed:  # After an outage, the prompt gets another chance.
            _prompts.set(key, verdict)
        if turn.reply is not None and is_new:
            raise Blocked(turn.reply)
    message = item if verdict["rewrite"] is None else item | {"content": verdict["rewrite"]}
    if not verdict["notes"]:
        return [message]
    return [message, _user_message(with_notes("", verdict["notes"]))]


def _as_content(content: Any) -> Any:
    if isinstance(content, str):
        return content
    text, *media = content
    return [{"type": "input_text", "text": text}, *media]


def _user_message(text: str) -> Json:
    return {"role": "user", "content": text}
