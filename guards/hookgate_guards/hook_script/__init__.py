"""The `hook_script` plugin: runs a hook that was written for Claude Code, for any host."""

import hashlib
import json
from typing import Any

from hookgate import Plugin, Verdict, ask, block
from hookgate.events import BeforeToolCall, Event
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError
from hookgate_guards.hook_script import inputs, process, replies
from hookgate_guards.hook_script.script import HOOKS, Script
from hookgate_guards.hook_script.tools import CannotTranslate

_MAX_REMEMBERED = 10_000


def check(settings: dict[str, Any], entry: Entry) -> Script:
    return Script(settings, entry)


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Claude Code hook")
    event_name = entry.early_settings.get("event")
    if event_name not in HOOKS:
        raise SetupError('start this plugin with builtin = "hook_script" and settings.event')
    script: Script
    judged: dict[bytes, None] = {}  # The latest calls that the script has had, oldest first.

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal script
        script = check(settings, entry)

    async def run_script(event: Event) -> Verdict | None:
        verdict = await _judge(script, event, may_rewrite=True)
        if isinstance(event, BeforeToolCall):
            judged[_digest(event)] = None
            if len(judged) > _MAX_REMEMBERED:
                del judged[next(iter(judged))]
        return verdict

    async def check_final_call(event: BeforeToolCall) -> Verdict | None:
        """A script that may rewrite has one turn. It must still see what a later plugin changes."""
        if _digest(event) in judged:
            return None
        return await _judge(script, event, may_rewrite=False)

    plugin.on(HOOKS[event_name], labels=False)(run_script)
    if event_name == "PreToolUse":
        plugin.guard("before_tool_call", labels=False)(check_final_call)
    return plugin


async def _judge(script: Script, event: Event, *, may_rewrite: bool) -> Verdict | None:
    """Runs the script once for each of the event's inputs. A block wins over any ask."""
    questions = []
    try:
        for given in inputs.of(event, script):
            finished = await process.run(script.launch(event), json.dumps(given.fields).encode())
            reply = replies.read(script.event, finished)
            for note in reply.notes:
                event.note(note)
            if reply.refusal is not None:
                return block(reply.refusal, rule="script")
            if reply.question is not None:
                questions.append(reply.question)
            if reply.replacement is not None and may_rewrite:
                given.replace(reply.replacement)
    except CannotTranslate as error:
        return block(str(error), rule="untranslatable")
    if not questions:
        return None
    # With a rule, a grant for this question would also cover the script's other questions.
    return ask("; ".join(dict.fromkeys(questions)), rule=None)


def _digest(event: BeforeToolCall) -> bytes:
    return hashlib.sha256(json.dumps([event.id, event.parameters]).encode()).digest()
