"""The `network` guard: holds fetch tools and shell commands to lists of hosts."""

from collections.abc import Iterator
from typing import Any, Literal

from hookgate import Plugin, Verdict, ask, block
from hookgate.events import BeforeToolCall
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, Table, parse
from hookgate_guards._base.verdicts import strictest
from hookgate_guards._bash.parser import shfmt
from hookgate_guards._bash.tool_event import cwd_of, read_command
from hookgate_guards._net import addresses, destinations, naming
from hookgate_guards._net.hosts import HostList
from hookgate_guards._net.model import Destination

Action = Literal["pass", "ask", "block"]


class Settings(Table, frozen=True):
    """The lists, and what happens to a destination that neither of them decides."""

    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    unlisted: Action | None = None  # By default it asks, unless `deny` is the only list.
    unknown: Action = "ask"
    configured: Action = "pass"


class Guard:
    """The guard's handler, under one set of settings."""

    def __init__(self, settings: Settings) -> None:
        if "*" in settings.deny:
            raise SetupError(
                'settings.deny: "*" would deny the allowed hosts too. Write unlisted = "block"'
            )
        self._settings = settings
        self._allowed = HostList(settings.allow or (), "allow")
        self._denied = HostList(settings.deny, "deny", wide=True)
        only_denies = settings.allow is None and bool(settings.deny)
        self._unlisted: Action = settings.unlisted or ("pass" if only_denies else "ask")

    def verdict(self, event: BeforeToolCall) -> Verdict | None:
        doubts = []
        if event.tool_kind == "shell":
            reading = read_command(event, cwd_of(event))
            found = destinations.of_command(reading)
            doubts = destinations.doubts(reading)
        else:
            found = destinations.of_tool(event)
        return strictest(self._verdicts(event, found, doubts)) if found or doubts else None

    def _verdicts(
        self, event: BeforeToolCall, found: list[Destination], doubts: list[str]
    ) -> Iterator[Verdict]:
        denied = []
        unlisted = []
        configured = []
        for one in found:
            if one.host is None and one.is_configured:
                configured.append(one)
            elif one.host is None:
                doubts.append(f"it does not spell out a host for {one.program[:40]!r}")
                domain = addresses.known_domain(one.address)
                if domain and self._denied.covers(domain, one.port):
                    denied.append(one._replace(host=domain))
            elif self._denied.covers(one.host, one.port):
                denied.append(one)
            elif not self._allowed.covers(one.host, one.port):
                unlisted.append(one)
        groups: list[tuple[Action, str, list[Destination], str]] = [
            ("block", "denied-host", denied, "which the network policy denies"),
            (self._unlisted, "unlisted-host", unlisted, "which is not on the allow list"),
            (self._settings.configured, "configured-host", configured, "which it does not name"),
        ]
        for action, rule, group, remark in groups:
            if group:
                reason = f"This call connects to {naming.listed(group)}, {remark}."
                yield from _stop(action, rule, reason, group, event)
        if doubts and self._settings.unknown != "pass":
            reason = f"Where this call connects to cannot be told: {doubts[0]}."
            stop = block if self._settings.unknown == "block" else ask
            yield stop(reason, rule=naming.UNKNOWN_RULE)


def _stop(
    action: Action, rule: str, reason: str, found: list[Destination], event: BeforeToolCall
) -> Iterator[Verdict]:
    if action == "block":
        yield block(reason, rule=rule)
    elif action == "ask":
        for name in naming.rules(rule, (one.host for one in found), event):
            yield ask(reason, rule=name)


def check(settings: dict[str, Any], entry: Entry) -> Guard:
    shfmt()
    entry.hooks(["before_tool_call"])
    return Guard(parse(settings, Settings))


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Network")
    guard = check({}, entry)

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal guard
        guard = check(settings, entry)

    @plugin.guard("before_tool_call", tool_kinds=["shell", "fetch", "mcp", "other"])
    def check_destinations(event: BeforeToolCall) -> Verdict | None:
        return guard.verdict(event)

    return plugin
