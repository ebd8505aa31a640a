"""hookgate plugin"""

import click

from hookgate._protocol import wire
from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin_client import call_admin
from hookgate_broker.cli.options import address_option

_ACTIONS = wire.numbers(admin_pb2.Action)
_DONE = {"restart": "restarted", "disable": "disabled", "enable": "enabled", "remove": "removed"}


@click.command()
@click.argument("action", type=click.Choice(list(_ACTIONS)))
@click.argument("plugin_id", metavar="ID")
@address_option
def plugin(action: str, plugin_id: str, address: str | None) -> None:
    """Restart, disable, enable or remove a plugin.

    A disabled plugin guards nothing until it is enabled or the broker restarts. A removed one
    is back at the next reload, if the config still names it.
    """
    request = admin_pb2.ChangePluginRequest(id=wire.text(plugin_id), action=_ACTIONS[action])
    call_admin(address, "ChangePlugin", request)
    click.echo(f"{_DONE[action]} {plugin_id}")
