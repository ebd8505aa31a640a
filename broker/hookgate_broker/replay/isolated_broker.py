"""A broker with a config's policy, and none of its sockets, files or credentials."""

import asyncio
import contextlib
import os
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import replace

import msgspec

from hookgate.typos import unknown
from hookgate_broker.broker import Broker
from hookgate_broker.config.model import Config, StoreTable
from hookgate_broker.errors import ConfigError
from hookgate_broker.journal.records import DecisionRecord
from hookgate_broker.store.location import IN_MEMORY


class RecordedClock:
    """The private store's time: when the latest recorded event arrived. A typed case adds none."""

    def __init__(self) -> None:
        self._now = time.time()

    def __call__(self) -> float:
        return self._now

    def move_to(self, record: DecisionRecord) -> None:
        self._now = record.time.timestamp() - record.microseconds / 1e6


def private_config(
    config: Config, enforce: Collection[str], without: Collection[str], listen: str | None
) -> Config:
    """Plugins in shadow mode change no decision, so they are left out unless enforced."""
    entries = config.plugins
    for name in (*enforce, *without):
        if name not in entries:
            raise ConfigError(unknown("plugin", name, entries))
    plugins = {
        name: msgspec.structs.replace(
            entry, mode="enforce", token_file=None, token_env=None, certificate=None
        )
        for name, entry in entries.items()
        if name not in without and (entry.mode == "enforce" or name in enforce)
    }
    services = [name for name, entry in plugins.items() if not entry.argv]
    if listen:
        listen = _spare_socket(config, listen)
    elif services:
        raise ConfigError(
            f"plugin {services[0]!r} is a separate service. Either add --listen unix:PATH and "
            f"start a copy of it with that HOOKGATE_ADDRESS, or add --without {services[0]}"
        )
    broker = msgspec.structs.replace(config.broker, listen=listen, http=None)
    return replace(
        config,
        broker=broker,
        tls=None,
        log=None,
        console=None,
        litellm=None,
        store=StoreTable(url=IN_MEMORY, expire_after=config.store.expire_after),
        hosts={},
        admins={},
        approvers={},
        plugins=plugins,
        as_written=config,
        wholly_enforced=frozenset(enforce),
    )


def _spare_socket(config: Config, listen: str) -> str:
    """On the real socket, hosts would take their decisions from the config under test."""
    given = config.listen(listen)
    real = {os.path.realpath(a.path) for a in (*config.listen(), *Config().listen()) if a.path}
    if len(given) > 1 or not given[0].path:
        raise ConfigError("--listen: give one Unix socket, as unix:PATH")
    if os.path.realpath(given[0].path) in real:
        raise ConfigError(f"--listen: {given[0]} is the real broker's address; choose another")
    return str(given[0])


@contextlib.asynccontextmanager
async def private_broker(config: Config, clock: RecordedClock) -> AsyncIterator[Broker]:
    """Yields once every plugin is connected. Raises ConfigError for one that does not come."""
    os.environ["OTEL_SDK_DISABLED"] = "true"  # These are not events that really happened.
    async with Broker(config, _clock=clock) as broker:
        await _ready(broker, config.broker.start_timeout)
        yield broker


async def _ready(broker: Broker, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        described = await broker.status()
        absent = [plugin for plugin in described.plugins if plugin.state != "up"]
        if not absent:
            return
        for plugin in absent:
            if plugin.state == "crash_loop":
                output = "".join(f"\n    {line}" for line in plugin.last_output)
                raise ConfigError(f"plugin {plugin.id!r} exits with {plugin.exit_code}:{output}")
        if time.monotonic() > deadline:
            raise ConfigError(
                f"these plugins have not connected to {broker.address} within {timeout:g} s "
                f"(broker.start_timeout): {', '.join(plugin.id for plugin in absent)}"
            )
        await asyncio.sleep(0.02)
