"""Describes the running broker."""

import functools
import os
import time
from importlib.metadata import version

from hookgate._protocol import wire
from hookgate.v1 import admin_pb2, plugin_pb2
from hookgate_broker.chain.handlers import Handler
from hookgate_broker.config.load import differs_from_file
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.lifecycle.supervisor import Supervisor
from hookgate_broker.masking import masked
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.store.store import Store
from hookgate_hosts.agents.base import TRIAL_TOOL

_KINDS = wire.numbers(plugin_pb2.Kind)
_MANY_FAILURES = 5


async def describe(control: Control) -> admin_pb2.StatusResponse:
    edited = await control.supervisor.edited_files()
    registry = control.engine.registry
    pools = [registry.pools[name] for name in sorted(registry.pools)]
    hooks = []
    for name, chain in registry.snapshot.chains.items():
        handlers = [_handler(handler) for handler in chain.everything.handlers()]
        hooks.append(admin_pb2.HookStatus(name=name, handlers=handlers))
    return admin_pb2.StatusResponse(
        version=version("hookgate"),
        ready=control.ready,
        event_timeout=registry.config.broker.event_timeout,
        events_in_flight=len(control.engine.dispatcher.flights),
        plugins=[_plugin(pool, control, edited.get(pool.id, [])) for pool in pools],
        hooks=hooks,
        unknown_tools=sorted(registry.snapshot.tools.unknown.keys() - {TRIAL_TOOL}),
        problems=control.problems,
        warnings=_warnings(control),
        config=wire.text(str(registry.config.path or "")),
        open_mode=registry.config.open_registration,
        pid=os.getpid(),
        store=_store(control.engine.store),
        approvers=sorted(registry.config.approvers),
        open_approvals=control.engine.approvals.open_count,
        waiting_hosts=control.engine.waiting.count,
    )


def _store(store: Store) -> admin_pb2.StoreStatus:
    return admin_pb2.StoreStatus(
        url=wire.text(store.url),
        state=store.health,
        error=wire.text(str(store.error or "")),
        operations=store.operations,
        failures=store.failures,
    )


def _warnings(control: Control) -> list[str]:
    registry = control.engine.registry
    store = control.engine.store
    warnings = [warning for source in control.warning_sources for warning in source()]
    if store.error:  # The broker stays ready: another one would find the same store.
        warnings.append(wire.text(f"handlers that use the store {store.url} fail: {store.error}"))
    if registry.config.open_registration:
        warnings.append("open mode is for development: any plugin may join, and none is required")
    stages = [
        stage for chain in registry.snapshot.chains.values() for stage in chain.everything.stages
    ]
    if all(handler.shadow for stage in stages for handler in stage):
        warnings.append("no plugin is in force that can stop an event, so every event passes")
    if differs_from_file(registry.config):
        warnings.append("the config file has changed since it was loaded: run `hookgate reload`")
    return warnings


def state(pool: Pool, supervisor: Supervisor) -> str:
    if pool.disabled:
        return "disabled"
    if supervisor.crash_looping(pool.id):
        return "crash_loop"
    if not pool.serving:
        return "absent"
    return "unresponsive" if all(replica.unresponsive for replica in pool.serving) else "up"


def _plugin(pool: Pool, control: Control, edited_files: list[str]) -> admin_pb2.PluginStatus:
    supervisor = control.supervisor
    stats = pool.stats
    history = supervisor.history(pool.id)
    children = [slot.child for slot in supervisor.slots(pool.id) if slot.child]
    register = pool.registration.register if pool.registration else plugin_pb2.Register()
    warnings = control.engine.registry.warnings(pool)
    if pool.serving and stats.failures_in_a_row >= _MANY_FAILURES:
        warnings.append(f"its last {stats.failures_in_a_row} calls have all failed")
    if stats.observer_failure:
        warnings.append(f"its observer's last call failed: {masked(stats.observer_failure)}")
    return admin_pb2.PluginStatus(
        id=pool.id,
        name=register.name,
        version=register.version,
        state=state(pool, supervisor),
        replicas=len(pool.serving),
        restarts=history.restarts,
        exit_code=history.exit_code,
        last_output=_masked_lines(tuple(history.output)),
        output=[line for child in children for line in _masked_lines(tuple(child.output))],
        calls=sum(stats.results.values()),
        blocks=stats.results["block"],
        failures=stats.failures.total(),
        observer_drops=stats.observer_drops,
        p50_microseconds=stats.latency.quantile(0.5),
        p99_microseconds=stats.latency.quantile(0.99),
        idle_seconds=stats.last_called and time.monotonic() - stats.last_called,
        pids=[child.pid for child in children],
        warnings=warnings,
        edited_files=map(wire.text, edited_files),
    )


@functools.lru_cache(maxsize=128)  # An open console asks several times a second.
def _masked_lines(lines: tuple[str, ...]) -> tuple[str, ...]:
    """They are masked together, since a private key has several lines."""
    return tuple(masked("\n".join(lines)).splitlines())


def _handler(handler: Handler) -> admin_pb2.HandlerStatus:
    return admin_pb2.HandlerStatus(
        plugin=handler.plugin,
        handler=handler.name,
        kind=_KINDS[handler.kind],
        priority=handler.priority,
        timeout=handler.timeout,
        on_failure=handler.on_failure,
        shadow=handler.shadow,
        match=handler.match,
        tool_kinds=handler.tool_kinds,
    )
