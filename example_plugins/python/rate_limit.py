"""Limits how often each caller may use a tool. The counts outlast restarts of plugin and broker.

Its settings give the calls an hour for each glob of tool names: per_hour = { "send_email" = 20 }
"""

from fnmatch import fnmatchcase

from hookgate import Plugin, Verdict, block
from hookgate.events import BeforeToolCall

plugin = Plugin("rate_limit")

HOUR = 3600


@plugin.guard("before_tool_call")
def limit(event: BeforeToolCall) -> Verdict | None:
    for tools, most in plugin.settings["per_hour"].items():
        if not fnmatchcase(event.tool_name, tools):
            continue
        # Counted by caller, so a new conversation gets no new allowance.
        if event.count(tools, per=HOUR, scope="caller") > most:
            reason = f"The limit for {tools} is {most} calls an hour. Continue without this tool."
            return block(reason, rule="rate-limit")
    return None


if __name__ == "__main__":
    plugin.run()
