"""Where a tool call runs, and what its command would do."""

import os
from collections.abc import Mapping
from typing import Any

from hookgate.events import ToolEvent
from hookgate_guards._bash import windows
from hookgate_guards._bash.model import HERE, Concern, Reading, resolve
from hookgate_guards._bash.reader import Language, read

_NEVER_RUN = ("description", "explanation", "justification", "cwd", "workdir", "session_id")


def home() -> str:
    return os.path.expanduser("~")


def expand(path: str) -> str:
    path = path.partition("\0")[0]
    return path if path.startswith("/") else windows.path(os.path.expanduser(path))


def absolute(path: str, cwd: str) -> str:
    return resolve(expand(path), cwd)


def cwd_of(event: ToolEvent) -> str:
    return absolute(event.cwd or ".", HERE)


def may_hold_a_command(parameters: Mapping[str, Any]) -> bool:
    """A call such as {"restart": true} runs nothing. Text under any name might be run."""
    values = (value for name, value in parameters.items() if name not in _NEVER_RUN)
    return any(value and not isinstance(value, int | float) for value in values)


def read_command(event: ToolEvent, cwd: str, *, sees_disk: bool = True) -> Reading:
    command = event.command
    if command is None:
        if not may_hold_a_command(event.parameters):
            return Reading()
        return Reading(concerns=[Concern("unreadable", "the call holds no command as text")])
    return read(command, cwd, home(), language=_language(event), sees_disk=sees_disk)


def _language(event: ToolEvent) -> Language:
    name = event.tool_name
    if name.lower() == "powershell":
        return "powershell"
    # These tools of OpenClaw type into a program that is already running.
    types = name in ("process", "terminal") and "action" in event.parameters
    return "keys" if types and not event.parameters.keys() & {"command", "commands"} else "bash"
