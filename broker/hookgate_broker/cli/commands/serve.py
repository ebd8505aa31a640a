"""hookgate serve and hookgate check"""

import asyncio
import contextlib
import importlib
import logging
import os
import resource
import signal
import sys
from collections.abc import Callable, Sequence

import click

from hookgate._transport import process_tuning
from hookgate_broker import preflight
from hookgate_broker.broker import Broker
from hookgate_broker.cli import log_setup
from hookgate_broker.cli.options import BadInput, config_option
from hookgate_broker.cli.terminal import Terminal
from hookgate_broker.config.load import NoConfig, find, load
from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError

_log = logging.getLogger("hookgate")

_MACOS_OPEN_MAX = 10_240
_CA_FILE_VARIABLE = "SSL_CERT_FILE"


@click.command()
@config_option
@click.option(
    "--open",
    "open_mode",
    is_flag=True,
    help="For development: use no config, and let any local plugin join. None is required.",
)
@click.option(
    "--listen", metavar="ADDRESS", help="unix:PATH or HOST:PORT, instead of the config's."
)
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="Of the broker's log."
)
def serve(config_path: str | None, open_mode: bool, listen: str | None, log_format: str) -> None:
    """Run the broker, and the plugins that the config starts.

    On SIGTERM or Ctrl-C, or when its terminal closes, it finishes the events in flight and stops.
    `kill -HUP` reloads the config.
    """
    raise_file_limit()
    if open_mode and config_path is not None:
        raise BadInput("give either --config or --open, not both")
    try:
        config = Config(open_registration=True) if open_mode else load(find(config_path))
    except NoConfig as error:
        raise BadInput(
            f"{error}.\nTo try plugins out with no config, run `hookgate serve --open`."
        ) from None
    with log_setup.to_stderr(log_format):
        addresses = [str(address) for address in config.listen(listen)]
        broker = Broker(config, listen=addresses)
        load_http_server()
        exit_code = process_tuning.run(run(broker, config, addresses))
    sys.exit(exit_code)


def raise_file_limit() -> None:
    """Each connection takes a descriptor.

    The hard limit may be "unlimited", as on macOS, where the kernel still refuses so many.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in hard, _MACOS_OPEN_MAX:
        if wanted > soft:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return


def load_http_server() -> None:
    """Imports aiohttp, without the CA certificates that it would read for its HTTP client.

    The broker never uses that client, and reading them takes a sixth of its start. This changes
    the environment for a moment, so call it before the broker runs.
    """
    original = os.environ.get(_CA_FILE_VARIABLE)
    os.environ[_CA_FILE_VARIABLE] = os.devnull
    try:
        with process_tuning.loading():
            importlib.import_module("aiohttp.web")
    finally:
        if original is None:
            del os.environ[_CA_FILE_VARIABLE]
        else:
            os.environ[_CA_FILE_VARIABLE] = original


async def run(
    broker: Broker,
    config: Config,
    listen: Sequence[str],
    on_start: Callable[[], None] = lambda: None,
) -> int:
    """Runs the broker until it is told to stop or cannot be reached. Returns the exit code."""
    loop = asyncio.get_running_loop()
    terminal = Terminal()
    signals = asyncio.Queue[signal.Signals]()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, signals.put_nowait, number)
    async with broker:
        on_start()
        if config.path:
            _log.info("listening on %s, with %s", ", ".join(listen), config.path)
        else:
            _log.warning(
                "listening on %s in open mode: for development only. No config is used, any "
                "local plugin may join, and none is required.",
                ", ".join(listen),
            )
        told_to_stop = asyncio.create_task(_obey(signals, terminal, broker))
        unreachable = asyncio.create_task(broker.unreachable())
        background = [asyncio.create_task(_announce(broker)), asyncio.create_task(terminal.watch())]
        await asyncio.wait([told_to_stop, unreachable], return_when=asyncio.FIRST_COMPLETED)
        exit_code = 0 if told_to_stop.done() else 1
        for task in told_to_stop, unreachable, *background:
            task.cancel()
        _log.info("stopping once the events in flight are decided; Ctrl-C stops at once")
        loop.add_signal_handler(signal.SIGINT, os._exit, 130)
    return exit_code


async def _obey(signals: asyncio.Queue[signal.Signals], terminal: Terminal, broker: Broker) -> None:
    """Reloads at each SIGHUP from an operator, and returns at any other signal."""
    reloads: set[asyncio.Task[None]] = set()
    try:
        while await signals.get() == signal.SIGHUP:
            if await terminal.has_hung_up():
                _log.info("the terminal has closed")
                return
            # In a task of its own, so that a slow reload does not hold up a stop.
            reload = asyncio.create_task(_reload(broker))
            reloads.add(reload)
            reload.add_done_callback(reloads.discard)
    finally:
        for reload in reloads:
            reload.cancel()


async def _announce(broker: Broker) -> None:
    try:
        await broker.ready(timeout=10)
    except TimeoutError as error:
        _log.warning("%s", error)
        await broker.ready()
    _log.info("ready")


async def _reload(broker: Broker) -> None:
    with contextlib.suppress(ConfigError):  # The broker has logged it.
        await broker.reload("SIGHUP")


@click.command()
@config_option
def check(config_path: str | None) -> None:
    """Check a config, without starting anything."""
    config_path = find(config_path)
    config = load(config_path)
    for warning in preflight.check(config, config.listen()):
        click.echo(f"warning: {warning}", err=True)
    click.echo(f"{config_path} is valid; plugins: {', '.join(config.plugins or ['none'])}")
