"""The items of a model's request and response, which have one shape on every host.

They are plain dicts. A host may add keys of its own, which a handler should leave as they are.
"""

from typing import Any, NotRequired, TypedDict


class ToolDefinition(TypedDict):
    """A tool as it is offered to a model. `inputSchema` is the JSON Schema of its parameters."""

    name: str
    description: NotRequired[str | None]
    inputSchema: NotRequired[dict[str, Any] | None]


class ToolCall(TypedDict):
    """A model's request to run a tool. The keys are those of `before_tool_call`."""

    toolName: str
    parameters: dict[str, Any]
    toolCallId: NotRequired[str | None]


class ToolResult(TypedDict):
    """What a tool gave back: text, or any other JSON value."""

    result: NotRequired[Any]
    toolName: NotRequired[str | None]
    toolCallId: NotRequired[str | None]


class ModelMessage(TypedDict):
    """One message of a conversation. `role` is "system", "user", "assistant" or "tool".

    `parts` holds all else, such as images and reasoning, in the host's own format.
    """

    role: str
    text: NotRequired[str | None]
    toolCalls: NotRequired[list[ToolCall]]
    toolResults: NotRequired[list[ToolResult]]
    parts: NotRequired[list[Any]]
