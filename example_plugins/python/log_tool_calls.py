"""A pure observer: logs every tool call, blocked ones too, and never delays one."""

from hookgate import Decision, Plugin
from hookgate.events import BeforeToolCall

plugin = Plugin("log_tool_calls")


@plugin.observe("before_tool_call")
def log_call(event: BeforeToolCall, decision: Decision) -> None:
    plugin.logger.info("%r in %r: %s", event.tool_name, event.conversation_id, decision.outcome)


if __name__ == "__main__":
    plugin.run()
