"""Suggests the lines of config that make an exception to a ready-made rule.

The broker does not load the guards, so what a rule stopped is read from its latest reason.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from hookgate.v1 import history_pb2
from hookgate_broker.config.model import Config
from hookgate_broker.masking import MASK

Settings = dict[str, Any]

_SHELL_RULE = re.compile(r"(?!own-rule-)[a-z][a-z\d-]*")  # Not one that the user has written.
# One call that starts no other, with nothing to expand. As an entry of `allow`, it means itself.
_PLAIN_COMMAND = re.compile(r"(?:git|rm)(?!.*\.\.\.)(?: [\w@%+=:,./-]+)+")
# A path with a wildcard, an escape or a cut in it cannot be written as an exact glob.
_QUOTED_PATH = re.compile(r"'([^'\\*?\[\]{}…]+)' (?:may not be|holds) ")
_KINDS = re.compile(r"This call holds a credential \(([\w., /-]+)\)")


class _Stop(NamedTuple):
    """A rule's latest stop. Its texts are empty if the history no longer has it."""

    rule: str
    reason: str
    summary: str


class _Change(NamedTuple):
    """A key of a guard's settings, its whole new value, and what that allows."""

    key: str
    value: object
    effect: str


def suggest(figures: history_pb2.RuleFigures, config: Config) -> None:
    """Fills in `exception` and `exception_help`, if the rule has an exception."""
    entry = config.plugins.get(figures.plugin)
    if entry is None or entry.builtin not in _GUARDS:
        return
    reasons = [
        step.reason
        for step in figures.latest.trace
        if step.plugin == figures.plugin and step.rule == figures.rule
    ]
    stop = _Stop(figures.rule, reasons[-1] if reasons else "", figures.latest.summary)
    change = _GUARDS[entry.builtin](stop, entry.settings)
    if change is None or change.value == entry.settings.get(change.key):
        return
    figures.exception = _toml(figures.plugin, {**entry.settings, change.key: change.value})
    place = "Let these lines replace its settings in" if entry.settings else "Add these lines to"
    figures.exception_help = f"{change.effect} {place} the config, and run `hookgate reload`."


def _shell(stop: _Stop, settings: Settings) -> _Change | None:
    if not _SHELL_RULE.fullmatch(stop.rule):
        return None
    if _PLAIN_COMMAND.fullmatch(stop.summary):
        effect = "This allows the command of the latest stop, and no other."
        return _Change("allow", _extended(settings, "allow", [stop.summary]), effect)
    effect = f"This turns {stop.rule} off for every command."
    return _Change("verdicts", {**settings.get("verdicts", {}), stop.rule: "off"}, effect)


def _paths(stop: _Stop, settings: Settings) -> _Change | None:
    quoted = _QUOTED_PATH.match(stop.reason)
    if (
        quoted is None
        or MASK in quoted[1]
        or stop.rule not in ("protected-read", "protected-write")
    ):
        return None
    effect = f"This lets agents read and change {quoted[1]}, the path of the latest stop."
    return _Change("allow", _extended(settings, "allow", [quoted[1]]), effect)


def _secrets(stop: _Stop, settings: Settings) -> _Change | None:
    kinds = _KINDS.match(stop.reason)
    if kinds is None:
        return None
    effect = f"This stops the guard from looking for {kinds[1]}, in calls and in results."
    return _Change("ignore", _extended(settings, "ignore", kinds[1].split(", ")), effect)


def _extended(settings: Settings, key: str, more: list[str]) -> list[str]:
    return list(dict.fromkeys([*settings.get(key, ()), *more]))


def _toml(plugin_id: str, settings: Settings) -> str:
    import tomlkit  # Only a report needs it.

    lines = [f"[plugins.{tomlkit.key(plugin_id).as_string()}.settings]"]
    for key, value in settings.items():
        # Inside an array, tomlkit writes a table on one line.
        in_array = tomlkit.array()
        in_array.append(value)
        lines.append(f"{key} = {in_array.as_string()[1:-1]}")
    return "\n".join(lines) + "\n"


_GUARDS: dict[str | None, Callable[[_Stop, Settings], _Change | None]] = {
    "shell": _shell,
    "paths": _paths,
    "secrets": _secrets,
}
