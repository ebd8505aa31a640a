"""Turns the hooks in a Claude Code settings file into entries for hookgate.toml."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
import tomlkit

from hookgate_hosts.agents import claude_code
from hookgate_hosts.install.json_settings import read_object
from hookgate_hosts.install.settings_file import PROGRAM, Json, SettingsError, TextFile

# The events that `hook_script` runs. Claude Code ignores a matcher on the last two.
_WITH_MATCHER = (
    "PreToolUse", "PostToolUse", "PostToolUseFailure", "SessionStart", "SessionEnd", "SubagentStop",
)  # fmt: skip
EVENTS = (*_WITH_MATCHER, "UserPromptSubmit", "Stop")
_PLUGIN_ROOT = "CLAUDE_PLUGIN_ROOT"
_SCRIPT = re.compile(r"([A-Za-z0-9_][A-Za-z0-9_-]{0,39})\.(?:sh|bash|py|[mc]?[jt]s|rb|pl)\b")


class _Handler(msgspec.Struct, rename="camel"):
    """One hook in the settings."""

    type: str
    command: str = ""
    args: list[str] | None = None
    shell: str = "bash"
    timeout: float | None = None
    on_failure: str = "block"
    condition: str | None = msgspec.field(default=None, name="if")
    in_background: bool = msgspec.field(default=False, name="async")
    async_rewake: bool = False
    once: bool = False


class _Group(msgspec.Struct):
    """Hooks that share a matcher."""

    hooks: list[_Handler]
    matcher: str | None = None


class Import:
    """The entries for one file. `left_out` has a sentence for each hook that gets none."""

    def __init__(self, path: Path, user_folder: Path, taken_names: Collection[str]) -> None:
        if not path.exists():
            raise SettingsError(f"there is no file {path}")
        settings = read_object(TextFile(path), comments=False).value
        self.entries: dict[str, Json] = {}
        self.left_out: list[str] = []
        self.has_environment = bool(settings.get("env"))
        self._taken_names = taken_names
        folder = path.parent
        is_project = folder.name == ".claude" and folder.resolve() != user_folder.resolve()
        self._project = str(folder.parent) if is_project else None
        self._plugin_root = str(folder.parent) if folder.name == "hooks" else None
        for event, group, handler in _handlers(path, settings):
            if PROGRAM in handler.command:
                continue
            if obstacle := _obstacle(event, handler):
                self.left_out.append(f"a hook on {event} is left out: {obstacle}")
            else:
                self.entries[self._name(event, handler)] = self._entry(event, group, handler)

    def toml(self) -> str:
        return tomlkit.dumps({"plugins": self.entries}) if self.entries else ""

    def _name(self, event: str, handler: _Handler) -> str:
        """After the script's file, or else after the event."""
        script = _SCRIPT.search(" ".join([handler.command, *(handler.args or ())]))
        stem = script[1] if script else re.sub("(?<!^)(?=[A-Z])", "_", event).lower()
        name = stem
        number = 1
        while name in self.entries or name in self._taken_names:
            number += 1
            name = f"{stem}_{number}"
        return name

    def _entry(self, event: str, group: _Group, handler: _Handler) -> Json:
        entry: Json = {"builtin": "hook_script", "hooks": [claude_code.HOST.events[event].hook]}
        if handler.timeout:
            entry["timeout"] = handler.timeout
        if handler.on_failure == "continue":
            entry["on_failure"] = "skip"
        if handler.in_background:  # Nothing waits for a shadow, and its verdict does not count.
            entry["mode"] = "shadow"
        if self._plugin_root:
            entry["env"] = {_PLUGIN_ROOT: self._plugin_root}
        settings: Json = {"event": event, "command": self._command(handler)}
        if event in _WITH_MATCHER and group.matcher:
            settings["matcher"] = group.matcher
        if self._project:
            settings["project"] = self._project
        return entry | {"settings": settings}

    def _command(self, handler: _Handler) -> list[str]:
        if handler.args is None:
            shell = ["pwsh", "-Command"] if handler.shell == "powershell" else ["/bin/sh", "-c"]
            return [*shell, handler.command]
        words = [handler.command, *handler.args]
        if self._plugin_root:
            words = [word.replace(f"${{{_PLUGIN_ROOT}}}", self._plugin_root) for word in words]
        if self._project and "/" in words[0] and not words[0].startswith(("$", "~")):
            words[0] = os.path.join(self._project, words[0])
        return words


def _handlers(path: Path, settings: Json) -> Iterator[tuple[str, _Group, _Handler]]:
    events = settings.get("hooks", {})
    if not isinstance(events, dict):
        raise SettingsError(f"{path}: hooks must be an object")
    for event, listed in events.items():
        try:
            groups = msgspec.convert(listed, list[_Group])
        except msgspec.ValidationError as error:
            raise SettingsError(f"{path}: hooks.{event}: {error}") from None
        for group in groups:
            for handler in group.hooks:
                yield event, group, handler


def _obstacle(event: str, handler: _Handler) -> str:
    if event not in EVENTS:
        return "hookgate has no such event"
    if handler.type != "command":
        return f"its type is {handler.type!r}, and only a command can be run"
    if not handler.command.strip():
        return "it has no command"
    if handler.condition:
        return 'it has an "if", without which it would also judge other calls'
    if handler.once or handler.async_rewake:
        return 'only Claude Code can honour "once" and "asyncRewake"'
    return ""
