"""The `secrets` guard: credentials stay out of messages, tool results and tool calls."""

import functools
import threading
import time
from concurrent.futures import Future, wait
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
_CHECK_SECONDS = 30  # The broker gives a check 60.


class Settings(Table, frozen=True):
    tool_calls: Literal["block", "ask"] = "block"
    allow_tools: tuple[Text, ...] = ()
    ignore: tuple[Text, ...] = ()


@functools.cache
def _rules() -> Future[kingfisher_sdk.Rules]:
    """Compiling takes seconds, and is cached only once it ends, so no time limit may cut it off."""
    future = Future[kingfisher_sdk.Rules]()

    def load() -> None:
        try:
            future.set_result(kingfisher_sdk.Rules())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=load, daemon=True).start()
    return future


def check(table: dict[str, Any], entry: Entry, patience: float = _CHECK_SECONDS) -> Settings:
    entry.hooks(_HOOKS)
    settings = parse(table, Settings)
    # If the rules are late, a misspelt kind goes unreported, and ignores nothing.
    if settings.ignore and wait([_rules()], patience).done:
        kinds = {kind_of(rule["id"]) for rule in _rules().result().metadata()}
        for kind in set(settings.ignore) - kinds:
            raise SetupError(f"settings.ignore: {unknown('kind of secret', kind, kinds)}")
    return settings


def build(entry: Entry) -> Plugin:
    plugin, settings = Plugin(entry.id, name="Secrets"), Settings()
    # The broker kills a process that is still warming up at start_timeout.
    deadline = time.monotonic() + 0.8 * entry.tables.get("broker", {}).get("start_timeout", 30)

    @functools.lru_cache(maxsize=1)
    def scanner_for(ignore: tuple[str, ...]) -> Scanner:
        if not _rules().done():
            raise RuntimeError("the rules are still being compiled; try again shortly")
        return Scanner(_rules().result(), ignore)

    @plugin.on_settings
    def configure(table: dict[str, Any]) -> None:
        nonlocal settings
        wait([_rules()], deadline - time.monotonic())  # No call comes until this function returns.
        settings = check(table, entry, patience=0)

    def stop_credentials(event: BeforeToolCall) -> Verdict | None:
        if any(fnmatchcase(event.tool_name, glob) for glob in settings.allow_tools):
            return None
        if kinds := scanner_for(settings.ignore).kinds(event.parameters):
            return Verdict(
                settings.tool_calls,
                f"This call holds a credential ({', '.join(kinds)}). Leave the value out, and "
                "refer to an environment variable instead.",
            )
        return None

    def redact(event: Event) -> None:
        field = _REWRITABLE[event.hook]
        if field in event.payload:
            event.payload[field] = scanner_for(settings.ignore).redact(event.payload[field])

    def nothing_left(event: Event) -> Verdict | None:
        """Sees what a later rewrite put in, and `error`, which no plugin may rewrite."""
        for field in (_REWRITABLE[event.hook], "error"):
            if kinds := scanner_for(settings.ignore).kinds(event.payload.get(field)):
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
