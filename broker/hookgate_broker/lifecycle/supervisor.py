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

_FIRST_BACKOFF_SECONDS = 0.05
_MAX_BACKOFF_SECONDS = 5.0
_STEADY_SECONDS = 5.0  # A process that lived this long is not part of a crash loop.
_CRASH_LOOP = 3  # So many crashes in a row are shown as a crash loop.
_CANNOT_RUN = 127  # The exit code that a shell gives for a command that it cannot find.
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
        self._registry = registry
        self._address = address
        self._drain = drain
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
        tasks = [self._slots[slot] for slot in slots if slot in self._slots]
        if tasks:
            await asyncio.wait(tasks)

    async def _keep(self, slot: Slot, entry: PluginTable) -> None:
        """Runs one process after another in a slot, until the slot is retired."""
        name = slot.plugin_id
        retired = asyncio.create_task(slot.retired.wait())
        env = environment(name, entry, slot.config) | {"HOOKGATE_ADDRESS": self._address}
        while not retired.done():
            exit_code, output = await self._run(slot, entry, env, retired)
            if retired.done():
                break
            slot.history.exit_code = exit_code
            slot.history.output = output
            slot.history.restarts += 1
            slot.crashes += 1
            _log.warning("plugin %r exited with %d", name, exit_code)
            backoff = _backoff(slot.crashes)
            await asyncio.wait([retired], timeout=backoff)
            if not retired.done():
                _log.info("starting plugin %r again after %.2f s", name, backoff)
        del self._slots[slot]

    async def _run(
        self, slot: Slot, entry: PluginTable, env: dict[str, str], retired: asyncio.Task[bool]
    ) -> tuple[int, list[str]]:
        """Runs one process, with a token of its own. Returns its exit code and its last output."""
        assert entry.argv
        name = slot.plugin_id
        slot.code = await asyncio.to_thread(CodeFiles, entry, slot.config)
        token = secrets.token_urlsafe(32)
        identity = Identity("plugin", name, next(_launches))
        self.launched[digest(token)] = identity
        if slot.standing is Standing.STAGED:
            self._registry.expect_staged(identity)
        try:
            directory = str(slot.config.directory)
            child = Child(name, entry.argv, directory, env | {"HOOKGATE_TOKEN": token})
            slot.child = child
            await self._watch(slot, child, identity, retired)
            exit_code = await child.exited
            output = list(child.output)
        except OSError as error:
            exit_code = _CANNOT_RUN
            output = [f"cannot run {entry.argv[0]}: {error.strerror}"]
            _log.error("plugin %r: %s", name, output[0])
        del self.launched[digest(token)]
        replica = self._replica(identity)
        if replica:
            self._registry.end(replica)
        slot.child = None
        slot.is_up = False
        slot.tried.set()
        self._registry.notify()
        return exit_code, output

    async def _watch(
        self, slot: Slot, child: Child, identity: Identity, retired: asyncio.Task[bool]
    ) -> None:
        """Returns once the process has exited, or has been stopped or killed.

        It is killed if it hangs, stays unconnected for too long, or uses too much memory.
        """
        started = time.monotonic()
        last_connected = started
        replica = None
        while not child.exited.done():
            now = time.monotonic()
            if retired.done():
                return await self._stop(child, identity)
            # `replica` is still that of the last round, which the registry may have hung up on.
            refusal = replica.ended.result() if replica and replica.ended.done() else None
            if refusal and refusal.status == "ABORTED":
                return self._kill(slot, child, str(refusal))
            entry, config = self._registry.config_for(identity, slot.plugin_id)
            start_timeout = config.broker.start_timeout
            replica = self._replica(identity)
            if replica and not replica.warming:
                last_connected = now
                slot.is_up = True
                slot.tried.set()
                if now - started > _STEADY_SECONDS:
                    slot.crashes = 0
            elif now - last_connected > start_timeout:
                return self._kill(slot, child, f"it has not connected within {start_timeout:g} s")
            if entry.max_memory:
                used = await asyncio.to_thread(child.memory)
                if used > entry.max_memory:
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
        replica = self._replica(identity)
        if replica:
            await self._drain(replica)
        child.send(signal.SIGTERM)
        await asyncio.wait([child.exited], timeout=_STOP_SECONDS)
        child.send(signal.SIGKILL)

    def _replica(self, identity: Identity) -> Replica | None:
        return next((r for r in self._registry.attached if r.identity == identity), None)


def _backoff(crashes: int) -> float:
    """Doubles with each crash in a row. It is partly random, so that replicas do not keep step."""
    doublings = min(crashes - 1, 10)
    longest = min(_FIRST_BACKOFF_SECONDS * (1 << doublings), _MAX_BACKOFF_SECONDS)
    return longest * random.uniform(0.5, 1)


def _is_in_service(slot: Slot) -> bool:
    return slot.standing is Standing.IN_SERVICE and not slot.retired.is_set()
