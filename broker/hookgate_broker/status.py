"""Describes the running broker."""

import time
from importlib.metadata import version

from hookgate import _wire
from hookgate.v1 import admin_pb2, plugin_pb2
from hookgate_broker.chain import Handler
from hookgate_broker.control import Control
from hookgate_broker.pool import Pool
from hookgate_broker.supervisor import Supervisor

_KINDS = _wire.numbers(plugin_pb2.Kind)


def describe(control: Control) -> admin_pb2.StatusResponse:
    registry = control.core.registry
    hooks = []
    for name, chain in registry.table.chains.items():
        stages, observers = chain.everything
        handlers = [_handler(handler) for stage in (*stages, observers) for handler in stage]
        hooks.append(admin_pb2.HookStatus(name=name, handlers=handlers))
    return admin_pb2.StatusResponse(
        version=version("hookgate"),
        ready=control.ready,
        event_timeout=registry.config.broker.event_timeout,
        events_in_flight=len(control.core.dispatcher.flights),
        plugins=[_plugin(pool, control) for _, pool in sorted(registry.pools.items())],
        hooks=hooks,
    )


def state(pool: Pool, supervisor: Supervisor) -> str:
    if pool.disabled:
        return "disabled"
    if supervisor.crash_looping(pool.id):
        return "crash_loop"
    if not pool.serving:
        return "absent"
    return "unresponsive" if all(replica.unresponsive for replica in pool.serving) else "up"


def _plugin(pool: Pool, control: Control) -> admin_pb2.PluginStatus:
    supervisor = control.supervisor
    stats, history = pool.stats, supervisor.history(pool.id)
    register = pool.register or plugin_pb2.Register()
    return admin_pb2.PluginStatus(
        id=pool.id,
        name=register.name,
        version=register.version,
        state=state(pool, supervisor),
        replicas=len(pool.serving),
        restarts=history.restarts,
        exit_code=history.exit_code,
        last_output=history.output,
        calls=sum(stats.results.values()),
        blocks=stats.results["block"],
        failures=stats.failures.total(),
        observer_drops=stats.observer_drops,
        p50_microseconds=stats.latency.quantile(0.5),
        p99_microseconds=stats.latency.quantile(0.99),
        idle_seconds=stats.last_called and time.monotonic() - stats.last_called,
        pids=[slot.child.pid for slot in supervisor.slots(pool.id) if slot.child],
        warnings=control.core.registry.warnings(pool),
    )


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
