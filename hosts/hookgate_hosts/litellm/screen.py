"""Refuses the traffic that LiteLLM would let past its guardrails, whole or in part.

`hookgate litellm --screen` prints this file, and LiteLLM runs it. It imports nothing from hookgate.
The broker cannot do this job, since LiteLLM does not tell it of these parts.
"""

import json
from collections.abc import AsyncIterator
from typing import Any

from litellm.exceptions import GuardrailRaisedException  # type: ignore[import-not-found]
from litellm.integrations.custom_guardrail import CustomGuardrail  # type: ignore[import-not-found]
from litellm.proxy import proxy_server  # type: ignore[import-not-found]

Json = dict[str, Any]

# By LiteLLM's names for the kinds of call.
_CONVERSATIONS = ("completion", "acompletion", "anthropic_messages", "aresponses")
_HIDDEN_APIS = {
    "agenerate_content": "Gemini's own API",
    "agenerate_content_stream": "Gemini's own API",
    "acreate_interaction": "Gemini's own API",
    "acompact_responses": "a request to /responses/compact",
    "_aresponses_websocket": "a WebSocket",
    "_arealtime": "a WebSocket",
    "pass_through_endpoint": "a pass-through route",
    "allm_passthrough_route": "a pass-through route",
}
# Built-in tools that the client runs, and the items that bring their results back.
_HIDDEN_TOOLS = (
    "shell",
    "local_shell",
    "apply_patch",
    "computer",
    "computer_use",
    "computer_use_preview",
)
_HIDDEN_RESULTS = ("shell_call_output", "local_shell_call_output", "apply_patch_call_output")
_CONTENT = ("messages", "input", "instructions", "system", "tools", "functions", "stream")
_FALLBACKS = ("fallbacks", "context_window_fallbacks", "content_policy_fallbacks")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_NO_INSTRUCTIONS = "(This request has no instructions.)"


def _no_provider_counter(*_: object, **__: object) -> tuple[None, None, None]:
    """LiteLLM's own result for a provider that cannot count tokens. It then counts them itself."""
    return None, None, None


# The routes that count tokens call no guardrail, and would send the provider unchecked messages.
# LiteLLM has no hook or setting for that.
proxy_server._get_provider_token_counter = _no_provider_counter


class Screen(CustomGuardrail):  # type: ignore[misc]
    """A guardrail that sees each request and each stream as it came, before the broker does."""

    async def async_pre_call_hook(
        self, user_api_key_dict: object, cache: object, data: Json, call_type: str
    ) -> Json:
        hidden = _hidden_part(data) if call_type in _CONVERSATIONS else _HIDDEN_APIS.get(call_type)
        if hidden:
            raise _refusal(hidden)
        if call_type == "aresponses" and not data.get("instructions") and not _has_text(data):
            # LiteLLM calls no guardrail for a request without text, even if it has tool results.
            data["instructions"] = _NO_INSTRUCTIONS
        return data

    async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: object) -> Json:
        """The guardrails have run by now, so the stand-in for instructions can go."""
        if kwargs.get("instructions") == _NO_INSTRUCTIONS:
            kwargs["instructions"] = None
        return kwargs

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: object, response: AsyncIterator[Any], request_data: Json
    ) -> AsyncIterator[Any]:
        """LiteLLM finds a stream's calls only at its proper end, but passes them on without one."""
        chunks = _as_whole_events([chunk async for chunk in response])
        _fill_in_output(chunks)
        if _has_hidden_item(chunks) or _has_unfinished_use(chunks):
            raise _refusal("a tool call in a stream that did not end properly")
        for chunk in chunks:
            yield chunk


def _refusal(hidden: str) -> Any:
    return GuardrailRaisedException(
        guardrail_name="hookgate-screen",
        message=f"hookgate cannot check {hidden}, since LiteLLM hides it from guardrails",
        should_wrap_with_default_message=False,
    )


def _as_whole_events(chunks: list[Any]) -> list[Any]:
    """LiteLLM misses the end of a raw stream if the network has divided that event."""
    if not all(isinstance(chunk, bytes) for chunk in chunks):
        return chunks
    events = b"".join(chunks).replace(b"\r\n", b"\n").split(b"\n\n")
    return [event + b"\n\n" for event in events if event.strip()]


def _fill_in_output(events: list[Any]) -> None:
    """Some providers leave the output out of the last event of /responses."""
    response = _final_response(events)
    if response is None or _get(response, "output"):
        return
    done = [event for event in events if _get(event, "type") == "response.output_item.done"]
    items = [_get(event, "item") for event in done]
    output = [item if isinstance(item, dict) else item.model_dump() for item in items]
    if isinstance(response, dict):
        response["output"] = output
    else:
        response.output = output


def _has_hidden_item(events: list[Any]) -> bool:
    """Whether a stream of /responses has a call that its last event does not repeat."""
    streamed = {_get(_get(event, "item"), "call_id") for event in events}
    repeated = {_get(item, "call_id") for item in _get(_final_response(events), "output") or ()}
    return bool(streamed - repeated - {None})


def _final_response(events: list[Any]) -> Any:
    has_ended = events and _get(events[-1], "type") in _LAST_EVENTS
    return _get(events[-1], "response") if has_ended else None


def _has_unfinished_use(chunks: list[Any]) -> bool:
    """Whether a stream of /v1/messages has a call, and no reason why the model stopped."""
    lines = b"".join(chunk for chunk in chunks if isinstance(chunk, bytes)).splitlines()
    payloads = [line.removeprefix(b"data:").strip() for line in lines if line.startswith(b"data:")]
    events = [json.loads(payload) for payload in payloads if payload.startswith(b"{")]
    events += _objects(chunks)
    has_call = any(_get(event.get("content_block"), "type") == "tool_use" for event in events)
    return has_call and not any(_get(event.get("delta"), "stop_reason") for event in events)


def _get(value: Any, name: str) -> Any:
    """LiteLLM gives some events as dicts, and others as objects."""
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def _hidden_part(request: Json) -> str | None:
    if request.get("functions"):
        return "the old `functions` parameter (use `tools`)"
    if request.get("background"):
        return "a response that is made in the background"
    if not isinstance(request.get("stream"), bool | None):
        return "a `stream` that is neither true nor false"
    for key in ("extra_body", *_FALLBACKS):
        # LiteLLM lays these over the request after the guardrails have seen it.
        if any(override.keys() & _CONTENT for override in _objects(request.get(key))):
            return f"the part of this request that is in `{key}`"
    items = _objects(request.get("input"))
    tools = [tool for holder in (request, *items) for tool in _objects(holder.get("tools"))]
    built_in = [tool for tool in tools if tool.get("type") in _HIDDEN_TOOLS]
    for tool in built_in:
        if not _is_hosted(tool):
            return f"the built-in tool `{tool['type']}` (use a function tool)"
    for item in items:
        # With a hosted shell, such an item is the provider's own output.
        if item.get("type") in _HIDDEN_RESULTS and not built_in:
            return f"a `{item['type']}`"
    return None


def _is_hosted(tool: Json) -> bool:
    """Whether the provider runs this shell, in a container of its own."""
    kinds = [environment.get("type") for environment in _objects(tool.get("environment"))]
    return kinds in (["container_auto"], ["container_reference"])


def _has_text(request: Json) -> bool:
    if isinstance(request.get("input"), str):
        return True
    for item in _objects(request.get("input")):
        content = item.get("content")
        if isinstance(content, str) or any(part.get("text") for part in _objects(content)):
            return True
    return False


def _objects(value: object) -> list[Json]:
    """The objects in a list, or the value itself if it is one."""
    values = value if isinstance(value, list) else [value]
    return [one for one in values if isinstance(one, dict)]
