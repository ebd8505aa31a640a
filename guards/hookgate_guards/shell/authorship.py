"""Follows a conversation's calls, and records which changes to files were the agent's.

Before a call, the files that it names are checked for a person's work. When the call is over,
their new contents are recorded. A change at any other time, or to any other file, is a person's.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterator

from hookgate_guards._base.files import is_under, real_path
from hookgate_guards.shell import files
from hookgate_guards.shell.conversation import (
    MAX_PATHS,
    MAX_TREES,
    Conversation,
    Step,
    Write,
    remember,
)
from hookgate_guards.shell.discards import WHOLE_TREE
from hookgate_guards.shell.git_process import TooLarge, Unseen
from hookgate_guards.shell.memory import Memory
from hookgate_guards.shell.repository import root_of
from hookgate_guards.shell.work import Work
from hookgate_guards.shell.writes import Writes

_SECOND = 10**9
# A call whose end is not reported counts as running until the next one, or for this long.
_ASSUMED_DURATION = 15 * _SECOND
_PARALLEL = 1 * _SECOND  # Calls that arrive this close together may not have run yet.
_LISTING_AGE = 30 * _SECOND
_MAX_PLACES = 40
_LOOK_SECONDS = 2
# A look that fails records nothing, which leaves the files a person's. The call itself may run.
_LOOK_FAILED = (Unseen, TooLarge, OSError)


class Authorship:
    """Keeps one conversation's record up to date."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lock = memory.lock

    @property
    def _conversation(self) -> Conversation:
        return self.recall()

    def recall(self) -> Conversation:
        """The record as a new call finds it, with the earlier calls brought to their end."""
        if not self._memory.is_loaded:
            self._memory.load()
            self._finish_unreported()
        return self._memory.conversation

    def next_call_arrived(self) -> None:
        if self._memory.must_load:
            self.recall()

    def call_ended(self, call_id: str) -> None:
        now = files.latest()
        tick = files.now()
        if self._memory.take_idle_call(call_id):
            return
        # The copy comes first: if another guard blocks the result, the store answers no more.
        self._finish_call(call_id, now)
        self._memory.load()
        self._finish_call(call_id, now)
        self._memory.report_end(call_id, tick)

    def call_begins(self, call_id: str, writes: Writes) -> None:
        work = Work(self.recall, _LOOK_SECONDS)
        step = Step(os.urandom(6).hex(), call_id, start=0, end=0, only_tests=writes.only_tests)
        with contextlib.suppress(*_LOOK_FAILED):
            self._add_writes(step, writes.named, work)
            for source, target in writes.moves:
                self._add_move(step, files.real(source), files.real(target), work)
            step.creates = self._listed(writes.creates, _LISTING_AGE, work)
            step.rewrites = self._listed(writes.rewrites, 0, work)
            if writes.commits_in:
                step.commits = self._is_all_own(writes, writes.commits_in, work)
        if step.writes or step.creates or step.rewrites or step.commits:
            conversation = self.recall()
            step.start = files.now()
            step.end = step.start + _ASSUMED_DURATION
            with self._lock:
                conversation.add_running(step)
            # Most calls only run a program. Those are stored once, when they are over.
            self._memory.has_news |= bool(step.rewrites or step.commits)
            if step.writes:
                self._memory.note_evidence()
        else:
            self._memory.add_idle_call(call_id)

    def _finish_call(self, call_id: str, end: int) -> None:
        for step in self._memory.conversation.running:
            if step.call_id == call_id:
                self._finish(step, end)

    def _finish_unreported(self) -> None:
        now = files.latest()
        for step in self._conversation.running:
            reported = self._memory.reported_end(step)
            is_waiting = now - step.start < _PARALLEL and step.writes and not any(_changed(step))
            if reported is not None:
                # A file that is stamped with the reported tick may have changed after the call.
                self._finish(step, min(reported - 1, step.end))
            elif not is_waiting:
                self._finish(step, min(now, step.end))

    def _finish(self, step: Step, end: int) -> None:
        written = [
            (path, files.content_id(path), write.base)
            for path, write in _changed(step)
            if _is_result(path, write, end)
        ]
        conversation = self._memory.conversation
        with self._lock:
            if not any(step.id == running.id for running in conversation.running):
                return  # Another thread has finished it.
            conversation.add_ended(step.id)
            self._memory.has_news |= bool(written)
            self._memory.note_evidence()
            for path, content, base in written:
                conversation.add_version(path, content, base)
            if step.creates or step.rewrites or step.commits:
                step.end = end
                step.writes = {}
                conversation.add_finished(step)

    def _add_writes(self, step: Step, named: dict[str, int | None], work: Work) -> None:
        unknown: dict[str, dict[str, Write]] = {}  # By working tree: the files to ask git about.
        for name, expected in named.items():
            path = real_path(name)
            root = root_of(os.path.dirname(path))
            if root is None or os.path.isdir(path):
                continue
            write = Write(files.stamp(path), expected=expected)
            content = files.content_id(path)
            versions = self._conversation.versions.get(path, {})
            if content == files.ABSENT or versions.get(content, content) is None:
                step.writes[path] = write
            else:
                write.base = versions.get(content, content)
                unknown.setdefault(root, {})[path] = write
        for root, pending in unknown.items():
            theirs = set(work.deleted(list(pending), keeps_index=False))
            for path, write in pending.items():
                if path not in theirs:
                    write.base = None
                step.writes[path] = write
            self._add_theirs(root, theirs)

    def _add_move(self, step: Step, source: str, target: str, work: Work) -> None:
        """A file is no more and no less the agent's for having moved."""
        moved = self._conversation.moved
        self._memory.has_news = True
        if not os.path.lexists(source):  # The same command makes it, or moves it there.
            paths = [source, *(path for path in list(moved) if is_under(path, source))]
            theirs = set(filter(moved.__contains__, paths))
        else:
            paths = list(files.files_under(source, MAX_PATHS))
            theirs = set(work.moved_to([source]))
            if root_of(os.path.dirname(source)):
                theirs.update(work.deleted([source]))
            elif not is_under(source, real_path(tempfile.gettempdir())):
                paths = []  # Nothing is known about these.
        with self._lock:
            for path in theirs:
                remember(moved, target + path.removeprefix(source), path, MAX_PATHS)
        own = [target + path.removeprefix(source) for path in paths if path not in theirs]
        self._add_writes(step, dict.fromkeys(own[: MAX_PATHS - len(step.writes)]), work)

    def _listed(self, places: list[str], max_age: int, work: Work) -> list[str]:
        """Those of the places for which it is known what a person had there before this call."""
        known: list[str] = []
        if not places:
            return known
        for place in list(dict.fromkeys(map(real_path, places)))[:_MAX_PLACES]:
            root = root_of(place)
            if root is None:
                continue
            has_given_up = self._conversation.theirs.get(root) == {root}
            age = files.now() - self._conversation.listed.get(root, 0)
            if age >= max_age and not has_given_up:
                self._list(root, work)
            if root in self._conversation.theirs:
                known.append(place)
        return known

    def _list(self, root: str, work: Work) -> None:
        conversation = self._conversation
        with self._lock:
            remember(conversation.listed, root, files.now(), MAX_TREES)
        try:
            changes = work.all_changes(root)
            theirs = {c.path for c in changes if work.is_theirs(c, root, keeps_index=False)}
        except _LOOK_FAILED:
            theirs = {root}
        with self._lock:
            conversation.add_listing(root, theirs)

    def _is_all_own(self, writes: Writes, directory: str, work: Work) -> bool:
        """Whether a commit or a stash here could hold only the agent's work.

        The agent's files are recorded by their contents, since a stash changes their times.
        """
        repository = work.repository(real_path(directory))
        is_all_own = True
        for change in repository.changes([WHOLE_TREE], untracked=writes.commits_untracked):
            if change.state not in ("tracked", "untracked"):
                continue
            if work.is_theirs(change, repository.root, keeps_index=False):
                is_all_own = False
            elif change.state == "tracked":
                content = files.content_id(change.path)
                with self._lock:
                    self._conversation.add_version(change.path, content, None)
                self._memory.has_news = True
        return is_all_own

    def _add_theirs(self, root: str, paths: set[str]) -> None:
        with self._lock:
            self._conversation.add_theirs(root, paths)


def _changed(step: Step) -> Iterator[tuple[str, Write]]:
    for path, write in step.writes.items():
        if files.stamp(path) not in (write.stamp, files.ABSENT):
            yield path, write


def _is_result(path: str, write: Write, end: int) -> bool:
    """Whether the file is as the call left it. Known contents tell that better than a time can."""
    data = files.contents(path) if write.expected is not None else None
    if data is not None:
        return files.checksum(data) == write.expected
    found = files.status(path)
    return found is not None and found.st_ctime_ns <= end
