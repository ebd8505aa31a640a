"""A complete audit plugin: logs tool calls, messages and bindings, and stops what is forbidden.

It borrows its two checks from the examples beside it.
"""

import json
from typing import Any

from block_commands import danger
from filter_words import DEFAULT_WORDS, mentions

from hookgate import Decision, Plugin, Verdict, block, cancel
from hookgate.events import BeforeToolCall, ConversationBinding, Event, MessageSending

plugin = Plugin("audit", name="Audit", version="1.0.0")


def is_secret(key: str) -> bool:
    return key.lower().replace("_", "").replace("-", "").endswith(("apikey", "token"))


def masked(value: Any) -> Any:
    """A copy for the log. The tool still gets the real values."""
    if isinstance(value, dict):
        return {key: "***" if is_secret(key) else masked(item) for key, item in value.items()}
    return [masked(item) for item in value] if isinstance(value, list) else value


def log(event: Event, outcome: str) -> None:
    payload = json.dumps(masked(event.payload), ensure_ascii=False)
    plugin.logger.info("%s %s %s %s", event.id, event.hook, outcome, payload)


@plugin.guard("before_tool_call", priority=50)
def check_tool_call(event: BeforeToolCall) -> Verdict | None:
    found = event.tool_kind == "shell" and danger(event.command)
    return block(f"{found} is not allowed") if found else None


@plugin.guard("message_sending", priority=50)
def check_message(event: MessageSending) -> Verdict | None:
    prohibited = mentions(event.message.text, plugin.settings.get("words", DEFAULT_WORDS))
    return cancel("the message holds prohibited content") if prohibited else None


# Observers get every decision, even when another plugin blocks before this one's turn.
@plugin.observe("before_tool_call")
def log_tool_call(event: BeforeToolCall, decision: Decision) -> None:
    log(event, decision.outcome)


@plugin.observe("message_sending")
def log_message(event: MessageSending, decision: Decision) -> None:
    log(event, decision.outcome)


@plugin.on_conversation_binding_resolved
def log_binding(binding: ConversationBinding) -> None:
    log(binding, "noted")


if __name__ == "__main__":
    plugin.run()
