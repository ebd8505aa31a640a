"""hookgate doctor"""

import contextlib
import importlib.metadata
import sys
from collections.abc import Iterable, Iterator, Mapping

import click

from hookgate import Credentials
from hookgate._protocol import environment
from hookgate.v1.admin_pb2 import StatusResponse
from hookgate_broker.cli.admin_client import fetch_status
from hookgate_broker.cli.options import BadInput, settings_option
from hookgate_broker.safe_text import printable
from hookgate_hosts import agents
from hookgate_hosts.background import starter
from hookgate_hosts.background.folder import RunFolder
from hookgate_hosts.install import hook_line
from hookgate_hosts.install.checks import Finding, examine
from hookgate_hosts.install.forms import open_settings
from hookgate_hosts.install.settings_file import SettingsError

_COLOURS = {"ok": "green", "fail": "red", "todo": "yellow"}


@click.command()
@click.argument("host", type=click.Choice(list(agents.with_hook_command())), required=False)
@settings_option
@click.option("--managed", "only_managed", is_flag=True, help="Check only the administrator's.")
def doctor(host: str | None, path: str | None, only_managed: bool) -> None:
    """Check that coding agents are guarded: HOST, or each one that has the hook.

    It runs the installed command on a call to a tool named hookgate_doctor, and emits a harmless
    shell command; plugins will see both. The exit code is 1 if a check fails.
    """
    if path and not host:
        raise BadInput("name the host that --settings belongs to")
    names = [host] if host else agents.with_hook_command()
    sys.exit(0 if report(names, path, bool(host), only_managed) else 1)


def report(
    names: Iterable[str],
    path: str | None = None,
    must_be_installed: bool = True,
    only_managed: bool = False,
) -> bool:
    """Prints the findings for each agent. Returns whether any was checked, and none failed."""
    try:
        admin = Credentials()  # The shell's own, which serve only to read the broker's status.
    except ValueError:
        admin = None
    environment.forget()  # The agent may be started from a shell that has none of them.
    levels = set()
    for name in names:
        scopes = [
            scope for scope in _scopes(name, path, only_managed) if _is_used(name, path, scope)
        ]
        if not scopes and not must_be_installed:
            click.echo(f"{name}: not installed")
            continue
        for is_managed in scopes or [only_managed]:
            for level, text in _examine_agent(name, path, is_managed, admin):
                mark = click.style(level.ljust(4), fg=_COLOURS[level])
                click.echo(f"  {mark}  {printable(text)}")
                levels.add(level)
    if not levels:
        click.echo("no agent is guarded: run `hookgate setup`")
    return bool(levels) and "fail" not in levels


def _scopes(name: str, path: str | None, only_managed: bool) -> list[bool]:
    """For each of an agent's settings that can be checked, whether it is the administrator's."""
    managed = [True] if agents.with_hook_command()[name].layout.managed else []
    if only_managed:
        return managed
    return [False] if path else [False, *managed]


def _is_used(name: str, path: str | None, is_managed: bool) -> bool:
    try:
        settings = open_settings(name, path, is_managed)
    except SettingsError:
        return True  # It may hold the hook, so its fault is reported.
    return settings.uninstall()  # It is not saved. This also finds an entry that is damaged.


def _examine_agent(
    name: str, path: str | None, is_managed: bool, admin: Credentials | None
) -> list[Finding]:
    """Prints the heading, since the trials take a moment."""
    try:
        settings = open_settings(name, path, is_managed)
    except SettingsError as error:
        click.echo(f"{name}:")
        return [Finding("fail", str(error))]
    click.echo(printable(f"{name}: {settings.path}"))
    findings = list(examine(settings))
    if all(finding.level != "fail" for finding in findings):
        for line in hook_line.installed(settings):
            findings += _examine_broker(hook_line.options_in(line), admin)
    return findings


def _read_status(address: str | None, admin: Credentials | None) -> StatusResponse | None:
    """Asks with no credentials first, since the shell's may be a host's or another broker's."""
    for credentials in (None, admin):
        with contextlib.suppress(click.ClickException):
            return fetch_status(address, credentials)
    return None


def _examine_broker(
    hook_options: Mapping[str, str], admin: Credentials | None
) -> Iterator[Finding]:
    """Finds what no trial event shows, such as a guard that the config names and that is off."""
    status = _read_status(hook_options.get("address"), admin)
    if status is None:
        yield Finding("todo", "as an admin, run `hookgate status` to see that every plugin is up")
        return
    yield from _examine_process(status, hook_options.get("config"))
    handlers = [handler for hook in status.hooks for handler in hook.handlers]
    enforced = {handler.plugin for handler in handlers if not handler.shadow}
    shadows = {handler.plugin for handler in handlers} - enforced
    for plugin in status.plugins:
        if plugin.state == "disabled":
            remedy = f"run `hookgate plugin enable {plugin.id}`, or take it out of the config"
            yield Finding("fail", f"plugin {plugin.id} is disabled, and guards nothing: {remedy}")
        elif plugin.id in shadows:
            yield Finding("todo", f"plugin {plugin.id} is in shadow mode, and stops nothing")
        elif plugin.state != "up":
            state = plugin.state.replace("crash_loop", "in a crash loop")
            yield Finding("fail", f"plugin {plugin.id} is {state}: see `hookgate status`")
        elif plugin.edited_files:
            yield Finding("todo", f"plugin {plugin.id} runs older code: run `hookgate reload`")
    for warning in status.warnings:
        yield Finding("todo", warning)


def _examine_process(status: StatusResponse, config: str | None) -> Iterator[Finding]:
    """Whether the broker is the one that the hook would start now."""
    if config:
        folder = RunFolder(config)
        state = folder.state()
        setup = folder.command("setup")
        if not folder.is_for(status.config):
            problem = f"the broker that answers does not use {folder.config}"
            yield Finding("fail", f"{problem}: stop it, and run {setup}")
            return
        if state.pid == status.pid and starter.is_outdated(state):
            yield Finding("fail", f"hookgate was upgraded or moved under the broker: run {setup}")
            return
    # An install from a clone keeps its version, but a broker of release 0.1.0 reports no pid.
    if status.version != importlib.metadata.version("hookgate") or not status.pid:
        problem = f"the broker runs another release of hookgate ({status.version})"
        yield Finding("todo", f"{problem}: stop it, and start it again")
