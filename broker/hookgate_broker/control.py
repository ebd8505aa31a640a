"""Changes which plugins run, without failing an event: for a reload, an admin, or the end."""

import asyncio

from hookgate_broker.config import Config
from hookgate_broker.core import Core
from hookgate_broker.errors import Refusal
from hookgate_broker.pool import Pool
from hookgate_broker.replica import Replica
from hookgate_broker.supervisor import Slot, Supervisor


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
            self.supervisor.start(plugin_id)

    def configure(self, config: Config) -> tuple[list[str], list[asyncio.Task[None]]]:
        """Applies a config in one step. Returns what changed, and the work that follows from it."""
        registry = self.core.registry
        before = {name: (pool, pool.entry) for name, pool in registry.pools.items()}
        registry.configure(config)
        changes, work = [], []
        for name, (pool, _) in before.items():
            if name not in registry.pools:
                changes.append(f"removed {name}")
                work.append(
                    self._retire(pool, Refusal("PERMISSION_DENIED", "it has left the config"))
                )
        for name, pool in registry.pools.items():
            if name not in before:
                changes.append(f"added {name}")
                work.append(self._restart(pool))
            elif not pool.entry.same_process(before[name][1]) and not pool.disabled:
                changes.append(f"restarted {name}")
                work.append(self._restart(pool))
            elif pool.entry != before[name][1]:
                changes.append(f"changed {name}")
        return changes, work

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
            work = self._retire(pool, Refusal("PERMISSION_DENIED", "an admin has removed it"))
        elif action == "disable":
            registry.set_disabled(pool, True)
            work = self._retire(pool, Refusal("UNAVAILABLE", "an admin has disabled it"))
        elif action == "restart" or pool.disabled:
            registry.set_disabled(pool, False)
            work = self._restart(pool)
        else:
            return
        await asyncio.shield(work)

    async def stop(self) -> None:
        refusal = Refusal("UNAVAILABLE", "the broker is stopping")
        await self._end(self.supervisor.slots(), list(self.core.registry.attached), refusal)

    def _restart(self, pool: Pool) -> asyncio.Task[None]:
        return self._retire(pool, Refusal("UNAVAILABLE", "it is to connect again"), replace=True)

    def _retire(self, pool: Pool, refusal: Refusal, *, replace: bool = False) -> asyncio.Task[None]:
        """If there are to be new processes, they start before the old ones stop."""
        old, replicas = self.supervisor.slots(pool.id), list(pool.replicas)
        new = self.supervisor.start(pool.id) if replace else []

        async def retire() -> None:
            await asyncio.gather(*(slot.tried.wait() for slot in new))
            await self._end(old, replicas, refusal)

        return self.core.spawn(retire())

    async def _end(self, slots: list[Slot], replicas: list[Replica], refusal: Refusal) -> None:
        services = (replica for replica in replicas if not replica.identity.launch)
        await asyncio.gather(
            self.supervisor.stop(slots),
            *(self.core.dismiss(service, refusal) for service in services),
        )
