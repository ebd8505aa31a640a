"""Puts a changed config, and edited plugins, in force: wholly, or not at all.

1. `prepare` starts the processes that the new config needs. They are staged: they register, but
   get no calls, and nothing else changes. So a refused config has decided no event.
2. `commit` makes the change, in one step of the event loop. If either has raised, `abort` stops
   the staged processes.
3. `finish` waits for the replaced processes to complete their events and stop.
"""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec

from hookgate_broker.config.credentials import Authenticator
from hookgate_broker.config.load import load
from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError, Refusal
from hookgate_broker.lifecycle import builtin_guards
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.lifecycle.supervisor import Slot, Standing

# A separate service then connects again, and learns whether the config still has it.
_CHANGED = Refusal("UNAVAILABLE", "its entry in the config has changed")


class Reloader:
    """Carries out reloads one at a time, and writes each one's result to the journal.

    `check` is run in a thread, and may refuse a config by raising ConfigError. `on_commit` is given
    a config's credentials at the moment when it comes into force.
    """

    def __init__(
        self,
        control: Control,
        *,
        check: Callable[[Config], None],
        on_commit: Callable[[Authenticator], None],
    ) -> None:
        self._control = control
        self._engine = control.engine
        self._check = check
        self._on_commit = on_commit
        self._one_at_a_time = asyncio.Lock()

    async def reload(self, admin: str) -> list[str]:
        """Returns what changed, or raises ConfigError."""
        # Shielded, since a reload that has begun must be finished or undone.
        result = await asyncio.shield(self._engine.spawn(self._attempt(admin)))
        if isinstance(result, ConfigError):
            raise result
        return result

    async def _attempt(self, admin: str) -> list[str] | ConfigError:
        """Returns its error. If that were raised after the admin had left, asyncio would log it."""
        async with self._one_at_a_time:
            try:
                changes = await self._apply(admin)
            except ConfigError as error:
                self._engine.journal.admin(admin, "reload_refused", detail=str(error))
                return error
            self._engine.journal.admin(admin, "reload", detail=", ".join(changes))
            return changes

    async def _apply(self, admin: str) -> list[str]:
        config = await asyncio.to_thread(_read_again, self._engine.registry.config)
        await asyncio.to_thread(self._check, config)
        authenticator = Authenticator(config, self._control.supervisor.launched)
        removed = self._engine.registry.config.approvers.keys() - config.approvers.keys()
        reload = Reload(self._control, config, admin)
        try:
            await reload.prepare()
            changes = reload.commit()
        except BaseException:
            await reload.abort()
            raise
        self._on_commit(authenticator)
        await reload.finish()
        await self._engine.approvals.end_grants_of(removed)
        return changes


def _read_again(old: Config) -> Config:
    """The config as its file is now. Raises ConfigError for a change that needs a restart."""
    if old.path is None:
        raise ConfigError("this broker was started in open mode, without a config")
    new = load(old.path)
    after = _fixed(new)
    for key, before in _fixed(old).items():
        if before != after[key]:
            raise ConfigError(f"{key} can only be changed by restarting the broker")
    return new


def _fixed(config: Config) -> dict[str, object]:
    """What the listening sockets and the store were made from."""
    return {
        "broker.listen": config.broker.listen,
        "broker.http": config.broker.http,
        "the use of [console]": bool(config.console),
        "console.listen": config.console and config.console.listen,
        "litellm.listen": config.litellm and config.litellm.listen,
        "limits.payload_bytes": config.limits.payload_bytes,
        "the use of [tls]": bool(config.tls),
        "the use of tls.client_ca_file": bool(config.tls and config.tls.client_ca_file),
        "the store's URL": (config.store.url, config.store.url_file, config.store.url_env),
        "store.timeout": config.store.timeout,
    }


class Reload:
    """One attempt to put a config in force. Only one may be under way at a time."""

    def __init__(self, control: Control, config: Config, admin: str) -> None:
        self._control = control
        self._engine = control.engine
        self._registry = control.engine.registry
        self._config = config
        self._admin = admin
        self._staged: dict[str, list[Slot]] = {}
        self._endings: list[asyncio.Task[Any]] = []

    async def prepare(self) -> None:
        """Returns once every plugin that needs a new process has one up, or raises ConfigError."""
        await self._number_revisions()
        self._refuse_if_stopping()
        self._registry.check(self._config)
        self._registry.stage(self._config)
        for name in self._needing_a_process():
            self._staged[name] = self._control.supervisor.start(name, self._config, Standing.STAGED)
        await asyncio.gather(*(slot.tried.wait() for slot in self._slots()))
        self._refuse_if_stopping()
        failures = [self._control.failure(name, slots) for name, slots in self._staged.items()]
        for name in self._needing_a_process():
            if name not in self._staged:
                failures.append(f"an admin changed plugin {name!r} during the reload: reload again")
        if any(failures):
            raise ConfigError("\n".join(filter(None, failures)))

    def commit(self) -> list[str]:
        """Returns what changed. If it raises ConfigError, nothing has."""
        registry = self._registry
        journal = self._engine.journal
        if journal.log and self._config.log != registry.config.log:
            journal.admin(self._admin, "log_change")  # The old log's last word.
        journal.configure(self._config)  # The last thing that can refuse the config.

        restarted = self._needing_a_process()
        changes = self._changes(restarted)
        dropped = [pool for pool in registry.pools.values() if pool.id not in self._config.plugins]
        registry.configure(self._config)
        for slot in self._slots():
            slot.standing = Standing.CANDIDATE
        for replica, pool in list(registry.attached.items()):
            if replica.restart_key != pool.entry.restart_key:
                registry.drain(replica, self._engine.dispatcher.last_event)
        # An admin may have disabled a plugin while its new processes were staged.
        dropped += [pool for pool in registry.pools.values() if pool.disabled]
        for pool in dropped:
            self._endings.append(self._control.retire(pool, _CHANGED))
        for name in restarted:
            pool = registry.pools[name]
            self._endings.append(self._control.replace(pool, self._staged[name], _CHANGED))
        return changes

    async def abort(self) -> None:
        await self._control.supervisor.stop(self._slots())
        self._registry.unstage()

    async def finish(self) -> None:
        await asyncio.gather(*self._endings)

    async def _number_revisions(self) -> None:
        """Gives an entry the next revision, and so a restart, if it depends on something that has
        changed: its code, or what a built-in guard is told about the config.
        """
        edited = await self._control.supervisor.edited_files()
        plugins = dict(self._config.plugins)
        for name, pool in self._registry.pools.items():
            if name not in plugins:
                continue
            told = builtin_guards.variables(name, self._registry.config)
            is_outdated = name in edited or told != builtin_guards.variables(name, self._config)
            revision = pool.entry.revision + 1 if is_outdated else pool.entry.revision
            plugins[name] = msgspec.structs.replace(plugins[name], revision=revision)
        self._config = replace(self._config, plugins=plugins)

    def _needing_a_process(self) -> list[str]:
        names = []
        for name, entry in self._config.plugins.items():
            pool = self._registry.pools.get(name)
            if pool is None or (not pool.disabled and entry.restart_key != pool.entry.restart_key):
                names.append(name)
        return names

    def _changes(self, restarted: list[str]) -> list[str]:
        pools = self._registry.pools
        changes = [f"removed {name}" for name in pools if name not in self._config.plugins]
        for name, entry in self._config.plugins.items():
            if name not in pools:
                changes.append(f"added {name}")
            elif name in restarted:
                changes.append(f"restarted {name}")
            elif pools[name].entry != entry:
                changes.append(f"changed {name}")
        return changes

    def _slots(self) -> list[Slot]:
        return [slot for slots in self._staged.values() for slot in slots]

    def _refuse_if_stopping(self) -> None:
        if self._control.stopping:
            raise ConfigError("the broker is stopping")
