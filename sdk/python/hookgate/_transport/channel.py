"""Opens gRPC channels and streams to a broker."""

import asyncio
import atexit
import contextlib
import os
import re
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator
from typing import Any, NamedTuple
from urllib.parse import quote

import grpc

from hookgate._protocol.address import Address
from hookgate._protocol.credentials import Credentials
from hookgate._transport import grpc_setup, pem
from hookgate._transport.outbox import Outbox

_OPTIONS: list[tuple[str, Any]] = [
    ("grpc.max_receive_message_length", -1),  # The broker enforces the limit, on what it takes in.
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A pool shared with earlier channels would bring their reconnection backoff with it.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]

_PREAMBLE = re.compile(r"^failed to connect to all addresses.*(?:error|remote host|connect): ")

_links: dict[str, str] = {}  # See _without_commas.


class Target(NamedTuple):
    """One broker: the address as it was given, and the endpoint that it resolved to."""

    address: Address
    endpoint: str

    def __str__(self) -> str:
        given = str(self.address)
        resolved = self.endpoint.partition(":")[2]
        return given if self.address.path or given == resolved else f"{given} ({resolved})"


async def resolve(address: Address) -> list[Target]:
    """Every broker behind an address. Raises OSError if its name does not resolve."""
    if address.path:
        return [Target(address, f"unix:{quote(_without_commas(address.path))}")]
    records = await asyncio.get_running_loop().getaddrinfo(
        address.host, address.port, type=socket.SOCK_STREAM
    )
    hosts = sorted({str(record[4][0]) for record in records})
    # A broker with both kinds of record is still one broker.
    endpoints = [f"ipv4:{host}" for host in hosts if ":" not in host]
    endpoints = endpoints or [f"ipv6:[{host}]" for host in hosts]
    return [Target(address, f"{endpoint}:{address.port}") for endpoint in endpoints]


def _without_commas(path: str) -> str:
    """A name for a socket that gRPC can dial. It cuts a path at any comma, even an escaped one."""
    if "," not in path:
        return path
    link = _links.get(path)
    if link is None or not os.path.islink(link):
        directory = tempfile.mkdtemp(prefix="hookgate-", dir="/tmp")  # TMPDIR may have one too.
        atexit.register(shutil.rmtree, directory, ignore_errors=True)
        link = f"{directory}/gate.sock"
        os.symlink(path, link)
        _links[path] = link
    return link


def open_channel(
    target: Target, credentials: Credentials, *, reconnects: bool = False
) -> grpc.aio.Channel:
    """Opens a channel. It always uses TLS beyond this machine, and on loopback with a TLS file.

    One that `reconnects` is kept through a broker's restart, and so must not back off for long.
    """
    grpc_setup.start()
    address = target.address
    authority = "localhost" if address.path else str(address)
    options = [*_OPTIONS, ("grpc.default_authority", authority)]
    if reconnects:
        options += [
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 200),
        ]
    files = (credentials.ca_file, credentials.key_file, credentials.cert_file)
    if address.path or (address.local and not any(files)):
        return grpc.aio.insecure_channel(target.endpoint, options)
    tls = grpc.ssl_channel_credentials(*pem.read(*files))
    pem.check(*files)
    options.append(("grpc.ssl_target_name_override", address.host))
    return grpc.aio.secure_channel(target.endpoint, tls, options)


def call_metadata(credentials: Credentials) -> tuple[tuple[str, str], ...]:
    token = credentials.token()
    return (("authorization", f"Bearer {token}"),) if token else ()


@contextlib.asynccontextmanager
async def writing(outbox: Outbox[Any], stream: Any) -> AsyncIterator[None]:
    """Runs the stream's one writer, which half-closes it after the outbox is closed."""

    async def pump() -> None:
        # A failed write says little. The reader is about to get the stream's real status.
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            await outbox.pump(stream.write)
            await stream.done_writing()

    writer = asyncio.create_task(pump())
    try:
        yield
    finally:
        writer.cancel()


def explain(error: Exception) -> str:
    """A connection's failure, in a few words."""
    if isinstance(error, grpc.aio.AioRpcError):
        # Of gRPC's own long account of a failed connection, only the end says anything.
        return _PREAMBLE.sub("", error.details() or error.code().name)
    return str(error) or "no answer in time"
