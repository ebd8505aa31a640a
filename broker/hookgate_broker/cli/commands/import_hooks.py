"""hookgate import"""

from pathlib import Path

import click

from hookgate_broker.cli.options import BadInput, config_option, settings_option
from hookgate_broker.config import load
from hookgate_broker.config.model import Config
from hookgate_broker.safe_text import json_text, printable
from hookgate_hosts.agents import claude_code
from hookgate_hosts.install import forms
from hookgate_hosts.install.claude_import import Import
from hookgate_hosts.install.settings_file import SettingsError


@click.command("import")
@click.argument("agent", type=click.Choice(["claude-code"]))
@settings_option
@config_option
def import_hooks(agent: str, path: str | None, config_path: str | None) -> None:
    """Print config entries that run an agent's existing hooks on every host.

    It changes no file. Add the entries to your config, and remove those hooks from the settings.
    """
    user_settings = forms.user_path(claude_code.HOST)
    try:
        config = _config(config_path)
        settings = Path(path).absolute() if path else user_settings
        found = Import(settings, user_settings.parent, config.plugins)
    except SettingsError as error:
        raise BadInput(error) from None
    if found.entries:
        # JSON's escapes are TOML's too, so the text is safe to show and means the same.
        lines = found.toml().split("\n")
        click.echo(("\n" + "\n".join(map(json_text, lines))).encode(), nl=False)
    for line in _advice(found, config, settings):
        click.echo(printable(line), err=True)


def _config(config_path: str | None) -> Config:
    """The config that the entries will join, so that their names can be new ones."""
    try:
        return load.load(load.find(config_path))
    except load.NoConfig:
        return Config()


def _advice(found: Import, config: Config, settings: Path) -> list[str]:
    advice = [f"warning: {sentence}" for sentence in found.left_out]
    if not found.entries:
        return [*advice, f"{settings} has no hooks to import"]
    longest = max(entry.get("timeout", 0) for entry in found.entries.values())
    if longest > config.broker.event_timeout:
        advice.append(f"warning: a hook may take {longest:g} s: raise broker.event_timeout to that")
    if found.has_environment:
        advice.append(
            "warning: the file's env is not copied: give an entry the `env` that it needs"
        )
    return [
        *advice,
        f"A script with no timeout gets {config.broker.timeout:g} s. One that crashes or takes "
        'longer blocks the call, unless its entry has on_failure = "skip".',
        f"Once the entries are in your config, remove those hooks from {settings}.",
    ]
