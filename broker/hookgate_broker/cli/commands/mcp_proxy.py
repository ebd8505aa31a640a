"""hookgate mcp-proxy"""

import asyncio
import os
import re
import signal
import subprocess
import sys
import traceback

import click

from hookgate import AsyncClient
from hookgate._protocol import environment
from hookgate._transport import process_tuning
from hookgate_broker.cli.options import BadInput, address_option
from hookgate_hosts.mcp.stdio import Pipe, Unwritable, log, relay


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- SERVER COMMAND...")
@click.option(
    "--name",
    default="server",
    show_default=True,
    metavar="NAME",
    help="Plugins see the server's tools as mcp__NAME__TOOL.",
)
@click.option(
    "--errors-only",
    is_flag=True,
    help="Check only failed calls' results, for a client whose hook checks all else.",
)
@address_option
def mcp_proxy(command: tuple[str, ...], name: str, errors_only: bool, address: str | None) -> None:
    """Run a stdio MCP server, with its tool calls and results checked by the broker."""
    if not re.fullmatch(r"[\w.-]+", name):
        raise BadInput('--name takes letters, digits, "_", "." and "-"')
    process_tuning.run(_run(command, name, errors_only, address))


async def _run(command: tuple[str, ...], name: str, errors_only: bool, address: str | None) -> None:
    # The server is what is being guarded: it gets none of the proxy's credentials.
    env = environment.stripped()
    try:
        gate = AsyncClient(address)
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
    except ValueError as error:
        raise BadInput(error) from None
    except OSError as error:
        raise BadInput(f"cannot start {command[0]}: {error.strerror}") from None
    assert server.stdin and server.stdout
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, server.send_signal, number)
    # Closing sys.stdout would leave its descriptor open, and the client would see no end.
    client = Pipe("client", sys.stdin.buffer, os.fdopen(sys.stdout.fileno(), "wb"))
    server_pipe = Pipe("server", server.stdout, server.stdin)
    code = 1
    try:
        code = await relay(gate, name, client, server_pipe, server.wait, errors_only=errors_only)
    except* Unwritable as errors:
        server.terminate()
        log(str(errors.exceptions[0]))
    except* Exception:
        server.terminate()
        traceback.print_exc()
    finally:
        # An ordinary exit would wait for the thread that reads stdin, which nothing can stop.
        os._exit(code if code >= 0 else 128 - code)
