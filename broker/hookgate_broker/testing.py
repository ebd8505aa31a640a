"""Runs plugin objects in a unit test: the real chain, with no process and no socket."""

import os
import time
import warnings
import weakref
from collections.abc import Callable, Mapping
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
from hookgate_broker.state import labels
from hookgate_broker.state.expiry import Lifetime
from hookgate_broker.state.keys import Conversation
from hookgate_broker.store.sqlite import Sqlite
from hookgate_broker.store.store import Store

_CALLER = "test"


class Harness:
    """Emits events to the given plugins, and waits for their observers too.

    `config` is the path of a hookgate.toml, or its tables as a dict. Its hooks, tools and limits
    apply, and so do its entries for these plugins. Nothing in it is started, and other plugins
    that it names are not required.

    Labels, counters and state are kept in memory for as long as the harness lasts. `clock` gives
    the time in seconds, so a test can move past a counter's window without waiting.

    `warnings` collects what `hookgate status` would warn of. Each is also issued once as a Python
    warning, so that a test runner shows it.
    """

    def __init__(
        self,
        *plugins: Plugin,
        config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        clock: Callable[[], float] = time.time,
    ) -> None:
        whole = load(config) if isinstance(config, str | os.PathLike) else from_tables(config or {})
        entries = {plugin.id: _in_process(whole.plugins.get(plugin.id)) for plugin in plugins}
        self.warnings: list[str] = []
        self._plugins = plugins
        # With no config, as in open mode, there is no entry whose mistakes to warn of.
        self._config = replace(whole, plugins=entries, open_registration=config is None)
        self._store = Store(Sqlite(None), whole.store.timeout, clock)
        weakref.finalize(self, self._store.close)

    def emit(self, hook: str, payload: Payload, *, caller: str = _CALLER) -> Decision:
        return wait_for(self.emit_async(hook, payload, caller=caller))

    def labels(self, conversation_id: str = "", *, caller: str = _CALLER) -> frozenset[str]:
        """The labels that a conversation's next event would have."""
        key = Conversation(caller, conversation_id).key
        lifetime = Lifetime(self._store.clock(), self._config.store.expire_after)

        async def read() -> frozenset[str]:
            return await self._store.submit(lambda db: labels.read(db, key, lifetime), atomic=False)

        return wait_for(read())

    async def emit_async(self, hook: str, payload: Payload, *, caller: str = _CALLER) -> Decision:
        """The same as `emit`, with `async` handlers running on the caller's event loop."""
        data, _ = prepare(hook, payload, None, None)
        engine = Engine(self._config, self._store)
        runners: list[Runner] = []
        try:
            for plugin in self._plugins:
                runners.append(_attach(engine, plugin))
            await engine.registry.all_present()
            decision = await engine.dispatcher.decide(caller or _CALLER, hook, data)
            await engine.dispatcher.ledgers.idle()  # An observer may be waiting for its labels.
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
