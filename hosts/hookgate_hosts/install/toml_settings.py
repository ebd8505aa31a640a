"""An administrator's settings in TOML. Our lines are marked, and no other line is changed."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from hookgate_hosts.agents.base import Agent
from hookgate_hosts.install.settings_file import Json, Settings, SettingsError, Timing

_MARK = "# written by hookgate"
_OUR_LINE = re.compile(rf"^.* {_MARK}\r?(?:\n|\Z)", re.M)


class TomlSettings(Settings):
    """Each event has an array of groups, and each group has an array of handlers."""

    def __init__(self, agent: Agent, path: Path, is_managed: bool) -> None:
        super().__init__(agent, path, is_managed)
        assert self.layout.managed
        self._section = self.layout.managed.section
        self._switches = self.layout.managed.switches
        self._newline = "\r\n" if "\r\n" in self.file.original else "\n"
        self._value = self._parse(self.file.original, "is not TOML")
        self._check_shape()

    @property
    def value(self) -> Json:
        return self._value

    def install(self, command: str, timing: Timing) -> None:
        text = self._without_ours().removeprefix("\ufeff")
        if text and not text.endswith("\n"):
            text += self._newline
        text = self._with_switches(text)
        for event in self.agent.events:
            handler = self._handler(event, command, timing)
            fields = [
                f"{key} = {json.dumps(item, ensure_ascii=False)}" for key, item in handler.items()
            ]
            text += self._lines(f"[[hooks.{event}]]", f"[[hooks.{event}.hooks]]", *fields)
        self._change(text)

    def uninstall(self) -> bool:
        self._change(self._without_ours())
        return self.file.is_changed

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        for key in self._switches.keys() - self._table(self.value).keys():
            yield f"{self._section}.{key} is not set, so a user can get around the hook"

    def _without_ours(self) -> str:
        text = self.file.original
        ours = {line.partition(" = ")[0] for line in _OUR_LINE.findall(text)}
        if self._table(self.value).keys() - ours:
            # The administrator has keys in this table, so its header must stay.
            text = text.replace(f"[{self._section}] {_MARK}", f"[{self._section}]")
        return _OUR_LINE.sub("", text)

    def _with_switches(self, text: str) -> str:
        """Adds the settings that hold whatever the user's own say."""
        table = self._table(self._parse(text, "is not TOML"))
        lines = []
        for key, wanted in self._switches.items():
            line = f"{key} = {json.dumps(wanted)}"
            if key not in table:
                lines.append(line)
            elif table[key] != wanted:
                raise SettingsError(f"{self.path}: the hook needs {self._section}.{line}")
        header = re.search(rf"^[ \t]*\[[ \t]*{self._section}[ \t]*\].*\n", text, re.M)
        if header:
            return text[: header.end()] + self._lines(*lines) + text[header.end() :]
        return text + self._lines(f"[{self._section}]", *lines) if lines else text

    def _table(self, value: Json) -> Json:
        table = value.get(self._section)
        return table if isinstance(table, dict) else {}

    def _lines(self, *lines: str) -> str:
        return "".join(f"{line} {_MARK}{self._newline}" for line in lines)

    def _change(self, text: str) -> None:
        self._value = self._parse(text, "has a layout that hookgate cannot edit")
        self.file.text = text

    def _parse(self, text: str, problem: str) -> Json:
        try:
            return tomllib.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise SettingsError(f"{self.path} {problem}: {error}") from None
