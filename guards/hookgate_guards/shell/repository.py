"""Looks at a git repository without running its programs, taking a lock or changing a file."""

import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from hookgate_guards.shell import files
from hookgate_guards.shell.conversation import remember

# Processor time is the same on a busy machine, so this limit gives the same verdict there.
_LIMITED = ("/bin/sh", "-c", 'ulimit -t 2; exec "$@"', "sh")
_MAX_OUTPUT = 32 << 20
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",  # Otherwise `status` rewrites the index.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # Stops the fetch in a git that lacks the variable above.
    "LC_ALL": "C",
}
_SETTINGS = ("core.fsmonitor=", "core.hooksPath=/dev/null", "status.relativePaths=false")
_SUBMODULE_MODE = "160000"
_USUAL = ("H 100", "H 120")  # How `ls-files` begins the line of a file or a link.
_MAX_INDEXES = 256

# For each working tree, the stamp of an index that had only usual entries.
_usual_indexes: dict[str, str] = {}
_usual_indexes_lock = threading.Lock()


class Unseen(Exception):
    """There is no repository here, or this user may not read it."""


class TooLarge(Exception):
    """There are more files than the guard looks at."""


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
    while not os.path.lexists(os.path.join(directory, ".git")):
        if directory == os.path.dirname(directory):
            return None
        directory = os.path.dirname(directory)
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
                _, letters, submodule, _, _, _, head, index, name = line.split(" ", 8)
                if submodule[0] == "N":
                    path = self._absolute(name)
                    yield Change(path, "tracked", _blob(head), _blob(index), letters[1] != ".")

    def tracked(self, pathspecs: Sequence[str]) -> Iterator[Tracked]:
        return map(self._entry, self._index_lines(pathspecs))

    def unusual(self, pathspecs: Sequence[str]) -> list[Tracked]:
        """The submodules and the hidden entries. Most indexes have none, and that is remembered."""
        index = files.stamp(f"{self.root}/.git/index")
        if index and _usual_indexes.get(self.root) == index:
            return []
        lines = [line for line in self._index_lines(pathspecs) if not line.startswith(_USUAL)]
        if not lines and self.directory == self.root and list(pathspecs) == ["."]:
            with _usual_indexes_lock:
                remember(_usual_indexes, self.root, index, _MAX_INDEXES)
        return list(map(self._entry, lines))

    def _index_lines(self, pathspecs: Sequence[str]) -> list[str]:
        return self._records("ls-files", "-z", "-v", "-s", "--full-name", "--", *pathspecs)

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
        git = shutil.which("git")
        if git is None:
            raise Unseen
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        try:
            result = subprocess.run(
                [*_LIMITED, git, "-C", self.directory, *settings, *arguments],
                env=inherited | _ENVIRONMENT | {"EMPTY": ""},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self._deadline - time.monotonic(),
            )
        except subprocess.TimeoutExpired:
            raise TimeoutError("git did not answer in time") from None
        except ValueError:  # No file can have such a name.
            raise Unseen from None
        if result.returncode < 0 or len(result.stdout) > _MAX_OUTPUT:
            raise TooLarge
        if result.returncode:
            raise Unseen
        return os.fsdecode(result.stdout)
