"""Destinations, as reasons and the names of rules give them."""

import hashlib
from collections.abc import Iterable

from hookgate.events import ToolEvent
from hookgate_guards._net.model import Destination

# The rule of an ask about a host that cannot be told. The broker grants it to nobody, which is
# needed here, since the same text may name another host the next time.
UNKNOWN_RULE = "unreadable"

_MAX_LISTED = 5
_MAX_RULE = 64
_MAX_ASKS = 8
_DIGEST_LENGTH = 24


def listed(found: Iterable[Destination]) -> str:
    """Names each host once. The rest of an address is left out, since it may hold a password."""
    names = list(dict.fromkeys(map(_name, found)))
    more = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def _name(destination: Destination) -> str:
    if destination.host:
        return destination.host[-253:]
    if destination.is_configured:
        return f"the host that {destination.program} is configured with"
    return "a host that cannot be told"


def rules(rule: str, subjects: Iterable[str | None], event: ToolEvent) -> list[str]:
    """The rule's name for each host or tool. A person may grant one, and that must cover no other.

    For a host that only settings name, and for more hosts than a person can judge one by one,
    the name is that of this very call.
    """
    call = _digest(ascii((event.tool_name, event.cwd, event.command or event.parameters)))
    names = list(dict.fromkeys(f"{rule}:{subject or call}" for subject in subjects))
    if len(names) > _MAX_ASKS:
        return [f"{rule}:{call}"]
    kept = _MAX_RULE - _DIGEST_LENGTH - 1
    return [name if len(name) <= _MAX_RULE else f"{name[:kept]}/{_digest(name)}" for name in names]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]
