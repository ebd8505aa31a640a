"""What one tool call reads that is private or untrusted, and where it sends something."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from hookgate.events import ToolEvent
from hookgate_guards._bash.globs import Candidate, Globs
from hookgate_guards._bash.model import Access, Reading, shown
from hookgate_guards._bash.tool_event import absolute, cwd_of, home, read_command
from hookgate_guards._net import destinations, hosts, naming
from hookgate_guards._net.model import UNKNOWN_HOST, Destination
from hookgate_guards.flow import defaults
from hookgate_guards.flow.screen import Screen
from hookgate_guards.flow.selection import Label, Role, Selection, Selector

LABELS: tuple[Label, ...] = ("private", "untrusted")
_SHOWS_NO_CONTENTS = re.compile(r"(?i)glob|ls|list_\w*|find\w*|file_search")
_SENT_FILES = ("attachment", "attachments", "file", "files", "filePath", "file_path", "path")
# A file that is given to one of these is used to connect, and is neither shown nor sent.
_KEY_OPTION = re.compile(r"-E|--?(?:[\w-]*(?:cert|certificate|key)|CAfile|env-file|netrc-file)")


class Sink(NamedTuple):
    """Somewhere that a call sends to."""

    description: str
    subject: str | None  # The host or the tool, for the name of a rule. None if it has no name.
    is_unknown: bool = False  # Whether it could be any host.


@dataclass
class Roles:
    """`sources` says in a few words, for each label, what the call reads."""

    sources: dict[Label, str] = field(default_factory=dict)
    sinks: list[Sink] = field(default_factory=list)
    only_loads: bool = False  # Whether the private data only goes into variables, by `source`.


class Classifier:
    """Finds the roles of calls, under one set of settings."""

    def __init__(
        self, own: dict[Role, Selector], ignore: Selector, directory: str, *, uses_defaults: bool
    ) -> None:
        self._uses_defaults = uses_defaults
        self._ignored = Selection(ignore, "ignore", directory)
        self._own = {role: Selection(selector, role, directory) for role, selector in own.items()}
        self._default = {
            role: Selection(selector if uses_defaults else Selector(), role, directory)
            for role, selector in defaults.SELECTORS.items()
        }
        self._not_private = Globs(defaults.NOT_PRIVATE, directory)
        self._screen = Screen([*self._own.values(), *self._default.values()])

    def roles(self, event: ToolEvent) -> Roles:
        roles = Roles()
        name = event.tool_name
        kind = event.tool_kind
        if self._ignored.has_tool(name):
            return roles
        self._add_tool(roles, name, kind)
        if kind == "shell":
            command = event.command
            is_unscreened = command is None or name.lower() == "powershell"
            if is_unscreened or self._screen.picks(command or "", event.cwd or ""):
                self._add_command(roles, read_command(event, cwd_of(event)))
        elif kind == "file_read":
            if not _SHOWS_NO_CONTENTS.fullmatch(name.rpartition("__")[2]):
                for path in event.paths:
                    self._add_path(roles, absolute(path, cwd_of(event)))
        elif kind != "file_write":
            found = destinations.of_tool(event)
            self._add_destinations(roles, found)
            for path in _sent_files(event) if roles.sinks else ():
                self._add_path(roles, absolute(path, cwd_of(event)))
        return roles

    def _add_tool(self, roles: Roles, name: str, kind: str) -> None:
        found = {role for role, selection in self._own.items() if selection.has_tool(name)}
        if self._uses_defaults and kind in ("mcp", "other"):
            found |= defaults.roles_of_tool(name)
        if self._uses_defaults and kind == "fetch" and "search" in name.lower():
            found.add("untrusted")
        for role in found:
            description = f"the tool {shown(name)}"
            if role == "outward":
                roles.sinks.append(Sink(description, _as_subject(name)))
            else:
                roles.sources[role] = description

    def _add_command(self, roles: Roles, reading: Reading) -> None:
        reads = [one for one in reading.accesses if one.kind == "read" and not _is_key(one)]
        for access in reads:
            if access.by not in ("source", "."):
                self._add_path(roles, access.path)
        ignored_programs = set()
        other_programs = set()
        for call in reading.calls:
            if self._ignored.has_command(call):
                ignored_programs.add(call.program)
                continue
            other_programs.add(call.program)
            for role, selection in (*self._own.items(), *self._default.items()):
                if not selection.has_command(call):
                    continue
                description = f"the command {shown(call.program)}"
                if role == "outward":
                    roles.sinks.append(Sink(description, None))
                else:
                    roles.sources.setdefault(role, description)
        roles.only_loads = "private" not in roles.sources
        for access in reads:
            if access.by in ("source", "."):
                self._add_path(roles, access.path)
        ignored_programs -= other_programs
        found = destinations.of_command(reading)
        self._add_destinations(roles, [d for d in found if d.program not in ignored_programs])
        if destinations.doubts(reading) and self._has_host("outward", UNKNOWN_HOST):
            roles.sinks.append(Sink(naming.listed([UNKNOWN_HOST]), None, is_unknown=True))

    def _add_path(self, roles: Roles, path: str) -> None:
        candidate = Candidate(path, lambda _: [home()])
        for label in LABELS:
            if label in roles.sources:
                continue
            is_default = self._default[label].paths.covering(candidate) is not None
            is_default = is_default and not self._not_private.covering(candidate)
            is_source = is_default or self._own[label].paths.covering(candidate)
            if is_source and not self._ignored.paths.covering(candidate):
                roles.sources[label] = shown(path)

    def _add_destinations(self, roles: Roles, found: list[Destination]) -> None:
        for one in found:
            # To download from a place that the user has set up is how work is done.
            if (one.is_configured and not one.sends) or self._ignored.has_host(one):
                continue
            description = naming.listed([one])
            if self._has_host("outward", one):
                roles.sinks.append(Sink(description, one.host, one.is_unknown))
            for label in LABELS:
                if not one.is_configured and self._has_host(label, one):
                    roles.sources.setdefault(label, description)

    def _has_host(self, role: Role, destination: Destination) -> bool:
        if self._own[role].has_host(destination):
            return True
        is_here = destination.host is not None and hosts.is_this_machine(destination.host)
        is_private = self._own["private"].has_host(destination)
        if is_here or (role == "untrusted" and is_private):
            return False
        return self._default[role].has_host(destination)


def _as_subject(tool: str) -> str:
    """A tool's name in the characters that a rule may have. No two names give the same."""
    return quote(tool, safe="", errors="surrogatepass").replace("~", "%7E").replace("%", "/")


def _is_key(access: Access) -> bool:
    args = access.call.args if access.call else ()
    name = access.path.rpartition("/")[2]
    uses = [
        bool(_KEY_OPTION.fullmatch(before) or _KEY_OPTION.fullmatch(arg.partition("=")[0]))
        for before, arg in zip(("", *args[:64]), args[:64], strict=False)
        if arg.endswith(name)
    ]
    return bool(uses) and all(uses) and len(args) <= 64


def _sent_files(event: ToolEvent) -> Iterator[str]:
    for key in _SENT_FILES:
        value = event.parameters.get(key)
        items = value if isinstance(value, list) else [value]
        yield from (item for item in items if isinstance(item, str) and len(item) < 4096)
