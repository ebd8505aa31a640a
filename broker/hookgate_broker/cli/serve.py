"""hookgate serve and hookgate check"""

import asyncio
import contextlib
import logging
import os
import resource
import signal

import click

from hookgate import _process
from hookgate_broker import preflight
from hookgate_broker.broker import Broker
from hookgate_broker.cli import logs
from hookgate_broker.cli.options import CONFIG_NAME, BadInput, config_option
from hookgate_broker.config import Config, load
from hookgate_broker.errors import ConfigError

_log = logging.getLogger("hookgate")


@click.command()
@click.option(
    "--config", "config_path", metavar="FILE", help=f"Default: {CONFIG_NAME}, if it is here."
)
@click.option(
    "--listen", metavar="ADDRESS", help="unix:PATH or HOST:PORT, instead of the config's."
)
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="Of the broker's log."
)
def serve(config_path: str | None, listen: str | None, log_format: str) -> None:
    """Run the broker, and the plugins that the config starts.

    SIGTERM or Ctrl-C finishes the events in flight and stops. SIGHUP reloads the config.
    """
    with contextlib.suppress(ValueError):  # Each connection takes a descriptor.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most if most > 0 else 10_240, most))
    if config_path is None and os.path.lexists(CONFIG_NAME):
        config_path = CONFIG_NAME
    try:
        config = Config() if config_path is None else load(config_path)
        with logs.to_stderr(log_format):
            _process.run(_serve(config, [str(address) for address in config.listen(listen)]))
    except ConfigError as error:
        raise BadInput(error) from None


async def _serve(config: Config, listen: list[str]) -> None:
    loop, signals = asyncio.get_running_loop(), asyncio.Queue[signal.Signals]()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, signals.put_nowait, number)
    async with Broker(config, listen=listen) as broker:
        if config.path:
            _log.info("listening on %s, with %s", ", ".join(listen), config.path)
        else:
            _log.warning(
                "listening on %s with no config: for development only. Any local plugin may "
                "join, and none is required.",
                ", ".join(listen),
            )
        tasks = {asyncio.create_task(_announce(broker))}
        while await signals.get() == signal.SIGHUP:
            tasks.add(task := asyncio.create_task(_reload(broker)))
            task.add_done_callback(tasks.discard)
        for task in tasks:
            task.cancel()
        _log.info("stopping once the events in flight are decided; Ctrl-C stops at once")
        loop.add_signal_handler(signal.SIGINT, os._exit, 130)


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
def check(config_path: str) -> None:
    """Check a config, without starting anything."""
    try:
        config = load(config_path)
        warnings = preflight.check(config, config.listen())
    except ConfigError as error:
        raise BadInput(error) from None
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)
    click.echo(f"{config_path} is valid; plugins: {', '.join(config.plugins or ['none'])}")
