"""hookgate init"""

import os
from pathlib import Path

import click

from hookgate_broker.cli.options import CONFIG_NAME, BadInput

_CONFIG = """\
# Every plugin named here is required: while one is down, the events that it guards are blocked.

[log]
path = "decisions.jsonl"

[plugins.first]
script = "first_plugin.py"
hooks = ["before_tool_call", "message_sending"]
"""

_PLUGIN = '''\
"""A first plugin. Edit it, then run: hookgate plugin restart first"""

from hookgate import Plugin, block, cancel

plugin = Plugin("first")


@plugin.guard("before_tool_call", tool_kinds=["shell"])
def no_sudo(event):
    if "sudo" in (event.command or "").split():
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


@click.command()
def init() -> None:
    """Write hookgate.toml and a first plugin in this directory."""
    files = {CONFIG_NAME: _CONFIG, "first_plugin.py": _PLUGIN}
    for name in filter(os.path.lexists, files):
        raise BadInput(f"{name} exists already; nothing was written")
    for name, text in files.items():
        try:
            Path(name).write_text(text, encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot write {name}: {error.strerror}") from None
        click.echo(f"wrote {name}")
    click.echo(_NEXT)
