"""What the guard remembers about a conversation: the evidence that a change was the agent's.

Work is a person's unless this says otherwise. So evidence that is forgotten, by a limit or a
failing store, can cause a question but never a pass.
"""

from typing import TypeVar

from msgspec import Struct

from hookgate_guards._base.files import is_under

MAX_PATHS = 2000
_MAX_VERSIONS = 8
_MAX_STEPS = 200
_MAX_RUNNING = 16
MAX_TREES = 8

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
    `creates`. With `only_tests`, none of those is source code or a document. A `call_id` may
    be used again, but an `id` is unique.
    """

    id: str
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
    # The ids of the latest steps that are over, so that a merge does not make them run again.
    ended: list[str] = []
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
        """Until a tree is listed, all of it is a person's."""
        if root in self.theirs:
            self.add_listing(root, paths)

    def add_listing(self, root: str, paths: set[str]) -> None:
        """What was a person's stays so, since it may only be in the stash for a while."""
        theirs = self.theirs.get(root, set()) | paths
        remember(self.theirs, root, theirs if len(theirs) <= MAX_PATHS else {root}, MAX_TREES)

    def add_running(self, step: Step) -> None:
        self.running = [*self.running, step][-_MAX_RUNNING:]

    def add_ended(self, step_id: str) -> None:
        self.ended = [*self.ended, step_id][-_MAX_STEPS:]
        self.running = [step for step in self.running if step.id != step_id]

    def add_finished(self, step: Step) -> None:
        self.finished = [*self.finished, step][-_MAX_STEPS:]

    def merge(self, other: "Conversation") -> None:
        """Adds what another process has seen. Where the two disagree, the work is a person's."""
        self._drop_unlisted_steps()
        other._drop_unlisted_steps()
        # Other threads read meanwhile, so what protects a file goes in before the evidence.
        for root, paths in other.theirs.items():
            self.add_listing(root, paths)
        for path, source in other.moved.items():
            remember(self.moved, path, source, MAX_PATHS)
        for path, versions in other.versions.items():
            for content, base in versions.items():
                known_base = self.versions.get(path, {}).get(content)
                self.add_version(path, content, known_base or base)
        self._merge_steps(other)

    def _merge_steps(self, other: "Conversation") -> None:
        ended = dict.fromkeys([*self.ended, *other.ended])
        running = {s.id: s for s in (*other.running, *self.running) if s.id not in ended}
        finished: dict[str, Step] = {}
        for step in (*self.finished, *other.finished):
            if step.id not in finished or step.end < finished[step.id].end:
                finished[step.id] = step
        self.ended = list(ended)[-_MAX_STEPS:]
        self.running = sorted(running.values(), key=lambda step: step.start)[-_MAX_RUNNING:]
        self.finished = sorted(finished.values(), key=lambda step: step.start)[-_MAX_STEPS:]

    def _drop_unlisted_steps(self) -> None:
        """A step is evidence only beside the list of what was a person's when it began."""
        self.running = list(filter(self._has_listing_for, self.running))
        self.finished = list(filter(self._has_listing_for, self.finished))

    def _has_listing_for(self, step: Step) -> bool:
        places = [*step.rewrites, *step.creates]
        return all(any(is_under(place, root) for root in self.theirs) for place in places)


def remember(table: dict[str, Value], key: str, value: Value, limit: int) -> None:
    """Sets a key, and forgets the oldest if there are then too many."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
