"""hookgate approver"""

import os
import secrets
from pathlib import Path
from typing import Any

import click

from hookgate.v1 import admin_pb2
from hookgate_broker.cli import approver_entries
from hookgate_broker.cli.admin_client import NoBroker, call_admin, fetch_status
from hookgate_broker.cli.approver_client import has_terminal, login_name
from hookgate_broker.cli.options import BadInput, config_option, echo_json, json_option, say
from hookgate_broker.config.load import find, load
from hookgate_broker.config.model import NAME, NAME_RULE, ApproverTable, Config
from hookgate_broker.config.passphrases import hash_passphrase


@click.group()
def approver() -> None:
    """Manage who may answer approvals."""


@approver.command()
@click.argument("name")
@click.option(
    "--group", "groups", metavar="NAME", multiple=True, help="A group that asks can name."
)
@click.option(
    "--token-file",
    metavar="FILE",
    help="For a program: write a new token to this file, and ask for no passphrase.",
)
@config_option
def add(
    name: str, groups: tuple[str, ...], token_file: str | None, config_path: str | None
) -> None:
    """Add an approver to the config. Of a person's passphrase, only a hash is kept."""
    _add(load(find(config_path)), name, groups, token_file)


@approver.command()
@click.argument("name")
@config_option
def remove(name: str, config_path: str | None) -> None:
    """Take an approver out of the config."""
    config = load(find(config_path))
    if name not in config.approvers:
        raise BadInput(f"{config.path} has no approver {name!r}")
    approver_entries.remove(_path(config), name)
    say(f"Removed {name} from {config.path}.")
    _apply(config)


@approver.command("list")
@json_option
@config_option
def list_approvers(as_json: bool, config_path: str | None) -> None:
    """List the approvers in the config."""
    entries = load(find(config_path)).approvers
    if as_json:
        echo_json(
            [
                {"name": name, "credential": _credential(entry), "groups": list(entry.groups)}
                for name, entry in entries.items()
            ]
        )
        return
    for name, entry in entries.items():
        groups = f", in {', '.join(entry.groups)}" if entry.groups else ""
        say(f"{name}: has a {_credential(entry)}{groups}")
    if not entries:
        say("There is no approver. To add one, run `hookgate approver add NAME`.")


def offer(config: Config, may_ask: bool) -> None:
    """For `setup`, on a config that has no approver."""
    say("")
    say("When a guard asks about a call, an approver can answer from a terminal or the console.")
    say("Without one, an agent that has no prompt of its own refuses the call.")
    if not (may_ask and has_terminal() and click.confirm("Add an approver now?", default=True)):
        say("To add one, run `hookgate approver add NAME`.")
        return
    _add(config, click.prompt("Name", default=login_name(), value_proc=_checked_name), (), None)


def _add(config: Config, name: str, groups: tuple[str, ...], token_file: str | None) -> None:
    for word in name, *groups:
        _checked_name(word)
    if name in config.approvers:
        raise BadInput(
            f"{name} is an approver already. To change its credential, "
            f"first run `hookgate approver remove {name}`"
        )
    entry: dict[str, Any] = {"groups": list(groups)} if groups else {}
    if token_file:
        entry["token_file"] = _write_token(token_file)
    else:
        entry["passphrase_hash"] = _ask_for_passphrase(name)
    try:
        approver_entries.add(_path(config), name, entry)
    except BadInput:
        if token_file:
            os.unlink(entry["token_file"])
        raise
    say(f"Added {name} to {config.path}.")
    _apply(config)


def _checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise click.UsageError(f"{name!r} cannot be used: {NAME_RULE}")
    return name


def _ask_for_passphrase(name: str) -> str:
    """Returns its hash."""
    if not has_terminal():
        raise BadInput(
            "there is no terminal on which to ask for the passphrase. "
            "For a program, give --token-file"
        )
    while True:
        prompt = f"New passphrase for {name}"
        passphrase = click.prompt(prompt, hide_input=True, confirmation_prompt=True, err=True)
        try:
            return hash_passphrase(passphrase)
        except ValueError as error:
            click.echo(f"Error: {error}", err=True)


def _write_token(given: str) -> str:
    """Returns the file's full path, since the config may be in another folder."""
    path = os.path.abspath(os.path.expanduser(given))
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            print(secrets.token_hex(32), file=file)
    except OSError as error:
        raise BadInput(f"cannot create {path}: {error.strerror}") from None
    return path


def _apply(config: Config) -> None:
    """Has a running broker read the file again, if it is that broker's."""
    address = str(config.listen()[0])
    try:
        in_force = fetch_status(address).config
        if os.path.realpath(in_force) != os.path.realpath(_path(config)):
            say(f"The broker at {address} has another config, so it was left alone.")
            return
        call_admin(address, "Reload", admin_pb2.ReloadRequest())
    except NoBroker:
        say(f"No broker answers at {address}. The change takes effect when one starts.")
    except click.ClickException as error:
        raise click.ClickException(
            f"the running broker does not have the change yet: {error.message}\n"
            "Correct that, and run `hookgate reload`"
        ) from None
    else:
        say("The running broker has the change.")


def _credential(entry: ApproverTable) -> str:
    if entry.passphrase_hash:
        return "passphrase"
    return "token" if entry.token_file or entry.token_env else "certificate"


def _path(config: Config) -> Path:
    assert config.path
    return config.path
