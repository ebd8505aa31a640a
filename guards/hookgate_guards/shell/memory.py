"""Keeps what the guard knows of a conversation in the store, with a copy in this process.

The store has no transactions for a handler: of two events that write at once, the last one wins.
So parallel events share the copy, and an event that needs the record merges the stored one into
the copy, and stores the result. What one write has lost, a later one brings back. The same holds
after a failure of the store, during which the broker gives this guard no values.

A call that changes no file, such as `ls`, does not use the store. A guard with no replicas reads
the record only once, and writes it only when a successor would need what is new. Under heavy
load it puts off those writes whose loss could only make a successor ask more.
"""

import enum
import socket
import threading
import time
from dataclasses import dataclass, field

from hookgate.events import Event
from hookgate_guards.shell import record
from hookgate_guards.shell.conversation import Conversation, Step, remember

_MAX_CONVERSATIONS = 256
_MAX_IDLE_CALLS = 64
_END_KEYS = 64
# For the writes that may wait, over all conversations. Agents at their usual pace need far fewer.
_WRITES_AT_ONCE = 200
_WRITES_PER_SECOND = 20
# Another machine may have another clone at the same path, so each has a record of its own.
_RECORD_KEY = f"record-1:{socket.gethostname()}"


class Sharing(enum.Enum):
    """Who else has the record."""

    NO_STORE = "nobody: the copy is all there is"
    ALONE = "the processes that come after this one"
    SHARED = "replicas too, which may get any of a conversation's events"


class _Allowance:
    """A token bucket for the writes that may wait."""

    def __init__(self) -> None:
        self._tokens: float = _WRITES_AT_ONCE
        self._counted_at = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        earned = (now - self._counted_at) * _WRITES_PER_SECOND
        self._tokens = min(self._tokens + earned, _WRITES_AT_ONCE)
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


@dataclass
class _Copy:
    """What this process holds of one conversation."""

    conversation: Conversation = field(default_factory=Conversation)
    is_new: bool = True  # Until the stored record has been merged into it.
    record: str | None = None  # The latest one that was written from it, which needs no merge.
    saved_by: str | None = None  # The id of the event that wrote it.
    idle_calls: dict[str, None] = field(default_factory=dict)  # These were to change no file.
    has_unsaved_evidence: bool = False
    # Of the stored record: the ids of its running steps, and what it says is a person's.
    stored_steps: set[str] = field(default_factory=set)
    stored_theirs: list[set[str]] = field(default_factory=list)

    def note_stored(self, stored: Conversation) -> None:
        self.stored_steps = {step.id for step in stored.running}
        self.stored_theirs = list(filter(None, stored.theirs.values()))

    @property
    def may_wait(self) -> bool:
        """Whether a successor would pass nothing on the stored record that this copy asks about.

        It would if it took a finished step to be running, or did not know of a person's file.
        """
        running = {step.id for step in self.conversation.running}
        theirs = list(filter(None, self.conversation.theirs.values()))
        return self.stored_steps <= running and theirs == self.stored_theirs


class Memory:
    """One event's access to its conversation. Hold `lock` to change that, but never while git runs.

    Set `has_news` when the conversation holds something that must outlast a restart, and call
    `note_evidence` for something that should.
    """

    def __init__(
        self, copy: _Copy, lock: threading.Lock, event: Event, sharing: Sharing, writes: _Allowance
    ) -> None:
        self.conversation = copy.conversation
        self.lock = lock
        self.is_loaded = False
        self.has_news = copy.saved_by == event.id  # A second look replaces what the first set.
        self._copy = copy
        self._event = event
        self._sharing = sharing
        self._writes = writes
        self._stored: object = None

    @property
    def must_load(self) -> bool:
        """Whether even a call that changes no file must bring the record up to date."""
        is_behind = self.has_news or self._copy.has_unsaved_evidence
        return self._copy.is_new or is_behind or bool(self.conversation.running)

    def note_evidence(self) -> None:
        if self._sharing is Sharing.ALONE:
            self._copy.has_unsaved_evidence = True

    def load(self) -> None:
        self.is_loaded = True
        if self._sharing is Sharing.SHARED or (
            self._sharing is Sharing.ALONE and self._copy.is_new
        ):
            self._stored = self._event.state.get(_RECORD_KEY)
        if self._stored not in (None, self._copy.record):
            stored = record.decode(self._stored)
            with self.lock:
                self._copy.note_stored(stored)
                self.conversation.merge(stored)
        self._copy.is_new = False

    def save(self) -> None:
        if not self.is_loaded or self._sharing is Sharing.NO_STORE:
            return
        with self.lock:
            if self._sharing is Sharing.ALONE and not self._is_write_due():
                return
            self._copy.has_unsaved_evidence = False
            self._copy.note_stored(self.conversation)
            fields = record.fields_of(self.conversation)
        if not any(fields.values()):
            return
        updated = record.encode(fields)
        self._copy.record = updated
        if updated != self._stored:
            self._copy.saved_by = self._event.id
            self._event.state.set(_RECORD_KEY, updated)

    def _is_write_due(self) -> bool:
        if self.has_news:
            return True
        return self._copy.has_unsaved_evidence and (not self._copy.may_wait or self._writes.take())

    def report_end(self, call_id: str, time: int) -> None:
        """This has a key of its own, since a parallel event's record may replace this event's.

        The call would then seem to run on, and a person's next edit would seem to be its work.
        """
        if self._sharing is Sharing.SHARED:
            self._event.state.set(_end_key(call_id), {call_id: time})

    def reported_end(self, step: Step) -> int | None:
        if self._sharing is not Sharing.SHARED:
            return None
        ends: dict[str, int] = self._event.state.get(_end_key(step.call_id), {})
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

    def __init__(self, sharing: Sharing) -> None:
        self._sharing = sharing
        self._lock = threading.Lock()
        self._writes = _Allowance()
        self._copies: dict[str, _Copy] = {}

    def of(self, event: Event) -> Memory:
        caller = None if self._sharing is Sharing.NO_STORE else event.caller
        key = str(hash((caller, event.conversation_id)))  # An id may be of any length.
        with self._lock:
            copy = self._copies.get(key) or _Copy()
            remember(self._copies, key, copy, _MAX_CONVERSATIONS)
        return Memory(copy, self._lock, event, self._sharing, self._writes)


def _end_key(call_id: str) -> str:
    """Calls take turns at a few keys, since the number of keys is limited."""
    return f"end:{int(call_id, 16) % _END_KEYS}"
