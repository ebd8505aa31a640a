"""Changes which plugins run, without failing an event: for a reload, an admin, or the end."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from hookgate_broker.config import Config
from hookgate_broker.core import Core
from hookgate_broker.errors import Refusal
from hookgate_broker.pool import Pool
from hookgate_broker.replica import Replica
from hookgate_broker.supervisor import Slot, Supervisor

# A separate service then connects again, and learns whether the config still has it.
_CHANGED = Refusal("UNAVAILABLE", "its entry in the config has changed")


class Processes(NamedTuple):
    slots: list[Slot]
    services: list[Replica]


class Switch(NamedTuple):
    """What follows from a new config. Each of `starts` gives the reason that it failed, or ""."""

    changes: list[str]
    starts: list[asyncio.Task[str]]
    dropped: list[Pool]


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

    def switch(self, config: Config, restored: Sequence[Pool] = ()) -> Switch:
        """Applies a config in one step. Plugins that it drops run on until `finish`.

        Until then, another switch can have them `restored` just as they were.
        """
        registry = self.core.registry
        registry.pools |= {pool.id: pool for pool in restored}
        before = {name: pool.entry for name, pool in registry.pools.items()}
        dropped = [registry.pools[name] for name in before if name not in (config.plugins or ())]
        changes = [f"removed {pool.id}" for pool in dropped]
        registry.configure(config)
        starts = []
        for name, pool in registry.pools.items():
            if name not in before or not (pool.entry.same_process(before[name]) or pool.disabled):
                changes.append(f"{'restarted' if name in before else 'added'} {name}")
                starts.append(self._restart(pool, _CHANGED))
            elif pool.entry != before[name]:
                changes.append(f"changed {name}")
        return Switch(changes, starts, dropped)

    async def finish(self, switch: Switch) -> None:
        ends = [self._end(self._processes(pool), _CHANGED) for pool in switch.dropped]
        await asyncio.gather(*switch.starts, *ends)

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

    def _restart(self, pool: Pool, refusal: Refusal) -> asyncio.Task[str]:
        """New processes start before the old ones stop. If they fail, old ones that work go on."""
        old, new = self._processes(pool), self.supervisor.start(pool.id)

        async def replace() -> str:
            await asyncio.gather(*(slot.tried.wait() for slot in new))
            if not new or any(slot.has_served for slot in new):
                await self._end(old, refusal)
                return ""
            history, keep_old = self.supervisor.history(pool.id), bool(pool.serving)
            failure = f"plugin {pool.id!r} exited with {history.exit_code} before it connected"
            if history.exit_code == 0:
                failure += " (does it call plugin.run()?)"
            if keep_old:
                failure += ", so the old one goes on"
            failure += "".join(f"\n    {line}" for line in history.output)
            await self._end(Processes(new, []) if keep_old else old, refusal)
            return failure

        return self.core.spawn(replace())

    async def _end(self, processes: Processes, refusal: Refusal) -> None:
        await asyncio.gather(
            self.supervisor.stop(processes.slots),
            *(self.core.dismiss(service, refusal) for service in processes.services),
        )
