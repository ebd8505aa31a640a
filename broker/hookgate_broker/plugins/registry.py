"""Which plugins there are. Every change here ends in a new snapshot."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hookgate._protocol import fast_json, wire
from hookgate.typos import unknown
from hookgate.v1 import plugin_pb2
from hookgate_broker.chain.handlers import Handler
from hookgate_broker.config.credentials import Identity
from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.errors import ConfigError, Refusal
from hookgate_broker.plugins import registration, subscriptions
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.plugins.replica import Replica
from hookgate_broker.plugins.snapshot import Chain, Snapshot
from hookgate_broker.safe_text import printable
from hookgate_hosts.tools.describe import Tools

_log = logging.getLogger("hookgate")


@dataclass
class _Staged:
    """A config that may yet be refused, and the processes that were started for it.

    They register under it, but get no calls until it is in force.
    """

    config: Config
    identities: set[Identity] = field(default_factory=set)
    pools: dict[str, Pool] = field(default_factory=dict)


class Registry:
    """The config in force, a pool for each of its plugins, and the replicas that are attached."""

    def __init__(self, config: Config) -> None:
        self.pools: dict[str, Pool] = {}
        self.on_change: list[Callable[[], None]] = []
        self.attached: dict[Replica, Pool] = {}
        self._staged: _Staged | None = None
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Puts a config in force, with the processes that were staged for it."""
        self.config = config
        self._tools = Tools(config.tools)
        before = self.pools
        staged = self._staged.pools if self._staged else {}
        known = staged | before
        self.pools = {name: known.get(name) or Pool(name) for name in config.plugins}
        for name, entry in config.plugins.items():
            self.pools[name].configure(entry, config.limits)
        for replica, pool in self.attached.items():
            if self._is_staged(replica.identity) and not (replica.warming or replica.draining):
                pool.add(replica)
        self.unstage()
        self._rebuild()
        for name, pool in before.items():
            pool.wake(present=name in self.snapshot.pools)

    def stage(self, config: Config) -> None:
        self._staged = _Staged(config)

    def expect_staged(self, identity: Identity) -> None:
        """Notes that a process is being started for the staged config."""
        assert self._staged
        self._staged.identities.add(identity)

    def unstage(self) -> None:
        self._staged = None

    def _is_staged(self, identity: Identity) -> bool:
        return self._staged is not None and identity in self._staged.identities

    def config_for(self, identity: Identity, plugin_id: str) -> tuple[PluginTable, Config]:
        """The entry and the config that a process is held to."""
        config = self._staged.config if self._staged and self._is_staged(identity) else self.config
        return config.plugins.get(plugin_id) or PluginTable(), config

    def check(self, config: Config) -> None:
        """Refuses a config under which a plugin that it leaves running could not register."""
        for name, entry in config.plugins.items():
            pool = self.pools.get(name)
            if pool and pool.serving and entry.restart_key == pool.entry.restart_key:
                try:
                    subscriptions.check(pool.serving[-1].register, entry, config)
                except Refusal as refusal:
                    raise ConfigError(f"plugin {name!r} would be refused: {refusal}") from None

    @property
    def absent(self) -> list[Pool]:
        return [pool for pool in self.pools.values() if not (pool.serving or pool.disabled)]

    async def until(self, condition: Callable[[], bool]) -> None:
        """Waits for a condition, which is looked at again after each `notify`."""
        changed = asyncio.Event()
        self.on_change.append(changed.set)
        try:
            while not condition():
                changed.clear()
                await changed.wait()
        finally:
            self.on_change.remove(changed.set)

    async def all_present(self) -> None:
        await self.until(lambda: not self.absent)

    def pool(self, plugin_id: str) -> Pool:
        if plugin_id not in self.pools:
            raise Refusal("NOT_FOUND", unknown("plugin", plugin_id, self.pools))
        return self.pools[plugin_id]

    def warnings(self, pool: Pool) -> list[str]:
        """The likely mistakes in a plugin, as it runs now and under the config in force."""
        found = []
        for replica in pool.serving:
            found += subscriptions.warnings(replica.register, pool.entry, self.config)
            found += replica.warnings.texts
        return list(dict.fromkeys(found))

    def _warn_of_case(self, handler: Handler, subject: str) -> None:
        pool = self.pools.get(handler.plugin)
        if pool and pool.serving:
            newest = pool.serving[-1]
            newest.warnings.add(subscriptions.case_warning(newest.register, handler, subject))

    def join(self, register: plugin_pb2.Register, identity: Identity) -> tuple[Pool, Replica]:
        """Attaches a process that has sent its registration, or raises Refusal."""
        pool = self._pool_for(register, identity)
        entry, config = self.config_for(identity, pool.id)
        subscriptions.check(register, entry, config)
        for warning in subscriptions.warnings(register, entry, config):
            _log.warning("plugin %r: %s", pool.id, printable(warning))
        replica = Replica(register, identity, entry)
        replica.outbox.frame().accepted.CopyFrom(
            plugin_pb2.Accepted(
                settings=fast_json.encode(entry.settings),
                max_payload_bytes=self.config.limits.payload_bytes,
                sent_at=time.monotonic(),
                revision=wire.REVISION,
            )
        )
        self.attached[replica] = pool
        if replica.warming:
            replica.ping()
        else:
            self.activate(replica)
        return pool, replica

    def activate(self, replica: Replica) -> None:
        """Puts a replica in service, unless it is staged."""
        pool = self.attached.get(replica)
        if pool is None or replica.draining:
            return
        _log.info("plugin %r connected", pool.id)
        if self._is_staged(replica.identity):
            return
        if self.config.open_registration:
            self.pools[pool.id] = pool
        pool.add(replica)
        self._rebuild()
        pool.wake(present=True)

    def _pool_for(self, register: plugin_pb2.Register, identity: Identity) -> Pool:
        """The pool that a registering process may join. Raises Refusal if there is none."""
        name = register.id
        registration.check_id(name, identity)
        pool = self.pools.get(name)
        if self._staged and self._is_staged(identity):
            return self._staged.pools.setdefault(name, pool or Pool(name))
        if pool is None:
            if not self.config.open_registration:
                raise Refusal(
                    "PERMISSION_DENIED", f"the config: {unknown('plugin', name, self.pools)}"
                )
            pool = Pool(name)
            pool.configure(PluginTable(), self.config.limits)
        registration.check_entry(pool, identity)
        registration.check_room(
            pool,
            register,
            identity,
            self._working_replicas(name),
            open_registration=self.config.open_registration,
        )
        return pool

    def _working_replicas(self, plugin_id: str) -> list[Replica]:
        """Those that are in service or warming up. A new process may replace any other."""
        return [
            replica
            for replica, pool in self.attached.items()
            if pool.id == plugin_id
            and not (replica.draining or replica.unresponsive or self._is_staged(replica.identity))
        ]

    def drain(self, replica: Replica, last_event: int) -> None:
        """Keeps later events from a replica. In open mode, a goodbye ends its subscriptions."""
        pool = self.attached.get(replica)
        if pool is None:
            return
        pool.drain(replica, last_event)
        if replica.said_goodbye and self.config.open_registration and not pool.serving:
            self.pools = {name: other for name, other in self.pools.items() if other is not pool}
        self._rebuild()

    def end(self, replica: Replica, refusal: Refusal | None = None) -> None:
        """Ends a replica's stream. Its plugin keeps its subscriptions, so events wait for it."""
        pool = self.attached.pop(replica, None)
        if pool is None:
            return
        replica.end(refusal)
        lost = pool.remove(replica) if replica in pool.replicas else []
        self._rebuild()
        pool.recover(lost)
        level = logging.INFO if replica.draining else logging.WARNING
        _log.log(level, "plugin %r disconnected%s", pool.id, f": {refusal}" if refusal else "")

    def set_disabled(self, pool: Pool, disabled: bool) -> None:
        pool.disabled = disabled
        self._rebuild()
        if disabled:
            pool.wake(present=False)

    def remove(self, pool: Pool) -> None:
        del self.pools[pool.id]
        self._rebuild()
        pool.wake(present=False)

    def tick(self) -> None:
        """Pings replicas, and hangs up on those that have hung."""
        for replica, pool in list(self.attached.items()):
            seconds = replica.tick()
            entry, config = self.config_for(replica.identity, pool.id)
            broker = config.broker
            limit = broker.start_timeout if replica.warming else broker.hang_timeout
            # A plugin that does one thing at a time is silent for as long as a call may take.
            if seconds > limit and seconds > self._longest_timeout(replica, entry, config):
                self.end(replica, Refusal("ABORTED", f"it has hung for {seconds:g} s"))

    def _longest_timeout(self, replica: Replica, entry: PluginTable, config: Config) -> float:
        return max(
            subscriptions.timeout(subscription, entry, config)
            for subscription in replica.register.subscriptions
        )

    def _rebuild(self) -> None:
        pools = {name: pool for name, pool in self.pools.items() if not pool.disabled}
        handlers: dict[str, list[Handler]] = {name: [] for name in self.config.hooks}
        for name, pool in pools.items():
            # During an upgrade, the newest process says what the plugin is.
            if pool.serving:
                newest = pool.serving[-1]
                pool.registration = subscriptions.Registration(newest.register, newest.restart_key)
            subscribed = subscriptions.handlers(name, pool.registration, pool.entry, self.config)
            for hook, handler in subscribed:
                handlers[hook].append(handler)
        chains = {
            name: Chain(hook, handlers[name], self._warn_of_case)
            for name, hook in self.config.hooks.items()
        }
        self.snapshot = Snapshot(self.config, self._tools, chains, pools)
        self.notify()

    def notify(self) -> None:
        for listener in self.on_change:
            listener()
