"""hookgate init"""

import os
from pathlib import Path

import click

from hookgate_broker.cli import first_config
from hookgate_broker.cli.options import CONFIG_NAME, BadInput

_PLUGIN_TABLE = """
[plugins.first]
script = "first_plugin.py"
hooks = ["before_tool_call"]
"""

_PLUGIN = '''\
"""A first plugin. Edit it, then run: hookgate reload"""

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


@click.command()
def init() -> None:
    """Write hookgate.toml, with the ready-made guards on, and a first plugin."""
    files = {CONFIG_NAME: "", "first_plugin.py": _PLUGIN}
    for name in files:
        if os.path.lexists(name):
            raise BadInput(f"{name} exists already; nothing was written")
    problems = {guard: first_config.prepare(guard) for guard in first_config.GUARDS}
    files[CONFIG_NAME] = first_config.text(problems, _PLUGIN_TABLE)
    for name, text in files.items():
        try:
            Path(name).write_text(text, encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write {name}: {error.strerror}") from None
        click.echo(f"wrote {name}")
    click.echo()
    first_config.show_guards(problems, CONFIG_NAME)
    click.echo(_NEXT)
