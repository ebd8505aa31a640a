"""Codex's hooks, and the two changes to its config.toml that close ways past them.

No hook sees what a model types into a terminal, so commands get none. No hook sees a failed MCP
call, so each local server goes behind the proxy.
"""

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from hookgate_hosts.install import hook_line, mcp_wrapper
from hookgate_hosts.install.json_settings import GroupSettings
from hookgate_hosts.install.settings_file import SettingsError, TextFile, Timing

_TERMINALS = "unified_exec_tty"
# It tells our setting from the user's own. It stands apart, as an inline table takes no comments.
_NOTE = f"# hookgate set features.{_TERMINALS}. `hookgate uninstall codex` removes it."
_NOTE_LINE = re.compile(rf"^{re.escape(_NOTE)}\r?\n", re.M)


# The functions that edit a config work alike on plain values and on tomlkit's document.
Config = Any


class CodexSettings(GroupSettings):
    """hooks.json, and the config.toml beside it."""

    def install(self, command: str, timing: Timing) -> None:
        super().install(command, timing)
        file = self._config_file()
        if file is None:
            return
        options = hook_line.options_in(command)
        # If the key is there, either it is ours already or the user has chosen.
        sets_terminals = _TERMINALS not in _read(file).get("features", {})

        def change(config: Config) -> None:
            if sets_terminals:
                _forbid_terminals(config)
            for name, server in _local_servers(config):
                _set_prefix(server, mcp_wrapper.prefix(name, options))

        _edit(file, change, with_note=sets_terminals or _NOTE in file.original)
        self.files.append(file)

    def uninstall(self) -> bool:
        had_hooks = super().uninstall()
        file = self._config_file()
        if file is None or not (_NOTE in file.original or "--errors-only" in file.original):
            return had_hooks

        def change(config: Config) -> None:
            if _NOTE in file.original:
                _allow_terminals(config)
            for _, server in _local_servers(config):
                _set_prefix(server, [])
            _drop_empty(config)

        _edit(file, change, with_note=False)
        self.files.append(file)
        return had_hooks or file.is_changed

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        file = self._config_file()
        if file is None:
            return
        config = _read(file)
        if _TERMINALS not in config.get("features", {}):
            yield "Codex can type commands into a terminal, where no hook sees them"
        for name, server in _local_servers(config):
            if not mcp_wrapper.prefix_length(_words(server)):
                yield f"no hook sees the errors of the MCP server {name}"

    def _config_file(self) -> TextFile | None:
        """None if Codex would not read a config there, or if the user has made it read-only."""
        path = self.path.with_name("config.toml")
        if self.path.name != self.layout.file:
            return None
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            return None
        return TextFile(path)


def _read(file: TextFile) -> Config:
    try:
        config = tomllib.loads(file.original.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"cannot read {file.path}: {error}") from None
    for name in ("features", "mcp_servers"):
        if not isinstance(config.get(name, {}), dict):
            raise SettingsError(f"{file.path}: {name} must be a table")
    return config


def _edit(file: TextFile, change: Callable[[Config], None], with_note: bool) -> None:
    """Keeps the comments and the layout, and checks that the new text says what was meant."""
    meant = _read(file)
    change(meant)
    if meant == _read(file) and with_note == (_NOTE in file.original):
        return
    try:
        document = tomlkit.parse(_NOTE_LINE.sub("", file.original.removeprefix("\ufeff")))
        change(document)
        text = document.as_string()
        written = tomllib.loads(text)
        _drop_empty(written)
        _drop_empty(meant)
        is_right = written == meant
    except (TOMLKitError, ValueError):
        is_right = False
    if not is_right:
        raise SettingsError(f"{file.path} has a layout that hookgate cannot edit")
    ending = file.original[len(file.original.rstrip()) :] if file.original else "\n"
    text = text.rstrip() + ending  # Adding or removing a table changes the last blank lines.
    if with_note:
        text = f"{_NOTE}\n{text}"
    if "\r\n" in file.original:
        text = re.sub(r"(?<!\r)\n", "\r\n", text)
    file.text = text if text.strip() else ""


def _forbid_terminals(config: Config) -> None:
    if "features" in config:
        config["features"][_TERMINALS] = False
    else:
        config["features"] = {_TERMINALS: False}


def _allow_terminals(config: Config) -> None:
    features = config.get("features", {})
    if features.get(_TERMINALS) is False:
        del features[_TERMINALS]


def _drop_empty(config: Config) -> None:
    """Removes the table and the lists that `install` may have made, unless they hold a comment."""
    places = [(config, "features")]
    places += [(server, "args") for _, server in _local_servers(config)]
    for table, key in places:
        if key in table and not table[key] and "#" not in tomlkit.dumps({key: table[key]}):
            del table[key]


def _local_servers(config: Config) -> Iterator[tuple[str, Any]]:
    """Those that run on this machine, and that the user has not put behind the proxy."""
    servers = config.get("mcp_servers", {})
    for name in list(servers):
        words = _words(servers[name])
        if words and not mcp_wrapper.has_own_proxy(words) and not _is_remote(servers[name]):
            yield name, servers[name]


def _set_prefix(server: Any, prefix: list[str]) -> None:
    """Puts these words before the server's own, in place of any that we put there before."""
    words = _words(server)
    old_length = mcp_wrapper.prefix_length(words)
    if words[:old_length] == prefix:
        return
    program, *leading = [*prefix, words[old_length]]
    server["command"] = program
    if "args" not in server:
        server["args"] = leading
        return
    arguments = server["args"]  # Edited in place, so that its comments stay.
    del arguments[:old_length]
    for word in reversed(leading):
        arguments.insert(0, word)


def _words(server: Any) -> list[str]:
    """A server's command line. It is empty for a server that is reached by its URL."""
    match server:
        case {"command": str(command), "args": list(arguments)}:
            is_text = all(isinstance(word, str) for word in arguments)
            return [str(word) for word in (command, *arguments)] if is_text else []
        case {"command": str(command)} if "args" not in server:
            return [str(command)]
    return []


def _is_remote(server: Any) -> bool:
    """Whether Codex starts the server on another machine, which may not have hookgate."""
    keys = ("environment_id", "experimental_environment")
    return any(server.get(key, "local") != "local" for key in keys)
