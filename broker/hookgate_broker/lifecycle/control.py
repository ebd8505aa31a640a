"""Changes which processes run for a plugin, without failing an event."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.errors import Refusal
from hookgate_broker.lifecycle import readiness
from hookgate_broker.lifecycle.supervisor import Slot, Standing, Supervisor
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.plugins.replica import Replica


class Processes(NamedTuple):
    """A group of plugin processes: those that the broker started, and separate services."""

    slots: list[Slot]
    services: list[Replica]


class Control:
    """Starts, replaces and ends plugins: at the broker's start and end, and when an admin asks."""

    def __init__(self, engine: Engine, address: str) -> None:
        self.engine = engine
        self.supervisor = Supervisor(engine.registry, address, engine.plugin_streams.drain)
        self.stopping = False
        # Parts that start later, such as the console, add their warnings to `status` here.
        self.warning_sources: list[Callable[[], list[str]]] = []

    @property
    def problems(self) -> list[str]:
        """Why the broker is not ready."""
        return ["the broker is stopping"] if self.stopping else readiness.problems(self.engine)

    @property
    def ready(self) -> bool:
        return not self.problems

    def start(self) -> None:
        for plugin_id in self.engine.registry.pools:
            self.supervisor.start(plugin_id, self.engine.registry.config, Standing.IN_SERVICE)

    async def has_come_up(self, slot: Slot) -> bool:
        """Waits until a slot's plugin is serving, or the slot's first process has ended."""
        pool = self.engine.registry.pools.get(slot.plugin_id)
        if pool is None:
            return True  # An admin has removed it, so there is nothing to wait for.
        await self.engine.registry.until(
            lambda: bool(pool.serving) or slot.tried.is_set() or slot.retired.is_set()
        )
        return bool(pool.serving)

    async def stop(self) -> None:
        services = [one for one in self.engine.registry.attached if not one.identity.is_supervised]
        everything = Processes(self.supervisor.slots(), services)
        await self._end(everything, Refusal("UNAVAILABLE", "the broker is stopping"))

    async def change(self, admin: str, action: str, plugin_id: str) -> None:
        """Takes an admin's action. It is carried through even if the admin does not wait."""
        registry = self.engine.registry
        pool = registry.pool(plugin_id)
        if self.stopping:
            raise Refusal("UNAVAILABLE", "the broker is stopping")
        if action == "restart" and pool.disabled:
            raise Refusal("FAILED_PRECONDITION", f"plugin {plugin_id!r} is disabled; enable it")
        self.engine.journal.admin(admin, action, plugin_id)
        if action == "remove":
            registry.remove(pool)
            refusal = Refusal("PERMISSION_DENIED", "an admin has removed it")
            await asyncio.shield(self.retire(pool, refusal))
        elif action == "disable":
            registry.set_disabled(pool, True)
            refusal = Refusal("UNAVAILABLE", "an admin has disabled it")
            await asyncio.shield(self.retire(pool, refusal))
        elif action == "restart" or pool.disabled:
            registry.set_disabled(pool, False)
            new = self.supervisor.start(pool.id, registry.config, Standing.CANDIDATE)
            refusal = Refusal("UNAVAILABLE", "an admin has restarted it")
            failure = await asyncio.shield(self.replace(pool, new, refusal))
            if failure:
                raise Refusal("FAILED_PRECONDITION", failure)

    def retire(self, pool: Pool, refusal: Refusal) -> asyncio.Task[None]:
        """Ends a plugin's processes. `refusal` is what its separate services are told."""
        return self.engine.spawn(self._end(self._processes(pool), refusal))

    def replace(self, pool: Pool, new: list[Slot], refusal: Refusal) -> asyncio.Task[str | None]:
        """Ends a plugin's other processes once `new` are up. The task's result is their `failure`.

        If the new ones fail, old ones that work go on.
        """
        slots, services = self._processes(pool)
        old = Processes([slot for slot in slots if slot not in new], services)

        async def choose() -> str | None:
            await asyncio.gather(*(slot.tried.wait() for slot in new))
            failure = self.failure(pool.id, new)
            if failure and pool.serving:
                await self.supervisor.stop(new)
            else:
                self.supervisor.adopt(new)
                await self._end(old, refusal)
            return failure

        return self.engine.spawn(choose())

    def failure(self, plugin_id: str, new: list[Slot]) -> str | None:
        """Why none of a plugin's new processes came up. None if one did, or if it needs none."""
        if not new or any(slot.is_up for slot in new):
            return None
        history = new[0].history
        failure = f"plugin {plugin_id!r} exited with {history.exit_code} while starting"
        if history.exit_code == 0:
            failure += " (does it call plugin.run()?)"
        pool = self.engine.registry.pools.get(plugin_id)
        if pool and pool.serving:
            failure += ", so the old one goes on"
        return failure + "".join(f"\n    {line}" for line in history.output)

    def _processes(self, pool: Pool) -> Processes:
        services = [
            replica
            for replica, its_pool in self.engine.registry.attached.items()
            if its_pool is pool and not replica.identity.is_supervised
        ]
        return Processes(self.supervisor.slots(pool.id), services)

    async def _end(self, processes: Processes, refusal: Refusal) -> None:
        await asyncio.gather(
            self.supervisor.stop(processes.slots),
            *(
                self.engine.plugin_streams.dismiss(service, refusal)
                for service in processes.services
            ),
        )
