"""The `paths` guard: protects files by glob, from file tools, shell commands and searches."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from hookgate import Plugin, Verdict, ask, block
from hookgate.events import AfterToolCall, BeforeToolCall
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import parse
from hookgate_guards._base.verdicts import strictest
from hookgate_guards._bash.model import Access, Reading, Unreadable, shown
from hookgate_guards._bash.parser import shfmt
from hookgate_guards._bash.tool_event import absolute, read_command
from hookgate_guards.paths import disk, own_uses, results, searches, tools
from hookgate_guards.paths.protection import Protection, Settings
from hookgate_guards.paths.searches import Search

_HOOKS = ("before_tool_call", "after_tool_call")


class Guard:
    """The guard's handlers, under one set of settings."""

    def __init__(self, settings: Settings, entry: Entry) -> None:
        self._entry = entry
        self._protection = Protection(settings, entry)
        self._filters_results = "after_tool_call" in entry.hooks(_HOOKS)

    def before(self, event: BeforeToolCall) -> Verdict | None:
        cwd = absolute(event.cwd or ".", self._entry.directory)
        return strictest(self._objections(event, cwd))

    def _objections(self, event: BeforeToolCall, cwd: str) -> Iterator[Verdict]:
        try:
            if event.tool_kind == "shell":
                yield from self._command(event, cwd)
            else:
                yield from self._tool(event, cwd)
        except Unreadable:
            yield ask("This call names too many paths to check. Split it.", rule="unreadable")

    def after(self, event: AfterToolCall) -> Verdict | None:
        cwd = absolute(event.cwd or ".", self._entry.directory)
        found = [] if event.tool_kind == "shell" else searches.in_tool(event, cwd)
        if not found and not results.LABELS_ITS_LINES.search(event.command or ""):
            return None
        roots = [root for search in found for root in search.roots]
        lines = results.Filter(self._protection, cwd, roots)
        if lines.apply(event.error) != event.error:  # No plugin may rewrite an error.
            return block(
                "The output was withheld: it holds lines of a protected file.",
                rule="protected-output",
            )
        if "result" in event.payload:
            event.result = lines.apply(event.result)
        return None

    def _command(self, event: BeforeToolCall, cwd: str) -> Iterator[Verdict]:
        reading = read_command(event, cwd)
        if self._protection.settings.defaults:
            agent_files = self._protection.agent_files
            for access in reading.accesses:
                is_change = access.kind != "read"
                if is_change and agent_files.is_settings_by_variable(access, event.command or ""):
                    yield self._protection.refusal(
                        f"{shown(access.path)} may not be changed: it holds an agent's hook "
                        "settings. Ask the user to do this step.",
                        rule="protected-write",
                    )
        accesses = [*reading.accesses, *_read_from_git(reading)]
        if self._protection.settings.defaults:
            accesses += own_uses.of_store(reading, self._entry)
            accesses += own_uses.of_secrets(reading, self._entry)
        yield from self._files(accesses, searches.in_command(reading), cwd)
        for concern in reading.concerns:
            if concern.rule == "unreadable":
                yield ask(
                    f"The paths in this command cannot be checked: {concern.part}.",
                    rule="unreadable",
                )

    def _tool(self, event: BeforeToolCall, cwd: str) -> Iterator[Verdict]:
        if event.tool_kind in ("file_read", "file_write"):
            accesses = list(tools.of_file_tool(event, cwd))
        elif any(fnmatchcase(event.tool_name, glob) for glob in self._entry.configured_tools):
            return  # The operator has said that it is no file tool.
        else:
            accesses = list(tools.of_unknown_tool(event, cwd))
        found = searches.in_tool(event, cwd)
        if self._filters_results and event.tool_kind == "file_read":
            # Hosts' search tools leave out what git ignores. The result is filtered in any case.
            for search in found:
                search.files = "unignored" if search.labels_lines else "all"
        yield from self._files(accesses, found, cwd)

    def _files(self, accesses: list[Access], found: list[Search], cwd: str) -> Iterator[Verdict]:
        roots = {root for search in found for root in search.roots}
        searched = {root for root in roots if "*" in root or disk.can_list(root)}
        # A folder that is also packed or copied is not only searched.
        searched -= {access.path for access in accesses if access.by in searches.COPIERS}
        yield from self._protection.objections(accesses, cwd, searched)
        if not found:
            return
        look = disk.Look(self._protection, cwd, filters_results=self._filters_results)
        for search in found:
            path = look.exposed_file(search)
            if path:
                exclusion = search.exclusion.format(shown(os.path.basename(path))[1:-1])
                yield self._protection.refusal(
                    f"This search would show lines of {shown(path)}, which may not be read. "
                    f"Search again without that file: use {exclusion}",
                    rule="protected-search",
                )
                return


def _read_from_git(reading: Reading) -> Iterator[Access]:
    """The files in `git show REVISION:PATH`."""
    for call in reading.calls:
        if call.program == "git" and not {"show", "cat-file"}.isdisjoint(call.args):
            for arg in call.args:
                if ":" in arg and not arg.startswith("-"):
                    yield Access.to(arg.partition(":")[2], call.cwd, "read", "git")


def check(settings: dict[str, Any], entry: Entry) -> Guard:
    shfmt()
    entry.require("before_tool_call", among=_HOOKS)
    return Guard(parse(settings, Settings), entry)


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Paths")
    guard = check({}, entry)

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal guard
        guard = check(settings, entry)

    @plugin.guard("before_tool_call")
    def protect_paths(event: BeforeToolCall) -> Verdict | None:
        return guard.before(event)

    def filter_searches(event: AfterToolCall) -> Verdict | None:
        return guard.after(event)

    if "after_tool_call" in entry.hooks(_HOOKS):
        kinds = ["shell", "file_read", "mcp", "other"]
        plugin.on("after_tool_call", tool_kinds=kinds)(filter_searches)
    return plugin
