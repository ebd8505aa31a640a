"""An interceptor for hosts of agent-hooks, such as Microsoft Agent Framework."""

import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any, Unpack

from hookgate._protocol import fast_json
from hookgate.adapters import _agent_hooks_model as model
from hookgate.adapters.base.gate import Gate, Options
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.model_call import ModelCall
from hookgate.adapters.base.recent import Recent
from hookgate.adapters.base.ruling import END, with_notes
from hookgate.adapters.base.tool_call import Approve, Blocked, Call
from hookgate.adapters.base.turn import Turn
from hookgate.adapters.context import ContextOption, current_origin

__all__ = ["Hookgate"]

# By default a host gives an interceptor 5 s, and then ends the whole run with an error.
_TIMEOUT_SECONDS = 4
_MAX_REASON = 2000  # Characters. A host takes a larger verdict for a fault of the interceptor.
_MAX_SESSIONS = 4096  # A host may never report the end of a session.


@dataclasses.dataclass
class _Session:
    """The notes that wait for a text that can carry them to the model."""

    for_prompt: list[str] = dataclasses.field(default_factory=list)
    for_request: list[str] = dataclasses.field(default_factory=list)
    for_results: dict[str, list[str]] = dataclasses.field(default_factory=dict)  # By call id.


class Hookgate:
    """Takes prompts, model calls, tool calls and their results through the broker. List it last.

    When a plugin asks, the call runs only if `approve(question, parameters)` returns True. With no
    such function the broker's approvers are asked, and the model is told to repeat the call later.
    With `wait=SECONDS` the call waits for them. Both need the host's own timeout to be lifted.

    `context` adds fields to each event's context: a mapping, or a function of the host's context
    that returns one. `conversation_id` is such a function too. `address`, `timeout` and
    `credentials` are as for `Client`.
    """

    def __init__(
        self,
        *,
        approve: Approve | None = None,
        conversation_id: Callable[[Json], str] | None = None,
        context: ContextOption = None,
        **options: Unpack[Options],
    ) -> None:
        if approve is None and options.get("wait") is None:  # The host may have its default limit.
            options["wait"] = 0
            options.setdefault("timeout", _TIMEOUT_SECONDS)
        self._gate = Gate(options)
        self._approve = approve
        self._conversation_id = conversation_id
        self._context = context
        self._sessions: dict[str, _Session] = {}
        self._errors = Recent(max_bytes=4 * 2**20)  # What plugins made of each exception's text.
        self._points: dict[str, Callable[[Json], Awaitable[Any]]] = {
            "agent_startup": self._start,
            "input": self._prompt,
            "pre_model_call": self._request,
            "post_model_call": self._response,
            "pre_tool_call": self._call,
            "post_tool_call": self._result,
            "output": self._output,
            "agent_shutdown": self._end,
        }

    async def intercept(self, context: Json, /) -> Json:
        """The verdict. The method for each point returns the target to go on with."""
        point = context["interception_point"]
        if point not in self._points:
            return _deny(f"hookgate does not know the point {point!r}, so it is refused")
        try:
            target = await self._points[point](context)
        except Blocked as blocked:
            return _deny(str(blocked))
        if target is context["target"]:
            return {"decision": "allow"}
        return {"decision": "transform", "transform": {"path": "$target", "value": target}}

    async def _start(self, context: Json) -> Any:
        origin = self._origin(context)
        turn = Turn(self._gate.rule_async, origin)
        await turn.start_session(origin["conversationId"])
        self._session(context).for_prompt += turn.notes
        return context["target"]

    async def _prompt(self, context: Json) -> Any:
        given = context["target"]
        turn = Turn(self._gate.rule_async, self._origin(context))
        checked = await _checked_message(turn, given)
        if turn.reply is not None:
            raise Blocked(turn.reply)
        session = self._session(context)
        notes = session.for_prompt + turn.notes
        session.for_prompt = []
        if notes and isinstance(checked["content"], str):
            return checked | {"content": with_notes(checked["content"], notes)}
        session.for_request += notes
        return given if checked == given else checked

    async def _request(self, context: Json) -> Any:
        form = model.Requests(context.get("tools") or [])
        request = context["target"]
        for result in model.detailed_errors(request):
            text = await self._checked_error(context, result)
            if text != result["result"]:
                request = model.with_result(request, result, text)
        return await self._model_call(context).before(request, form)

    async def _checked_error(self, context: Json, result: Json) -> str:
        """`post_tool_call` has only an exception's class, so its text is checked in requests.

        The host's history keeps the original, so each later request needs the verdict too.
        """
        key = [context["session"]["id"], result]
        text: str | None = self._errors.get(key)
        if text is not None:
            return text
        failed = model.call_of(context["target"], result)
        origin = self._origin(context)
        call = Call(self._gate.rule_async, failed["toolName"], result["toolCallId"], origin)
        call.assume(failed["parameters"])
        try:
            text = str(await call.after(result["result"], result["result"]))
        except Blocked as blocked:
            text = str(blocked)
        self._session(context).for_request += call.take_notes()
        self._errors.set(key, text)
        return text

    async def _response(self, context: Json) -> Any:
        return await self._model_call(context).after(context["target"], model.Responses())

    async def _call(self, context: Json) -> Any:
        call = self._new_call(context)
        try:
            allowed = await call.admit(context["target"], self._approve)
        except Blocked as blocked:
            raise Blocked(with_notes(str(blocked), call.take_notes())) from None
        self._session(context).for_results[context["tool_call"]["id"]] = call.take_notes()
        return allowed

    async def _result(self, context: Json) -> Any:
        given = context["target"]
        is_error = context["tool_result"].get("is_error")
        session = self._session(context)
        notes = session.for_results.pop(context["tool_call"]["id"], [])
        call = self._new_call(context)
        call.assume(context["tool_call"]["args"])
        try:
            result = await call.after(given, str(given) if is_error else None)
        except Blocked as blocked:
            raise Blocked(with_notes(str(blocked), notes + call.take_notes())) from None
        notes += call.take_notes()
        # A host may report an error in its own words, whatever the verdict is.
        if notes and isinstance(result, str) and not is_error:
            return with_notes(result, notes)
        session.for_request += notes
        return result

    async def _output(self, context: Json) -> Any:
        """No verdict can keep an agent working, so `before_stop` is not emitted."""
        return context["target"]

    async def _end(self, context: Json) -> Any:
        self._sessions.pop(context["session"]["id"], None)
        if self._conversation_id is None:  # Or else the conversation outlives the host's session.
            await self._gate.rule_async(END, self._origin(context))
        return context["target"]

    def _session(self, context: Json) -> _Session:
        session = self._sessions.setdefault(context["session"]["id"], _Session())
        if len(self._sessions) > _MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        return session

    def _origin(self, context: Json) -> Json:
        name = self._conversation_id
        conversation = name(context) if name else context["session"]["id"]
        return current_origin("agent-hooks", conversation, self._context, context)

    def _new_call(self, context: Json) -> Call:
        call = context["tool_call"]
        return Call(self._gate.rule_async, call["name"], call["id"], self._origin(context))

    def _model_call(self, context: Json) -> ModelCall:
        return ModelCall(
            self._gate.rule_async,
            self._gate.wants_async,
            context["model"]["id"],
            lambda: self._origin(context),
            self._session(context).for_request,
        )


async def _checked_message(turn: Turn, message: Json) -> Json:
    """The input is one message. Its content may be a list of further messages."""
    content = message["content"]
    if model.is_message_list(content):
        content = [await _checked_message(turn, one) for one in content]
    elif message.get("role") != "system":
        is_readable = isinstance(content, str | list)
        text = content if is_readable else fast_json.encode(content).decode()
        checked = await turn.receive(text)
        content = content if checked is text else checked
    return message | {"content": content}


def _deny(reason: str) -> Json:
    """Never one that the host's resolver may lift: it would run the call without its rewrite."""
    return {"decision": "deny", "reason": reason[:_MAX_REASON]}
