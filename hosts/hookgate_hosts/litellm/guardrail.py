"""Decides on one post from LiteLLM: a request on its way to a model, or the model's response.

LiteLLM passes any action that it does not know. So every path here ends in one of its three.
"""

import hashlib
import re
from typing import Protocol

from hookgate.adapters.base import values
from hookgate.adapters.base.messages import Json
from hookgate.adapters.base.model_call import RESPONSE, ModelCall
from hookgate.adapters.base.recent import Recent
from hookgate.adapters.base.ruling import (
    AFTER,
    BEFORE,
    Ruling,
    cannot_ask,
    cannot_check,
    cannot_rewrite,
    origin,
)
from hookgate.adapters.base.tool_call import Blocked
from hookgate_hosts.litellm import chat
from hookgate_hosts.litellm.formats import Requests, Responses
from hookgate_hosts.litellm.results import Results

# The headers by which clients name their conversation. LiteLLM's own trace id will not do: for a
# client that sends none, it is new with each request, and would escape every limit.
SESSION_HEADERS = ("x-litellm-session-id", "x-claude-code-session-id", "x-session-id", "session-id")

_OLDEST_VERSION = (1, 108)  # An older one may ignore a rewrite, or a setting that we depend on.
_HIDDEN_HEADER = "[present]"
_MODEL_BYTES = 4 << 20


class Broker(Protocol):
    """The broker, as one caller reaches it."""

    caller: str

    async def wants(self, hook: str) -> bool: ...

    async def rule(self, hook: str, payload: Json, can_ask: bool = False) -> Ruling:
        """It waits for an approver, if there is one. The ruling has a `value` only if rewritten."""


class Guardrail:
    """The endpoint's logic, and what it remembers from one post to the next."""

    def __init__(self) -> None:
        self.results = Results()
        self._models = Recent(_MODEL_BYTES)

    async def answer(self, broker: Broker, body: Json, *, may_be_streamed: bool) -> Json:
        try:
            _check_version(body.get("litellm_version"))
            if body["input_type"] == "request":
                return _reply(body, await self._request(broker, body))
            if body["input_type"] == "response":
                return _reply(body, await self._response(broker, body, Responses(may_be_streamed)))
            raise ValueError('its input_type is neither "request" nor "response"')
        except Blocked as blocked:
            return blocking(str(blocked))
        except ValueError as error:
            return blocking(cannot_check(error))
        except (AttributeError, KeyError, RecursionError, TypeError) as error:
            why = f"the body is not what LiteLLM sends ({type(error).__name__}: {error})"
            return blocking(cannot_check(why))

    async def _request(self, broker: Broker, body: Json) -> Json:
        where = _origin(body)
        model = body.get("model") or ""
        owner = [broker.caller, where["conversationId"]]
        self._models.set([owner, body.get("litellm_call_id")], model)
        rows = body.get("structured_messages")
        if rows:
            rule = broker.rule if await broker.wants(AFTER) else None
            rows = await self.results.checked(rows, owner, where, rule)
            body = body | {"structured_messages": rows}
        call = ModelCall(broker.rule, broker.wants, model, lambda: where, notes=[])
        return await call.before(body, Requests(), takes_notes=bool(rows))

    async def _response(self, broker: Broker, body: Json, form: Responses) -> Json:
        where = _origin(body)
        owner = [broker.caller, where["conversationId"]]
        # A response names no model, or another one than its request did.
        model = self._models.get([owner, body.get("litellm_call_id")], body.get("model"))
        if model is None and await broker.wants(RESPONSE):
            raise ValueError("this broker did not see the request, and so does not know the model")
        model_call = ModelCall(broker.rule, broker.wants, model or "", lambda: where, notes=[])
        body = await model_call.after(body, form)
        notes = model_call.notes
        for given in body.get("tool_calls") or ():
            call = chat.show_call(given, strict=True)
            ruling = await broker.rule(BEFORE, call | where)
            if ruling.refusal:
                raise Blocked(ruling.refusal)
            if ruling.question:
                why = "LiteLLM cannot ask a person, and the broker has no approver"
                raise Blocked(cannot_ask(ruling.question, why))
            if ruling.rewritten:
                raise Blocked(cannot_rewrite("LiteLLM cannot change a tool call"))
            self.results.expect(owner, given, notes + ruling.notes)
            notes = []
        return body


def blocking(reason: str) -> Json:
    return {"action": "BLOCKED", "blocked_reason": reason}


def _reply(body: Json, checked: Json) -> Json:
    keys = [key for key in ("structured_messages", "texts", "tools") if key in checked]
    changes: Json = {key: checked[key] for key in keys if not _is_same(checked[key], body.get(key))}
    if not changes:
        return {"action": "NONE"}
    if "structured_messages" in changes:
        # If LiteLLM cannot use the messages, it falls back on `texts`. One too many makes it fail.
        changes["texts"] = ["(withheld)"] * (len(body.get("texts") or ()) + 1)
    return {"action": "GUARDRAIL_INTERVENED", **changes}


def _is_same(items: list[object] | None, originals: list[object] | None) -> bool:
    if items is None or originals is None:
        return items is originals
    return len(items) == len(originals) and all(map(values.same, items, originals))


def _check_version(version: str | None) -> None:
    numbers = tuple(map(int, re.findall(r"\d+", version or "")[:2]))
    if numbers and numbers < _OLDEST_VERSION:
        needed = ".".join(map(str, _OLDEST_VERSION))
        raise ValueError(f"hookgate needs LiteLLM {needed} or later, and this is {version!r:.40}")


def _headers(body: Json) -> dict[str, str]:
    return {name.lower(): value for name, value in (body.get("request_headers") or {}).items()}


def _origin(body: Json) -> Json:
    """A conversation belongs to one of LiteLLM's keys, so that no client can name another's."""
    key = body.get("request_data") or {}
    headers = _headers(body)
    sessions = [headers.get(name, _HIDDEN_HEADER) for name in SESSION_HEADERS]
    session = next((value for value in sessions if value != _HIDDEN_HEADER), None)
    owner = hashlib.sha256(ascii(key.get("user_api_key_hash")).encode()).hexdigest()[:16]
    return origin(
        "litellm",
        f"{owner}/{session}" if session else owner,
        cwd=None,
        user=key.get("user_api_key_user_id"),
        endUser=key.get("user_api_key_end_user_id"),
        team=key.get("user_api_key_team_id"),
        keyAlias=key.get("user_api_key_alias"),
    )
