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
from hookgate_broker.cli.options import BadInput, config_option
from hookgate_broker.config import Config, NoConfig, find, load
from hookgate_broker.errors import ConfigError

_log = logging.getLogger("hookgate")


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

    SIGTERM or Ctrl-C finishes the events in flight and stops. SIGHUP reloads the config.
    """
    with contextlib.suppress(ValueError):  # Each connection takes a descriptor.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most if most > 0 else 10_240, most))
    if open_mode and config_path is not None:
        raise BadInput("give either --config or --open, not both")
    try:
        config = Config(open_registration=True) if open_mode else load(find(config_path))
        with logs.to_stderr(log_format):
            _process.run(_serve(config, [str(address) for address in config.listen(listen)]))
    except NoConfig as error:
        raise BadInput(
            f"{error}.\nTo try plugins out with no config, run `hookgate serve --open`."
        ) from None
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
                "listening on %s in open mode: for development only. No config is used, any "
                "local plugin may join, and none is required.",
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
def check(config_path: str | None) -> None:
    """Check a config, without starting anything."""
    try:
        config_path = find(config_path)
        config = load(config_path)
        warnings = preflight.check(config, config.listen())
    except ConfigError as error:
        raise BadInput(error) from None
    for warning in warnings:
        click.echo(f"warning: {warning}", err=True)
    click.echo(f"{config_path} is valid; plugins: {', '.join(config.plugins or ['none'])}")
