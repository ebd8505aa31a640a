"""Each agent's settings file, and our entries in it."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from hookgate_hosts import agents
from hookgate_hosts.agents.base import Agent
from hookgate_hosts.install.jsonc import Document

PROGRAM = "hookgate-hook"
_MARGIN = 10  # Seconds, for the hook to start and to refuse before the agent gives up on it.


class SettingsError(Exception):
    """The file cannot be read or changed, and was left alone."""


def default_path(agent: Agent) -> Path:
    """The agent's settings file for this user."""
    layout = agent.layout
    return Path(os.environ.get(layout.variable) or os.path.expanduser(layout.folder), layout.file)


class Settings:
    """One agent's settings file, as it was read and as we have changed it."""

    def __init__(self, agent: str, path: str | None = None) -> None:
        self.agent = agents.with_hook_command()[agent]
        self.layout = self.agent.layout
        self.path = Path(path or default_path(self.agent)).absolute()
        self._ours = re.compile(rf"""(?:^|[/\s'"]){PROGRAM}['"]?\s+{agent}\b""").search
        try:
            self.original = self.path.read_bytes().decode() if self.path.exists() else ""
            text = self.original.removeprefix("\ufeff")
            self.document = Document(
                text if text.strip() else "{}\n", comments=self.layout.allows_comments
            )
        except OSError as error:
            raise SettingsError(f"cannot read {self.path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{self.path} is not JSON in UTF-8: {error}") from None
        value = self.document.value
        if not isinstance(value, dict) or not isinstance(value.get("hooks", {}), dict):
            raise SettingsError(f'{self.path} must hold an object, with an object as its "hooks"')
        for event in self.agent.events:
            if not isinstance(self._hooks.get(event, []), list):
                raise SettingsError(f"{self.path}: hooks.{event} must be a list")

    @property
    def is_changed(self) -> bool:
        return self.document.text != self.original

    @property
    def _hooks(self) -> dict[str, Any]:
        hooks: dict[str, Any] = self.document.value.get("hooks", {})
        return hooks

    def entries(self, event: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Each of our handlers on an event, with its group."""
        groups = self._hooks.get(event, [])
        return [(groups[g], groups[g]["hooks"][h]) for g, h in self._positions(event)]

    def install(self, command: str, timeout: float) -> None:
        limit = round(timeout + _MARGIN) * self.layout.timeout_units_per_second
        handler = {"type": "command", "command": command, "timeout": limit, **self.layout.extra}
        group = {"hooks": [handler]}
        if "hooks" not in self.document.value:
            self.document.add((), {}, "hooks")
        for event in self.agent.events:
            positions = self._positions(event)
            if len(positions) == 1 and len((old := self.entries(event)[0][0])["hooks"]) == 1:
                if old != group:  # In place, since Codex trusts the hooks after it by position.
                    self.document.replace(("hooks", event, positions[0][0]), group)
                continue
            self._remove(event)
            if event not in self._hooks:
                self.document.add(("hooks",), [], event)
            self.document.add(("hooks", event), group)

    def uninstall(self) -> bool:
        """Returns whether there was anything to remove."""
        events = [event for event in self.agent.events if self._positions(event)]
        for event in events:
            self._remove(event)
        if events and self.document.is_empty(("hooks",)):
            self.document.remove(("hooks",))
        return bool(events)

    def save(self) -> None:
        """All or nothing, through any link, with the file's owner and mode."""
        target = self.path.resolve()
        try:
            old = target.stat() if target.exists() else None
            if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
                raise SettingsError(f"cannot write {self.path}: it is read-only")
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                new = Path(scratch, target.name)
                with new.open("wb") as file:
                    file.write(self.document.text.encode())
                    file.flush()
                    os.fsync(file.fileno())
                if old:
                    os.chown(new, old.st_uid, old.st_gid)
                    new.chmod(old.st_mode)
                new.replace(target)
        except OSError as error:
            raise SettingsError(f"cannot write {self.path}: {error.strerror}") from None

    def _positions(self, event: str) -> list[tuple[int, int]]:
        return [
            (g, h)
            for g, group in enumerate(self._hooks.get(event, []))
            if isinstance(group, dict) and isinstance(group.get("hooks"), list)
            for h, handler in enumerate(group["hooks"])
            if isinstance(handler, dict) and self._ours(str(handler.get("command")))
        ]

    def _remove(self, event: str) -> None:
        document, path = self.document, ("hooks", event)
        for g, h in reversed(self._positions(event)):
            document.remove((*path, g, "hooks", h))
            if document.is_empty((*path, g, "hooks")):
                document.remove((*path, g))
            if document.is_empty(path):
                document.remove(path)
