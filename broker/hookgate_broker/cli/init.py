"""hookgate init"""

import os
import subprocess
from pathlib import Path

import click

from hookgate_broker import variables
from hookgate_broker.cli.options import CONFIG_NAME, BadInput
from hookgate_broker.config import PluginTable

_CONFIG = """\
# Every plugin named here is required: while one is down, the events that it guards are blocked.

[log]
path = "decisions.jsonl"

[plugins.first]
script = "first_plugin.py"
hooks = ["before_tool_call", "message_sending"]
"""

_GUARDS = {
    "shell": ("Stops commands that cannot be undone", '["before_tool_call"]'),
    "secrets": (
        "Keeps credentials out of tool calls, tool results and messages",
        '["before_tool_call", "after_tool_call", "message_sending"]',
    ),
    "paths": ("Protects private keys, cloud credentials and hook settings", '["before_tool_call"]'),
}
_INSTALL = 'run pip install ".[guards]" in a clone of hookgate'

_PLUGIN = '''\
"""A first plugin. Edit it, then run: hookgate plugin restart first"""

from hookgate import Plugin, block, cancel

plugin = Plugin("first")


@plugin.guard("before_tool_call", tool_kinds=["shell"])
def no_sudo(event):
    if event.command is None:
        return block("the command cannot be read")
    if event.command.startswith("sudo "):
        return block("sudo is not allowed here")


@plugin.on("before_tool_call", match=["web_search"])
def force_safe_search(event):
    event.parameters["safeSearch"] = True


@plugin.guard("message_sending")
def hold_back_drafts(event):
    if "DRAFT" in (event.message.text or ""):
        return cancel("drafts stay inside")


if __name__ == "__main__":
    plugin.run()
'''

_NEXT = """
Start the broker:
    hookgate serve
Then, in another terminal:
    hookgate emit before_tool_call '{"toolName": "exec", "parameters": {"command": "sudo ls"}}'
    hookgate status"""


def _can_run(guard: str) -> bool:
    argv = [*(PluginTable(builtin=guard).argv or ()), "--check"]
    env = variables.stripped()
    return subprocess.run(argv, input=b"{}", capture_output=True, env=env).returncode == 0


def _entry(guard: str, *, is_on: bool) -> str:
    purpose, hooks = _GUARDS[guard]
    lines = [f"[plugins.{guard}]", f'builtin = "{guard}"', f"hooks = {hooks}"]
    if not is_on:
        lines = [f"# {line}" for line in (f"OFF: {_INSTALL}, then uncomment this table.", *lines)]
    return "\n".join(["", f"# {purpose}.", *lines, ""])


@click.command()
def init() -> None:
    """Write hookgate.toml, with the ready-made guards on, and a first plugin."""
    files = {CONFIG_NAME: _CONFIG, "first_plugin.py": _PLUGIN}
    for name in filter(os.path.lexists, files):
        raise BadInput(f"{name} exists already; nothing was written")
    on = list(filter(_can_run, _GUARDS))
    files[CONFIG_NAME] += "".join(_entry(guard, is_on=guard in on) for guard in _GUARDS)
    for name, text in files.items():
        try:
            Path(name).write_text(text, encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write {name}: {error.strerror}") from None
        click.echo(f"wrote {name}")
    click.echo()
    for guard, (purpose, _) in _GUARDS.items():
        click.echo(f"{guard:8} {'on ' if guard in on else 'OFF'}  {purpose}")
    if len(on) < len(_GUARDS):
        click.echo(
            "A guard that is OFF protects nothing: its libraries are not installed.\n"
            f"To turn it on, {_INSTALL},\nthen uncomment its table in {CONFIG_NAME}."
        )
    click.echo(_NEXT)
