"""hookgate install and hookgate uninstall"""

import difflib
import importlib.metadata
import os

import click

from hookgate import Credentials
from hookgate._protocol.address import addresses
from hookgate_broker.cli.options import BadInput, address_option, settings_option
from hookgate_broker.safe_text import printable
from hookgate_hosts import agents
from hookgate_hosts.hook import main
from hookgate_hosts.install.settings_file import (
    PROGRAM,
    Settings,
    SettingsError,
    command_line,
)

_host_argument = click.argument("host", type=click.Choice(list(agents.with_hook_command())))
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")


@click.command()
@_host_argument
@address_option
@click.option("--token-file", metavar="FILE", help="Default: $HOOKGATE_TOKEN_FILE.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    default=int(main.TIMEOUT),
    show_default=True,
    metavar="SECONDS",
    help="How long the hook waits for a decision before it refuses.",
)
@settings_option
@_dry_run_option
def install(
    host: str,
    address: str | None,
    token_file: str | None,
    timeout: int,
    path: str | None,
    dry_run: bool,
) -> None:
    """Have a coding agent send its tool calls and prompts to the broker."""
    try:
        # All on the command line, since agents filter a hook's environment and projects add to it.
        options = {"address": ",".join(map(str, addresses(address))), "timeout": str(timeout)}
        credentials = Credentials(token_file=token_file)
        for name in main.CREDENTIAL_FILES:
            if file := getattr(credentials, name):
                options[name] = os.path.abspath(file)
                if not os.path.isfile(file):
                    raise ValueError(f"there is no file {file}")
        if credentials.token() and not credentials.token_file:
            raise ValueError("a token is not written into settings: give it with --token-file")
        settings = Settings(host, path)
        settings.install(command_line(_program(), host, options), timeout)
        changed = _save(settings, dry_run)
    except (OSError, ValueError, SettingsError) as error:
        raise BadInput(error) from None
    if not changed:
        _say(f"already installed in {settings.path}")
    elif not dry_run:
        _say(f"installed in {settings.path}; restart {settings.agent.title} to load it")
        if settings.layout.manual_step:
            _say(f"you must also {settings.layout.manual_step}")
        _say(f"calls are refused while no broker is at {options['address']}")
        _say("check the set-up with `hookgate doctor`")


@click.command()
@_host_argument
@settings_option
@_dry_run_option
def uninstall(host: str, path: str | None, dry_run: bool) -> None:
    """Take hookgate out of a coding agent's settings."""
    try:
        settings = Settings(host, path)
        if not settings.uninstall():
            _say(f"not installed in {settings.path}")
        elif _save(settings, dry_run) and not dry_run:
            _say(f"removed from {settings.path}")
    except SettingsError as error:
        raise BadInput(error) from None


def _program() -> str:
    """This installation's hook command, wherever pip put it. The agent's PATH may not have it."""
    for file in importlib.metadata.files("hookgate") or ():
        if file.name == PROGRAM:
            return os.path.abspath(file.locate())
    raise ValueError(f"{PROGRAM} is missing: install hookgate again")


def _save(settings: Settings, dry_run: bool) -> bool:
    old, new = settings.original, settings.document.text
    if dry_run:
        name = str(settings.path)
        for line in difflib.unified_diff(
            old.splitlines(), new.splitlines(), name, name, lineterm=""
        ):
            _say(line.expandtabs(4))
    elif new != old:
        settings.save()
    return new != old


def _say(text: str) -> None:
    click.echo(printable(text))
