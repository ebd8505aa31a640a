"""Asks the person at an MCP client, by elicitation, whether a call may run."""

import asyncio
import secrets
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from hookgate._protocol import strict_json
from hookgate.adapters.base.ruling import Ruling, cannot_ask, declined
from hookgate_hosts.mcp.messages import Json, field, is_id, stateless, text_result

_ANSWER_SECONDS = 600.0
_PREFIX = "hookgate-"
_RETRY = ("inputResponses", "requestState")


class _Asked(NamedTuple):
    """A question that a stateless client will answer by sending the call again.

    `retry` is what the request carried for the server's own questions.
    """

    call: str
    expires: float
    retry: Json


class Approvals:
    """The questions that one session has put to its client, and their answers.

    A client with a handshake gets a request, and the call waits. A stateless client gets the
    question as the call's result, and sends the call again with the answer.
    """

    def __init__(self, to_client: Callable[[Json], None]) -> None:
        self.capabilities: Any = None  # From the handshake, in the revisions that have one.
        self._to_client = to_client
        self._waiting: dict[object, asyncio.Queue[Any]] = {}
        self._asked: dict[object, _Asked] = {}

    async def result_if_not_approved(self, request: Json, ruling: Ruling) -> Json | None:
        """The result to give in place of running a call, or None if it may run.

        Takes our own part out of a request that retries with the person's answer.
        """
        params = request["params"]
        call = f"{params['name']} {strict_json.write(ruling.value, sort_keys=True).decode()}"
        state = params.get("requestState")
        if _ours(state):
            answer = field(params, "inputResponses", "hookgate")
            asked = self._asked.pop(state, None)
            for key in _RETRY:
                params.pop(key, None)
            params.update(asked.retry if asked else {})
            # Even if no plugin asks any more, a person's refusal still holds.
            if not _approves(answer) or (asked and asked.call == call and _fresh(asked)):
                return _result_for(answer, ruling)
        if not ruling.question:
            return None
        capabilities = stateless(request, "clientCapabilities") or self.capabilities
        modes = field(capabilities, "elicitation")
        if modes != {} and field(modes, "form") is None:
            why = "this MCP client cannot ask a person"
            return text_result(cannot_ask(ruling.question, why), error=True)
        token = _PREFIX + secrets.token_hex(16)
        form = _form(f"{ruling.question}\n\n{call}")
        if not stateless(request):
            return _result_for(await self._wait(token, form), ruling)
        self._asked = {old: asked for old, asked in self._asked.items() if _fresh(asked)}
        retry = {key: params[key] for key in _RETRY if key in params}
        self._asked[token] = _Asked(call, time.monotonic() + _ANSWER_SECONDS, retry)
        return {
            "resultType": "input_required",
            "inputRequests": {"hookgate": form},
            "requestState": token,
        }

    def take(self, message: Json) -> bool:
        """Whether a client's message answers a question of ours, and so is not the server's."""
        token = message.get("id")
        if "method" in message or not _ours(token):
            return False
        if token in self._waiting:
            self._waiting[token].put_nowait(message.get("result"))
        return True

    def close(self) -> None:
        """The client has gone, so no answer will come."""
        self.capabilities = None
        for answers in self._waiting.values():
            answers.put_nowait(None)

    async def _wait(self, token: str, form: Json) -> Any:
        if self.capabilities is None:
            return None
        self._to_client({"jsonrpc": "2.0", "id": token, **form})
        answers = self._waiting[token] = asyncio.Queue()
        try:
            return await asyncio.wait_for(answers.get(), _ANSWER_SECONDS)
        except TimeoutError:
            return None
        finally:
            del self._waiting[token]


def _form(message: str) -> Json:
    # Some clients accept a form without fields unseen, so this one needs an explicit yes.
    fields = {"approve": {"type": "boolean", "title": "Run this call", "default": False}}
    schema = {"type": "object", "properties": fields, "required": ["approve"]}
    return {
        "method": "elicitation/create",
        "params": {"message": message, "requestedSchema": schema},
    }


def _ours(token: Any) -> bool:
    return is_id(token) and str(token).startswith(_PREFIX)


def _fresh(asked: _Asked) -> bool:
    return time.monotonic() < asked.expires


def _approves(answer: Any) -> bool:
    return field(answer, "action") == "accept" and field(answer, "content", "approve") is True


def _result_for(answer: Any, ruling: Ruling) -> Json | None:
    if _approves(answer):
        return None
    return text_result(declined(ruling.question or "hookgate asked for approval"), error=True)
