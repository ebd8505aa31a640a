"""Keeps what the guard knows of a conversation in the store, with a copy in this process.

The store has no transactions for a handler: of two events that write at once, the last one wins.
So parallel events share the copy, and an event that needs the record merges the stored one into
the copy, and stores the result. What one write has lost, a later one brings back. The same holds
after a failure of the store, during which the broker gives this guard no values.

A call that changes no file, such as `ls`, does not use the store.
"""

import socket
import threading
from dataclasses import dataclass, field

from hookgate.events import Event
from hookgate.state import State
from hookgate_guards.shell import record
from hookgate_guards.shell.conversation import Conversation, Step, remember

_MAX_CONVERSATIONS = 256
_MAX_IDLE_CALLS = 64
_END_KEYS = 64
# Another machine may have another clone at the same path, so each has a record of its own.
_RECORD_KEY = f"record-1:{socket.gethostname()}"


@dataclass
class _Copy:
    """What this process holds of one conversation."""

    conversation: Conversation = field(default_factory=Conversation)
    record: str | None = None  # The latest one that was written from it, which needs no merge.
    saved_by: str | None = None  # The id of the event that wrote it.
    idle_calls: dict[str, None] = field(default_factory=dict)  # These were to change no file.


class Memory:
    """One event's access to its conversation. Hold `lock` to change that, but never while git runs.

    With no `state`, the copy is all there is.
    """

    def __init__(
        self, copy: _Copy, lock: threading.Lock, state: State | None, event_id: str
    ) -> None:
        self.conversation = copy.conversation
        self.lock = lock
        self.is_loaded = False
        self._copy = copy
        self._state = state
        self._event_id = event_id
        self._stored: object = None

    @property
    def must_load(self) -> bool:
        """Whether even a call that changes no file must bring the record up to date."""
        is_new_here = self._copy.saved_by is None
        is_second_look = self._copy.saved_by == self._event_id  # It replaces what the first set.
        return is_new_here or is_second_look or bool(self.conversation.running)

    def load(self) -> None:
        self.is_loaded = True
        self._stored = self._state.get(_RECORD_KEY) if self._state else None
        if self._stored not in (None, self._copy.record):
            stored = record.decode(self._stored)
            with self.lock:
                self.conversation.merge(stored)

    def save(self) -> None:
        if not self.is_loaded or self._state is None:
            return
        with self.lock:
            fields = record.fields_of(self.conversation)
        self._copy.saved_by = self._event_id
        if not any(fields.values()):
            return
        updated = record.encode(fields)
        self._copy.record = updated
        if updated != self._stored:
            self._state.set(_RECORD_KEY, updated)

    def report_end(self, call_id: str, time: int) -> None:
        """This has a key of its own, since a parallel event's record may replace this event's.

        The call would then seem to run on, and a person's next edit would seem to be its work.
        """
        if self._state:
            self._state.set(_end_key(call_id), {call_id: time})

    def reported_end(self, step: Step) -> int | None:
        ends: dict[str, int] = self._state.get(_end_key(step.call_id), {}) if self._state else {}
        end = ends.get(step.call_id, 0)
        return end if end >= step.start else None

    def add_idle_call(self, call_id: str) -> None:
        with self.lock:
            remember(self._copy.idle_calls, call_id, None, _MAX_IDLE_CALLS)

    def take_idle_call(self, call_id: str) -> bool:
        """Whether this process saw the call begin, and knows that its end changes nothing."""
        with self.lock:
            is_idle = call_id in self._copy.idle_calls
            self._copy.idle_calls.pop(call_id, None)
        return is_idle and not self.must_load


class Memories:
    """This process's copies of the most recent conversations."""

    def __init__(self, *, uses_store: bool) -> None:
        self._uses_store = uses_store
        self._lock = threading.Lock()
        self._copies: dict[str, _Copy] = {}

    def of(self, event: Event) -> Memory:
        caller = event.caller if self._uses_store else None
        key = str(hash((caller, event.conversation_id)))  # An id may be of any length.
        with self._lock:
            copy = self._copies.get(key) or _Copy()
            remember(self._copies, key, copy, _MAX_CONVERSATIONS)
        return Memory(copy, self._lock, event.state if self._uses_store else None, event.id)


def _end_key(call_id: str) -> str:
    """Calls take turns at a few keys, since the number of keys is limited."""
    return f"end:{int(call_id, 16) % _END_KEYS}"
