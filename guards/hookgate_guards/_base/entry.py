"""A guard's entry in the config. Subscriptions depend on it, and come before the settings do."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hookgate.events import HOOKS
from hookgate_guards._base.settings import SetupError


@dataclass(frozen=True)
class Entry:
    """`tables` are the parts of the config that the broker passes on to a built-in guard."""

    id: str
    config: Path | None = None
    tables: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_environment(cls, name: str) -> "Entry":
        path = os.environ.get("HOOKGATE_CONFIG")
        if path and "HOOKGATE_TABLES" not in os.environ:
            raise SetupError(f'start this guard with builtin = "{name}", not with a command')
        tables = json.loads(os.environ.get("HOOKGATE_TABLES", "{}"))
        return cls(os.environ.get("HOOKGATE_PLUGIN_ID", name), Path(path) if path else None, tables)

    @cached_property
    def directory(self) -> str:
        return str(self.config.parent if self.config else Path.cwd())

    @property
    def configured_tools(self) -> list[str]:
        """The names and globs to which the config gives a kind."""
        return list(self.tables.get("tools", ()))

    @property
    def custom_hooks(self) -> dict[str, list[str]]:
        """The hooks that the config declares, with their verdicts. They replace built-in ones."""
        return {name: table["verdicts"] for name, table in self.tables.get("hooks", {}).items()}

    @property
    def verdicts(self) -> dict[str, set[str]]:
        """The hooks on which a guard can stop an event, and how."""
        built_in = {name: spec.verdicts for name, spec in HOOKS.items()}
        stopping = {
            name: {"block", "ask"}.intersection(verdicts)
            for name, verdicts in (built_in | self.custom_hooks).items()
        }
        return {name: verdicts for name, verdicts in stopping.items() if verdicts}

    @property
    def listed_hooks(self) -> list[str]:
        """The entry's `hooks`. Empty if it has no such list."""
        return list(self._own.get("hooks") or ())

    @property
    def early_settings(self) -> Mapping[str, Any]:
        """The part of the guard's settings that its subscriptions depend on."""
        settings: Mapping[str, Any] = self._own.get("settings", {})
        return settings

    @property
    def _own(self) -> Mapping[str, Any]:
        own: Mapping[str, Any] = self.tables.get("plugins", {}).get(self.id, {})
        return own

    def hooks(self, useful: Iterable[str]) -> list[str]:
        """Those of the hooks that the entry lets the guard subscribe to."""
        listed = self.listed_hooks
        hooks = [hook for hook in useful if not listed or hook in listed]
        if hooks:
            return hooks
        raise SetupError(f"hooks: this guard works on {', '.join(useful)}")

    def require(self, hook: str, among: Iterable[str]) -> None:
        """For a guard that works on several hooks, and is of no use without this one."""
        if hook not in self.hooks(among):
            raise SetupError(f"hooks: this guard needs {hook}")
