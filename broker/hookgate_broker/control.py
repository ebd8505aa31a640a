"""Changes which plugins run, without failing an event: for a reload, an admin, or the end."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from hookgate_broker.config import Config
from hookgate_broker.core import Core
from hookgate_broker.errors import ConfigError, Refusal
from hookgate_broker.pool import Pool
from hookgate_broker.replica import Replica
from hookgate_broker.supervisor import Slot, Supervisor

# A separate service then connects again, and learns whether the config still has it.
_CHANGED = Refusal("UNAVAILABLE", "its entry in the config has changed")


class Processes(NamedTuple):
    slots: list[Slot]
    services: list[Replica]


class Switch(NamedTuple):
    """What a new config changed, and the work of ending the processes that it has no use for."""

    changes: list[str]
    work: list[asyncio.Task[Any]]


class Control:
    def __init__(self, core: Core, address: str) -> None:
        self.core = core
        self.supervisor = Supervisor(core.registry, address, core.quiesce)
        self.stopping = False

    @property
    def ready(self) -> bool:
        return not (self.stopping or self.core.registry.missing)

    def start(self) -> None:
        for plugin_id in self.core.registry.pools:
            self.supervisor.start(plugin_id, self.core.registry.config)

    @contextlib.asynccontextmanager
    async def trial(self, config: Config) -> AsyncIterator[dict[str, list[Slot]]]:
        """Brings up the processes that a config needs, for `switch`, or raises ConfigError.

        They get no calls and nothing else changes, so a refused config has decided no event.
        """
        registry = self.core.registry
        self._refuse_if_stopping()
        registry.trial = config
        started = {name: self.supervisor.start(name, config) for name in self._stale(config)}
        slots = [slot for new in started.values() for slot in new]
        try:
            await asyncio.gather(*(slot.tried.wait() for slot in slots))
            self._refuse_if_stopping()
            failures = [self._failure(name, new) for name, new in started.items()]
            failures += (
                f"an admin changed plugin {name!r} during the reload: reload again"
                for name in self._stale(config)
                if name not in started
            )
            if any(failures):
                raise ConfigError("\n".join(filter(None, failures)))
            yield started
        finally:
            if registry.trial:
                await self.supervisor.stop(slots)
                registry.end_trial()

    def _stale(self, config: Config) -> list[str]:
        """The plugins that need a new process under a config."""
        pools = self.core.registry.pools
        return [
            name
            for name, entry in config.plugins.items()
            if not (pool := pools.get(name))
            or not (pool.disabled or entry.restart_key == pool.entry.restart_key)
        ]

    def _refuse_if_stopping(self) -> None:
        if self.stopping:
            raise ConfigError("the broker is stopping")

    def switch(self, config: Config, started: dict[str, list[Slot]]) -> Switch:
        """Puts a config in force in one step, with the processes of its `trial`."""
        registry, entries = self.core.registry, config.plugins
        dropped = [pool for name, pool in registry.pools.items() if name not in entries]
        changes, stale = [f"removed {pool.id}" for pool in dropped], self._stale(config)
        for name, entry in entries.items():
            pool = registry.pools.get(name)
            if name in stale:
                changes.append(f"{'restarted' if pool else 'added'} {name}")
            elif pool and pool.entry != entry:
                changes.append(f"changed {name}")
        registry.configure(config)
        for replica, pool in list(registry.attached.items()):
            if replica.restart_key != pool.entry.restart_key:
                registry.drain(replica, self.core.dispatcher.last_event)
        # An admin may have disabled a plugin during the trial.
        dropped += [pool for pool in registry.pools.values() if pool.disabled]
        ends = [self.core.spawn(self._end(self._processes(pool), _CHANGED)) for pool in dropped]
        starts = [self._restart(registry.pools[n], _CHANGED, started[n]) for n in stale]
        return Switch(changes, [*ends, *starts])

    async def change(self, admin: str, action: str, plugin_id: str) -> None:
        registry = self.core.registry
        pool = registry.pool(plugin_id)
        if self.stopping:
            raise Refusal("UNAVAILABLE", "the broker is stopping")
        if action == "restart" and pool.disabled:
            raise Refusal("FAILED_PRECONDITION", f"plugin {plugin_id!r} is disabled; enable it")
        self.core.journal.admin(admin, action, plugin_id)
        if action == "remove":
            registry.remove(pool)
            await self._retire(pool, Refusal("PERMISSION_DENIED", "an admin has removed it"))
        elif action == "disable":
            registry.set_disabled(pool, True)
            await self._retire(pool, Refusal("UNAVAILABLE", "an admin has disabled it"))
        elif action == "restart" or pool.disabled:
            registry.set_disabled(pool, False)
            refusal = Refusal("UNAVAILABLE", "an admin has restarted it")
            if failure := await asyncio.shield(self._restart(pool, refusal)):
                raise Refusal("FAILED_PRECONDITION", failure)

    async def stop(self) -> None:
        await self._end(self._processes(None), Refusal("UNAVAILABLE", "the broker is stopping"))

    def _processes(self, pool: Pool | None) -> Processes:
        """A plugin's, or with None every plugin's."""
        attached = self.core.registry.attached.items()
        return Processes(
            self.supervisor.slots(pool.id if pool else None),
            [one for one, its in attached if pool in (None, its) and not one.identity.launch],
        )

    async def _retire(self, pool: Pool, refusal: Refusal) -> None:
        """Ends a plugin's processes, even if the admin who asked does not wait for that."""
        await asyncio.shield(self.core.spawn(self._end(self._processes(pool), refusal)))

    def _restart(
        self, pool: Pool, refusal: Refusal, started: list[Slot] | None = None
    ) -> asyncio.Task[str]:
        """New processes start before the old ones stop. If they fail, old ones that work go on."""
        new = started or self.supervisor.start(pool.id, self.core.registry.config)
        slots, services = self._processes(pool)
        old = Processes([slot for slot in slots if slot not in new], services)

        async def replace() -> str:
            await asyncio.gather(*(slot.tried.wait() for slot in new))
            failure = self._failure(pool.id, new)
            await self._end(Processes(new, []) if failure and pool.serving else old, refusal)
            return failure

        return self.core.spawn(replace())

    def _failure(self, plugin_id: str, new: list[Slot]) -> str:
        """Why none of a plugin's new processes came up, or ""."""
        if not new or any(slot.is_up for slot in new):
            return ""
        history = self.supervisor.history(plugin_id)
        failure = f"plugin {plugin_id!r} exited with {history.exit_code} while starting"
        if history.exit_code == 0:
            failure += " (does it call plugin.run()?)"
        if (pool := self.core.registry.pools.get(plugin_id)) and pool.serving:
            failure += ", so the old one goes on"
        return failure + "".join(f"\n    {line}" for line in history.output)

    async def _end(self, processes: Processes, refusal: Refusal) -> None:
        await asyncio.gather(
            self.supervisor.stop(processes.slots),
            *(self.core.dismiss(service, refusal) for service in processes.services),
        )
