"""The guard's settings, and its verdict on the paths that a call reads or changes."""

import functools
import glob
import os
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from hookgate import Verdict, ask
from hookgate_guards._base.credential_files import CREDENTIALS, PUBLIC
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.files import is_glob, real_path
from hookgate_guards._base.settings import Table, Text
from hookgate_guards._bash import windows
from hookgate_guards._bash.globs import Candidate, Glob, Globs, any_of
from hookgate_guards._bash.model import FETCHED, SOME, UNKNOWN, Access, Budget, shown
from hookgate_guards.paths import own_files
from hookgate_guards.paths.homes import Homes

_LOGINS = "~/.ssh/authorized_keys*"
_ON_A_DRIVE = re.compile(r"/([A-Za-z]:[/\\].*)")
_MAX_PATH = 4096  # No system opens a longer one.


class Settings(Table, frozen=True):
    """The guard's table in the config."""

    no_read: tuple[Text, ...] = ()
    no_write: tuple[Text, ...] = ()
    allow: tuple[Text, ...] = ()
    defaults: bool = True
    verdict: Literal["block", "ask"] = "block"


class Protection:
    """The globs in force."""

    def __init__(self, settings: Settings, entry: Entry) -> None:
        def with_defaults(own: Iterable[str], *built_in: str) -> Globs:
            return Globs([*own, *built_in] if settings.defaults else own, entry.directory)

        self.settings = settings
        self.agent_files = agent_files = own_files.AgentFiles(entry)
        self._homes = Homes()
        self._allowed = with_defaults(settings.allow)
        self._no_read = with_defaults(settings.no_read, *own_files.secret_globs(entry))
        self._no_write = with_defaults(
            settings.no_write, *agent_files.settings, _LOGINS, *own_files.globs(entry)
        )
        self._credentials = with_defaults((), *CREDENTIALS, *agent_files.credentials)
        self._store = with_defaults((), *own_files.store_globs(entry))
        self._public = with_defaults((), *PUBLIC)
        # What a search is checked for on the disk. The other credentials have fixed places, and
        # a search of a folder that holds one of those is asked about.
        self.sought = self._no_read.all + [glob for glob in self._credentials.all if glob.floats]
        self.sought_names = any_of(glob.last_name for glob in self.sought)

    def refusal(self, reason: str, *, rule: str) -> Verdict:
        return Verdict(self.settings.verdict, reason, rule=rule)

    def _allows(self, path: str, cwd: str) -> bool:
        if not self._allowed.all:
            return False
        # That a glob might match an exempt file does not exempt its other matches.
        exact = self._candidate(path, cwd, literal=True)
        return self._allowed.covering(exact) is not None

    def forbids_reading(self, path: str, cwd: str) -> bool:
        """For the name of a real file, in which no character is a wildcard."""
        exact = self._candidate(path, cwd, literal=True)
        return self._unreadable(exact) is not None and not self._allows(path, cwd)

    def objections(
        self, accesses: Iterable[Access], cwd: str, searched: set[str]
    ) -> Iterator[Verdict]:
        """`searched` are folders that are only searched, and that the guard can look through.

        Raises Unreadable if there are too many paths.
        """
        budget = Budget()
        has_asked_about_a_folder = False
        for access in accesses:
            verb = "read" if access.kind == "read" else "changed"
            for path in _spellings(access):
                budget.spend(400 + len(path))
                if self._allows(path, cwd):
                    continue
                candidate = self._candidate(path, cwd)
                protected = self._covering(access, candidate)
                if protected:
                    yield self.refusal(
                        f"{shown(path)} may not be {verb}: it is protected as {protected}. "
                        "Ask the user to do this step.",
                        rule="protected-read" if access.kind == "read" else "protected-write",
                    )
                    continue
                if has_asked_about_a_folder or not _is_tree(access, path):
                    continue
                held = self._held(access, candidate, access.path in searched)
                if held:
                    has_asked_about_a_folder = True
                    yield ask(
                        f"{shown(path)} holds {held}, which may not be {verb}. "
                        "Name only the files that you need.",
                        rule="protected-folder",
                    )

    def _candidate(self, path: str, cwd: str, *, literal: bool = False) -> Candidate:
        return Candidate(path, functools.partial(self._homes.around, cwd=cwd), literal=literal)

    def _is_public(self, path: Candidate) -> bool:
        is_exact = not path.is_glob or path.names[-1].endswith(".pub")
        return is_exact and self._public.covering(path) is not None

    def _unreadable(self, path: Candidate) -> Glob | None:
        protected = self._no_read.covering(path)
        if protected:
            return protected
        credential = self._credentials.covering(path)
        return credential if credential and not self._is_public(path) else None

    def _covering(self, access: Access, path: Candidate) -> str | None:
        """What the path is protected as, in words for a reason."""
        is_read = access.kind == "read"
        protected = self._unreadable(path) if is_read else self._no_write.covering(path)
        if protected:
            return shown(protected.text)
        # Only by its name, since the store may lie in a project, where `grep word *` must work.
        is_named = is_read and not is_glob(access.path)
        if is_named and self._store.covering(path):
            return "hookgate's store"
        if not is_read and self.settings.defaults and self.agent_files.is_hook_settings(path.path):
            return "an agent's hook settings"
        return None

    def _held(self, access: Access, folder: Candidate, is_searched: bool) -> str | None:
        """Something protected that lies in the folder, in words for a reason."""
        if access.kind == "read" and is_searched:
            globs = self._credentials.all
        elif access.kind == "read":
            globs = self._no_read.all + ([] if self._is_public(folder) else self._credentials.all)
        elif self.settings.defaults and self.agent_files.holds_hook_settings(folder.path):
            return "an agent's hook settings"
        else:
            globs = self._no_write.all
        return next((shown(glob.text) for glob in globs if glob.lies_in(folder)), None)


def _is_tree(access: Access, path: str) -> bool:
    # A directory that is moved or linked to a new name brings its contents.
    return access.tree or (access.by in ("cp", "mv", "ln") and not os.path.lexists(path))


def expanded(path: str) -> list[str]:
    """The files that a shell's glob matches."""
    if not is_glob(path):
        return []
    wildcards = sum(is_glob(name) for name in path.split("/"))
    # More wildcards than this could take a long walk through the disk.
    return glob.glob(path) if wildcards <= 2 and len(path) <= _MAX_PATH else []


def _spellings(access: Access) -> Iterator[str]:
    """A path as written, then each file that it leads to through globs and symlinks."""
    path = access.written.replace(f"/{SOME}", "")
    path = path.replace(UNKNOWN, "\ufffd").replace(FETCHED, "\ufffd")
    path = "/" + path.partition("\0")[0].lstrip("/")
    yield os.path.normpath(path)
    # The reader takes a path on a Windows drive for a relative one.
    on_a_drive = _ON_A_DRIVE.search(path)
    if on_a_drive:
        yield os.path.normpath(windows.path(on_a_drive[1]))
    if len(path) > _MAX_PATH:
        return
    matches = expanded(path)
    root, searches, name = access.written.partition(f"/{SOME}/")
    if searches and "/" not in name and "\0" not in access.written:
        # A search by name also reaches the hidden directories, which hold most that is protected.
        matches += glob.glob(f"{glob.escape(root)}/.*/{name}")
    for match in [path, *matches]:
        if match != path:
            yield os.path.normpath(match)
        real = real_path(match)
        if real != match:
            yield real
