"""Why the broker blocks events whatever is in them. It is ready when there is no such reason.

A handler that fails on some payloads is not a reason. If it were, one host could make every
broker leave its load balancer, by sending such payloads.
"""

from hookgate.v1 import plugin_pb2
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.plugins.pool import Pool


def problems(engine: Engine) -> list[str]:
    found = []
    if engine.journal.error:
        found.append(engine.journal.error)
    for pool in filter(_is_required, engine.registry.pools.values()):
        if not pool.serving:
            found.append(f"plugin {pool.id!r} is required, and is not connected")
        elif all(replica.unresponsive for replica in pool.serving) and _decides(pool):
            found.append(f"plugin {pool.id!r} is required, and has stopped answering")
    return found


def _is_required(pool: Pool) -> bool:
    return not pool.disabled and pool.entry.mode == "enforce" and pool.entry.on_failure == "block"


def _decides(pool: Pool) -> bool:
    """Whether events wait for it. They do not wait for observers."""
    subscriptions = pool.serving[-1].register.subscriptions
    return any(one.kind != plugin_pb2.KIND_OBSERVE for one in subscriptions)
