"""The hosts that hookgate knows by name. Each has one module here, with all of its facts.

The hook command starts once per tool call. It loads only the calling agent's module, and no
module here imports anything that is slow to load.
"""

from __future__ import annotations

import sys

from hookgate_hosts.agents.base import Agent
from hookgate_hosts.agents.host import Host

# Each name has a module of that name, with "_" for "-", which defines HOST.
NAMES = ("claude-code", "codex", "copilot", "cursor", "gemini", "openclaw", "opencode", "vscode")

# For an agent, the other programs that run the hooks in its settings. A guest's module is loaded,
# and asked whether it `sent` an event, only if the event has one of these fields.
GUESTS: dict[str, dict[str, tuple[str, ...]]] = {
    "claude-code": {
        "cursor": ("cursor_version", "workspace_roots"),
        "copilot": ("timestamp",),
        "vscode": ("timestamp",),
    },
    "copilot": {"vscode": ("timestamp",)},
    "vscode": {"copilot": ("timestamp",)},
}


def load(name: str) -> Host:
    """The host of one of NAMES."""
    module = f"{__name__}.{name.replace('-', '_')}"
    __import__(module)  # Loading `importlib` would slow every call.
    host: Host = sys.modules[module].HOST
    return host


def hosts() -> list[Host]:
    return [load(name) for name in NAMES]


def with_hook_command() -> dict[str, Agent]:
    """The agents that run hookgate-hook, by name."""
    return {host.name: host for host in hosts() if isinstance(host, Agent)}


def protected_paths() -> dict[str, object]:
    """What the `paths` guard protects for all the hosts, as JSON."""
    every = [host.protected for host in hosts()]
    return {
        "credentials": [glob for paths in every for glob in paths.credentials],
        "settings": [glob for paths in every for glob in paths.settings],
        "moved": {name: files for paths in every for name, files in paths.moved.items()},
        "switches": {name: file for paths in every for name, file in paths.switches.items()},
    }
