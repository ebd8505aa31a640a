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

_OUR_HOOK = re.compile(rb'"command"\s*:\s*"(?:[^"\\]|\\.){0,4096}?hookgate-hook')
_MAX_SETTINGS_BYTES = 1 << 20
_PACKAGE = Path(__file__).parents[1]
# pipx and `uv tool` leave one of these in an environment that holds a single program.
_RECEIPTS = ("pipx_metadata.json", "uv-receipt.toml")


class AgentFiles:
    """The coding agents' credentials and hook settings, as the broker has listed them."""

    def __init__(self, entry: Entry) -> None:
        listed = entry.tables.get("agents", {})
        self.credentials: list[str] = listed.get("credentials", [])
        self.settings: list[str] = list(listed.get("settings", []))
        # The variables that move an agent's settings, and the files in the folder that each names.
        self._moved: dict[str, list[str]] = listed.get("moved", {})
        # Files that can switch off the hooks of the file beside them.
        self._switches: dict[str, str] = listed.get("switches", {})
        for variable, folder in entry.tables.get("agent_folders", {}).items():
            for name in self._moved[variable]:
                self.settings.append(glob.escape(absolute(f"{folder}/{name}", entry.directory)))

    def is_hook_settings(self, path: str) -> bool:
        """Whether `hookgate install` wrote to this file, in whatever folder it was told to."""
        folder, _, name = path.rpartition("/")
        if name in self._switches and _has_our_hook(f"{folder}/{self._switches[name]}"):
            return True
        return name.endswith(".json") and _has_our_hook(path)

    def holds_hook_settings(self, folder: str) -> bool:
        return any(_has_our_hook(f"{folder}/{name}") for name in self._switches.values())

    def is_settings_by_variable(self, access: Access, command: str) -> bool:
        """As in `> $CODEX_HOME/hooks.json`, where only the agent's shell knows the value."""
        if not access.path.startswith(UNKNOWN):
            return False
        folder, name = os.path.split(access.path)
        return folder == UNKNOWN and any(
            variable in command and name in names for variable, names in self._moved.items()
        )


def globs(entry: Entry) -> Iterator[str]:
    """The config, its plugins' programs, the store, and the decision log."""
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
    yield from store_globs(entry)
    yield from secret_globs(entry)
    for plugin in entry.tables.get("plugins", {}).values():
        if plugin.get("script"):
            yield glob.escape(absolute(plugin["script"], entry.directory))
        if plugin.get("command"):
            yield from map(glob.escape, _files_of(plugin["command"], entry.directory))


def store_globs(entry: Entry) -> Iterator[str]:
    return map(glob.escape, entry.tables.get("store", {}).get("files", []))


def secret_globs(entry: Entry) -> Iterator[str]:
    """The files with approvers' tokens, the store's password and the URLs of `notify`."""
    url_file = entry.tables.get("store", {}).get("url_file")
    for name in filter(None, [url_file, *entry.tables.get("secret_files", ())]):
        yield glob.escape(absolute(name, entry.directory))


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
    return filter(_holds_code, sorted(paths))


def _holds_code(path: str) -> bool:
    """An OpenClaw plugin is named by its folder."""
    return os.path.isfile(path) or os.path.isfile(f"{path}/openclaw.plugin.json")


def _has_our_hook(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            text = file.read(_MAX_SETTINGS_BYTES)
    except OSError:
        return False
    return b"hookgate-hook" in text and b'"hooks"' in text and bool(_OUR_HOOK.search(text))
