"""Finds a person's work in a working tree: what git cannot restore and the agent did not make."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence

from hookgate_guards._base.files import is_under, real_path
from hookgate_guards.shell import files, listings
from hookgate_guards.shell.conversation import Conversation
from hookgate_guards.shell.git_process import TooLarge, Unseen
from hookgate_guards.shell.rebuildable import is_rebuildable
from hookgate_guards.shell.repository import Change, Repository, literal, root_of

MAX_FILES = 50_000
_MAX_REPOSITORIES = 30
_MAX_PATHSPECS = 200
# A test run may be long, and such a file that appears meanwhile comes from a person's editor.
_SOURCE = re.compile(r"\.(py|[jt]sx?|go|rs|java|[ch]|cc|cpp|rb|php|cs|swift|kt|sh|md|rst)$|/\.env$")

Selects = Callable[[str], bool]


def everything(path: str) -> bool:
    return True


class Work:
    """One look at the files, on behalf of one call. It may take `seconds`.

    `recall` gives the conversation. That may need the store, so it is put off until it matters.
    """

    def __init__(self, recall: Callable[[], Conversation], seconds: float) -> None:
        self._recall = recall
        self._deadline = time.monotonic() + seconds
        self._repositories: dict[str, Repository] = {}
        self._files_seen = 0
        self._outputs: set[str] = set()  # The files found to come from the agent's programs.
        self.trusts_index = True  # Until the command itself has changed what is staged.

    @property
    def _conversation(self) -> Conversation:
        return self._recall()

    def repository(self, directory: str) -> Repository:
        if directory not in self._repositories:
            if len(self._repositories) == _MAX_REPOSITORIES:
                raise TooLarge
            self._repositories[directory] = Repository(directory, self._deadline)
        return self._repositories[directory]

    def all_changes(self, root: str) -> list[Change]:
        """Those of a whole working tree."""
        return listings.shared(root, self.repository(root).all_changes, self._deadline)

    def is_theirs(self, change: Change, root: str, *, keeps_index: bool) -> bool:
        """Whether a person's work is in a file, or without `keeps_index`, in its staged form."""
        self._count_file()
        if change.state != "tracked" and self._is_rebuildable(change, root):
            return False
        saved = {None, change.head, change.staged} if keeps_index else {None, change.head}
        is_staged = bool(change.staged) and change.staged not in saved
        if change.differs_from_index and is_staged:
            if not self._is_safe(change.path, change.staged, saved):
                return True
        elif not change.differs_from_index and not is_staged:
            return False
        return not self._ran_over(change, root) and self._holds_work(change.path, saved)

    def deleted(
        self, paths: Sequence[str], selects: Selects = everything, *, keeps_index: bool = True
    ) -> Iterator[str]:
        """A person's files at or under these real paths. Each must be in a repository."""
        by_root: dict[str, list[str]] = {}
        for path in paths:
            root = root_of(path if files.is_directory(path) else os.path.dirname(path))
            if root is None:
                raise Unseen
            by_root.setdefault(root, []).append(path)
        for root, inside in by_root.items():
            yield from self._deleted_in(self.repository(root), inside, selects, keeps_index)

    def moved_to(self, paths: Collection[str]) -> Iterator[str]:
        """A person's files that the agent has moved to these paths, or under them."""
        for moved in list(self._conversation.moved):
            if any(place in paths for place in files.ancestry(moved)) and os.path.lexists(moved):
                yield moved

    def untracked(self, change: Change, root: str, selects: Selects = everything) -> Iterator[str]:
        """A person's files at or under a path that git does not track."""
        if not files.is_directory(change.path):
            self._count_file()
            if selects(change.path) and self.is_theirs(change, root, keeps_index=True):
                yield change.path
        elif self._is_rebuildable(change, root):
            return
        elif os.path.lexists(f"{change.path}/.git"):
            yield from self.deleted([change.path], selects)
        elif os.access(change.path, os.R_OK):
            self._count_file()
            for name in sorted(os.listdir(change.path)):
                inner = change._replace(path=f"{change.path}/{name}")
                yield from self.untracked(inner, root, selects)

    def is_own(self, path: str) -> bool:
        """Whether the record alone, without git, shows that a file is all the agent's."""
        versions = self._conversation.versions.get(path)
        return versions is not None and versions.get(files.content_id(path), path) is None

    def is_backup(self, copy: str, path: str) -> bool:
        """Whether a copy holds a file as the person left it, before the agent's edits."""
        versions = self._conversation.versions.get(path, {})
        return versions.get(files.content_id(path)) == files.content_id(copy)

    def has_seen_agent_in(self, directory: str) -> bool:
        """Whether a change of the agent's has shown in this tree, so that it is no other clone."""
        real = real_path(directory)
        root = root_of(real) or real
        changed = [*self._conversation.versions, *self._outputs]
        return any(is_under(path, root) for path in changed)

    def has_their_commits(self, repository: Repository, *revisions: str) -> bool:
        """Whether any of these commits was made while no call of the agent was committing."""
        steps = [*self._conversation.finished, *self._conversation.running]
        spans = [(step.start // 10**9, step.end // 10**9) for step in steps if step.commits]
        return any(
            not any(start <= second <= end for start, end in spans)
            for second in repository.commit_times(*revisions)
        )

    def _deleted_in(
        self, repository: Repository, paths: Sequence[str], selects: Selects, keeps_index: bool
    ) -> Iterator[str]:
        root = repository.root
        history = f"{root}/.git"
        loses_history = root in paths and selects(history) and files.is_directory(history)
        if loses_history and self.has_their_commits(repository, "--all", "--not", "--remotes"):
            yield history
        keeps_index = keeps_index and self.trusts_index and not loses_history
        if keeps_index and all(map(self._is_spare, paths)):
            return
        if len(paths) == 1 and self._is_committed(repository, paths[0]):
            return
        asked = paths if len(paths) <= _MAX_PATHSPECS else [os.path.commonpath(paths)]
        pathspecs = [literal(os.path.relpath(path, root)) for path in asked]
        wanted = set(paths)
        for change in repository.changes(pathspecs, untracked=True):
            if wanted.isdisjoint(files.ancestry(change.path)):
                # Git names a whole ignored directory even when it is asked about one file in it.
                for path in paths if files.is_directory(change.path) else ():
                    if is_under(path, change.path):
                        yield from self.untracked(change._replace(path=path), root, selects)
            elif change.state != "tracked":
                yield from self.untracked(change, root, selects)
            elif selects(change.path) and self.is_theirs(change, root, keeps_index=keeps_index):
                yield change.path

    def _is_spare(self, path: str) -> bool:
        """Whether it is plain, without git, that nothing of a person's is at this path."""
        is_absent = os.access(os.path.dirname(path), os.X_OK) and not os.path.lexists(path)
        return is_absent or self.is_own(path)

    def _is_committed(self, repository: Repository, path: str) -> bool:
        """Most files are, and to learn that takes one git command where a status takes three."""
        return os.path.isfile(path) and repository.is_committed(path, files.content_id(path))

    def _holds_work(self, path: str, saved: set[str | None]) -> bool:
        content = files.content_id(path)
        return content != files.ABSENT and not self._is_safe(path, content, saved)

    def _is_safe(self, path: str, content: str, saved: set[str | None]) -> bool:
        """Whether git keeps these contents, or the agent made them from contents that git keeps."""
        versions = self._conversation.versions.get(path, {})
        return content in saved or versions.get(content, content) in saved

    def _ran_over(self, change: Change, root: str) -> bool:
        """Whether the file last changed while a program of the agent's was likely to change it."""
        conversation = self._conversation
        found = files.status(change.path)
        theirs = conversation.theirs.get(root)
        if found is None or theirs is None or not theirs.isdisjoint(files.ancestry(change.path)):
            return False
        if change.path in conversation.moved:
            return False
        is_output = change.state != "tracked" and change.path not in conversation.versions
        for step in (*conversation.finished, *conversation.running):
            if step.start <= found.st_ctime_ns <= step.end:
                may_create = is_output and not (step.only_tests and _SOURCE.search(change.path))
                places = step.rewrites + step.creates if may_create else step.rewrites
                if any(is_under(change.path, place) for place in places):
                    self._outputs.add(change.path)
                    return True
        return False

    def _is_rebuildable(self, change: Change, root: str) -> bool:
        return is_rebuildable(change.path, root, is_ignored=change.state == "ignored")

    def _count_file(self) -> None:
        self._files_seen += 1
        if self._files_seen > MAX_FILES:
            raise TooLarge
        if time.monotonic() > self._deadline:
            raise TimeoutError("the files could not be read in time")
