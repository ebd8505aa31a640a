"""What the guard remembers about a conversation: the evidence that a change was the agent's.

Work is a person's unless this says otherwise. So whatever is forgotten, by a restart, a limit or
another replica, can cause a question but never a pass.
"""

import threading
from collections import OrderedDict
from typing import TypeVar

from msgspec import Struct

MAX_PATHS = 2000
_MAX_VERSIONS = 8
_MAX_STEPS = 200
_MAX_CONVERSATIONS = 256

Value = TypeVar("Value")


class Write(Struct):
    """A file that a call is about to write.

    `stamp` tells whether it has changed since. `base` is the id of the person's uncommitted
    contents that the write builds on, if any. `expected` is a checksum of the result, if the call
    spells that out.
    """

    stamp: str
    base: str | None = None
    expected: int | None = None


class Step(Struct):
    """One tool call of the agent. Times are those of files, in nanoseconds.

    Besides its `writes`, it may change any file under `rewrites`, and make untracked files under
    `creates`. With `only_tests`, none of those is source code or a document.
    """

    call_id: str
    start: int
    end: int
    writes: dict[str, Write] = {}
    rewrites: list[str] = []
    creates: list[str] = []
    only_tests: bool = False
    commits: bool = False


class Conversation(Struct):
    """Every field is bounded, and can be written as JSON."""

    running: list[Step] = []
    finished: list[Step] = []
    # For each path, the ids of the contents that the agent wrote, each with its `Write.base`.
    versions: dict[str, dict[str, str | None]] = {}
    # For each working tree, when it was last listed, and the paths that were then a person's.
    listed: dict[str, int] = {}
    theirs: dict[str, set[str]] = {}
    # Where the agent has moved a person's files, each with the place that it came from.
    moved: dict[str, str] = {}

    def add_version(self, path: str, content: str, base: str | None) -> None:
        versions = self.versions.get(path, {})
        remember(versions, content, base, _MAX_VERSIONS)
        remember(self.versions, path, versions, MAX_PATHS)

    def add_theirs(self, root: str, paths: set[str]) -> None:
        """Until a tree is listed, all of it is a person's. The same holds past the limit."""
        if root in self.theirs:
            theirs = self.theirs[root] | paths
            self.theirs[root] = theirs if len(theirs) <= MAX_PATHS else {root}

    def add_finished(self, step: Step) -> None:
        self.finished = [*self.finished, step][-_MAX_STEPS:]


def remember(table: dict[str, Value], key: str, value: Value, limit: int) -> None:
    """Sets a key, and forgets the oldest if there are then too many."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]


class Conversations:
    """The most recent conversations. Hold `lock` to change one, but never while git runs."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._by_id: OrderedDict[int, Conversation] = OrderedDict()

    def get(self, conversation_id: str) -> Conversation:
        key = hash(conversation_id)  # An id may be of any length.
        with self.lock:
            if key not in self._by_id:
                self._by_id[key] = Conversation()
            self._by_id.move_to_end(key)
            if len(self._by_id) > _MAX_CONVERSATIONS:
                self._by_id.popitem(last=False)
            return self._by_id[key]
