"""Which plugins there are. Every change here ends in a new subscription table."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from hookgate._protocol import fast_json
from hookgate.v1 import plugin_pb2
from hookgate_broker.chain.run import Handler
from hookgate_broker.config.credentials import Identity
from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.errors import ConfigError, Refusal, unknown
from hookgate_broker.plugins import subscriptions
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
        known = self._staged.pools | before if self._staged else before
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
        pool = self._admit(register, identity)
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
        if (pool := self.attached.get(replica)) and not replica.draining:
            _log.info("plugin %r connected", pool.id)
            if self._is_staged(replica.identity):
                return
            if self.config.open_registration:
                self.pools[pool.id] = pool
            pool.add(replica)
            self._rebuild()
            pool.wake(present=True)

    def _admit(self, register: plugin_pb2.Register, identity: Identity) -> Pool:
        name = register.id
        if identity.name and identity.name != name:
            raise Refusal(
                "PERMISSION_DENIED",
                f"it registered as {name!r:.80}, but its credential is for {identity.name!r}",
            )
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
        if pool.entry.argv and not identity.launch:
            raise Refusal("PERMISSION_DENIED", f"the broker starts plugin {name!r} itself")
        if pool.entry.has_credential and not identity.name:
            raise Refusal("UNAUTHENTICATED", f"plugin {name!r} needs its credential")
        if pool.disabled:
            raise Refusal("UNAVAILABLE", f"plugin {name!r} is disabled")
        same_id = [
            replica
            for replica, its in self.attached.items()
            if its.id == name
            and not (replica.draining or replica.unresponsive or self._is_staged(replica.identity))
        ]
        allowed = pool.entry.replicas
        if identity.launch:
            same_id = [other for other in same_id if other.identity == identity]
            allowed = 1
        elif not self.config.open_registration:
            same_id = [other for other in same_id if other.register.version == register.version]
        if len(same_id) >= allowed:
            raise Refusal(
                "ALREADY_EXISTS",
                f"duplicate plugin id: {name!r} is already connected "
                f"(plugins.{name}.replicas is {pool.entry.replicas})",
            )
        return pool

    def drain(self, replica: Replica, last_event: int) -> None:
        """Keeps later events from a replica. In open mode, a goodbye ends its subscriptions."""
        if pool := self.attached.get(replica):
            pool.drain(replica, last_event)
            if replica.said_goodbye and self.config.open_registration and not pool.serving:
                self.pools = {name: one for name, one in self.pools.items() if one is not pool}
            self._rebuild()

    def end(self, replica: Replica, refusal: Refusal | None = None) -> None:
        """Ends a replica's stream. Its plugin stays in the table."""
        if pool := self.attached.pop(replica, None):
            if not replica.ended.done():
                replica.ended.set_result(refusal)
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
            if seconds > limit and seconds > self._longest(replica, entry, config):
                self.end(replica, Refusal("ABORTED", f"it has hung for {seconds:g} s"))

    def _longest(self, replica: Replica, entry: PluginTable, config: Config) -> float:
        return max(
            subscriptions.timeout(subscription, entry, config)
            for subscription in replica.register.subscriptions
        )

    def _rebuild(self) -> None:
        pools = {name: pool for name, pool in self.pools.items() if not pool.disabled}
        handlers: dict[str, list[Handler]] = {name: [] for name in self.config.hooks}
        for name, pool in pools.items():
            # During an upgrade, the newest process says what the plugin is.
            if serving := pool.serving:
                pool.register = serving[-1].register
                pool.registered_under = serving[-1].restart_key
            for hook, handler in subscriptions.handlers(
                name, pool.register, pool.registered_under, pool.entry, self.config
            ):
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
