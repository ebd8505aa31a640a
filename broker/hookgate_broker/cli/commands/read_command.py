"""hookgate read-command"""

import os
import sys

import click

from hookgate_broker.cli.options import BadInput


@click.command("read-command")
@click.argument("command", required=False)
@click.option("--cwd", metavar="DIR", help="Where COMMAND would run. Else paths stay relative.")
def read_command(command: str | None, cwd: str | None) -> None:
    """Print what a shell command would do, as JSON. It is not run.

    With no COMMAND, answer each line of the input, such as {"command": "ls", "cwd": "/app"}.
    """
    if command is None and cwd:
        raise BadInput('--cwd needs a COMMAND. In a line of the input, use the key "cwd"')
    arguments = [] if command is None else [command, os.path.abspath(cwd) if cwd else "."]
    # With -P, no file in the working directory can stand in for a module.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "hookgate_guards.commands", *arguments])
