"""Finds out whether an agent's settings really guard it, by running what they hold."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from hookgate._protocol.address import addresses
from hookgate.adapters.base.ruling import BEFORE, STOP, UNCHECKED
from hookgate_hosts.agents.base import Agent
from hookgate_hosts.hook.asking import Link
from hookgate_hosts.hook.options import NO_STANDBY
from hookgate_hosts.install import fallback, hook_line, managed
from hookgate_hosts.install.settings_file import PROGRAM, Settings


class Finding(NamedTuple):
    """A "todo" is what only the user can do, or see."""

    level: Literal["ok", "fail", "todo"]
    text: str


def examine(settings: Settings) -> Iterator[Finding]:
    switches = settings.agent.switched_off(settings.path, settings.value)
    problems = [*_entry_problems(settings), *switches]
    if settings.is_managed:
        problems += managed.file_problems(settings)
    yield from (Finding("fail", problem) for problem in problems)
    if not problems:
        present = [name for name in settings.agent.events if settings.entries(name)]
        yield Finding("ok", f"hooks are set for {', '.join(present)}")
        if absent := [name for name in settings.agent.events if name not in present]:
            # Only events that fail open are left, so the agent is guarded all the same.
            yield Finding("todo", f"no plugin sees {', '.join(absent)}: {_remedy(settings)}")
    event = next(name for name, known in settings.agent.events.items() if known.hook == BEFORE)
    for command in hook_line.installed(settings):
        yield from _trials(settings, event, command)
        if not problems:
            yield from _age(settings, command)
    for gap in settings.agent.gaps(settings.path, settings.value):
        yield Finding("todo", gap)
    if settings.is_managed:
        yield from (Finding("todo", weakness) for weakness in managed.weaknesses(settings))
    elif settings.layout.manual_step:
        yield Finding("todo", f"if you have not yet, {settings.layout.manual_step}")


def _age(settings: Settings, command: str) -> Iterator[Finding]:
    """A line from an earlier release, or for another installation, may still get decisions."""
    options = hook_line.options_in(command)
    default_socket = str(addresses(None)[0])
    program = shlex.join(hook_line.program(settings.is_managed))
    if not (command.startswith(program) and command.endswith(fallback.refusal(settings.agent))):
        problem = "the hook is not as this installation writes it"
        yield Finding("todo", f"{problem}: {_remedy(settings)}")
    elif "wait" not in options:
        yield Finding("todo", "the hook has no time to wait for an approver: run `hookgate setup`")
    elif "config" not in options and options.get("address", default_socket) == default_socket:
        yield Finding("todo", "to have the broker start by itself, run `hookgate setup`")


def _remedy(settings: Settings) -> str:
    install = f"hookgate install {settings.agent.name}"
    if settings.is_managed:
        return f"run `{install} --managed`"
    return f"run `hookgate setup`, or `{install}`"


def _entry_problems(settings: Settings) -> Iterator[str]:
    again = _remedy(settings)
    for problem in settings.problems():
        yield f"{problem}: {again}"
    for event, kind in settings.agent.events.items():
        entries = settings.entries(event)
        if not entries and not kind.fails_open:
            yield f"{event} has no hook: {again}"
        for group, handler in entries:
            if group.get("matcher") not in (None, "", "*", ".*") or "if" in handler:
                yield f"the {event} hook is limited to some calls: {again}"
            if handler.get("async") or handler.get("type") != "command":
                yield f"the agent does not wait for the {event} hook: {again}"
            if kind.hook == STOP and _fails_closed(settings, handler):
                yield f"a failure of the {event} hook would keep the agent working: {again}"
            try:
                timing = hook_line.timing(hook_line.options_in(handler["command"]))
                units = settings.layout.timeout_units_per_second
                if handler.get("timeout", 60 * units) <= timing.longest(kind) * units:
                    yield f"the agent gives up on the {event} hook before it can refuse: {again}"
            except (TypeError, ValueError):
                yield f"the {event} hook's command or timeout cannot be read: {again}"


def _fails_closed(settings: Settings, handler: dict[str, Any]) -> bool:
    has_switch = any(handler.get(key) == on for key, on in settings.layout.fail_closed.items())
    return has_switch or not handler["command"].endswith(fallback.NO_OBJECTION)


def _coverage(command: str, shell_tool: str) -> Finding:
    """A broker that was started without its config answers well, and guards nothing."""
    call = {"toolName": shell_tool, "parameters": {"command": "echo hookgate_doctor"}}
    try:
        options = hook_line.options_in(command)
        deadline = time.monotonic() + hook_line.timing(options).timeout
        decision = Link(options).emit(BEFORE, json.dumps(call).encode(), deadline)
    except Exception as error:
        return Finding("fail", f"a shell command gets no decision: {error}")
    if decision["failure"]:
        return Finding("fail", f"a shell command cannot be checked: {decision['reason']}")
    steps = [step for step in decision["trace"] if not step.get("shadow")]
    for step in steps:
        if step.get("failure"):  # It was skipped, so the decision does not tell of it.
            return Finding("fail", f"shell commands skip {step['plugin']}: {step['failure']}")
    if plugins := {step["plugin"] for step in steps}:
        return Finding("ok", f"shell commands are checked by {', '.join(sorted(plugins))}")
    return Finding(
        "fail", "no plugin checks shell commands: is the broker running with its config?"
    )


def _trials(settings: Settings, event_name: str, command: str) -> Iterator[Finding]:
    agent = settings.agent
    event = agent.trial_call(event_name, os.getcwd())
    line, ending = hook_line.halves(command)
    # A plugin may ask about every call, and `doctor` must not wait for a person. Nor should it
    # leave a standby for a line that no agent runs. A line of release 0.1.0 has neither option.
    for option, off in (("--wait", "0"), ("--standby", NO_STANDBY)):
        if f" {option} " in line:
            line += f" {option} {off}"
    decided, refusal = _run(agent, f"{line} {ending}", event)
    if decided and not refusal.startswith((UNCHECKED, fallback.FAILED)):
        yield Finding("ok", "the installed command gets a decision from the broker")
        yield _coverage(command, agent.shell_tool)
    else:
        yield Finding("fail", f"the installed command gets no decision: {refusal}")
    with tempfile.TemporaryDirectory(dir="/tmp") as empty:
        nowhere = f"--address unix:{empty}/none --config {empty}/none.toml"
        broken = {
            "the broker is unreachable": f"{line} {nowhere} {ending}",
            f"{PROGRAM} cannot start": command.replace(PROGRAM, f"{PROGRAM}-missing"),
        }
        for trouble, changed in broken.items():
            replied, refusal = _run(agent, changed, event)
            if refusal if replied else refusal.startswith("exit code 2: "):
                yield Finding("ok", f"a call is refused when {trouble}")
            else:
                yield Finding("fail", f"a call would run when {trouble}")


def _run(agent: Agent, command: str, event: dict[str, Any]) -> tuple[bool, str]:
    """Whether the command replied, and its refusal or else how it failed."""
    try:
        done = subprocess.run(
            ["/bin/sh", "-c", command],
            input=json.dumps(event),
            capture_output=True,
            errors="replace",
            timeout=60,
        )
        if done.returncode:
            said = " ".join(done.stderr.split())
            return False, f"exit code {done.returncode}" + (f": {said}" if said else "")
        reply = json.loads(done.stdout)
    except (subprocess.TimeoutExpired, ValueError):
        return False, "it gave no reply that the agent could read"
    return True, agent.refusal_in(reply)
