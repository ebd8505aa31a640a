"""OpenClaw. It runs no hook command: its events come from the bridge in the Node SDK."""

from __future__ import annotations

from hookgate_hosts.agents.host import FETCH, READ, WRITE, Host, Protected, Shell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar


class OpenClaw(Host):
    """A personal assistant that works through chat services."""

    name = "openclaw"
    title = "OpenClaw"
    tools: ClassVar = {
        "exec": Shell(directory=("workdir",)),
        **dict.fromkeys(["pdf", "read"], READ),
        **dict.fromkeys(["apply-patch", "apply_patch", "edit", "write"], WRITE),
        **dict.fromkeys(["browser", "web_fetch", "web_search", "x_search"], FETCH),
    }
    typing_tools: ClassVar = {
        "process": ("data", "text", "literal", "hex", "keys"),
        "terminal": ("data",),
    }
    protected = Protected(settings=("~/.openclaw/openclaw.json",))


HOST = OpenClaw()
