"""Chooses which of a plugin's processes gets a call."""

from collections import OrderedDict

from hookgate_broker.plugins.call import Call
from hookgate_broker.plugins.replica import Replica

_MAX_CONVERSATIONS = 50_000


class Router:
    """A plugin's replicas, and the replica that each conversation stays on."""

    def __init__(self, plugin_id: str) -> None:
        self.replicas: list[Replica] = []
        # The usual case, in which there is nothing to choose: one replica, and it is not draining.
        # Using it in place of `choose` saves 2.5 µs a call.
        self.only: Replica | None = None
        self._configured = 1
        self._plugin_id = plugin_id
        self._homes: OrderedDict[int, Replica] = OrderedDict()  # The least recently used first.
        self._rotation = 0

    def configure(self, replicas: int) -> None:
        self._configured = replicas
        self._find_only()

    def add(self, replica: Replica) -> None:
        self.replicas.append(replica)
        self._find_only()

    def drain(self, replica: Replica, last_event: int) -> None:
        replica.drain(last_event)
        self._find_only()

    def remove(self, replica: Replica) -> None:
        self.replicas.remove(replica)
        self._find_only()
        for conversation in [key for key, home in self._homes.items() if home is replica]:
            del self._homes[conversation]

    def _find_only(self) -> None:
        is_alone = self._configured == 1 and len(self.replicas) == 1
        self.only = self.replicas[0] if is_alone and not self.replicas[0].draining else None

    def choose(self, call: Call) -> Replica | None:
        """Returns None if no replica can take the call. Otherwise the choice is, in order:

        1. the only replica, if the config allows no more than one;
        2. the replica that the conversation stays on, if it is in good order;
        3. the replica with the fewest calls, and among equals the next in rotation.
        """
        candidates = self._candidates(call)
        if not candidates:
            return None
        if len(candidates) == 1 and self._configured == 1:
            return candidates[0]
        if not call.origin.conversation:
            return self._least_loaded(candidates)
        conversation = hash(call.origin.conversation)  # The id itself may be very long.
        home = self._homes.get(conversation)
        if home and home in candidates and not home.unresponsive and not home.draining:
            self._homes.move_to_end(conversation)
            return home
        chosen = self._least_loaded(candidates)
        home_may_return = home is not None and home.unresponsive and not home.draining
        if not home_may_return:
            self._homes[conversation] = chosen
            if len(self._homes) > _MAX_CONVERSATIONS:
                self._homes.popitem(last=False)
        return chosen

    def _candidates(self, call: Call) -> list[Replica]:
        key = call.handler.key
        able = [replica for replica in self.replicas if replica.takes(key, call.origin.number)]
        if all(replica.restart_key == able[0].restart_key for replica in able):
            return able
        # Half of one config and half of another could pass an event that each would block.
        wanted = call.origin.restart_key(self._plugin_id)
        return [replica for replica in able if replica.restart_key == wanted] or able

    def _least_loaded(self, candidates: list[Replica]) -> Replica:
        self._rotation = (self._rotation + 1) % len(candidates)
        rotated = candidates[self._rotation :] + candidates[: self._rotation]
        # False sorts first, so a replica in good order is preferred whatever its load.
        return min(rotated, key=lambda one: (one.unresponsive, one.draining, one.load))
