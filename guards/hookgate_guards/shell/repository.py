"""Looks at a git repository without running its programs, taking a lock or changing a file."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from hookgate_guards._base.files import joined
from hookgate_guards.shell import git_process, git_settings, indexes
from hookgate_guards.shell.git_process import Unseen

_SUBMODULE_MODE = "160000"
_NO_MODE = "000000"
# In what `ls-files` prints, an entry that is not simply a file or a link.
_UNUSUAL = re.compile(r"\0(?!H 1[02]0)([^\0]+)")


class Change(NamedTuple):
    """A path whose contents are not simply those of the last commit.

    An untracked or ignored path may be a directory. `head` and `staged` are blob ids, and are
    empty where git has no such version.
    """

    path: str
    state: Literal["tracked", "untracked", "ignored", "submodule"]
    head: str = ""
    staged: str = ""
    differs_from_index: bool = True


class Tracked(NamedTuple):
    """An entry of the index. `status` says nothing about one that `is_hidden`."""

    path: str
    blob: str
    is_submodule: bool
    is_hidden: bool


def root_of(directory: str) -> str | None:
    """The top of the working tree that holds a directory, found without starting git."""
    while not os.path.lexists(joined(directory, ".git")):
        parent = os.path.dirname(directory)
        if parent == directory:
            return None
        directory = parent
    return directory


def literal(path: str) -> str:
    """A pathspec for exactly this path, whatever characters it holds."""
    return f":(literal){path}"


def _blob(field: str) -> str:
    """Git writes a missing version as zeros."""
    return field if field.strip("0") else ""


class Repository:
    """Git, started in `directory`. `deadline` is on the monotonic clock."""

    def __init__(self, directory: str, deadline: float) -> None:
        root = root_of(directory)
        if root is None or not os.path.isdir(directory):
            raise Unseen
        self.root = root
        self.directory = directory
        self._deadline = deadline

    def changes(self, pathspecs: Sequence[str], *, untracked: bool) -> Iterator[Change]:
        """As `status` has them, and also the edits that git was told to overlook."""
        yield from self.status(pathspecs, untracked=untracked)
        if indexes.current(self.root) is None:
            yield from self._overlooked(self._index_entries(pathspecs), untracked=untracked)

    def all_changes(self) -> list[Change]:
        """Those of the whole working tree, for a git that starts at its top."""
        version = indexes.version(self.root)
        changes = list(self.status(["."], untracked=True))
        known = indexes.current(self.root)
        entries = known.entries if known else self._index_entries(["."])
        if not known and _UNUSUAL.search(entries):
            return [*changes, *self._overlooked(entries, untracked=True)]
        changed = frozenset(change.path for change in changes if change.state == "tracked")
        indexes.keep(self.root, indexes.Index(version, entries, changed))
        return changes

    def status(self, pathspecs: Sequence[str], *, untracked: bool) -> Iterator[Change]:
        """With `untracked`, ignored paths are listed too."""
        others = ["-uall", "--ignored=matching"] if untracked else ["-uno"]
        # Git would look into a submodule with that one's own filters.
        options = ["--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=dirty", *others]
        for line in self._records("status", *options, "--", *pathspecs):
            if line[0] in "?!":
                yield Change(self._absolute(line[2:]), "untracked" if line[0] == "?" else "ignored")
            elif line[0] == "u":  # A conflict.
                yield Change(self._absolute(line.split(" ", 10)[10]), "tracked")
            elif line[0] == "1":
                _, letters, submodule, _, *modes, head, index, name = line.split(" ", 8)
                # Git also marks a file as a submodule if it has taken the place of one.
                if submodule[0] == "N" or not {_SUBMODULE_MODE, _NO_MODE}.issuperset(modes):
                    path = self._absolute(name)
                    yield Change(path, "tracked", _blob(head), _blob(index), letters[1] != ".")

    def tracked(self, pathspecs: Sequence[str]) -> Iterator[Tracked]:
        return map(self._entry, self._index_entries(pathspecs).split("\0")[1:-1])

    def _overlooked(self, entries: str, *, untracked: bool) -> Iterator[Change]:
        """The submodules and the hidden entries."""
        for entry in map(self._entry, _UNUSUAL.findall(entries)):
            if entry.is_submodule and untracked and os.path.lexists(f"{entry.path}/.git"):
                yield Change(entry.path, "submodule")
            elif entry.is_hidden and not entry.is_submodule:
                yield Change(entry.path, "tracked", entry.blob, entry.blob)

    def _index_entries(self, pathspecs: Sequence[str]) -> str:
        """With a NUL on both sides of each."""
        return "\0" + self._output("ls-files", "-z", "-v", "-s", "--full-name", "--", *pathspecs)

    def _entry(self, line: str) -> Tracked:
        fields, _, name = line.partition("\t")
        tag, mode, blob, _ = fields.split()
        is_hidden = tag == "S" or tag.islower()  # skip-worktree and assume-unchanged
        return Tracked(self._absolute(name), blob, mode == _SUBMODULE_MODE, is_hidden)

    def commit(self, name: str) -> str | None:
        """The id of the commit that a name stands for, if there is one."""
        if name.startswith("-"):
            return None
        try:
            return self._output("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").strip()
        except Unseen:
            return None

    def is_committed(self, path: str, content: str) -> bool:
        """Whether the last commit and the index both hold these contents. No filter can run."""
        if indexes.shows_committed(self.root, path, content):
            return True
        name = os.path.relpath(path, self.root)
        try:
            return self._run(["rev-parse", f"HEAD:{name}", f":0:{name}"]).split() == [content] * 2
        except Unseen:
            return False

    def files_in(self, commit: str) -> set[str]:
        names = self._records("ls-tree", "-r", "-z", "--name-only", "--full-tree", commit)
        return set(map(self._absolute, names))

    def commit_times(self, *revisions: str) -> list[int]:
        """In seconds, for the commits that `git rev-list` selects."""
        lines = self._output("rev-list", "--timestamp", "--max-count=1000", *revisions, "--")
        return [int(line.split()[0]) for line in lines.splitlines()]

    def _absolute(self, name: str) -> str:
        return os.path.join(self.root, name.rstrip("/"))

    def _records(self, *arguments: str) -> list[str]:
        return self._output(*arguments).split("\0")[:-1]

    def _output(self, *arguments: str) -> str:
        return self._run([*self._without_filters, *arguments])

    @property
    def may_enter_submodules(self) -> bool:
        return "submodule.recurse" in self._setting_names

    @cached_property
    def _setting_names(self) -> list[str]:
        """Those that matter here, and perhaps others."""
        if git_settings.are_ordinary(self.root, self.directory):
            return []
        return self._run(["config", "--list", "--name-only", "-z"]).split("\0")

    @cached_property
    def _without_filters(self) -> list[str]:
        """Options that switch off each filter that the config, or a file it includes, defines."""
        names = self._setting_names
        if (
            "core.worktree" in names
            and self._run(["rev-parse", "--show-toplevel"])[:-1] != self.root
        ):
            raise Unseen
        filters = {name.rpartition(".")[0] for name in names if name.startswith("filter.")}
        # Unlike -c, --config-env allows "=" in a filter's name.
        keys = ("clean", "smudge", "process", "required")
        return [f"--config-env={name}.{key}=EMPTY" for name in filters for key in keys]

    def _run(self, arguments: list[str]) -> str:
        return git_process.run(self.directory, arguments, self._deadline)
