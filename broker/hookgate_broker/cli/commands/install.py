"""hookgate install and hookgate uninstall"""

import difflib
import os
import sys

import click

from hookgate import Credentials
from hookgate._protocol import environment
from hookgate._protocol.address import addresses
from hookgate.adapters.base.ruling import WAIT_SECONDS
from hookgate_broker.cli import background_control as control
from hookgate_broker.cli import setup_plan
from hookgate_broker.cli.options import BadInput, address_option, say, settings_option
from hookgate_broker.config.load import load
from hookgate_hosts import agents
from hookgate_hosts.background.folder import RunFolder, default_config
from hookgate_hosts.hook import standby
from hookgate_hosts.hook.options import CREDENTIAL_FILES, NO_STANDBY, TIMEOUT
from hookgate_hosts.install import hook_line, managed
from hookgate_hosts.install.forms import open_settings
from hookgate_hosts.install.settings_file import Settings, SettingsError

_HOSTS = click.Choice(list(agents.with_hook_command()))
_managed_option = click.option(
    "--managed",
    "is_managed",
    is_flag=True,
    help="Use the administrator's settings, which apply to every user.",
)
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")


@click.command()
@click.argument("host", type=_HOSTS)
@address_option
@click.option(
    "--config",
    "config_path",
    metavar="FILE",
    help="Have the hook start a broker with this config when none is running.",
)
@click.option("--token-file", metavar="FILE", help="Default: $HOOKGATE_TOKEN_FILE.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    default=int(TIMEOUT),
    show_default=True,
    metavar="SECONDS",
    help="How long the hook waits for a decision before it refuses.",
)
@click.option(
    "--wait",
    type=click.IntRange(0, 3600),
    default=WAIT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="How long a call waits for an approver. After that, the model is told to repeat it later.",
)
@click.option(
    "--ask",
    type=click.Choice(["approvers"]),
    help="Put each ask to the broker's approvers, even if the agent has a prompt of its own.",
)
@click.option(
    "--no-standby",
    is_flag=True,
    help="Have the hook leave no process behind. Each event then takes longer.",
)
@settings_option
@_managed_option
@_dry_run_option
def install(
    host: str,
    address: str | None,
    config_path: str | None,
    token_file: str | None,
    timeout: int,
    wait: int,
    ask: str | None,
    no_standby: bool,
    path: str | None,
    is_managed: bool,
    dry_run: bool,
) -> None:
    """Have a coding agent send its tool calls and prompts to the broker."""
    if address and config_path:
        raise BadInput("give either --address or --config, not both")
    if is_managed:
        if config_path:
            raise BadInput("with --managed, give the --address of a shared broker, or neither")
        environment.forget()  # The administrator's own broker and token are not for every user.
    try:
        # All on the command line, since agents filter a hook's environment and projects add to it.
        options = hook_line.usual_options(",".join(map(str, addresses(address))))
        options |= {"timeout": str(timeout), "wait": str(wait)}
        if no_standby:
            options["standby"] = NO_STANDBY
        if ask:
            options["ask"] = ask
        options |= _credential_options(token_file)
        settings = open_settings(host, path, is_managed)
        old = hook_line.installed_options(settings)
        if is_managed:
            del options["standby"]  # It is the user's process, which could answer anything.
            options |= managed.SHARED_BROKER if address else managed.OWN_BROKER
            if not path:  # A file that is written elsewhere may be meant for other machines.
                managed.check_open_to_all(options)
        elif config_path:
            options |= _on_demand_options(RunFolder(config_path), dry_run)
        elif "config" in old and old.get("address") == options["address"]:
            options["config"] = old["config"]
        hook_line.install(settings, options)
        changed = _save(settings, dry_run)
    except (OSError, ValueError, SettingsError) as error:
        raise BadInput(error) from None
    if not changed:
        say(f"already installed in {settings.path}")
    elif not dry_run:
        say(f"installed in {settings.path}; restart {settings.agent.title} to load it")
        if is_managed and not address:
            say("each user's calls are refused until that user has run `hookgate setup`")
        if settings.layout.manual_step and not is_managed:
            say(f"you must also {settings.layout.manual_step}")
        if "config" not in options:
            say(f"calls are refused while no broker is at {options['address']}")
        say("check the set-up with `hookgate doctor`")


def _credential_options(token_file: str | None) -> dict[str, str]:
    credentials = Credentials(token_file=token_file)
    options = {}
    for name in CREDENTIAL_FILES:
        if file := getattr(credentials, name):
            if not os.path.isfile(file):
                raise ValueError(f"there is no file {file}")
            options[name] = os.path.abspath(file)
    if credentials.token() and not credentials.token_file:
        raise ValueError("a token is not written into settings: give it with --token-file")
    return options


def _on_demand_options(folder: RunFolder, dry_run: bool) -> dict[str, str]:
    environment.forget()  # The broker will not have HOOKGATE_ADDRESS.
    address = control.hook_address(load(folder.config))
    if not dry_run:
        control.save_environment(folder)
    return {"address": str(address), "config": folder.config}


@click.command()
@click.argument("host", type=_HOSTS, required=False)
@click.option("--all", "everywhere", is_flag=True, help="Undo `hookgate setup`, for every agent.")
@settings_option
@_managed_option
@_dry_run_option
def uninstall(
    host: str | None, everywhere: bool, path: str | None, is_managed: bool, dry_run: bool
) -> None:
    """Take hookgate out of a coding agent's settings.

    With --all it also stops the background broker and any standby. The config and the logs stay.
    """
    if everywhere and not (host or path or is_managed):
        sys.exit(0 if _uninstall_all(dry_run) else 2)
    if everywhere or not host:
        raise BadInput("name one host, or give --all with no host, --settings or --managed")
    try:
        settings = open_settings(host, path, is_managed)
        if settings.uninstall():
            _save_removal(settings, dry_run)
        else:
            say(f"not installed in {settings.path}")
    except SettingsError as error:
        raise BadInput(error) from None


def _save_removal(settings: Settings, dry_run: bool) -> None:
    _save(settings, dry_run)
    for file in settings.files:
        if file.is_changed and not dry_run:
            say(f"removed from {file.path}")


def _uninstall_all(dry_run: bool) -> bool:
    """Returns whether every settings file could be handled. One that cannot stops no other."""
    configs = [*setup_plan.installed_configs(), default_config()]
    is_complete = True
    for name in agents.with_hook_command():
        try:
            settings = open_settings(name)
            # Also with no hooks file: a user may have deleted it, and left the MCP servers wrapped.
            if settings.uninstall():
                _save_removal(settings, dry_run)
        except SettingsError as error:
            BadInput(error).show()
            is_complete = False
    if dry_run:
        return is_complete
    standby.end_all(hook_line.standby_folder())
    for config in dict.fromkeys(configs):
        if control.stop_broker(RunFolder(config)):
            say("stopped the broker")
        if os.path.lexists(config):
            say(f"kept {config}, and its logs")
    say("restart any agent that is running: until then, it may go on using the hook")
    return is_complete


def _save(settings: Settings, dry_run: bool) -> bool:
    if not dry_run:
        settings.save()
        return settings.is_changed
    for file in settings.files:
        name = str(file.path)
        old = file.original.splitlines()
        for line in difflib.unified_diff(old, file.text.splitlines(), name, name, lineterm=""):
            say(line.expandtabs(4))
    return settings.is_changed
