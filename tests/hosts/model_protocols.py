"""How each provider's API streams a model's turn: one tool call, or the word "done"."""

import json


class Protocol:
    """`path` ends the URL that asks the model for a turn."""

    path: str

    def offers_tools(self, request):
        return bool(request.get("tools"))

    def events(self, call, call_id):
        """The turn that makes `call`, or the last turn if it is None."""
        raise NotImplementedError


class AnthropicMessages(Protocol):
    path = "/v1/messages"

    def events(self, call, call_id):
        if call:
            block = {"type": "tool_use", "id": call_id, "name": call.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.input)}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": "done"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{call_id}", "role": "assistant", "model": "scripted", "content": []}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": {"type": "message", "usage": usage, **message}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAiResponses(Protocol):
    path = "/responses"

    def offers_tools(self, request):
        """For newer models, the tools are an item of the input."""
        return super().offers_tools(request) or any("tools" in item for item in request["input"])

    def events(self, call, call_id):
        if call is None:
            content = [{"type": "output_text", "text": "done"}]
            item = {"type": "message", "role": "assistant", "content": content}
        else:
            item = {"call_id": call_id, "name": call.name, "namespace": call.namespace}
            if isinstance(call.input, str):
                item |= {"type": "custom_tool_call", "input": call.input}
            else:
                item |= {"type": "function_call", "arguments": json.dumps(call.input)}
        return [
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r"}},
        ]


class OpenAiChat(Protocol):
    path = "/chat/completions"

    def events(self, call, call_id):
        if call:
            function = {"name": call.name, "arguments": json.dumps(call.input)}
            tool_call = {"index": 0, "id": call_id, "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [tool_call]}
        else:
            delta = {"role": "assistant", "content": "done"}
        choices = [
            {"index": 0, "delta": delta, "finish_reason": None},
            {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"},
        ]
        chunk = {
            "id": call_id,
            "object": "chat.completion.chunk",
            "created": 0,
            "model": "scripted",
        }
        return [chunk | {"choices": [choice]} for choice in choices]


class GoogleGenerateContent(Protocol):
    path = ":streamGenerateContent"

    def events(self, call, call_id):
        part = (
            {"functionCall": {"name": call.name, "args": call.input}} if call else {"text": "done"}
        )
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]
