"""Stops an agent from repeating a call that has just failed three times in a row.

Any other call, such as an edit, starts the count again. So does a message from the user.
"""

import hashlib
import json

from hookgate import Plugin, Verdict, block
from hookgate.events import AfterToolCall, BeforeToolCall, MessageReceived, ToolEvent

plugin = Plugin("loop_breaker")

MAX_FAILURES = 3


def identity(event: ToolEvent) -> str:
    """A digest, since parameters may be large or secret. A command's description is left out."""
    call = [event.tool_name, event.cwd, event.command or event.parameters]
    return hashlib.sha256(json.dumps(call, sort_keys=True).encode()).hexdigest()


def failures(event: ToolEvent) -> int:
    """How often this same call has just failed."""
    streak: dict[str, int] = event.state.get("streak", {})
    return streak.get(identity(event), 0)


@plugin.guard("after_tool_call")
def count_failures(event: AfterToolCall) -> None:
    if event.failed:
        event.state.set("streak", {identity(event): failures(event) + 1})
    else:
        event.state.delete("streak")


# It runs last, because `after_tool_call` reports the call as other plugins have rewritten it.
@plugin.guard("before_tool_call", priority=-100)
def break_loop(event: BeforeToolCall) -> Verdict | None:
    if failures(event) < MAX_FAILURES:
        return None
    reason = (
        f"This same call has failed {MAX_FAILURES} times in a row. "
        "Read the error and try another way, or ask the user."
    )
    return block(reason, rule="repeated-failure")


@plugin.on("message_received")
def start_again(event: MessageReceived) -> None:
    event.state.delete("streak")


if __name__ == "__main__":
    plugin.run()
