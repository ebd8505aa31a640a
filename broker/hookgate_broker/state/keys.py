"""Says whose a row is.

Rows are found by a digest of the names that lead to them. So no caller or plugin can spell its way
into another's rows, any text may be a name, and the store holds no conversation's id.
"""

import hashlib
import json
from typing import Literal, NamedTuple

Scope = Literal["conversation", "caller", "all"]


class Conversation(NamedTuple):
    """Where an event comes from. A caller's events with no `conversationId` have the id ""."""

    caller: str
    id: str

    @property
    def key(self) -> bytes:
        return digest(self.caller, self.id)

    def owner(self, plugin: str, shadow: bool, scope: Scope) -> bytes:
        """Stands for one plugin in one scope. A shadow is kept apart from its enforced self."""
        if scope == "conversation":
            return digest(plugin, shadow, scope, self.caller, self.id)
        if scope == "caller":
            return digest(plugin, shadow, scope, self.caller)
        return digest(plugin, shadow, scope)


def digest(*names: str | float | bool) -> bytes:
    """Stored rows depend on this function, so it must never change."""
    return hashlib.blake2b(json.dumps(names).encode(), digest_size=16).digest()
