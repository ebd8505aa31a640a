"""The paths, commands, tools and hosts that have one role in the `flow` guard."""

from fnmatch import fnmatchcase
from typing import Literal

from hookgate_guards._base.settings import Table, Text
from hookgate_guards._bash.globs import Candidate, compile_all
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
        self.paths = compile_all(selector.paths, directory)
        self.commands = [glob.lower() for glob in selector.commands]
        self._tools = [glob.lower() for glob in selector.tools]
        self._hosts = HostList(selector.hosts, f"{key}.hosts")
        self._has_every_host = "*" in selector.hosts

    def has_path(self, path: Candidate) -> bool:
        return any(glob.covers(path) for glob in self.paths)

    def has_command(self, call: Call) -> bool:
        line = " ".join((call.program, *call.args))[:4096].lower()
        return any(fnmatchcase(line, glob) for glob in self.commands)

    def has_tool(self, name: str) -> bool:
        return any(fnmatchcase(name.lower(), glob) for glob in self._tools)

    def has_host(self, destination: Destination) -> bool:
        if destination.host is None:
            return self._has_every_host
        return self._hosts.covers(destination.host, destination.port)
