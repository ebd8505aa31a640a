"""Where a tool call runs, and what its command would do."""

import os

from hookgate.events import ToolEvent
from hookgate_guards.commands import windows
from hookgate_guards.commands.model import Concern, Reading, resolve
from hookgate_guards.commands.reader import read


def home() -> str:
    return os.path.expanduser("~")


def expand(path: str) -> str:
    return windows.path(os.path.expanduser(path.partition("\0")[0]))


def absolute(path: str, cwd: str) -> str:
    return resolve(expand(path), cwd)


def read_command(event: ToolEvent, cwd: str) -> Reading:
    if event.command is None:
        return Reading(concerns=[Concern("unreadable", "the call holds no command as text")])
    return read(event.command, cwd, home(), powershell=event.tool_name.lower() == "powershell")
