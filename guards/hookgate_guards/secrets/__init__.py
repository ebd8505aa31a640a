"""The `secrets` guard: credentials stay out of messages, tools and a model's requests."""

import functools
import threading
import time
from concurrent.futures import Future, wait
from fnmatch import fnmatchcase
from typing import Any, Literal

import kingfisher_sdk

from hookgate import Plugin, Verdict, block
from hookgate.events import AfterToolCall, BeforeModelCall, BeforeToolCall, Event
from hookgate.typos import unknown
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, Table, Text, parse
from hookgate_guards._base.verdicts import strictest
from hookgate_guards._bash.tool_event import absolute
from hookgate_guards.secrets import files, marks, overwrites, uploads
from hookgate_guards.secrets.requests import Requests
from hookgate_guards.secrets.scanner import Scanner, all_kinds

_REWRITABLE = {"after_tool_call": "result", "message_sending": "message"}
_HOOKS = ("before_tool_call", *_REWRITABLE)
_MODEL_HOOK = "before_model_call"
# Redaction comes after other plugins' rewrites, and the guard that checks it after that.
_PRIORITY = -1000
_CHECK_SECONDS = 30  # The broker gives a check 60.
_QUOTED_ERROR = 3000  # Characters. The broker cuts a reason at 4,096.


class Settings(Table, frozen=True):
    """The guard's `settings` table."""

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


def prepare() -> None:
    """Compiles the rules into the user's cache, however long that takes."""
    _rules().result()


def check(table: dict[str, Any], entry: Entry, timeout: float = _CHECK_SECONDS) -> Settings:
    _hooks(entry)
    settings = parse(table, Settings)
    # Waiting also leaves the rules in the cache. If they are late, a misspelt kind goes
    # unreported, and ignores nothing.
    if wait([_rules()], timeout).done and settings.ignore:
        kinds = all_kinds(_rules().result())
        for kind in set(settings.ignore) - kinds:
            raise SetupError(f"settings.ignore: {unknown('kind of secret', kind, kinds)}")
    return settings


def _hooks(entry: Entry) -> list[str]:
    """A model's requests are large, so the guard asks for them only if its entry lists the hook."""
    is_listed = _MODEL_HOOK in entry.listed_hooks and _MODEL_HOOK not in entry.custom_hooks
    return entry.hooks((*_HOOKS, _MODEL_HOOK) if is_listed else _HOOKS)


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Secrets")
    settings = Settings()
    # The broker kills a process that is still warming up at start_timeout.
    deadline = time.monotonic() + 0.8 * entry.tables.get("broker", {}).get("start_timeout", 30)

    @functools.lru_cache(maxsize=1)
    def scanner_for(ignore: tuple[str, ...]) -> Scanner:
        if not _rules().done():
            raise RuntimeError("the rules are still being compiled; try again shortly")
        return Scanner(_rules().result(), ignore)

    @functools.lru_cache(maxsize=1)
    def requests_for(ignore: tuple[str, ...]) -> Requests:
        return Requests(scanner_for(ignore))

    @plugin.on_settings
    def configure(table: dict[str, Any]) -> None:
        nonlocal settings
        wait([_rules()], deadline - time.monotonic())  # No call comes until this function returns.
        settings = check(table, entry, timeout=0)

    def stop_credentials(event: BeforeToolCall) -> Verdict | None:
        scanner = scanner_for(settings.ignore)
        cwd = absolute(event.cwd or ".", entry.directory)
        overwrite = overwrites.verdict(event, cwd, scanner)
        is_allowed = any(fnmatchcase(event.tool_name, glob) for glob in settings.allow_tools)
        if is_allowed or (overwrite and overwrite.kind == "block"):
            return overwrite
        kinds = marks.kinds(scanner, event.parameters)
        in_call = None
        if kinds:
            in_call = Verdict(
                settings.tool_calls,
                f"This call holds a credential ({', '.join(kinds)}). Leave the value out, and "
                "refer to an environment variable instead.",
                rule="credential-in-call",
            )
            if in_call.kind == "block":
                return in_call
        return strictest([in_call, overwrite, uploads.verdict(event, cwd, scanner)])

    def redact(event: Event) -> None:
        field = _REWRITABLE[event.hook]
        if field in event.payload:
            scanner = scanner_for(settings.ignore)
            value = event.payload[field]
            event.payload[field] = marks.redact(scanner, value, with_note=_may_be_a_file(event))

    def nothing_left(event: Event) -> Verdict | None:
        """Sees what a later rewrite put in, and `error`, which no plugin may rewrite."""
        scanner = scanner_for(settings.ignore)
        field = _REWRITABLE[event.hook]
        kinds = marks.kinds(scanner, event.payload.get(field))
        if kinds:
            return _withheld(field, kinds)
        error = event.payload.get("error")
        redacted = marks.redact(scanner, error)
        if redacted != error:
            text = _shortened(str(redacted))
            reason = f"The tool failed. Its error, with credentials redacted:\n{text}"
            return block(reason, rule="credential-in-error")
        return None

    def redact_request(event: BeforeModelCall) -> None:
        event.payload["request"] = requests_for(settings.ignore).redact(event.payload["request"])

    def nothing_left_in_request(event: BeforeModelCall) -> Verdict | None:
        kinds = requests_for(settings.ignore).kinds(event.payload["request"])
        return _withheld("request", kinds) if kinds else None

    for hook in _hooks(entry):
        if hook == _MODEL_HOOK:
            plugin.on(hook, priority=_PRIORITY)(redact_request)
            plugin.guard(hook, priority=_PRIORITY)(nothing_left_in_request)
        elif hook in _REWRITABLE:
            plugin.on(hook, priority=_PRIORITY)(redact)
            plugin.guard(hook, priority=_PRIORITY)(nothing_left)
        else:
            plugin.guard(hook)(stop_credentials)
    return plugin


def _withheld(field: str, kinds: list[str]) -> Verdict:
    return block(
        f"The {field} was withheld: it holds a credential ({', '.join(kinds)}) that could not be "
        "redacted.",
        rule="credential-not-redacted",
    )


def _may_be_a_file(event: Event) -> bool:
    """Whether the agent could take this result for the contents of a file, and write it back."""
    if not isinstance(event, AfterToolCall):
        return False
    return bool(event.paths or event.command) or any(map(files.is_named_by, event.parameters))


def _shortened(error: str) -> str:
    """The cause of an error is at its start or at its end."""
    half = _QUOTED_ERROR // 2
    return error if len(error) <= _QUOTED_ERROR else f"{error[:half]}\n…\n{error[-half:]}"
