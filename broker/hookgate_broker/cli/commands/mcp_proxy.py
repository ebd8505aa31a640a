"""hookgate mcp-proxy"""

import asyncio
import dataclasses
import os
import re
import signal
import subprocess
import sys
import traceback
from typing import TYPE_CHECKING, Any

import click

from hookgate import AsyncClient
from hookgate._protocol import environment
from hookgate._protocol.address import Address
from hookgate._protocol.credentials import read_tokens, split_tokens
from hookgate._transport import process_tuning
from hookgate_broker.cli.options import BadInput, address_option
from hookgate_hosts.mcp import headers
from hookgate_hosts.mcp.session import Options
from hookgate_hosts.mcp.stdio import Pipe, Unwritable, log, relay, relay_to_remote

if TYPE_CHECKING:  # HTTP's libraries are slow to load, so they are imported where they are used.
    import ssl

    from hookgate_hosts.mcp.endpoint import Endpoint

_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_HTTP_TIMEOUT = 600.0
_SWEEP_SECONDS = 60.0
_A_DAY = 86_400
# Options that mean nothing without another.
_NEEDS = {
    "url": ("header", "token_file", "token_env", "token_from_client", "token_header"),
    "listen": ("clients", "token_from_client", "cert_file", "allow_host", "allow_origin"),
    "clients": ("listen",),
    "cert_file": ("key_file",),
    "key_file": ("cert_file",),
}


@dataclasses.dataclass(frozen=True)
class _Arguments:
    """The command line."""

    command: tuple[str, ...]
    name: str
    errors_only: bool
    wait: float | None
    timeout: float | None
    max_bytes: int
    url: str | None
    header: tuple[str, ...]
    token_file: str | None
    token_env: str | None
    token_from_client: bool
    token_header: str | None
    listen: str | None
    clients: str | None
    cert_file: str | None
    key_file: str | None
    allow_host: tuple[str, ...]
    allow_origin: tuple[str, ...]
    max_sessions: int
    address: str | None


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, metavar="[-- SERVER COMMAND...]")
@click.option(
    "--name",
    default="server",
    show_default=True,
    metavar="NAME",
    help="Plugins see the server's tools as mcp__NAME__TOOL.",
)
@click.option("--url", metavar="URL", help="A remote server, in place of a command.")
@click.option("--token-file", metavar="FILE", help="It holds the token for the remote server.")
@click.option("--token-env", metavar="VARIABLE", help="It holds the token for the remote server.")
@click.option(
    "--token-from-client",
    is_flag=True,
    help="Each client sends its own token for the server, as Hookgate-Server-Token.",
)
@click.option(
    "--token-header", metavar="NAME", help="Send the token in this header, not as a bearer token."
)
@click.option(
    "--header",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="One more header for the server. Not for secrets.",
)
@click.option("--listen", metavar="HOST:PORT", help="Serve many clients over HTTP, at /mcp.")
@click.option("--clients", metavar="FILE", help="The clients' bearer tokens, one on each line.")
@click.option("--cert-file", metavar="FILE", help="The listener's TLS certificate.")
@click.option("--key-file", metavar="FILE", help="That certificate's key.")
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="One more name by which clients reach the listener.",
)
@click.option(
    "--allow-origin", multiple=True, metavar="ORIGIN", help="An Origin header that is accepted."
)
@click.option(
    "--max-sessions",
    type=click.IntRange(1),
    default=32,
    show_default=True,
    metavar="N",
    help="For each client's token.",
)
@click.option(
    "--max-bytes",
    type=click.IntRange(1),
    default=16 << 20,
    show_default=True,
    metavar="N",
    help="The largest message, with --url or --listen.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, _A_DAY, min_open=True),
    metavar="SECONDS",
    help=f"Fail a request if the server is silent so long.  [with HTTP: {_HTTP_TIMEOUT:g}]",
)
@click.option(
    "--wait",
    type=click.FloatRange(0, _A_DAY),
    metavar="SECONDS",
    help="Put each ask to the broker's approvers, and wait so long for them.",
)
@click.option(
    "--errors-only",
    is_flag=True,
    help="Check only failed calls' results, for a client whose hook checks all else.",
)
@address_option
def mcp_proxy(**given: Any) -> None:
    """Stand between MCP clients and a server, and have the broker check what passes."""
    arguments = _Arguments(**given)
    if not re.fullmatch(r"[\w.-]+", arguments.name):
        raise BadInput('--name takes letters, digits, "_", "." and "-"')
    if bool(arguments.command) == bool(arguments.url):
        raise BadInput("give either a server's command, after --, or its --url")
    for needed, options in _NEEDS.items():
        for option in options:
            if given[option] and not given[needed]:
                raise BadInput(f"--{option} needs --{needed}".replace("_", "-"))
    if sum(map(bool, (arguments.token_file, arguments.token_env, arguments.token_from_client))) > 1:
        raise BadInput("give only one of --token-file, --token-env and --token-from-client")
    process_tuning.run(_serve_http(arguments) if arguments.listen else _serve_stdio(arguments))


def _options(arguments: _Arguments) -> Options:
    uses_http = arguments.url or arguments.listen
    timeout = arguments.timeout or (_HTTP_TIMEOUT if uses_http else None)
    gate = AsyncClient(arguments.address)
    return Options(gate, arguments.name, log, arguments.errors_only, timeout, arguments.wait)


def _endpoint(arguments: _Arguments) -> "Endpoint":
    """Raises OSError or ValueError."""
    from hookgate_hosts.mcp.endpoint import Credential, Endpoint

    def own_token() -> str:
        if arguments.token_file:
            return read_tokens(arguments.token_file)[0]
        # The error leaves out the variable's name, in case a token was written in its place.
        text = os.environ.get(arguments.token_env or "", "")
        return split_tokens(text, "the variable that --token-env names")[0]

    has_own_token = arguments.token_file or arguments.token_env
    if has_own_token:
        own_token()
    token_header = arguments.token_header or "Authorization"
    extra = {}
    for line in arguments.header:
        name, colon, value = line.partition(":")
        if not colon or not headers.NAME.fullmatch(name) or not value.isprintable():
            raise ValueError("--header takes 'NAME: VALUE'")
        if name.lower() in ("authorization", token_header.lower()):
            raise ValueError("--header is not for credentials: use --token-file or --token-env")
        extra[name] = value.strip()
    if not headers.NAME.fullmatch(token_header):
        raise ValueError("--token-header takes the name of a header, such as X-Api-Key")
    token = own_token if has_own_token else None
    credential = Credential(token_header, token, arguments.token_from_client)
    return Endpoint(arguments.url or "", credential, extra, arguments.max_bytes)


def _bad_input(error: OSError | ValueError) -> BadInput:
    if isinstance(error, OSError):
        return BadInput(f"cannot read {error.filename}: {error.strerror}")
    return BadInput(error)


def _stop_signal() -> asyncio.Event:
    stopped = asyncio.Event()
    for number in _SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    return stopped


async def _serve_stdio(arguments: _Arguments) -> None:
    try:
        options = _options(arguments)
        upstream = _endpoint(arguments) if arguments.url else _start(arguments.command)
    except (OSError, ValueError) as error:
        raise _bad_input(error) from None
    # Closing sys.stdout would leave its descriptor open, and the client would see no end.
    client = Pipe("client", sys.stdin.buffer, os.fdopen(sys.stdout.fileno(), "wb"))
    code = 1
    try:
        if isinstance(upstream, subprocess.Popen):
            code = await _relay_to_process(options, client, upstream)
        else:
            await relay_to_remote(options, client, upstream, _stop_signal())
            code = 0
    except* Unwritable as errors:
        log(str(errors.exceptions[0]))
    except* Exception:
        traceback.print_exc()
    finally:
        # An ordinary exit would wait for the thread that reads stdin, which nothing can stop.
        os._exit(code if code >= 0 else 128 - code)


def _start(command: tuple[str, ...]) -> subprocess.Popen[bytes]:
    # The server is what is being guarded: it gets none of the proxy's credentials.
    env = environment.stripped()
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
    except OSError as error:
        raise BadInput(f"cannot start {command[0]}: {error.strerror}") from None


async def _relay_to_process(options: Options, client: Pipe, server: subprocess.Popen[bytes]) -> int:
    assert server.stdin and server.stdout
    for number in _SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, server.send_signal, number)
    try:
        return await relay(
            options, client, Pipe("server", server.stdout, server.stdin), server.wait
        )
    finally:
        server.terminate()  # It does nothing if the server has exited.


async def _serve_http(arguments: _Arguments) -> None:
    from hookgate_broker.server import sockets
    from hookgate_broker.server.http.listener import serving
    from hookgate_hosts.mcp.access import Access
    from hookgate_hosts.mcp.clients import Sessions
    from hookgate_hosts.mcp.listener import PATH, Listener

    assert arguments.listen and arguments.clients
    try:
        address = Address(arguments.listen)
        tls = _tls(address, arguments)
        access = Access(address, arguments.clients, arguments.allow_host, arguments.allow_origin)
        options = _options(arguments)
        listening = sockets.bound(address)
        endpoint = _endpoint(arguments) if arguments.url else None
    except (OSError, ValueError) as error:
        raise _bad_input(error) from None
    max_bytes = arguments.max_bytes
    sessions = Sessions(options, endpoint or arguments.command, arguments.max_sessions, max_bytes)
    listener = Listener(access, sessions, max_bytes, takes_tokens=arguments.token_from_client)
    stopped = asyncio.create_task(_stop_signal().wait())
    async with options.gate, serving(listener.application(), listening, tls) as server:
        log(f"listening on {'https' if tls else 'http'}://{address}{PATH}")
        while not stopped.done():
            await asyncio.wait([stopped], timeout=_SWEEP_SECONDS)
            sessions.end_idle()
        server.close()
        await sessions.close()
    if endpoint:
        await endpoint.close()


def _tls(address: Address, arguments: _Arguments) -> "ssl.SSLContext | None":
    """Raises ValueError."""
    import ssl

    from hookgate._transport import pem

    if address.path:
        raise ValueError("--listen takes HOST:PORT")
    if not arguments.cert_file:
        if not address.local:
            raise ValueError(
                f"{address} is beyond loopback, so it needs --cert-file and --key-file"
            )
        return None
    pem.read(None, arguments.key_file, arguments.cert_file)
    pem.check(None, arguments.key_file, arguments.cert_file)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(arguments.cert_file, arguments.key_file)
    return context
