"""hookgate mcp-proxy"""

import os
import re
import signal
import subprocess
import sys
import threading
import time

import click

from hookgate.adapters._gate import Gate
from hookgate.adapters.mcp.proxy import Outlet, Proxy
from hookgate_broker import variables
from hookgate_broker.cli.options import BadInput, address_option


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- SERVER COMMAND...")
@click.option(
    "--name",
    default="server",
    show_default=True,
    metavar="NAME",
    help="Plugins see the server's tools as mcp__NAME__TOOL.",
)
@address_option
def mcp_proxy(command: tuple[str, ...], name: str, address: str | None) -> None:
    """Run a stdio MCP server, with its tool calls and results checked by the broker."""
    if not re.fullmatch(r"[\w.-]+", name):
        raise BadInput('--name takes letters, digits, "_", "." and "-"')
    # The server is what is being guarded: it gets none of the proxy's credentials.
    env = variables.stripped()
    try:
        gate = Gate({"address": address})
        server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
    except ValueError as error:
        raise BadInput(error) from None
    except OSError as error:
        raise BadInput(f"cannot start {command[0]}: {error.strerror}") from None
    assert server.stdin and server.stdout
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: server.send_signal(received))
    # Not sys.stdin or sys.stdout, whose locks Python needs at exit and a thread may still hold.
    stdin, stdout = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    proxy = Proxy(gate, name, Outlet(stdout), Outlet(server.stdin))
    threading.Thread(target=proxy.read_client, args=[stdin], daemon=True).start()
    relay = threading.Thread(target=proxy.read_server, args=[server.stdout], daemon=True)
    relay.start()
    # A signal that arrives just before a blocking call is not handled until that call returns.
    while relay.is_alive():
        relay.join(0.25)
    while (code := server.poll()) is None:
        time.sleep(0.01)
    sys.exit(code if code >= 0 else 128 - code)
