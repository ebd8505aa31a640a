"""Whether a process may register under a plugin's id. `subscriptions` checks what it asks for."""

from collections.abc import Iterable

from hookgate.v1 import plugin_pb2
from hookgate_broker.config.credentials import Identity
from hookgate_broker.errors import Refusal
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.plugins.replica import Replica


def check_id(plugin_id: str, identity: Identity) -> None:
    """A credential is good for one plugin's id only."""
    if not identity.is_anonymous and identity.name != plugin_id:
        raise Refusal(
            "PERMISSION_DENIED",
            f"it registered as {plugin_id!r:.80}, but its credential is for {identity.name!r}",
        )


def check_entry(pool: Pool, identity: Identity) -> None:
    """The process must have come in the way that the plugin's entry in the config says."""
    if pool.entry.argv and not identity.is_supervised:
        raise Refusal("PERMISSION_DENIED", f"the broker starts plugin {pool.id!r} itself")
    if pool.entry.has_credential and identity.is_anonymous:
        raise Refusal("UNAUTHENTICATED", f"plugin {pool.id!r} needs its credential")
    if pool.disabled:
        raise Refusal("UNAVAILABLE", f"plugin {pool.id!r} is disabled")


def check_room(
    pool: Pool,
    register: plugin_pb2.Register,
    identity: Identity,
    same_id: Iterable[Replica],
    *,
    open_registration: bool,
) -> None:
    """Refuses one process too many. `same_id` are the working replicas that have its id."""
    if identity.is_supervised:
        # The supervisor decides how many processes there are. Each may have one stream.
        taken = sum(other.identity == identity for other in same_id)
        allowed = 1
    elif open_registration:
        taken = len(list(same_id))
        allowed = pool.entry.replicas
    else:
        # Each version is counted by itself, so that an upgrade can start before the old one ends.
        taken = sum(other.register.version == register.version for other in same_id)
        allowed = pool.entry.replicas
    if taken >= allowed:
        raise Refusal(
            "ALREADY_EXISTS",
            f"duplicate plugin id: {pool.id!r} is already connected "
            f"(plugins.{pool.id}.replicas is {pool.entry.replicas})",
        )
