"""The files that hookgate's protection rests on: its own, and the agents' hook settings."""

import glob
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from hookgate_guards._base.entry import Entry
from hookgate_guards._bash.model import UNKNOWN, Access
from hookgate_guards._bash.tool_event import absolute
from hookgate_guards.paths.defaults import MOVED_SETTINGS

_OUR_HOOK = re.compile(rb'"command"\s*:\s*"(?:[^"\\]|\\.){0,4096}?hookgate-hook')
_MAX_SETTINGS_BYTES = 1 << 20
_PACKAGE = Path(__file__).parents[1]
# pipx and `uv tool` leave one of these in an environment that holds a single program.
_RECEIPTS = ("pipx_metadata.json", "uv-receipt.toml")
# Files that can switch off the hooks of the file beside them.
_SWITCHES = {"config.toml": "hooks.json", "settings.local.json": "settings.json"}


def globs(entry: Entry) -> Iterator[str]:
    """The config, its plugins' programs, and the decision log that says what the agent did."""
    if not entry.config:
        return
    yield glob.escape(str(entry.config))
    yield glob.escape(f"{str(entry.config).removesuffix('.toml')}.run")  # The background broker's.
    yield "~/.hookgate"
    yield from _installation()
    log = entry.tables.get("log", {}).get("path")
    if log:
        current = glob.escape(absolute(log, entry.directory))
        yield current
        yield f"{current}.[0-9]*"
    for plugin in entry.tables.get("plugins", {}).values():
        if plugin.get("script"):
            yield glob.escape(absolute(plugin["script"], entry.directory))
        if plugin.get("command"):
            yield from map(glob.escape, _files_of(plugin["command"], entry.directory))
    for variable, folder in entry.tables.get("agent_folders", {}).items():
        for name in MOVED_SETTINGS[variable]:
            yield glob.escape(absolute(f"{folder}/{name}", entry.directory))


def _installation() -> Iterator[str]:
    """hookgate's own code. A checkout that is installed for development is left open."""
    if any(os.path.exists(f"{sys.prefix}/{name}") for name in _RECEIPTS):
        yield glob.escape(sys.prefix)
    elif _PACKAGE.parent.name in ("site-packages", "dist-packages"):
        yield glob.escape(f"{sys.prefix}/bin/hookgate-hook")
        for name in "hookgate", "hookgate_broker", "hookgate_guards", "hookgate_hosts":
            yield glob.escape(str(_PACKAGE.with_name(name)))


def _files_of(command: list[str], directory: str) -> Iterator[str]:
    """The files that a plugin's command names, also in `--option=FILE`, `sh -c` and `-m MODULE`."""
    program, *arguments = command
    names = [program] if "/" in program else []
    for before, argument in zip(command, arguments, strict=False):
        names += [argument, *re.findall(r"""[^\s='";&]+""", argument)]
        if before == "-m":
            module = argument.replace(".", "/")
            names += [f"{module}.py", f"{module}/__main__.py"]
    paths = {absolute(name, directory) for name in names}
    return filter(os.path.isfile, sorted(paths))


def is_hook_settings(path: str) -> bool:
    """Whether `hookgate install` wrote to this file, in whatever folder it was told to."""
    folder, name = os.path.split(path)
    if name in _SWITCHES and _has_our_hook(f"{folder}/{_SWITCHES[name]}"):
        return True
    return name.endswith(".json") and _has_our_hook(path)


def holds_hook_settings(folder: str) -> bool:
    return any(_has_our_hook(f"{folder}/{name}") for name in _SWITCHES.values())


def _has_our_hook(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            text = file.read(_MAX_SETTINGS_BYTES)
    except OSError:
        return False
    return b"hookgate-hook" in text and b'"hooks"' in text and bool(_OUR_HOOK.search(text))


def is_settings_by_variable(access: Access, command: str) -> bool:
    """As in `> $CODEX_HOME/hooks.json`, where only the agent's shell knows the value."""
    folder, name = os.path.split(access.path)
    return folder == UNKNOWN and any(
        variable in command and name in names for variable, names in MOVED_SETTINGS.items()
    )
