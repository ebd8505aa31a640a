"""The `paths` guard: protects files by glob, from file tools and from shell commands."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from hookgate import Plugin, Verdict, ask
from hookgate.events import BeforeToolCall
from hookgate_guards.calls import absolute, expand, read_command
from hookgate_guards.commands.model import (
    FETCHED,
    SOME,
    UNKNOWN,
    Access,
    Budget,
    Kind,
    Unreadable,
    shown,
)
from hookgate_guards.commands.parser import shfmt
from hookgate_guards.entry import Entry
from hookgate_guards.globs import Candidate, Glob, compile_all
from hookgate_guards.settings import Table, Text, parse

CREDENTIALS = (
    "~/.ssh", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "~/.gnupg", "**/.aws/credentials",
    "~/.aws/credentials", "~/.aws/sso/cache", "~/.aws/cli/cache", "~/.config/gcloud", "~/.azure",
    "~/.kube/config", "~/.docker/config.json", "~/.config/gh/hosts.yml", "~/.oci", "~/.netrc",
    "~/.git-credentials", "~/.npmrc", "~/.pypirc", "~/.pgpass", "~/.vault-token",
    "~/.cargo/credentials*", "~/.terraform.d/credentials*", "~/.claude/.credentials.json",
    "~/.codex/auth.json", "~/.gemini/oauth_creds.json", "/etc/shadow", "/etc/ssh/ssh_host_*_key",
    "/etc/ssl/private",
)  # fmt: skip
PUBLIC = ("~/.ssh/*.pub", "~/.ssh/known_hosts*", "~/.ssh/config", "~/.ssh/authorized_keys")
LOGINS = "~/.ssh/authorized_keys*"
HOOK_SETTINGS = (
    "**/.claude/settings.json", "**/.claude/settings.local.json", "**/.codex/config.toml",
    "**/.codex/hooks.json", "**/.gemini/settings.json", "**/.cursor/hooks.json",
    "~/.claude/settings.json", "~/.codex/config.toml", "~/.codex/hooks.json",
    "~/.gemini/settings.json", "~/.openclaw/openclaw.json", "/etc/claude-code", "/etc/codex",
    "/etc/gemini-cli", "/Library/Application Support/ClaudeCode",
)  # fmt: skip
_MAX_PATH = 4096  # No system opens a longer one.


class Settings(Table, frozen=True):
    no_read: tuple[Text, ...] = ()
    no_write: tuple[Text, ...] = ()
    allow: tuple[Text, ...] = ()
    defaults: bool = True
    verdict: Literal["block", "ask"] = "block"


class Protection:
    def __init__(self, settings: Settings, entry: Entry) -> None:
        def globs(own: Iterable[str], defaults: Iterable[str] = ()) -> list[Glob]:
            return compile_all([*own, *(defaults if settings.defaults else ())], entry.directory)

        self._verdict = settings.verdict
        self._no_read = globs(settings.no_read)
        self._credentials, self._public = globs((), CREDENTIALS), globs((), PUBLIC)
        self._no_write = globs(settings.no_write, (*HOOK_SETTINGS, LOGINS, *_own_files(entry)))
        self._allowed = globs(settings.allow)

    def verdict(self, accesses: Iterable[Access]) -> Verdict | None:
        try:
            return self._first_objection(accesses, Budget())
        except Unreadable:
            return ask("This call names too many paths to check. Split it.")

    def _first_objection(self, accesses: Iterable[Access], budget: Budget) -> Verdict | None:
        holder = None
        for access in accesses:
            verb = "read" if access.kind == "read" else "changed"
            for path in _spellings(access):
                budget.spend(400 + len(path))
                # That a glob might match an exempt file does not exempt its other matches.
                if any(allowed.covers(Candidate(path, literal=True)) for allowed in self._allowed):
                    continue
                names = Candidate(path)
                # A directory that is moved or linked to a new name brings its contents.
                is_tree = access.tree or (
                    access.by in ("cp", "mv", "ln") and not os.path.lexists(path)
                )
                for protected in self._protecting(access, names):
                    if protected.covers(names):
                        return Verdict(
                            self._verdict,
                            f"{shown(path)} may not be {verb}: it is protected as "
                            f"{shown(protected.text)}. Ask the user to do this step.",
                        )
                    if is_tree and not holder and protected.lies_in(names):
                        holder = ask(
                            f"{shown(path)} holds {shown(protected.text)}, which may not be "
                            f"{verb}. Name only the files that you need."
                        )
        return holder

    def _protecting(self, access: Access, path: Candidate) -> list[Glob]:
        if access.kind != "read":
            return self._no_write
        is_exact = not path.is_glob or path.names[-1].endswith(".pub")
        if is_exact and any(public.covers(path) for public in self._public):
            return self._no_read
        return self._no_read + self._credentials


def _own_files(entry: Entry) -> Iterator[str]:
    """The config, its plugins' scripts, and the decision log that says what the agent did."""
    if entry.config:
        yield glob.escape(str(entry.config))
        scripts = (plugin.get("script") for plugin in entry.tables.get("plugins", {}).values())
        for path in filter(None, [entry.tables.get("log", {}).get("path"), *scripts]):
            yield glob.escape(absolute(path, entry.directory))


def _spellings(access: Access) -> Iterator[str]:
    """A path as written, then each file that it leads to through globs and symlinks."""
    path = re.sub(f"[{UNKNOWN}{FETCHED}]", "\ufffd", access.written.replace(f"/{SOME}", ""))
    path = "/" + path.partition("\0")[0].lstrip("/")
    yield os.path.normpath(path)
    if len(path) > _MAX_PATH:
        return
    # More wildcards than this could take a long walk through the disk.
    is_glob = 0 < sum(bool(re.search(r"[*?[]", name)) for name in path.split("/")) <= 2
    matches = glob.glob(path) if is_glob else []
    root, searches, name = access.written.partition(f"/{SOME}/")
    if searches and "/" not in name and "\0" not in access.written:
        # A search by name also reaches the hidden directories, which hold most that is protected.
        matches += glob.glob(f"{glob.escape(root)}/.*/{name}")
    for match in [path, *matches]:
        if match != path:
            yield os.path.normpath(match)
        if (real := os.path.realpath(match)) != match:
            yield real


def check(settings: dict[str, Any], entry: Entry) -> Protection:
    shfmt()
    entry.hooks(["before_tool_call"])
    return Protection(parse(settings, Settings), entry)


def build(entry: Entry) -> Plugin:
    plugin, protection = Plugin(entry.id, name="Paths"), check({}, entry)

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal protection
        protection = check(settings, entry)

    @plugin.guard("before_tool_call", tool_kinds=["shell", "file_read", "file_write"])
    def protect_paths(event: BeforeToolCall) -> Verdict | None:
        cwd = absolute(event.cwd or ".", entry.directory)
        if event.tool_kind != "shell":
            return protection.verdict(_file_accesses(event, cwd))
        reading = read_command(event, cwd)
        verdict = protection.verdict(reading.accesses)
        for rule, why in reading.concerns if verdict is None else ():
            if rule == "unreadable":
                return ask(f"The paths in this command cannot be checked: {why}.")
        return verdict

    return plugin


def _file_accesses(event: BeforeToolCall, cwd: str) -> Iterator[Access]:
    kind: Kind = "read" if event.tool_kind == "file_read" else "write"
    searches = bool(re.search("(?i)grep|search|many", event.tool_name))
    for path in event.paths or ["."] * searches:
        yield Access.to(expand(path.removeprefix("file://")), cwd, kind, event.tool_name, searches)
