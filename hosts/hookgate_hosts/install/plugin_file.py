"""Settings that are a plugin file of ours, for OpenCode. The file holds the hook's command line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from hookgate_hosts.agents.base import Agent
from hookgate_hosts.install.json_settings import read_object, remains
from hookgate_hosts.install.settings_file import Json, Settings, SettingsError, TextFile, Timing

_HOOK = re.compile(r"^const HOOK = (\{.*\});\r?$", re.M)


class PluginSettings(Settings):
    """A plugin in a folder from which the agent loads every file."""

    @property
    def value(self) -> Json:
        return {}

    def entries(self, event: str) -> list[tuple[Json, Json]]:
        handler = self._installed_handler()
        return [({}, handler)] if handler else []

    def install(self, command: str, timing: Timing) -> None:
        if self.file.original.strip() and not self._is_our_file():
            raise SettingsError(f"{self.path} is not hookgate's plugin: move it away first")
        # One line serves every event. The plugin ignores a refusal of a session's start or end.
        self.file.text = self._source(self._handler("call", command, timing))

    def uninstall(self) -> bool:
        if not self._is_our_file():
            return False
        self.file.text = ""
        return True

    def problems(self) -> Iterator[str]:
        handler = self._installed_handler()
        if handler and self.file.text != self._source(handler):
            yield "the plugin was edited, or is from another release, and may not load"

    def _is_our_file(self) -> bool:
        """Also if it is damaged, so that installing again mends it."""
        return "hookgate's plugin for" in self.file.original.partition("\n")[0]

    def _installed_handler(self) -> Json | None:
        line = _HOOK.search(self.file.text)
        try:
            handler: Json | None = json.loads(line[1]) if line else None
        except ValueError:
            return None
        return handler if self._is_ours(handler) else None

    def _source(self, handler: Json) -> str:
        template = Path(__file__).with_name(f"{self.agent.name}_plugin.js").read_text("utf-8")
        return _HOOK.sub(lambda _: f"const HOOK = {json.dumps(handler)};", template)


class ListedPluginSettings(PluginSettings):
    """A plugin that the agent loads only if the config beside it lists it."""

    def __init__(self, agent: Agent, path: Path, is_managed: bool) -> None:
        super().__init__(agent, path, is_managed)
        # If there are both, the list in the file with comments is the one that counts.
        commented = path.with_name(f"{agent.name}.jsonc")
        self._config = TextFile(commented if commented.exists() else commented.with_suffix(".json"))
        self.files.append(self._config)
        self._document = read_object(self._config, comments=True)
        if not isinstance(self._listed(), list):
            raise SettingsError(f"{self._config.path}: plugin must be a list")

    def install(self, command: str, timing: Timing) -> None:
        super().install(command, timing)
        if "plugin" not in self._document.value:
            self._document.add((), [], "plugin")
        if self.path.as_uri() not in self._listed():
            self._document.add(("plugin",), self.path.as_uri())
        self._config.text = self._document.text

    def uninstall(self) -> bool:
        if self.path.as_uri() in self._listed():
            self._document.remove(("plugin", self._listed().index(self.path.as_uri())))
            if self._document.is_empty(("plugin",)):
                self._document.remove(("plugin",))
            self._config.text = remains(self._config, self._document)
        return super().uninstall() or self._config.is_changed

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        if self.path.as_uri() not in self._listed():
            yield f"{self._config.path} does not list the plugin"

    def _listed(self) -> list[object]:
        plugins: list[object] = self._document.value.get("plugin", [])
        return plugins
