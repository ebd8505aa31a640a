"""Asks the person at an MCP client, by elicitation, whether a call may run.

A client with a handshake gets a request, and the call waits. A stateless client gets the question
as the call's result, and sends the call again with the answer.
"""

import asyncio
import secrets
import time
from typing import Any, NamedTuple

from hookgate import Decision
from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.messages import Json, Send, field, is_id

_ANSWER_SECONDS = 600.0
_MAX_ASKED = 256
_PREFIX = "hookgate-"
_RETRY = ("inputResponses", "requestState")


class Question(Exception):
    """The client is to get `result`, which asks its user, and then to send the call again."""

    def __init__(self, result: Json) -> None:
        self.result = result


class Asked(NamedTuple):
    """A question to a stateless client. `retry` is what its request had for the server's own."""

    call: str
    decision: Decision
    expires: float
    retry: Json


class Answer(NamedTuple):
    """What a stateless client's user said. `asked` is None if the question has been forgotten."""

    approves: bool
    asked: Asked | None


class Elicitation:
    """The questions that one session has put to its client, and their answers."""

    def __init__(self) -> None:
        self.capabilities: Any = None  # From the handshake, in the revisions that have one.
        self._waiting: dict[object, asyncio.Queue[bool | None]] = {}
        self._asked: dict[object, Asked] = {}

    def can_ask(self, request: Json) -> bool:
        capabilities = messages.stateless(request, "clientCapabilities") or self.capabilities
        modes = field(capabilities, "elicitation")
        return modes == {} or field(modes, "form") is not None

    async def ask(self, text: str, reply: Send) -> bool | None:
        """Whether the user approves, or None if no answer comes."""
        token = _token()
        answers = self._waiting[token] = asyncio.Queue()
        reply({"jsonrpc": "2.0", "id": token, **_form(text)})
        answer = None
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                answer = await answers.get()
        except TimeoutError:
            pass
        finally:
            del self._waiting[token]
            if answer is None:  # The client can take its form down.
                reply(messages.notification("cancelled", requestId=token))
        return answer

    def take_response(self, message: Json) -> bool:
        """Whether a client's message answers a question of ours, and so is not the server's."""
        token = message.get("id")
        if "method" in message or not _is_ours(token):
            return False
        if token in self._waiting:
            self._waiting[token].put_nowait(_approves(message.get("result")))
        return True

    def question(self, request: Json, text: str, call: str, decision: Decision) -> Question:
        token = _token()
        retry = {key: request["params"][key] for key in _RETRY if key in request["params"]}
        self._asked[token] = Asked(call, decision, time.monotonic() + _ANSWER_SECONDS, retry)
        if len(self._asked) > _MAX_ASKED:
            del self._asked[next(iter(self._asked))]
        forms = {"hookgate": _form(text)}
        return Question(
            {"resultType": "input_required", "inputRequests": forms, "requestState": token}
        )

    def take_answer(self, request: Json) -> Answer | None:
        """Takes our own part out of a request that is sent again with an answer."""
        params = request["params"]
        if not _is_ours(params.get("requestState")):
            return None
        approves = _approves(field(params, "inputResponses", "hookgate"))
        asked = self._asked.pop(params["requestState"], None)
        for key in _RETRY:
            params.pop(key, None)
        if asked is None:
            return Answer(approves, None)
        params.update(asked.retry)
        return Answer(approves, asked if time.monotonic() < asked.expires else None)

    def close(self) -> None:
        """The client has gone, so no answer will come."""
        self.capabilities = None
        for answers in self._waiting.values():
            answers.put_nowait(None)


def _form(message: str) -> Json:
    # Some clients accept a form without fields unseen, so this one needs an explicit yes.
    fields = {"approve": {"type": "boolean", "title": "Run this call", "default": False}}
    schema = {"type": "object", "properties": fields, "required": ["approve"]}
    return {
        "method": "elicitation/create",
        "params": {"message": message, "requestedSchema": schema},
    }


def _token() -> str:
    return _PREFIX + secrets.token_hex(16)


def _is_ours(token: Any) -> bool:
    return is_id(token) and str(token).startswith(_PREFIX)


def _approves(answer: Any) -> bool:
    return field(answer, "action") == "accept" and field(answer, "content", "approve") is True
