"""The `secrets` guard: credentials stay out of messages, tool results and tool calls."""

from fnmatch import fnmatchcase
from typing import Any, Literal

import kingfisher_sdk

from hookgate import Plugin, Verdict, block
from hookgate.events import BeforeToolCall, Event
from hookgate_guards.entry import Entry
from hookgate_guards.scanner import Scanner, kind_of
from hookgate_guards.settings import SetupError, Table, Text, parse, unknown

_REWRITABLE = {"after_tool_call": "result", "message_sending": "message"}
_HOOKS = ("before_tool_call", *_REWRITABLE)
# Redaction comes after other plugins' rewrites, and the guard that checks it after that.
_PRIORITY = -1000


class Settings(Table, frozen=True):
    tool_calls: Literal["block", "ask"] = "block"
    allow_tools: tuple[Text, ...] = ()
    ignore: tuple[Text, ...] = ()


def check(table: dict[str, Any], entry: Entry) -> Settings:
    entry.hooks(_HOOKS)
    settings = parse(table, Settings)
    if settings.ignore:  # Loading the rules takes a while.
        kinds = {kind_of(rule["id"]) for rule in kingfisher_sdk.Rules().metadata()}
        for kind in set(settings.ignore) - kinds:
            raise SetupError(f"settings.ignore: {unknown('kind of secret', kind, kinds)}")
    return settings


def build(entry: Entry) -> Plugin:
    plugin, rules = Plugin(entry.id, name="Secrets"), kingfisher_sdk.Rules()
    settings, scanner = Settings(), Scanner(rules)

    @plugin.on_settings
    def configure(table: dict[str, Any]) -> None:
        nonlocal settings, scanner
        settings = check(table, entry)
        scanner = Scanner(rules, settings.ignore)

    def stop_credentials(event: BeforeToolCall) -> Verdict | None:
        if any(fnmatchcase(event.tool_name, glob) for glob in settings.allow_tools):
            return None
        if kinds := scanner.kinds(event.parameters):
            return Verdict(
                settings.tool_calls,
                f"This call holds a credential ({', '.join(kinds)}). Leave the value out, and "
                "refer to an environment variable instead.",
            )
        return None

    def redact(event: Event) -> None:
        field = _REWRITABLE[event.hook]
        if field in event.payload:
            event.payload[field] = scanner.redact(event.payload[field])

    def nothing_left(event: Event) -> Verdict | None:
        """Sees what a later rewrite put in, and `error`, which no plugin may rewrite."""
        for field in (_REWRITABLE[event.hook], "error"):
            if kinds := scanner.kinds(event.payload.get(field)):
                return block(
                    f"The {field} was withheld: it holds a credential ({', '.join(kinds)}) that "
                    "could not be redacted."
                )
        return None

    for hook in entry.hooks(_HOOKS):
        if hook in _REWRITABLE:
            plugin.on(hook, priority=_PRIORITY)(redact)
            plugin.guard(hook, priority=_PRIORITY)(nothing_left)
        else:
            plugin.guard(hook)(stop_credentials)
    return plugin
