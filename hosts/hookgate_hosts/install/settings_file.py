"""An agent's settings, and our entries in them. forms.py picks the subclass for each agent."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from hookgate_hosts.agents.base import Agent, Event
from hookgate_hosts.install import fallback

PROGRAM = "hookgate-hook"

Json = dict[str, Any]


class SettingsError(Exception):
    """The file cannot be read or changed, and was left alone."""


class Timing(NamedTuple):
    """The hook's --timeout and --wait."""

    timeout: float
    wait: float

    def longest(self, event: type[Event]) -> float:
        """The most seconds that the hook can take to reply to such an event."""
        return event.seconds(self.timeout) + (self.wait if event.waits else 0)


class TextFile:
    """A file as it was read, and its `text` as we have changed it. Empty text deletes it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.original = path.read_bytes().decode() if path.exists() else ""
        except OSError as error:
            raise SettingsError(f"cannot read {path}: {error.strerror}") from None
        except ValueError as error:
            raise SettingsError(f"{path} is not text in UTF-8: {error}") from None
        self.text = self.original

    @property
    def is_changed(self) -> bool:
        return self.text != self.original

    def save(self, for_all_users: bool) -> None:
        """All or nothing, through any link, with the file's owner and mode."""
        target = self.path.resolve()
        # An agent skips an administrator's file that users cannot read, or can write.
        old_umask = os.umask(0o022) if for_all_users else None
        try:
            old = target.stat() if target.exists() else None
            if old and not (old.st_mode & 0o222 and os.access(target, os.W_OK)):
                raise SettingsError(f"cannot write {self.path}: it is read-only")
            if self.text or self.path.is_symlink():
                self._replace(target, old)
            else:
                target.unlink()
        except OSError as error:
            raise SettingsError(f"cannot write {self.path}: {error.strerror}") from None
        finally:
            if old_umask is not None:
                os.umask(old_umask)

    def _replace(self, target: Path, old: os.stat_result | None) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            new = Path(scratch, target.name)
            with new.open("wb") as file:
                file.write(self.text.encode())
                file.flush()
                os.fsync(file.fileno())
            if old:
                os.chown(new, old.st_uid, old.st_gid)
                new.chmod(old.st_mode)
            new.replace(target)


class Settings:
    """One agent's settings: the user's, or the administrator's if `is_managed`."""

    def __init__(self, agent: Agent, path: Path, is_managed: bool) -> None:
        self.agent = agent
        self.layout = agent.layout
        self.path = path
        self.is_managed = is_managed
        self.file = TextFile(path)
        self.files = [self.file]
        self._ours = re.compile(rf"""(?:^|[/\s'"]){PROGRAM}['"]?\s+{agent.name}\b""").search

    @property
    def is_changed(self) -> bool:
        return any(file.is_changed for file in self.files)

    @property
    def value(self) -> Json:
        """What the settings hold."""
        raise NotImplementedError

    def entries(self, event: str) -> list[tuple[Json, Json]]:
        """Each of our handlers on an event, after the group that says which calls it gets."""
        groups = self.value.get("hooks", {}).get(event, [])
        return [(groups[g], groups[g]["hooks"][h]) for g, h in self._positions(event)]

    def install(self, command: str, timing: Timing) -> None:
        raise NotImplementedError

    def uninstall(self) -> bool:
        """Returns whether there was anything to remove."""
        raise NotImplementedError

    def problems(self) -> Iterable[str]:
        """What is wrong besides the handlers, and is mended by installing again."""
        if self.file.original.startswith("\ufeff"):
            yield "the file starts with a byte order mark, which not every agent reads"

    def save(self) -> None:
        for file in self.files:
            if file.is_changed:
                file.save(for_all_users=self.is_managed)

    def _handler(self, name: str, command: str, timing: Timing) -> Json:
        """Our handler for the event of that name."""
        event = self.agent.events[name]
        ending = fallback.NO_OBJECTION if event.fails_open else fallback.refusal(self.agent)
        seconds = round(timing.longest(event) + event.spare_seconds)
        return {
            "type": "command",
            "command": f"{command} {ending}",
            "timeout": seconds * self.layout.timeout_units_per_second,
            **({} if event.fails_open else self.layout.fail_closed),
            **self.layout.extra,
        }

    def _is_ours(self, handler: object) -> bool:
        return isinstance(handler, dict) and bool(self._ours(str(handler.get("command"))))

    def _positions(self, event: str) -> list[tuple[int, int]]:
        """Where our handlers are: the index of the group, and the index within it."""
        return [
            (g, h)
            for g, group in enumerate(self.value.get("hooks", {}).get(event, []))
            if isinstance(group, dict) and isinstance(group.get("hooks"), list)
            for h, handler in enumerate(group["hooks"])
            if self._is_ours(handler)
        ]

    def _check_shape(self) -> None:
        hooks = self.value.get("hooks", {})
        if not isinstance(hooks, dict):
            raise SettingsError(f'{self.path} must hold an object, with an object as its "hooks"')
        for event in self.agent.events:
            if not isinstance(hooks.get(event, []), list):
                raise SettingsError(f"{self.path}: hooks.{event} must be a list")
