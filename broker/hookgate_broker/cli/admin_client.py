"""The subcommands' way to the admin service."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import click
import grpc

from hookgate import Credentials
from hookgate._protocol.address import addresses
from hookgate._transport.channel import call_metadata, explain, open_channel, resolve
from hookgate.v1 import admin_pb2, admin_pb2_grpc
from hookgate_broker.cli.options import BadInput
from hookgate_broker.safe_text import printable

_MISTAKES = grpc.StatusCode.NOT_FOUND, grpc.StatusCode.FAILED_PRECONDITION


@contextlib.asynccontextmanager
async def admin_method(
    address: str | None, name: str, credentials: Credentials | None = None
) -> AsyncIterator[Any]:
    """A method of the first broker's admin service. Its errors become the command's."""
    try:
        first = addresses(address)[0]
        credentials = credentials or Credentials()
        metadata = call_metadata(credentials)
        channel = open_channel((await resolve(first))[0], credentials)
    except (OSError, ValueError) as error:
        raise BadInput(error) from None
    try:
        async with channel:
            yield partial(
                getattr(admin_pb2_grpc.AdminServiceStub(channel), name), metadata=metadata
            )
    except grpc.aio.AioRpcError as error:
        problem = printable(explain(error))
        if error.code() in _MISTAKES:
            raise BadInput(error.details()) from None
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            problem = (
                f"no broker answers at {first}: {problem}. Run `hookgate start` or `hookgate serve`"
            )
        raise click.ClickException(problem) from None


def call_admin(
    address: str | None,
    name: str,
    request: object,
    timeout: float = 300,
    credentials: Credentials | None = None,
) -> Any:
    async def call() -> Any:
        async with admin_method(address, name, credentials) as method:
            return await method(request, timeout=timeout)

    return asyncio.run(call())


def fetch_status(
    address: str | None, credentials: Credentials | None = None
) -> admin_pb2.StatusResponse:
    response: admin_pb2.StatusResponse = call_admin(
        address, "Status", admin_pb2.StatusRequest(), timeout=10, credentials=credentials
    )
    return response
