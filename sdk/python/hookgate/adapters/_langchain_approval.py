"""Puts an ask to a person as an interrupt, and keeps each answer with the question that it had.

A resumed call starts over, perhaps in another process. LangGraph saves only the answers, in one
list, and pairs them with interrupts by their order. So a record of our questions goes into that
list too, just before their answers. LangGraph has no public way to read or extend the list.
"""

import json
from typing import Any, Literal, NotRequired

from langchain_core.messages import ToolCall
from langgraph.types import interrupt
from typing_extensions import TypedDict

from hookgate.adapters.base.ruling import declined
from hookgate.adapters.base.tool_call import Blocked, Call

_RECORD = "hookgate_questions"  # The record's one key. Its value is the questions, as JSON text.


class Approval(TypedDict):
    """What to resume with: one of the decisions of LangChain's own per-call approvals."""

    type: Literal["approve", "reject"]
    message: NotRequired[str]


async def get_approval(call: Call, tool_call: ToolCall, text: str, config: dict[str, Any]) -> None:
    """Returns if nothing is asked, or if a person has approved these very words and arguments."""
    pad = config["__pregel_scratchpad"]
    if not any(map(_is_record, pad.resume)):
        for answer in [*pad.resume, pad.get_null_resume(False)]:
            await _heed_rejection(call, "hookgate asked for approval", answer)  # 0.1.0 kept none.
        if not text:
            return
    place = pad.interrupt_counter()
    if not any(map(_is_record, pad.resume[place : place + 1])):
        pad.resume.insert(place, {_RECORD: "[]"})
    earlier = json.loads(pad.resume[place][_RECORD])
    for question in earlier:
        answer = interrupt(question, response_schema=Approval)
        await _heed_rejection(call, question["description"], answer)
        if question["args"] != call.parameters:
            raise Blocked("hookgate refused this call: it changed after it was approved")
    if text and all(question["description"] != text for question in earlier):
        question = {
            "type": "tool_approval",
            "tool_call_id": tool_call["id"],
            "name": tool_call["name"],
            "args": call.parameters,
            "description": text,
        }
        pad.resume[place] = {_RECORD: json.dumps([*earlier, question])}
        # Any further answer was given to another question. Without those, the run pauses here.
        del pad.resume[place + 1 + len(earlier) :]
        while pad.get_null_resume(True) is not None:
            pass
        config["__pregel_send"]([("__resume__", pad.resume)])
        interrupt(question, response_schema=Approval)
    await call.report_answer(True)


def _is_record(entry: object) -> bool:
    return isinstance(entry, dict) and _RECORD in entry


async def _heed_rejection(call: Call, question: str, answer: object) -> None:
    if isinstance(answer, dict) and answer.get("type") == "reject":
        await call.report_answer(False)
        raise Blocked(f"{declined(question)} {answer.get('message', '')}".rstrip())
