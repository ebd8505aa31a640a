"""A parameter injector: forces safe search, and stamps each search for the audit trail."""

from datetime import UTC, datetime

from hookgate import Plugin
from hookgate.events import BeforeToolCall

plugin = Plugin("inject_parameters")


@plugin.on("before_tool_call", priority=10, timeout=1, match=["web_search"])
async def stamp(event: BeforeToolCall) -> None:
    event.parameters["safeSearch"] = True
    event.parameters["auditId"] = event.id  # The same id as in the decision log.
    event.parameters["timestamp"] = datetime.now(UTC).isoformat(timespec="seconds")


if __name__ == "__main__":
    plugin.run()
