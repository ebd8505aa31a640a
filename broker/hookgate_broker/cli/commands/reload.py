"""hookgate reload"""

import click

from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin_client import call_admin
from hookgate_broker.cli.options import address_option


@click.command()
@address_option
def reload(address: str | None) -> None:
    """Apply the config file again, restarting the plugins whose entry or code has changed."""
    changes = call_admin(address, "Reload", admin_pb2.ReloadRequest()).changes
    unchanged = "no plugin's entry or code has changed"
    click.echo(f"reloaded: {', '.join(changes) or unchanged}")
