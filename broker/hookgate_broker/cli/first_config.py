"""The config that `init` and `setup` write: a decision log, and the ready-made guards."""

import os
import subprocess
from collections.abc import Mapping

import click
from rich.console import Console

from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.lifecycle.process import environment
from hookgate_broker.safe_text import printable

_HEAD = """\
# While a plugin is down, the events that it guards are blocked, unless it is in shadow mode.

[log]
path = "decisions.jsonl"
summaries = true  # Each record has the call's command, paths or address, with credentials masked.

# Approvals and history in a browser. To open it, run: hookgate console
[console]
listen = "127.0.0.1:7440"
"""

GUARDS = {
    "shell": ("Stops commands that cannot be undone", '["before_tool_call", "after_tool_call"]'),
    "secrets": (
        "Keeps credentials out of tool calls, tool results, messages and requests to a model",
        '["before_tool_call", "after_tool_call", "message_sending", "before_model_call"]',
    ),
    "paths": (
        "Protects private keys, cloud credentials and hook settings",
        '["before_tool_call", "after_tool_call"]',
    ),
    "flow": (
        "Records sends that follow reads of private data and untrusted content (shadow mode)",
        '["before_tool_call"]',
    ),
}
_SHADOWS = ("flow",)
_SLOW = {"secrets": " (it compiles its rules once, which can take a minute)"}


def prepare(guard: str) -> str | None:
    """Does the slow work of a guard's first start. Returns why it cannot run, if it cannot."""
    table = PluginTable(builtin=guard)
    # As the broker will start it, so that it fills the same cache.
    env = environment(guard, table, Config())
    if "PYTHONPATH" in os.environ:  # The libraries may be found through it.
        env["PYTHONPATH"] = os.environ["PYTHONPATH"]
    argv = [*(table.argv or ()), "--prepare"]
    console = Console(stderr=True)
    progress = f"Preparing {guard}{_SLOW.get(guard, '')}..."
    if not console.is_terminal:
        click.echo(progress, err=True)
    with console.status(progress):
        result = subprocess.run(argv, input=b"{}", capture_output=True, env=env)
    if result.returncode == 0:
        return None
    lines = result.stderr.decode(errors="replace").splitlines()
    return printable(lines[-1]) if lines else f"it exited with {result.returncode}"


def _entry(guard: str, problem: str | None) -> str:
    purpose, hooks = GUARDS[guard]
    lines = [f"[plugins.{guard}]", f'builtin = "{guard}"', f"hooks = {hooks}"]
    if guard in _SHADOWS:
        lines.append('mode = "shadow"  # Remove this line, and it asks before such a send.')
    if problem:
        lines = [f"# {line}" for line in (f"OFF: {problem}", "Then uncomment this table.", *lines)]
    return "\n".join(["", f"# {purpose}.", *lines, ""])


def text(problems: Mapping[str, str | None], other_tables: str = "") -> str:
    """`problems` has the result of `prepare` for each guard."""
    return _HEAD + other_tables + "".join(_entry(guard, problems[guard]) for guard in GUARDS)


def show_guards(problems: Mapping[str, str | None], config_path: str) -> None:
    for guard, (purpose, _) in GUARDS.items():
        click.echo(f"{guard:8} {'OFF' if problems[guard] else 'on '}  {purpose}")
        if problems[guard]:
            click.echo(f"{'':14}{problems[guard]}")
    if any(problems.values()):
        click.echo(
            "A guard that is OFF protects nothing. To turn it on, install what it needs,\n"
            f"then uncomment its table in {printable(config_path)}. "
            'pip install ".[guards]" installs all.'
        )
