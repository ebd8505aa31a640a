"""Checks what an agent puts into a prompt with no tool call, such as a file named with `@`.

Plugins see it as the tool call that would have done the same. No agent lets a hook change such a
text, so the prompt is refused unless every plugin passes it as it is.
"""

from __future__ import annotations

from hookgate.adapters.base.ruling import AFTER, BEFORE, Ruling, cannot_ask, tool_call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from hookgate_hosts.agents.base import Decide, Event, Json


class Inclusion:
    """One file or command output in a prompt. `label` names it in a refusal."""

    def __init__(self, label: str, tool: str, parameters: Json, text: str = "") -> None:
        self.label = label
        self.call = tool_call(tool, parameters, None)
        self.text = text


def judge(event: Event, decide: Decide, inclusions: Iterable[Inclusion]) -> Ruling:
    origin = event.agent.origin(event.fields)
    for inclusion in inclusions:
        call = inclusion.call | origin
        objection = _objection(decide(BEFORE, call))
        if inclusion.text and not objection:
            objection = _objection(decide(AFTER, call | {"result": inclusion.text}))
        if objection:
            return Ruling(refusal=f"{objection}\nThis is about {inclusion.label}.")
    return Ruling()


def _objection(ruling: Ruling) -> str:
    advice = "Have the agent use a tool for it"
    if ruling.question:
        return f"{cannot_ask(ruling.question, 'a hook cannot ask about a prompt')}. {advice}."
    if ruling.rewritten and not ruling.refusal:
        return f"hookgate refused this: a plugin would change what the prompt pulls in. {advice}."
    return ruling.refusal
