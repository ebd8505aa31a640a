"""What the subcommands share: options, and the exit code for bad input."""

import click

from hookgate._protocol import fast_json
from hookgate_broker.safe_text import json_text, printable

CONFIG_NAME = "hookgate.toml"

address_option = click.option(
    "--address",
    metavar="ADDRESS",
    help="unix:PATH or HOST:PORT. Default: $HOOKGATE_ADDRESS, or the default socket.",
)
config_option = click.option(
    "--config",
    "config_path",
    metavar="FILE",
    help="Default: $HOOKGATE_CONFIG, or ./hookgate.toml, or ~/.hookgate/hookgate.toml.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
settings_option = click.option(
    "--settings", "path", metavar="FILE", help="Default: the host's settings for this user."
)


class BadInput(click.ClickException):
    """The user's mistake. It ends a command with a message and the exit code 2."""

    exit_code = 2

    def __init__(self, problem: object) -> None:
        super().__init__("\n".join(map(printable, str(problem).splitlines())))


def say(text: str) -> None:
    click.echo(printable(text))


def echo_json(value: object) -> None:
    click.echo(json_text(fast_json.encode(value).decode()).encode())
