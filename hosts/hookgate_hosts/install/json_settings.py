"""Settings in JSON. They come in two shapes: with groups of handlers, and with plain lists."""

from collections.abc import Iterator
from pathlib import Path

from hookgate_hosts.agents.base import Agent
from hookgate_hosts.install.jsonc import Document
from hookgate_hosts.install.settings_file import Json, Settings, SettingsError, TextFile, Timing


def read_object(file: TextFile, comments: bool) -> Document:
    text = file.original.removeprefix("\ufeff")
    try:
        document = Document(text if text.strip() else "{}\n", comments=comments)
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{file.path} is not JSON in UTF-8: {error}") from None
    if not isinstance(document.value, dict):
        raise SettingsError(f"{file.path} must hold an object")
    return document


def remains(file: TextFile, document: Document) -> str:
    """The file's text once our entries are out: none, if only what `install` began with is left."""
    is_bare = "".join(document.text.split()) in ("{}", '{"version":1}')
    # A link is the user's own work, and an empty file behind it would not be JSON.
    return "" if is_bare and not file.path.is_symlink() else document.text


class _JsonSettings(Settings):
    """What the two shapes share."""

    def __init__(self, agent: Agent, path: Path, is_managed: bool) -> None:
        super().__init__(agent, path, is_managed)
        self._document = read_object(self.file, self.layout.allows_comments)
        self._check_shape()

    @property
    def value(self) -> Json:
        value: Json = self._document.value
        return value

    def install(self, command: str, timing: Timing) -> None:
        self._prepare()
        if "hooks" not in self.value:
            self._document.add((), {}, "hooks")
        for event in self.agent.events:
            self._set(event, self._handler(event, command, timing))
        self.file.text = self._document.text

    def uninstall(self) -> bool:
        known = [*self.agent.events, *self.agent.extra_events]
        events = [event for event in known if self.entries(event)]
        if not events:
            return False
        for event in events:
            self._remove(event)
        self._remove_if_empty("hooks")
        self.file.text = remains(self.file, self._document)
        return True

    def _prepare(self) -> None:
        """Adds what the agent needs besides the handlers."""

    def _set(self, event: str, handler: Json) -> None:
        raise NotImplementedError

    def _remove(self, event: str) -> None:
        raise NotImplementedError

    def _append(self, event: str, item: Json) -> None:
        if event not in self.value["hooks"]:
            self._document.add(("hooks",), [], event)
        self._document.add(("hooks", event), item)

    def _remove_if_empty(self, *path: str | int) -> None:
        if self._document.is_empty(path):
            self._document.remove(path)


class GroupSettings(_JsonSettings):
    """Each event has a list of groups, and each group has a list of handlers."""

    def _prepare(self) -> None:
        """An administrator's switch wins over the user's only if it is written out."""
        managed = self.layout.managed
        if not (self.is_managed and managed and managed.switches):
            return
        if managed.section not in self.value:
            self._document.add((), {}, managed.section)
        if not isinstance(self.value[managed.section], dict):
            raise SettingsError(f"{self.path}: {managed.section} must be an object")
        for key, wanted in managed.switches.items():
            if key not in self.value[managed.section]:
                self._document.add((managed.section,), wanted, key)

    def _set(self, event: str, handler: Json) -> None:
        group = {"hooks": [handler]}
        entries = self.entries(event)
        if len(entries) != 1 or len(entries[0][0]["hooks"]) != 1:
            self._remove(event)
            self._append(event, group)
        elif entries[0][0] != group:  # In place, since Codex trusts the hooks after it by position.
            self._document.replace(("hooks", event, self._positions(event)[0][0]), group)

    def _remove(self, event: str) -> None:
        for g, h in reversed(self._positions(event)):
            self._document.remove(("hooks", event, g, "hooks", h))
            if self._document.is_empty(("hooks", event, g, "hooks")):
                self._document.remove(("hooks", event, g))
            self._remove_if_empty("hooks", event)


class HandlerSettings(_JsonSettings):
    """Each event has a list of handlers, and the file names the version of its format."""

    def entries(self, event: str) -> list[tuple[Json, Json]]:
        handlers = self.value.get("hooks", {}).get(event, [])
        return [(handler, handler) for handler in handlers if self._is_ours(handler)]

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.value.get("version") != 1:
            yield 'the file does not say "version": 1'

    def _prepare(self) -> None:
        if "version" not in self.value:
            self._document.add((), 1, "version")
        if self.value["version"] != 1:
            raise SettingsError(f'{self.path}: hookgate knows only "version": 1 of this format')

    def _set(self, event: str, handler: Json) -> None:
        if self.is_managed and self.layout.managed and self.layout.managed.command_key:
            handler = handler | {self.layout.managed.command_key: handler["command"]}
        if self.entries(event) != [(handler, handler)]:
            self._remove(event)
            self._append(event, handler)

    def _remove(self, event: str) -> None:
        for index, handler in reversed([*enumerate(self.value["hooks"].get(event, []))]):
            if self._is_ours(handler):
                self._document.remove(("hooks", event, index))
                self._remove_if_empty("hooks", event)
