"""The files on this machine that a deletion would reach."""

import fnmatch
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

from hookgate_guards._base.files import is_under, real_path
from hookgate_guards._bash.model import HERE, SOME, Access
from hookgate_guards.shell import files
from hookgate_guards.shell.git_process import TooLarge
from hookgate_guards.shell.rebuildable import is_always_rebuildable
from hookgate_guards.shell.work import MAX_FILES


@dataclass(frozen=True)
class Target:
    """Everything at or under the real `paths`. With a `name`, only what matches it there."""

    paths: frozenset[str]
    name: str | None = None

    @classmethod
    def of(cls, access: Access) -> "Target":
        if access.path.startswith(HERE[:2]) or is_always_rebuildable(access.path):
            return cls(frozenset())
        start, selection, name = access.path.partition(SOME)
        if selection:
            return cls(_expanded(os.path.dirname(start), real_path), _as_glob(name))
        follows_link = access.written.endswith(("/", "/."))
        paths = _expanded(access.path, real_path if follows_link else files.real)
        return cls(frozenset(p for p in paths if access.tree or not files.is_directory(p)))

    def holds(self, path: str) -> bool:
        for start in self.paths.intersection(files.ancestry(path)):
            parts = path.removeprefix(start).lower().split("/")
            if self.name is None or fnmatch.filter(parts, self.name):
                return True
        return False

    def lies_in(self, directory: str) -> bool:
        return any(is_under(path, directory) for path in self.paths)


def _expanded(pattern: str, real: Callable[[str], str]) -> frozenset[str]:
    """`find` and `dotglob` let a last `*` match hidden names too."""
    directory, name = os.path.split(pattern)
    paths = files.matches(pattern, MAX_FILES)
    if name == "*":
        paths += files.matches(f"{directory}/.*", MAX_FILES)
    if len(paths) > MAX_FILES:
        raise TooLarge
    return frozenset(map(real, paths))


def _as_glob(selection: str) -> str:
    """What is not a plain glob, such as a regular expression, may select any name."""
    name = selection.rpartition("/")[2].replace(SOME, "*").lower()
    return "*" if not name or re.search(r"[\\^$|]|^\.[*+]", name) else name
