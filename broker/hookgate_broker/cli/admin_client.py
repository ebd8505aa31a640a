"""The subcommands' way to the broker's services."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

import click
import grpc

from hookgate import Credentials
from hookgate._protocol.address import addresses
from hookgate._transport.channel import Target, call_metadata, explain, open_channel, resolve
from hookgate.v1 import admin_pb2, admin_pb2_grpc
from hookgate_broker.cli.options import BadInput
from hookgate_broker.errors import REFUSED
from hookgate_broker.safe_text import printable

_STORE_CALL_SECONDS = 30
_MISTAKES = (
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
)


class NotAllowed(click.ClickException):
    """The broker does not know the credential, or it is not good for this method."""


class Unavailable(click.ClickException):
    """This broker cannot serve the request now. Another one may."""


class NoBroker(Unavailable):
    """No broker answered."""


def admin_method(
    address: str | None, name: str, credentials: Credentials | None = None
) -> contextlib.AbstractAsyncContextManager[Any]:
    return service_method(address, admin_pb2_grpc.AdminServiceStub, name, credentials)


@contextlib.asynccontextmanager
async def service_method(
    address: str | None,
    stub: Callable[[grpc.aio.Channel], object],
    name: str,
    credentials: Credentials | None = None,
) -> AsyncIterator[Any]:
    """A method of one of the first broker's services."""
    try:
        targets = await resolve(addresses(address)[0])
    except (OSError, ValueError) as error:
        raise BadInput(error) from None
    async with _method_at(targets[0], stub, name, credentials) as method:
        yield method


async def call_any_broker(
    address: str | None,
    stub: Callable[[grpc.aio.Channel], object],
    name: str,
    request: object,
    login: str | None = None,
) -> Any:
    """Calls the first broker that answers. This suits what is in the store, which brokers share.

    `login` is an Authorization header to send in place of the credentials' token.
    """
    try:
        listed = addresses(address)
    except ValueError as error:
        raise BadInput(error) from None
    failures: list[click.ClickException] = []
    for one in listed:
        try:
            targets = await resolve(one)
        except OSError as error:
            failures.append(BadInput(error))
            continue
        for target in targets:
            try:
                async with _method_at(target, stub, name, login=login) as method:
                    return await method(request, timeout=_STORE_CALL_SECONDS)
            except Unavailable as error:
                failures.append(error)
    raise failures[0]


@contextlib.asynccontextmanager
async def _method_at(
    target: Target,
    stub: Callable[[grpc.aio.Channel], object],
    name: str,
    credentials: Credentials | None = None,
    login: str | None = None,
) -> AsyncIterator[Any]:
    """A method of one broker. Its errors become the command's."""
    try:
        credentials = credentials or Credentials()
        metadata = (("authorization", login),) if login else call_metadata(credentials)
        channel = open_channel(target, credentials)
    except (OSError, ValueError) as error:
        raise BadInput(error) from None
    try:
        async with channel:
            yield partial(getattr(stub(channel), name), metadata=metadata)
    except grpc.aio.AioRpcError as error:
        problem = printable(explain(error))
        if error.code() in _MISTAKES:
            raise BadInput(error.details()) from None
        if error.code() is grpc.StatusCode.UNAVAILABLE and REFUSED in error.trailing_metadata():
            raise Unavailable(problem) from None
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            raise NoBroker(
                f"no broker answers at {target.address}: {problem}. "
                "Run `hookgate start` or `hookgate serve`"
            ) from None
        if error.code() in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
            raise NotAllowed(problem) from None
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
