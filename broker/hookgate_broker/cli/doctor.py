"""hookgate doctor"""

import sys

import click

from hookgate_broker import variables
from hookgate_broker.agents.checks import Finding, examine
from hookgate_broker.agents.settings import LAYOUTS, Settings, SettingsError
from hookgate_broker.cli.options import BadInput, settings_option
from hookgate_broker.text import printable

_COLOURS = {"ok": "green", "fail": "red", "todo": "yellow"}


@click.command()
@click.argument("host", type=click.Choice(list(LAYOUTS)), required=False)
@settings_option
def doctor(host: str | None, path: str | None) -> None:
    """Check that coding agents are guarded: HOST, or each one that has the hook.

    It runs the installed command on a call to a tool named hookgate_doctor, and emits a harmless
    shell command; plugins will see both. The exit code is 1 if a check fails.
    """
    if path and not host:
        raise BadInput("name the host that --settings belongs to")
    variables.forget()  # The agent may be started from a shell that has none of them.
    levels = set()
    for name in [host] if host else LAYOUTS:
        try:
            settings = Settings(name, path)
            if not host and not any(map(settings.entries, settings.agent.events)):
                click.echo(f"{name}: not installed")
                continue
            click.echo(printable(f"{name}: {settings.path}"))
            findings = list(examine(settings))
        except SettingsError as error:
            click.echo(f"{name}:")
            findings = [Finding("fail", str(error))]
        for level, text in findings:
            click.echo(f"  {click.style(level.ljust(4), fg=_COLOURS[level])}  {printable(text)}")
            levels.add(level)
    if not levels:
        click.echo("no agent is guarded: run `hookgate install HOST`")
    sys.exit(0 if levels and "fail" not in levels else 1)
