"""The wrapper that takes a Pydantic AI model's requests and responses through the broker."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.models import (
    CompletedStreamedResponse,
    Model,
    ModelRequestContext,
    ModelRequestParameters,
    StreamedResponse,
)
from pydantic_ai.models.batch import BatchRequest, EncodedBatchRequest
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from hookgate.adapters._pydantic_ai_messages import Request, Requests, Responses
from hookgate.adapters.base.model_call import ModelCall
from hookgate.adapters.base.ruling import cannot_check
from hookgate.adapters.base.tool_call import Blocked


class GuardedModel(WrapperModel):
    """Checks all that is sent to a model, after every capability has had its turn.

    `new_call` is given the model's name. `on_refusal` is told of a refusal that takes the place of
    the model's reply. If the run cannot end with text, Blocked is raised instead.
    """

    def __init__(
        self,
        wrapped: Model,
        new_call: Callable[[str], ModelCall],
        on_refusal: Callable[[str], None],
    ) -> None:
        super().__init__(wrapped)
        self._new_call = new_call
        self._on_refusal = on_refusal

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        call = self._new_call(self.model_name)
        response = None
        try:
            allowed = await call.before(Request(messages, model_request_parameters), Requests())
            response = await self.wrapped.request(
                allowed.messages, model_settings, allowed.parameters
            )
            return await call.after(response, Responses())
        except Blocked as blocked:
            return self._refusal(blocked, response, model_request_parameters)

    @contextlib.asynccontextmanager
    async def request_stream(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
        run_context: RunContext[Any] | None = None,
    ) -> AsyncIterator[StreamedResponse]:
        call = self._new_call(self.model_name)
        response = None
        async with contextlib.AsyncExitStack() as stack:
            try:
                allowed = await call.before(Request(messages, model_request_parameters), Requests())
                opening = self.wrapped.request_stream(
                    allowed.messages, model_settings, allowed.parameters, run_context
                )
                stream = await stack.enter_async_context(opening)
                if await call.is_response_wanted():
                    async for _ in stream:
                        pass
                    response = stream.get()
                    checked = await call.after(response, Responses())
                    stream = _replayed(checked, stream.model_request_parameters)
            except Blocked as blocked:
                refusal = self._refusal(blocked, response, model_request_parameters)
                stream = _replayed(refusal, model_request_parameters)
            yield stream

    # These send the conversation to the provider as well.

    async def count_tokens(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> RequestUsage:
        allowed = await self._allowed(Request(messages, model_request_parameters))
        return await self.wrapped.count_tokens(allowed.messages, model_settings, allowed.parameters)

    async def compact_messages(
        self, request_context: ModelRequestContext, *, instructions: str | None = None
    ) -> ModelResponse:
        request = Request(request_context.messages, request_context.model_request_parameters)
        allowed = await self._allowed(request)
        context = dataclasses.replace(
            request_context, messages=allowed.messages, model_request_parameters=allowed.parameters
        )
        return await self.wrapped.compact_messages(context, instructions=instructions)

    async def batch_encode(self, request: BatchRequest) -> EncodedBatchRequest:
        """A wrapper that sends batches never calls `request`, and we do not see its responses."""
        if await self._new_call(self.model_name).is_response_wanted():
            raise Blocked(cannot_check("a response from a batch reaches no plugin"))
        allowed = await self._allowed(Request(request.messages, request.model_request_parameters))
        request = dataclasses.replace(
            request, messages=allowed.messages, model_request_parameters=allowed.parameters
        )
        return await self.wrapped.batch_encode(request)

    async def _allowed(self, request: Request) -> Request:
        call = self._new_call(self.model_name)
        call.notes = []  # The run's notes are kept for a request that the model answers.
        return await call.before(request, Requests())

    def _refusal(
        self, blocked: Blocked, response: ModelResponse | None, parameters: ModelRequestParameters
    ) -> ModelResponse:
        if not parameters.allow_text_output or parameters.output_object is not None:
            raise blocked
        self._on_refusal(str(blocked))
        usage = response.usage if response else RequestUsage()
        return ModelResponse([TextPart(str(blocked))], usage=usage, model_name=self.model_name)


def _replayed(response: ModelResponse, parameters: ModelRequestParameters) -> StreamedResponse:
    return CompletedStreamedResponse(
        response, model_request_parameters=parameters, replay_events=True
    )
