"""Runs plugin objects in a unit test: the real chain, with no process and no socket."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from hookgate._plugin.api import Plugin
from hookgate._plugin.runner import Runner
from hookgate._protocol import fast_json
from hookgate._protocol.decision import Decision
from hookgate._protocol.errors import Refused
from hookgate._protocol.request import Payload, prepare
from hookgate._transport.background_loop import wait_for
from hookgate.v1 import plugin_pb2
from hookgate_broker.config.credentials import Identity
from hookgate_broker.config.load import from_tables, load
from hookgate_broker.config.model import PluginTable
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import Refusal
from hookgate_broker.log_throttle import plugin_log


class Harness:
    """Emits events to the given plugins, and waits for their observers too.

    `config` is the path of a hookgate.toml, or its tables as a dict. Its hooks, tools and limits
    apply, and so do its entries for these plugins. Nothing in it is started, and other plugins
    that it names are not required.

    `warnings` collects what `hookgate status` would warn of. Each is also issued once as a Python
    warning, so that a test runner shows it.
    """

    def __init__(
        self, *plugins: Plugin, config: str | os.PathLike[str] | Mapping[str, Any] | None = None
    ) -> None:
        whole = load(config) if isinstance(config, str | os.PathLike) else from_tables(config or {})
        entries = {plugin.id: _in_process(whole.plugins.get(plugin.id)) for plugin in plugins}
        self.warnings: list[str] = []
        self._plugins = plugins
        self._config = replace(whole, plugins=entries)

    def emit(self, hook: str, payload: Payload) -> Decision:
        return wait_for(self.emit_async(hook, payload))

    async def emit_async(self, hook: str, payload: Payload) -> Decision:
        """The same as `emit`, with `async` handlers running on the caller's event loop."""
        data, _ = prepare(hook, payload, None, None)
        engine = Engine(self._config)
        runners: list[Runner] = []
        try:
            for plugin in self._plugins:
                runners.append(_attach(engine, plugin))
            await engine.registry.all_present()
            decision = await engine.dispatcher.decide("test", hook, data)
            for replica in list(engine.registry.attached):
                await replica.idle()  # Observers are called after the decision.
            self._collect_warnings(engine)
            return Decision(decision, data)
        finally:
            for runner in runners:
                runner.close()
            await engine.close()

    def _collect_warnings(self, engine: Engine) -> None:
        for pool in engine.registry.pools.values():
            for text in engine.registry.warnings(pool):
                warning = f"plugin {pool.id!r}: {text}"
                if warning not in self.warnings:
                    self.warnings.append(warning)
                    warnings.warn(warning, stacklevel=1)


def _in_process(entry: PluginTable | None) -> PluginTable:
    """A plugin's entry, without what would have the broker start a process for it."""
    return msgspec.structs.replace(
        entry or PluginTable(), script=None, command=None, builtin=None, replicas=1
    )


def _attach(engine: Engine, plugin: Plugin) -> Runner:
    try:
        pool, replica = engine.registry.join(plugin._registration(), Identity("plugin", plugin.id))
    except Refusal as refusal:
        raise Refused(f"the broker would refuse plugin {plugin.id!r}: {refusal}") from None
    # Done here as well, so that an error in on_settings reaches the test.
    plugin._configure(fast_json.decode(fast_json.encode(pool.entry.settings)))
    runner = Runner(plugin)
    log = plugin_log(plugin.id)

    async def to_plugin(frame: plugin_pb2.AttachResponse) -> None:
        runner.receive(frame)

    async def to_broker(frame: plugin_pb2.AttachRequest) -> None:
        await engine.plugin_streams.receive(pool, replica, frame, log)

    engine.spawn(replica.outbox.pump(to_plugin))
    engine.spawn(runner.outbox.pump(to_broker))
    return runner
