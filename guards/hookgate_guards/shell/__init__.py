"""The `shell` guard: stops commands that cannot be undone, and asks about risky ones."""

from typing import Any

from hookgate import Plugin, Verdict
from hookgate.events import BeforeToolCall
from hookgate_guards.calls import absolute, home, read_command
from hookgate_guards.commands.model import HERE
from hookgate_guards.commands.parser import shfmt
from hookgate_guards.entry import Entry
from hookgate_guards.settings import parse
from hookgate_guards.shell.judge import Judge, Settings


def check(settings: dict[str, Any], entry: Entry) -> Judge:
    shfmt()
    entry.hooks(["before_tool_call"])
    return Judge(parse(settings, Settings), home(), entry.directory)


def build(entry: Entry) -> Plugin:
    plugin, judge = Plugin(entry.id, name="Shell"), check({}, entry)

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal judge
        judge = check(settings, entry)

    @plugin.guard("before_tool_call", tool_kinds=["shell"])
    def judge_command(event: BeforeToolCall) -> Verdict | None:
        # A call may name a directory of its own, such as build/. The session's is the precious one.
        session = event.context.get("cwd")
        project = absolute(session, HERE) if isinstance(session, str) else None
        cwd = absolute(event.cwd or ".", HERE)
        return judge.verdict(read_command(event, cwd), project or cwd)

    return plugin
