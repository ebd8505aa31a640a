"""Looks on the disk for a protected file whose lines a search would show.

Most searches match nothing in such a file, and those pass. Looking changes no file, and runs none
of a repository's own programs.
"""

import fnmatch
import os
import re
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from operator import attrgetter

from hookgate_guards._base.files import real_path
from hookgate_guards._bash.model import Budget, is_known
from hookgate_guards.paths.protection import Protection, expanded
from hookgate_guards.paths.searches import Search

MAX_ENTRIES = 50_000
_MAX_BRACES = 64
_MAX_PATTERN = 10_000
_SECONDS = 3  # A program that takes longer fails the call.
# Other people's code is large, and its keys are test data.
_NOT_ENTERED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})
# The grep of macOS has no -P, but its -E knows Perl's common escapes.
_PERL = "-E" if sys.platform == "darwin" else "-P"
_SYNTAX = {"fixed": "-F", "basic": "-G", "extended": "-E", "perl": _PERL}


def can_list(folder: str) -> bool:
    return "\0" not in folder and os.access(folder, os.R_OK | os.X_OK)


class Look:
    """One call's look at the disk. `filters_results` says whether the result is checked too."""

    def __init__(self, protection: Protection, cwd: str, *, filters_results: bool) -> None:
        self._protection = protection
        self._cwd = cwd
        self._filters_results = filters_results
        self._entries_left = MAX_ENTRIES
        self._budget = Budget()
        self._is_sought = protection.sought_names.match

    def exposed_file(self, search: Search) -> str | None:
        """Raises Unreadable if a call has too many searches, or they meet too many such files."""
        if not search.shows_lines or not self._protection.sought:
            return None
        for root in filter(is_known, search.roots):
            for start in expanded(root) or [root]:
                for path in self._protected_files(start, search):
                    if self._would_show(search, start, path):
                        return path
        return None

    def _protected_files(self, root: str, search: Search) -> Iterator[str]:
        """Nearest first, so that the limit on entries cuts off only what lies deep."""
        folders = deque([(root, False)])
        # A glob that names a place is followed straight there, however large the tree is.
        for glob in self._protection.sought:
            if not glob.floats and glob.base.startswith(f"{root.rstrip('/')}/"):
                if os.path.isdir(glob.base):
                    folders.append((glob.base, True))
                elif self._protection.forbids_reading(glob.base, self._cwd):
                    yield glob.base
        while folders and self._entries_left > 0:
            folder, is_suspect = folders.popleft()
            for entry in self._entries(folder, is_suspect):
                is_link = entry.is_symlink()
                if is_link and not search.follows_links:
                    continue
                may_be_protected = is_suspect or bool(self._is_sought(entry.name.casefold()))
                if entry.is_dir(follow_symlinks=False):
                    if entry.name not in _NOT_ENTERED:
                        folders.append((entry.path, may_be_protected))
                elif (may_be_protected or is_link) and self._is_protected(entry.path):
                    yield entry.path

    def _entries(self, folder: str, is_suspect: bool) -> list[os.DirEntry[str]]:
        """In the order of their names, and without the plain files that cannot be protected."""
        try:
            entries = list(os.scandir(folder))
        except (OSError, ValueError):
            return []
        self._entries_left -= len(entries)
        if not is_suspect:
            is_sought = self._is_sought
            entries = [
                entry
                for entry in entries
                if is_sought(entry.name.casefold()) or not entry.is_file(follow_symlinks=False)
            ]
        return sorted(entries, key=attrgetter("name"))

    def _is_protected(self, path: str) -> bool:
        self._budget.spend(200)
        spellings = {path, real_path(path)}
        return any(self._protection.forbids_reading(each, self._cwd) for each in spellings)

    def _would_show(self, search: Search, root: str, path: str) -> bool:
        if not os.path.isfile(path):
            return False
        # The file, and each folder between it and the root.
        steps = [path]
        while len(os.path.dirname(steps[-1])) > len(root):
            steps.append(os.path.dirname(steps[-1]))
        if search.max_depth is not None and len(steps) > search.max_depth:
            return False
        if any(_matches(step, root, search.exclude) for step in steps):
            return False
        is_included = _matches(path, root, search.include)
        if search.include and not is_included:
            return False
        # For ripgrep, a glob that takes a file in wins over the file's being hidden or ignored.
        unnamed = steps[1:] if is_included else steps
        is_hidden = any(os.path.basename(step).startswith(".") for step in unnamed)
        if is_hidden and not search.reads_hidden:
            return False
        self._budget.spend(10_000)  # The checks below start programs.
        if not os.access(path, os.R_OK):
            if self._filters_results and search.labels_lines:
                return False
        elif not _has_match(search, path):
            return False
        if search.files == "tracked":
            return _git(path, "--literal-pathspecs", "ls-files", "--error-unmatch") != 1
        if search.files == "unignored" and unnamed:
            return _git(unnamed[0], "check-ignore", "--quiet", "--no-index") != 0
        return True


def _matches(path: str, root: str, globs: list[str]) -> bool:
    """Whether one of a search's own globs matches a file or folder, by its name or its path."""
    relative = os.path.relpath(path, root)
    spellings = (os.path.basename(path), relative, f"./{relative}", f"/{relative}", path)
    for text in globs:
        for glob in _alternatives(text.rstrip("/")):
            for form in (glob, glob.replace("**/", "")):
                if any(fnmatch.fnmatchcase(spelling, form) for spelling in spellings):
                    return True
    return False


def _alternatives(glob: str) -> list[str]:
    """`*.{a,b}` is `*.a` and `*.b`."""
    done: list[str] = []
    waiting = [glob]
    while waiting and len(done) < _MAX_BRACES:
        text = waiting.pop()
        braces = re.search(r"\{([^{}]*)\}", text)
        if braces:
            choices = braces[1].split(",")
            waiting += [
                text[: braces.start()] + choice + text[braces.end() :] for choice in choices
            ]
        else:
            done.append(text)
    return done


def _has_match(search: Search, path: str) -> bool:
    """The system's grep reads a pattern as the agent's does. One that it refuses is a match."""
    patterns = search.patterns
    if search.syntax == "perl":
        patterns = ["|".join(patterns)]  # grep -P takes only one.
    text = "\n".join(patterns)
    if not text or len(text) > _MAX_PATTERN or re.search("[\0\ud800-\udfff]", text):
        return True
    is_plain = not re.search(r"[][\\.*+?(){}|^$]", text)
    syntax = _SYNTAX["fixed" if is_plain else search.syntax]
    return _run(["grep", "-aq", syntax, *search.flags, "-e", text, "--", path]) != 1


def _git(path: str, *arguments: str) -> int | None:
    """The exit code of a git command that asks about a file."""
    folder, name = os.path.split(path)
    # With fsmonitor off, these commands run nothing of the repository's, whoever owns it.
    safely = ["--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "safe.directory=*"]
    return _run(["git", "-C", folder, *safely, *arguments, "--", f"./{name}"])


def _run(argv: list[str]) -> int | None:
    """The exit code, or None if the program is not installed."""
    env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C.UTF-8"}
    null = subprocess.DEVNULL
    try:
        return subprocess.call(
            argv, stdin=null, stdout=null, stderr=null, env=env, timeout=_SECONDS
        )
    except FileNotFoundError:
        return None
