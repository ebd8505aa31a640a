"""Says what work of a person's each deletion, overwrite and discard by git would destroy."""

import fnmatch
import glob
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hookgate_guards._base.files import is_glob, is_under, real_path
from hookgate_guards._bash.model import Access, Call, Reading, is_known, shown
from hookgate_guards.shell import files, overwrites, writes
from hookgate_guards.shell.discards import (
    WHOLE_TREE,
    Clean,
    Drop,
    GitCall,
    RemoveTree,
    Restore,
    discard,
)
from hookgate_guards.shell.git_process import TooLarge, Unseen
from hookgate_guards.shell.repository import Change, Repository, literal, root_of
from hookgate_guards.shell.targets import Target
from hookgate_guards.shell.work import MAX_FILES, Work

_MAX_COUNTED = 100
_MAX_NAMED = 5
_CHANGES_THE_INDEX = ("add", "stage", "reset", "restore", "rm", "mv", "update-index", "read-tree")


class Loss(NamedTuple):
    """What one call would destroy. With no paths, and `is_complete`, it is known to be harmless."""

    source: Call | Access
    part: str
    paths: Sequence[str]
    is_complete: bool = True

    def described(self, project: str) -> str:
        """The words that follow the command in a reason."""
        if not self.paths:
            return "reaches too many files to check for a person's work. Name fewer files."
        inside = f"{real_path(project)}/"
        names = ", ".join(_named(path.removeprefix(inside)) for path in self.paths[:_MAX_NAMED])
        if len(self.paths) == _MAX_COUNTED:
            names += " and many more"
        elif len(self.paths) > _MAX_NAMED:
            names += f" and {len(self.paths) - _MAX_NAMED} more"
        return (
            f"would destroy work that may be a person's and is saved nowhere else: {names}. "
            "Undo only your own changes, or ask the user."
        )


class Losses:
    """`is_disposable` tells the paths in which nothing is looked for, such as those in /tmp."""

    def __init__(self, reading: Reading, work: Work, is_disposable: Callable[[str], bool]) -> None:
        self._reading = reading
        self._work = work
        self._is_disposable = is_disposable
        self._moves: list[tuple[str, str]] = []
        self._has_added = False  # Whether an earlier call has made untracked files tracked.

    def __iter__(self) -> Iterator[Loss]:
        """Nothing is said about a call whose files cannot be seen."""
        deletions: dict[int, list[Access]] = {}
        for access in self._reading.accesses:
            if access.kind == "delete" and is_known(access.path):
                deletions.setdefault(id(access.call), []).append(access)
        calls = self._reading.calls
        for number, call in enumerate(calls):
            if id(call) in deletions:
                yield from self._of_deletions(deletions.pop(id(call)))
            if call.program == "git":
                yield from self._of_git(call, calls[:number])
            self._moves += writes.moves(call)
        for accesses in deletions.values():  # Those of inline code, which no call makes.
            yield from self._of_deletions(accesses)
        yield from self._of_overwrites()

    def _of_overwrites(self) -> Iterator[Loss]:
        for access, path, source in overwrites.replaced(self._reading, self._is_draft):
            if source and self._work.is_backup(source, path):
                continue
            if self._is_disposable(access.path) or self._work.is_own(path):
                continue
            if access.source and access.source.is_remote:
                continue
            try:
                lost = list(self._work.deleted([path]))
                if lost and self._is_stashed(path):
                    continue
            except Unseen:
                continue
            except TooLarge:
                yield _loss_by(access, [])._replace(is_complete=False)
                return
            if lost:
                yield _loss_by(access, lost)

    def _is_draft(self, path: str) -> bool:
        return self._is_disposable(path) or self._work.is_own(real_path(path))

    def _is_stashed(self, path: str) -> bool:
        """Whether the same command stashes every tracked file, and this is one."""
        if not any(call.argv == ("git", "stash") for call in self._reading.calls):
            return False
        directory, name = os.path.split(path)
        return any(self._work.repository(directory).tracked([literal(name)]))

    def _of_deletions(self, accesses: Sequence[Access]) -> list[Loss]:
        try:
            return list(self._deleted({access: Target.of(access) for access in accesses}))
        except Unseen:
            return []
        except TooLarge:
            return [_loss_by(accesses[0], [])._replace(is_complete=False)]

    def _deleted(self, targets: dict[Access, Target]) -> Iterator[Loss]:
        """Git is asked about all the operands of one call at once."""
        kept = {}
        for access, target in targets.items():
            moved = _counted(self._moved(target))
            if moved:
                yield _loss_by(access, moved)
            elif not self._is_disposable(access.path):
                kept[access] = target

        def selects(path: str) -> bool:
            return any(target.holds(path) for target in kept.values())

        places = [path for target in kept.values() for path in target.paths if _is_visible(path)]
        lost = _counted(self._work.deleted(sorted(places), selects))
        for access, target in kept.items():
            paths = list(filter(target.holds, lost))
            if paths or (places and target.paths and all(map(root_of, target.paths))):
                yield _loss_by(access, paths)

    def _moved(self, target: Target) -> Iterator[str]:
        """A person's files that an earlier command, or this one, moves to the target."""
        yield from filter(target.holds, self._work.moved_to(target.paths))
        sources: list[str] = []
        for source, new_name in reversed(self._moves):
            is_moved_on = any(is_under(new_name, later) for later in sources)
            if is_moved_on or target.holds(new_name) or target.lies_in(new_name):
                sources.append(source)
        yield from self._work.moved_to(sources)
        yield from self._work.deleted(list(filter(_is_visible, map(files.real, sources))))

    def _of_git(self, call: Call, earlier: Sequence[Call]) -> Iterator[Loss]:
        git = GitCall.of(call)
        action = discard(git, _git_calls(earlier))
        if action is not None and not writes.unstashes(earlier):
            part = f"git {git.subcommand}"
            try:
                repository = self._work.repository(real_path(git.directory))
                if isinstance(action, Clean):
                    lost = _counted(self._cleaned(action, repository))
                elif isinstance(action, RemoveTree):
                    lost = _counted(self._work.deleted([action.path]))
                elif isinstance(action, Drop):
                    is_theirs = self._work.has_their_commits(repository, *action.revisions)
                    lost = [f"{repository.root}/.git"] if is_theirs else []
                else:
                    lost = _counted(self._restored(action, repository, git.directory))
                yield Loss(call, part, lost)
            except TooLarge:
                yield Loss(call, part, [], is_complete=False)
            except Unseen:
                pass
        if git.subcommand in _CHANGES_THE_INDEX:
            self._work.trusts_index = False
            self._has_added |= git.subcommand in ("add", "stage", "update-index")

    def _restored(self, restore: Restore, repository: Repository, directory: str) -> Iterator[str]:
        commit = repository.commit(restore.source) if restore.source else None
        if restore.source and commit is None:
            if not restore.source_may_be_path:
                raise Unseen
            if restore.pathspecs == [WHOLE_TREE] and not any(repository.tracked([restore.source])):
                raise Unseen  # It may be `-`, or a branch that git finds on a remote.
            names = [name for name in restore.pathspecs if name != WHOLE_TREE]
            restore = replace(restore, pathspecs=[restore.source, *names], keeps_index=True)
        if not restore.pathspecs:
            return
        work = self._work
        root = repository.root
        is_other_commit = commit is not None and restore.source != "HEAD"
        dropped = ("HEAD", "--not", str(commit), "--remotes")
        if (
            is_other_commit
            and restore.moves_branch
            and work.has_their_commits(repository, *dropped)
        ):
            yield f"{root}/.git"
        keeps_index = restore.keeps_index and work.trusts_index
        pathspecs = _with_shell_globs(restore.pathspecs, directory)
        # An untracked file is overwritten if the commit has one of that name.
        incoming = repository.files_in(commit) if commit and is_other_commit else set()
        enters_submodules = restore.enters_submodules or repository.may_enter_submodules
        untracked = is_other_commit or self._has_added or enters_submodules
        for change in repository.changes(pathspecs, untracked=untracked):
            if change.state == "tracked":
                if work.is_theirs(change, root, keeps_index=keeps_index):
                    yield change.path
                if files.is_directory(change.path):  # A directory has taken the file's place.
                    yield from work.deleted([change.path])
            elif change.state == "submodule":
                yield from work.untracked(change, root) if enters_submodules else ()
            elif self._has_added and change.state == "untracked" and not restore.keeps_index:
                yield from work.untracked(change, root)
            else:
                for path in incoming:
                    if is_under(path, change.path):
                        yield from work.untracked(change._replace(path=path), root)

    def _cleaned(self, clean: Clean, repository: Repository) -> Iterator[str]:
        work = self._work
        root = repository.root
        pathspecs = _with_shell_globs(clean.pathspecs, repository.directory)
        entered = {repository.directory}
        if not clean.enters_directories:
            tracked = repository.tracked(pathspecs)
            entered.update(folder for entry in tracked for folder in files.ancestry(entry.path))

        def selects(path: str) -> bool:
            return not any(_is_excluded(path.removeprefix(root), p) for p in clean.excluded)

        for change in repository.status(pathspecs, untracked=True):
            if change.state == "tracked":  # An earlier call may have taken it out of the index.
                if not work.trusts_index and work.is_theirs(change, root, keeps_index=False):
                    yield change.path
            elif change.state in clean.states and _reaches(clean, change, entered):
                yield from work.untracked(change, root, selects)


def _git_calls(calls: Sequence[Call]) -> list[GitCall]:
    return [GitCall.of(call) for call in calls if call.program == "git"]


def _reaches(clean: Clean, change: Change, entered: set[str]) -> bool:
    """Whether `git clean` deletes a path. Without -d, it looks only in the `entered` folders."""
    if os.path.lexists(f"{change.path}/.git"):
        return clean.removes_repositories and clean.enters_directories
    if clean.enters_directories:
        return True
    # With -X, git does find ignored files inside untracked directories.
    is_found = os.path.dirname(change.path) in entered or clean.states == ["ignored"]
    return is_found and not files.is_directory(change.path)


def _is_excluded(name: str, pattern: str) -> bool:
    """For the simple patterns of `git clean -e`. Any other is taken to exclude nothing."""
    if "/" in pattern.rstrip("/"):
        return is_under(name, f"/{pattern.strip('/')}")
    parts = name.split("/")[:-1] if pattern.endswith("/") else name.split("/")
    return any(fnmatch.fnmatchcase(part, pattern.rstrip("/")) for part in parts)


def _with_shell_globs(pathspecs: Sequence[str], directory: str) -> list[str]:
    """To the shell, a glob also names the directories that it matches, with all that is in them."""
    found = list(pathspecs)
    for pathspec in filter(is_glob, pathspecs):
        matches = files.matches(os.path.join(glob.escape(directory), pathspec), MAX_FILES)
        found += (
            literal(os.path.relpath(path, directory)) for path in matches if os.path.isdir(path)
        )
    return found


def _loss_by(access: Access, paths: Sequence[str]) -> Loss:
    return Loss(access, f"{access.by} {access.path}", paths)


def _named(path: str) -> str:
    """A repository's own folder stands for the commits that no remote has."""
    is_history = os.path.basename(path) == ".git"
    return f"unpushed commits in {shown(path)}" if is_history else shown(path)


def _is_visible(path: str) -> bool:
    return os.path.lexists(path) and root_of(path) is not None


def _counted(paths: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(itertools.islice(paths, _MAX_COUNTED)))
