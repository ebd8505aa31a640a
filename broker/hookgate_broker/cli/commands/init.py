"""hookgate init"""

import os
import subprocess
from pathlib import Path

import click
from rich.console import Console

from hookgate_broker.cli.options import CONFIG_NAME, BadInput
from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.lifecycle.process import environment
from hookgate_broker.safe_text import printable

_CONFIG = """\
# Every plugin named here is required: while one is down, the events that it guards are blocked.

[log]
path = "decisions.jsonl"

[plugins.first]
script = "first_plugin.py"
hooks = ["before_tool_call"]
"""

_GUARDS = {
    "shell": ("Stops commands that cannot be undone", '["before_tool_call", "after_tool_call"]'),
    "secrets": (
        "Keeps credentials out of tool calls, tool results and messages",
        '["before_tool_call", "after_tool_call", "message_sending"]',
    ),
    "paths": (
        "Protects private keys, cloud credentials and hook settings",
        '["before_tool_call", "after_tool_call"]',
    ),
}
_SLOW = {"secrets": " (it compiles its rules once, which can take a minute)"}

_PLUGIN = '''\
"""A first plugin. Edit it, then run: hookgate plugin restart first"""

from hookgate import Plugin, block

plugin = Plugin("first")


# This stops one made-up command, so it can stay on until you write a rule of your own.
@plugin.guard("before_tool_call", tool_kinds=["shell"])
def stop_the_test_command(event):
    if event.command == "try-me":
        return block("your first plugin works")


if __name__ == "__main__":
    plugin.run()
'''

_NEXT = """
Start the broker:
    hookgate serve
Then, in another terminal:
    hookgate emit before_tool_call '{"toolName": "exec", "parameters": {"command": "try-me"}}'
    hookgate status"""


def _prepare(guard: str) -> str | None:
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
    purpose, hooks = _GUARDS[guard]
    lines = [f"[plugins.{guard}]", f'builtin = "{guard}"', f"hooks = {hooks}"]
    if problem:
        lines = [f"# {line}" for line in (f"OFF: {problem}", "Then uncomment this table.", *lines)]
    return "\n".join(["", f"# {purpose}.", *lines, ""])


@click.command()
def init() -> None:
    """Write hookgate.toml, with the ready-made guards on, and a first plugin."""
    files = {CONFIG_NAME: _CONFIG, "first_plugin.py": _PLUGIN}
    for name in filter(os.path.lexists, files):
        raise BadInput(f"{name} exists already; nothing was written")
    problems = {guard: _prepare(guard) for guard in _GUARDS}
    files[CONFIG_NAME] += "".join(_entry(guard, problems[guard]) for guard in _GUARDS)
    for name, text in files.items():
        try:
            Path(name).write_text(text, encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write {name}: {error.strerror}") from None
        click.echo(f"wrote {name}")
    click.echo()
    for guard, (purpose, _) in _GUARDS.items():
        click.echo(f"{guard:8} {'OFF' if problems[guard] else 'on '}  {purpose}")
        if problems[guard]:
            click.echo(f"{'':14}{problems[guard]}")
    if any(problems.values()):
        click.echo(
            "A guard that is OFF protects nothing. To turn it on, install what it needs,\n"
            f'then uncomment its table in {CONFIG_NAME}. pip install ".[guards]" installs all.'
        )
    click.echo(_NEXT)
