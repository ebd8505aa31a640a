"""Takes each call of a guarded agent's model through the prompt, model and stop hooks."""

import contextlib
import dataclasses
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

from agents import Handoff, Model, ModelResponse, Usage
from openai.types.responses import (
    Response,
    ResponseCompletedEvent,
    ResponseOutputItemDoneEvent,
    ResponseTextDeltaEvent,
)

from hookgate.adapters.base.model_call import ModelCall
from hookgate.adapters.base.tool_call import Blocked
from hookgate.adapters.base.turn import Turn
from hookgate.adapters.openai_agents import _formats as formats
from hookgate.adapters.openai_agents._history import checked_input
from hookgate.adapters.openai_agents._run import Guard, Run

# The arguments that the SDK may give a model by position.
_POSITIONAL = (
    "system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs",
    "tracing",
)  # fmt: skip
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_ITEM_DONE = "response.output_item.done"
_ERRORS = ("error", "response.error")

Arguments = dict[str, Any]


class GuardedModel:
    """Stands in for a model during one turn. A refusal takes the place of the model's reply."""

    def __init__(self, model: Model, guard: Guard, run: Run) -> None:
        self._model = model
        self._guard = guard
        self._run = run
        name = getattr(model, "model", None)
        self._call = ModelCall(
            guard.gate.rule_async,
            guard.gate.wants_async,
            name if isinstance(name, str) else type(model).__name__,
            guard.origin,
            run.model_notes,
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def _reports_dispatch(self, *, stream: bool) -> bool:
        """The SDK would wait for a report from this object, and not from the real model."""
        return False

    async def get_response(self, *positional: Any, **named: Any) -> ModelResponse:
        arguments = dict(zip(_POSITIONAL, positional, strict=False)) | named
        usage = Usage()
        try:
            allowed = await self._before(arguments)
            response: ModelResponse = await self._send(self._model.get_response, allowed)
            usage = response.usage
            output = await self._call.after(response.output, formats.Responses())
        except Blocked as blocked:
            return ModelResponse(_refusal(blocked, arguments), usage, None)
        if output is not response.output:
            response = dataclasses.replace(response, output=output)
        if response.end_turn is not False and await self._must_continue(output):
            response.end_turn = False
        return response

    async def stream_response(self, *positional: Any, **named: Any) -> AsyncIterator[Any]:
        arguments = dict(zip(_POSITIONAL, positional, strict=False)) | named
        done = []  # Some providers leave these items out of the last event.
        try:
            allowed = await self._before(arguments)
            async with contextlib.aclosing(self._events(allowed)) as events:
                async for event in events:
                    if event.type == _ITEM_DONE:
                        done.append(event.item)
                    is_complete = event.type == "response.completed"
                    if is_complete and await self._must_continue(event.response.output or done):
                        event = Model.with_turn_decision(event, end_turn=False)
                    yield event
        except Blocked as blocked:
            for event in _refusal_events(_refusal(blocked, arguments)):
                yield event

    async def _events(self, arguments: Arguments) -> Any:
        """The model's events. They are held back until any plugin that wants them has seen all."""
        is_held = await self._call.is_response_wanted()
        held = []
        stream = self._send(self._model.stream_response, arguments)
        try:
            async for event in stream:
                if is_held:
                    held.append(event)
                else:
                    yield event
        finally:
            if hasattr(stream, "aclose"):
                await stream.aclose()
        if held:
            for event in await self._checked_events(held):
                yield event

    async def _checked_events(self, events: list[Any]) -> list[Any]:
        endings = [event for event in events if event.type in _ENDINGS]
        errors = [event for event in events if event.type in _ERRORS]
        if errors or not endings:  # The SDK reports the broken stream.
            return errors
        ending = endings[-1]
        done = [event.item for event in events if event.type == _ITEM_DONE]
        original = ending.response.output or done
        output = await self._call.after(original, formats.Responses())
        if output is original and ending.type == "response.completed":
            return events
        response = ending.response.model_copy(update={"output": output})
        return [*_item_events(output), ending.model_copy(update={"response": response})]

    @staticmethod
    def _send(method: Any, arguments: Arguments) -> Any:
        """A model of the program's own may have other names for the positional arguments."""
        named = {name: value for name, value in arguments.items() if name not in _POSITIONAL}
        return method(*(arguments[name] for name in _POSITIONAL), **named)

    async def _before(self, arguments: Arguments) -> Arguments:
        self._run.is_computer_halted = False
        items = arguments["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        has_past = bool(arguments.get("previous_response_id"))
        request = formats.Request(
            arguments["system_instructions"],
            await checked_input(self._guard, self._run, items, has_past),
            [*arguments["tools"], *arguments["handoffs"]],
        )
        request = await self._call.before(request, formats.Requests())
        return arguments | {
            "system_instructions": request.system,
            "input": request.items,
            "tools": [tool for tool in request.tools if not isinstance(tool, Handoff)],
            "handoffs": [tool for tool in request.tools if isinstance(tool, Handoff)],
        }

    async def _must_continue(self, output: list[Any]) -> bool:
        text = formats.final_text(output)
        if text is None or self._run.is_nested:
            return False
        self._run.stop_attempts += 1
        turn = Turn(self._guard.gate.rule_async, self._guard.origin())
        reason = await turn.reason_to_continue(text, self._run.stop_attempts)
        if reason:
            self._run.notes.append(reason)
        return bool(reason)


def _refusal(blocked: Blocked, arguments: Arguments) -> list[Any]:
    """The output that ends the run with the reason. Raises it, if the run cannot end with text."""
    schema = arguments["output_schema"]
    if schema is not None and not schema.is_plain_text():
        raise blocked
    return [formats.output_message(str(blocked))]


def _refusal_events(output: list[Any]) -> Iterator[Any]:
    yield from _item_events(output)
    response = Response.model_construct(
        id="__fake_id__", object="response", created_at=time.time(), output=output
    )
    yield ResponseCompletedEvent.model_construct(
        type="response.completed", response=response, sequence_number=0
    )


def _item_events(output: list[Any]) -> Iterator[Any]:
    """Events for output that no model streamed. Each text comes in one piece."""
    for index, item in enumerate(output):
        place: Arguments = {"output_index": index, "sequence_number": 0}
        text = formats.final_text([item])
        if text:
            yield ResponseTextDeltaEvent(
                type="response.output_text.delta",
                delta=text,
                item_id=item.id,
                content_index=0,
                logprobs=[],
                **place,
            )
        yield ResponseOutputItemDoneEvent(type="response.output_item.done", item=item, **place)
