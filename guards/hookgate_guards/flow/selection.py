"""The paths, commands, tools and hosts that have one role in the `flow` guard."""

from typing import Literal

from hookgate_guards._base.settings import Table, Text
from hookgate_guards._bash.globs import Globs, any_of
from hookgate_guards._bash.model import Call
from hookgate_guards._net.hosts import HostList
from hookgate_guards._net.model import Destination

Label = Literal["private", "untrusted"]
Role = Label | Literal["outward"]


class Selector(Table, frozen=True):
    """Globs of paths, of commands and of tools' names, and a list of hosts."""

    paths: tuple[Text, ...] = ()
    commands: tuple[Text, ...] = ()
    tools: tuple[Text, ...] = ()
    hosts: tuple[str, ...] = ()


class Selection:
    """A selector that is ready for use. `key` is its place in the settings."""

    def __init__(self, selector: Selector, key: str, directory: str) -> None:
        self.paths = Globs(selector.paths, directory)
        self.commands = [glob.lower() for glob in selector.commands]
        self._commands = any_of(self.commands)
        self._tools = any_of(glob.lower() for glob in selector.tools)
        self._hosts = HostList(selector.hosts, f"{key}.hosts")
        self._has_every_host = "*" in selector.hosts

    def has_command(self, call: Call) -> bool:
        if not self.commands:
            return False
        line = " ".join((call.program, *call.args))[:4096].lower()
        return bool(self._commands.match(line))

    def has_tool(self, name: str) -> bool:
        return bool(self._tools.match(name.lower()))

    def has_host(self, destination: Destination) -> bool:
        if destination.host is None:
            return self._has_every_host
        return self._hosts.covers(destination.host, destination.port)
