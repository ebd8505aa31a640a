"""What LangChain's middleware does as a run begins, and as it is about to end."""

import itertools
import uuid
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import AIMessage, HumanMessage

from hookgate.adapters.base.ruling import with_notes
from hookgate.adapters.base.turn import Turn

OWN_NAME = "hookgate"  # Marks the messages that hookgate adds, which are no user's and no model's.

Update = dict[str, Any]


class State(AgentState[Any]):
    """An agent's state, with how often this run was told to keep working, and its unread notes."""

    hookgate_blocks: NotRequired[Annotated[int, PrivateStateAttr]]
    hookgate_notes: NotRequired[Annotated[list[str], PrivateStateAttr]]


async def begin(turn: Turn, state: State, thread: str | None) -> Update:
    """Checks the user's messages since the model last spoke."""
    history = state["messages"]
    newest = list(itertools.takewhile(lambda message: message.type != "ai", reversed(history)))
    if len(newest) == len(history):
        await turn.start_session(thread or str(uuid.uuid4()))
    messages: list[Any] = []
    for message in reversed(newest):
        if isinstance(message, HumanMessage):
            content = await turn.receive(message.content)
            if content is not message.content:  # It replaces the message with the same id.
                messages.append(message.model_copy(update={"content": content}))
    if turn.notes:
        messages.append(HumanMessage(with_notes("", turn.notes), name=OWN_NAME))
    update: Update = {"messages": messages, "hookgate_blocks": 0}
    if turn.reply is not None:
        messages.append(AIMessage(turn.reply, name=OWN_NAME))
        update["jump_to"] = "end"
        update |= _no_structured_response(state)
    return update


async def finish(turn: Turn, state: State) -> Update | None:
    """Sends the run back to the model if a plugin wants it to keep working."""
    last = state["messages"][-1] if state["messages"] else None
    if isinstance(last, AIMessage) and (last.name == OWN_NAME or last.tool_calls):
        return None  # The prompt was refused, or other middleware has cut the run short.
    attempt = state.get("hookgate_blocks", 0) + 1
    reason = await turn.reason_to_continue(str(last.text) if last else None, attempt)
    if not reason:
        return None
    update: Update = {
        "messages": [HumanMessage(reason, name=OWN_NAME)],
        "hookgate_blocks": attempt,
        "jump_to": "model",
    }
    return update | _no_structured_response(state)


def _no_structured_response(state: State) -> Update:
    """An earlier response must not pass for this one, or end the run at its next tool call."""
    return {"structured_response": None} if "structured_response" in state else {}
