"""The `shell` guard: stops commands that cannot be undone, and asks about risky ones."""

import hashlib
from typing import Any

from hookgate import Plugin, Verdict
from hookgate.events import AfterToolCall, BeforeToolCall, ToolEvent
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import parse
from hookgate_guards._bash.model import HERE, Reading
from hookgate_guards._bash.parser import shfmt
from hookgate_guards._bash.reader import read
from hookgate_guards._bash.tool_event import absolute, cwd_of, home, read_command
from hookgate_guards.shell import tool_writes, writes
from hookgate_guards.shell.authorship import Authorship
from hookgate_guards.shell.judge import Judge, Settings
from hookgate_guards.shell.memory import Memories, Memory, Sharing
from hookgate_guards.shell.work import Work

_LOOK_SECONDS = 4  # A look that takes longer is a failure, and never a verdict.


def check(settings: dict[str, Any], entry: Entry) -> Judge:
    shfmt()
    entry.hooks(["before_tool_call"])
    # A host on another machine needs a [hosts] table, for its credential.
    has_hosts = bool(entry.tables.get("has_hosts"))
    return Judge(parse(settings, Settings), home(), entry.directory, has_remote_hosts=has_hosts)


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Shell")
    judge = check({}, entry)
    memories = Memories(_sharing(entry))

    def memory_of(event: ToolEvent) -> Memory | None:
        """None if the files are not to be looked at, or cannot be tied to one conversation."""
        if event.conversation_id and event.cwd and judge.looks_at_files:
            return memories.of(event)
        return None

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal judge
        judge = check(settings, entry)

    @plugin.guard("before_tool_call", tool_kinds=["shell"])
    def judge_command(event: BeforeToolCall) -> Verdict | None:
        cwd, project = _directories(event)
        reading = read_command(event, cwd, sees_disk=judge.sees_disk)

        def read_after(text: str) -> Reading:
            return read(f"{text}{event.command}", cwd, home())

        memory = memory_of(event)
        if memory is None:
            return judge.verdict(reading, project, read_after=read_after)
        authorship = Authorship(memory)
        authorship.next_call_arrived()
        work = Work(authorship.recall, _LOOK_SECONDS)
        verdict = judge.verdict(reading, project, work, read_after)
        if verdict is None or verdict.kind == "ask":
            authorship.call_begins(_call_id(event), writes.of_command(reading))
        memory.save()
        return verdict

    @plugin.guard("before_tool_call", tool_kinds=["file_write"])
    def judge_write(event: BeforeToolCall) -> Verdict | None:
        memory = memory_of(event)
        if memory is None:
            return None
        cwd, project = _directories(event)
        paths = [absolute(path, cwd) for path in event.paths]
        authorship = Authorship(memory)
        authorship.next_call_arrived()
        foreseen = tool_writes.of_file_tool(event.tool_name, paths, event.parameters)
        authorship.call_begins(_call_id(event), foreseen)
        names = tool_writes.deleted_by_file_tool(event.tool_name, event.paths, event.parameters)
        deleted = [absolute(name, cwd) for name in names]
        work = Work(authorship.recall, _LOOK_SECONDS)
        verdict = judge.verdict_on_deletion(deleted, project, work)
        memory.save()
        return verdict

    def note_end(event: AfterToolCall) -> None:
        memory = memory_of(event)
        if memory is not None:
            Authorship(memory).call_ended(_call_id(event))
            memory.save()

    if "after_tool_call" in entry.hooks(["before_tool_call", "after_tool_call"]):
        plugin.guard("after_tool_call", tool_kinds=["shell", "file_write"])(note_end)
    return plugin


def _sharing(entry: Entry) -> Sharing:
    # Only a broker that starts the guard gives it tables, and lets it go on if the store fails.
    if not entry.tables:
        return Sharing.NO_STORE
    return Sharing.ALONE if entry.tables.get("is_alone") else Sharing.SHARED


def _directories(event: ToolEvent) -> tuple[str, str]:
    """The call's own, such as build/, and the session's, which is the precious one."""
    cwd = cwd_of(event)
    return cwd, absolute(event.project, HERE) if event.project else cwd


def _call_id(event: ToolEvent) -> str:
    """Pairs the end of a call with its start, even where the host gives calls no id."""
    call = event.tool_call_id or (event.command, *event.paths)
    return hashlib.blake2b(ascii(call).encode(), digest_size=6).hexdigest()
