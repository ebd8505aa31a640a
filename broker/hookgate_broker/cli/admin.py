"""hookgate reload and hookgate plugin, and the way to the admin service."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import click
import grpc

from hookgate import Credentials, _channel, _wire
from hookgate._address import addresses
from hookgate.v1 import admin_pb2, admin_pb2_grpc
from hookgate_broker.cli.options import BadInput, address_option
from hookgate_broker.text import printable

_MISTAKES = grpc.StatusCode.NOT_FOUND, grpc.StatusCode.FAILED_PRECONDITION


@contextlib.asynccontextmanager
async def admin_method(address: str | None, name: str) -> AsyncIterator[Any]:
    """A method of the first broker's admin service. Its errors become the command's."""
    try:
        first, credentials = addresses(address)[0], Credentials()
        metadata = _channel.metadata(credentials)
        channel = _channel.open_channel((await _channel.resolve(first))[0], credentials)
    except (OSError, ValueError) as error:
        raise BadInput(error) from None
    try:
        async with channel:
            yield partial(
                getattr(admin_pb2_grpc.AdminServiceStub(channel), name), metadata=metadata
            )
    except grpc.aio.AioRpcError as error:
        problem = printable(_channel.explain(error))
        if error.code() in _MISTAKES:
            raise BadInput(error.details()) from None
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            problem = f"no broker answers at {first}: {problem}. Is `hookgate serve` running?"
        raise click.ClickException(problem) from None


def call_admin(address: str | None, name: str, request: object, timeout: float = 300) -> Any:
    async def call() -> Any:
        async with admin_method(address, name) as method:
            return await method(request, timeout=timeout)

    return asyncio.run(call())


def fetch_status(address: str | None) -> admin_pb2.StatusResponse:
    response: admin_pb2.StatusResponse = call_admin(
        address, "Status", admin_pb2.StatusRequest(), timeout=10
    )
    return response


@click.command()
@address_option
def reload(address: str | None) -> None:
    """Apply the config file again, restarting only the plugins that need it."""
    changes = call_admin(address, "Reload", admin_pb2.ReloadRequest()).changes
    unchanged = "no plugin's entry changed. For an edited script, run `hookgate plugin restart ID`."
    click.echo(f"reloaded: {', '.join(changes) or unchanged}")


_ACTIONS = _wire.numbers(admin_pb2.Action)


@click.command()
@click.argument("action", type=click.Choice(list(_ACTIONS)))
@click.argument("plugin_id", metavar="ID")
@address_option
def plugin(action: str, plugin_id: str, address: str | None) -> None:
    """Restart, disable, enable or remove a plugin.

    A disabled plugin guards nothing until it is enabled or the broker restarts. A removed one
    is back at the next reload, if the config still names it.
    """
    request = admin_pb2.ChangePluginRequest(id=_wire.text(plugin_id), action=_ACTIONS[action])
    call_admin(address, "ChangePlugin", request)
    click.echo(f"{action.removesuffix('e')}ed {plugin_id}")
