"""Keeps the plugins that have a script, a command or a builtin running."""

import asyncio
import enum
import itertools
import logging
import random
import secrets
import signal
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from hookgate_broker.config.credentials import Identity, digest
from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.lifecycle.code_files import CodeFiles
from hookgate_broker.lifecycle.process import Child, environment
from hookgate_broker.plugins.registry import Registry
from hookgate_broker.plugins.replica import Replica

_log = logging.getLogger("hookgate")

_FIRST_BACKOFF, _MAX_BACKOFF = 0.05, 5.0
_STEADY_SECONDS = 5.0  # A process that lived this long is not part of a crash loop.
_CRASH_LOOP = 3
_STOP_SECONDS = 5.0
_WATCH_SECONDS = 0.25

_launches = itertools.count(1)


@dataclass
class History:
    """What has become of one plugin's processes."""

    restarts: int = 0
    exit_code: int | None = None
    output: list[str] = field(default_factory=list)


class Standing(enum.Enum):
    """How far a new process has come towards replacing the plugin's others."""

    STAGED = enum.auto()  # Started for a config that may yet be refused. It gets no calls.
    CANDIDATE = enum.auto()  # It gets calls once it is up. If it fails to start, the others go on.
    IN_SERVICE = enum.auto()


@dataclass(eq=False)
class Slot:
    """One replica's place. `tried` is set once its first process has attached or failed.

    It has a `history` of its own until it is in service. From then on it shares the plugin's.
    """

    plugin_id: str
    config: Config
    standing: Standing
    history: History = field(default_factory=History)
    child: Child | None = None
    code: CodeFiles | None = None  # As it was when the last process started.
    crashes: int = 0
    is_up: bool = False
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    retired: asyncio.Event = field(default_factory=asyncio.Event)


class Supervisor:
    """Runs a task for each slot, which starts a process there again whenever one ends."""

    def __init__(
        self, registry: Registry, address: str, drain: Callable[[Replica], Awaitable[None]]
    ) -> None:
        self.launched: dict[bytes, Identity] = {}
        self._histories: dict[str, History] = {}
        self._registry, self._address, self._drain = registry, address, drain
        self._slots: dict[Slot, asyncio.Task[None]] = {}

    def history(self, plugin_id: str) -> History:
        return self._histories.setdefault(plugin_id, History())

    def slots(self, plugin_id: str | None = None) -> list[Slot]:
        """A plugin's, apart from those that are staged. With None, all that there are."""
        if plugin_id is None:
            return list(self._slots)
        return [
            slot
            for slot in self._slots
            if slot.plugin_id == plugin_id and slot.standing is not Standing.STAGED
        ]

    def crash_looping(self, plugin_id: str) -> bool:
        in_service = filter(_is_in_service, self.slots(plugin_id))
        return any(slot.crashes >= _CRASH_LOOP for slot in in_service)

    async def edited_files(self) -> dict[str, list[str]]:
        """For each plugin that runs older code than is on disk, the files that have changed."""
        edited: dict[str, list[str]] = {}
        for slot in list(filter(_is_in_service, self._slots)):
            files = await asyncio.to_thread(slot.code.edited) if slot.code else []
            if files:
                edited[slot.plugin_id] = sorted({*files, *edited.get(slot.plugin_id, ())})
        return edited

    def start(self, plugin_id: str, config: Config, standing: Standing) -> list[Slot]:
        entry = config.plugins.get(plugin_id) or PluginTable()
        count = entry.replicas if entry.argv else 0
        slots = [Slot(plugin_id, config, standing) for _ in range(count)]
        for slot in slots:
            self._slots[slot] = asyncio.create_task(self._keep(slot, entry))
        if standing is Standing.IN_SERVICE:
            self.adopt(slots)
        return slots

    def adopt(self, slots: list[Slot]) -> None:
        """Puts slots in service. Only then does what happened in them count as the plugin's."""
        for slot in slots:
            history = self.history(slot.plugin_id)
            if slot.history.restarts:
                history.restarts += slot.history.restarts
                history.exit_code = slot.history.exit_code
                history.output = slot.history.output
            slot.history = history
            slot.standing = Standing.IN_SERVICE

    async def stop(self, slots: list[Slot]) -> None:
        for slot in slots:
            slot.retired.set()
        if tasks := [self._slots[slot] for slot in slots if slot in self._slots]:
            await asyncio.wait(tasks)

    async def _keep(self, slot: Slot, entry: PluginTable) -> None:
        name = slot.plugin_id
        config = slot.config
        retired = asyncio.create_task(slot.retired.wait())
        assert entry.argv
        env = environment(name, entry, config) | {"HOOKGATE_ADDRESS": self._address}
        while not retired.done():
            slot.code = await asyncio.to_thread(CodeFiles, entry, config)
            token = secrets.token_urlsafe(32)
            identity = Identity("plugin", name, next(_launches))
            self.launched[digest(token)] = identity
            if slot.standing is Standing.STAGED:
                self._registry.expect_staged(identity)
            try:
                env["HOOKGATE_TOKEN"] = token
                slot.child = child = Child(name, entry.argv, str(config.directory), env)
                await self._watch(slot, child, identity, retired)
                code, output = await child.exited, list(child.output)
            except OSError as error:
                code, output = 127, [f"cannot run {entry.argv[0]}: {error.strerror}"]
                _log.error("plugin %r: %s", name, output[0])
            del self.launched[digest(token)]
            if replica := self._replica(identity):
                self._registry.end(replica)
            slot.child, slot.is_up = None, False
            slot.tried.set()
            if not retired.done():
                slot.history.exit_code = code
                slot.history.output = output
                slot.history.restarts += 1
                slot.crashes += 1
                backoff = min(_FIRST_BACKOFF * 2 ** min(slot.crashes - 1, 10), _MAX_BACKOFF)
                backoff *= random.uniform(0.5, 1)
                _log.warning("plugin %r exited with %d", name, code)
                await asyncio.wait([retired], timeout=backoff)
                if not retired.done():
                    _log.info("starting plugin %r again after %.2f s", name, backoff)
        del self._slots[slot]

    async def _watch(
        self, slot: Slot, child: Child, identity: Identity, retired: asyncio.Task[bool]
    ) -> None:
        """Returns once the process has exited, or has been killed."""
        started = attached_at = time.monotonic()
        replica = None
        while not child.exited.done():
            now = time.monotonic()
            if retired.done():
                return await self._stop(child, identity)
            entry, config = self._registry.config_for(identity, slot.plugin_id)
            refusal = replica.ended.result() if replica and replica.ended.done() else None
            if refusal and refusal.status == "ABORTED":
                return self._kill(slot, child, str(refusal))
            if (replica := self._replica(identity)) and not replica.warming:
                attached_at, slot.is_up = now, True
                slot.tried.set()
                if now - started > _STEADY_SECONDS:
                    slot.crashes = 0
            elif now - attached_at > (limit := config.broker.start_timeout):
                return self._kill(slot, child, f"it has not connected within {limit:g} s")
            most = entry.max_memory
            if most and (used := await asyncio.to_thread(child.memory)) > most:
                return self._kill(slot, child, f"it uses {used:,} bytes, over max_memory")
            wakers: list[asyncio.Future[Any]] = [child.exited, retired]
            await asyncio.wait(wakers, timeout=_WATCH_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        return None

    def _kill(self, slot: Slot, child: Child, why: str) -> None:
        _log.error("killing plugin %r: %s", slot.plugin_id, why)
        child.output.append(f"killed by the broker: {why}")
        child.send(signal.SIGKILL)

    async def _stop(self, child: Child, identity: Identity) -> None:
        # Its calls end first, so that a plugin that just dies on SIGTERM loses none.
        if replica := self._replica(identity):
            await self._drain(replica)
        child.send(signal.SIGTERM)
        await asyncio.wait([child.exited], timeout=_STOP_SECONDS)
        child.send(signal.SIGKILL)

    def _replica(self, identity: Identity) -> Replica | None:
        return next((r for r in self._registry.attached if r.identity == identity), None)


def _is_in_service(slot: Slot) -> bool:
    return slot.standing is Standing.IN_SERVICE and not slot.retired.is_set()
