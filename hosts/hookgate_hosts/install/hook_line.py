"""The command line that an agent runs for each event: writing it, and reading it back."""

import importlib.metadata
import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from hookgate._protocol.address import default_directory
from hookgate.adapters.base.ruling import WAIT_SECONDS
from hookgate_hosts.hook.options import TIMEOUT
from hookgate_hosts.hook.process import LAUNCHER, PYTHON
from hookgate_hosts.hook.program import parse_arguments
from hookgate_hosts.install.settings_file import PROGRAM, Settings, Timing


def standby_folder() -> str:
    return f"{default_directory()}/standby"


def usual_options(address: str) -> dict[str, str]:
    return {
        "address": address,
        "timeout": f"{TIMEOUT:g}",
        "wait": str(WAIT_SECONDS),
        "standby": standby_folder(),
    }


def install(settings: Settings, options: Mapping[str, str]) -> None:
    """The settings add a fallback to the line, which suits each event."""
    words = [*program(settings.is_managed), settings.agent.name]
    for name, value in options.items():
        words += [f"--{name}".replace("_", "-"), value]
    settings.install(shlex.join(words), timing(options))


def timing(options: Mapping[str, str]) -> Timing:
    return Timing(float(options.get("timeout", TIMEOUT)), float(options.get("wait", 0)))


def program(is_managed: bool) -> list[str]:
    """The words that run this installation's hook command. The agent's PATH may not have it.

    The launcher is quicker than pip's script, but its path holds Python's version. A user can mend
    a line after a new Python, and cannot mend the administrator's.
    """
    return [*PYTHON, _script()] if is_managed else [*LAUNCHER]


def _script() -> str:
    usual = os.path.join(sysconfig.get_path("scripts"), PROGRAM)
    if sys.prefix != sys.base_prefix and os.path.exists(usual):
        return usual
    for file in importlib.metadata.files("hookgate") or ():  # As after `pip install --user`.
        is_script = file.name == PROGRAM and file.parent.name != Path(LAUNCHER[-1]).parent.name
        if is_script and os.path.exists(file.locate()):
            return os.path.abspath(file.locate())
    raise ValueError(f"{PROGRAM} is missing: install hookgate again")


def installed(settings: Settings) -> list[str]:
    """Each distinct line of ours that guards an event."""
    guarded = [name for name, event in settings.agent.events.items() if not event.fails_open]
    entries = [entry for name in guarded for entry in settings.entries(name)]
    return list(dict.fromkeys(str(handler["command"]) for _, handler in entries))


def installed_options(settings: Settings) -> dict[str, str]:
    """Those of the first line that can be read, if there is one."""
    for line in installed(settings):
        try:
            return options_in(line)
        except ValueError:
            continue
    return {}


def options_in(line: str) -> dict[str, str]:
    """Raises ValueError for a line that the hook would refuse."""
    words = shlex.split(halves(line)[0])
    for position, word in enumerate(words):
        if word.endswith(PROGRAM):
            return parse_arguments(words[position + 1 :])[1]
    raise ValueError(f"it does not run {PROGRAM}")


def halves(line: str) -> tuple[str, str]:
    """The hook's own command line, and what follows from the first `||` outside quotes."""
    own = re.match(r"""(?:'[^']*'|"[^"]*"|[^|])*""", line)
    assert own
    return own[0], line[own.end() :]
