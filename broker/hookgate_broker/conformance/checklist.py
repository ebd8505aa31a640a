"""What a check is, and how a module collects its own."""

from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

from hookgate_broker.conformance.fake_broker import FakeBroker

Level = Literal["must", "should"]
Script = Callable[[FakeBroker], Awaitable[None]]


class NotDeclared(Exception):
    """The plugin does not have the optional feature that a check is about."""


class Check(NamedTuple):
    """One rule of the protocol, and the script that tries a plugin against it."""

    name: str
    level: Level
    rule: str
    run: Script


class Checklist:
    """Checks by name, in the order that they run. A script's docstring is its rule."""

    def __init__(self) -> None:
        self.checks: dict[str, Check] = {}

    def must(self, script: Script) -> Script:
        return self._add("must", script)

    def should(self, script: Script) -> Script:
        return self._add("should", script)

    def _add(self, level: Level, script: Script) -> Script:
        name = script.__name__.replace("_", "-")
        self.checks[name] = Check(name, level, script.__doc__ or "", script)
        return script
