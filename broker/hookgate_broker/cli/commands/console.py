"""hookgate console"""

import asyncio
import sys
import webbrowser

import click

from hookgate.v1 import history_pb2, history_pb2_grpc
from hookgate_broker.cli.admin_client import service_method
from hookgate_broker.cli.options import BadInput, address_option, say

_NO_LOGIN = """\
Nobody can log in yet. To choose a name and a passphrase, run:
    hookgate approver add NAME"""


@click.command()
@address_option
def console(address: str | None) -> None:
    """Open the web console of the running broker. In a script, only print its address."""
    response = asyncio.run(_fetch(address))
    if response.console_error:
        # Another program has the port, and must not be sent a passphrase.
        raise click.ClickException(f"the console is not running: {response.console_error}")
    if not response.console_url:
        config = response.status.config or "a hookgate.toml"
        raise BadInput(
            f"the console is off. Add the line [console] at the end of {config}, "
            "and restart the broker"
        )
    say(response.console_url)
    if not response.has_login:
        click.echo(_NO_LOGIN, err=True)
    elif sys.stdout.isatty():
        webbrowser.open(response.console_url)


async def _fetch(address: str | None) -> history_pb2.GetStatusResponse:
    async with service_method(address, history_pb2_grpc.HistoryServiceStub, "GetStatus") as method:
        response: history_pb2.GetStatusResponse = await method(
            history_pb2.GetStatusRequest(), timeout=10
        )
        return response
