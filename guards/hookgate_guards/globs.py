"""Path globs: `*` stays within a name, `**` crosses directories, and case does not matter."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from hookgate_guards.calls import absolute

_WILD = re.compile(r"[*?[]")


class Candidate:
    """An absolute path to test, which may hold a shell's globs unless it is `literal`."""

    def __init__(self, path: str, *, literal: bool = False) -> None:
        self.names = path.rstrip("/").casefold().split("/")
        self.is_glob = not literal and bool(_WILD.search(path))


class Glob:
    """It covers what it names and all that is under that. With no `/`, it matches anywhere."""

    def __init__(self, text: str, directory: str) -> None:
        self.text = text
        floats = text.startswith("**/") or ("/" not in text.rstrip("/") and text != "~")
        path = f"/**/{text.removeprefix('**/')}" if floats else absolute(text, directory)
        path = path.rstrip("/").removesuffix("/**")
        # The part before any wildcard, which may itself be reached through a symlink.
        self.base = path if not _WILD.search(path) else os.path.dirname(_WILD.split(path)[0])
        paths = {path, os.path.realpath(self.base).rstrip("/") + path[len(self.base.rstrip("/")) :]}
        self._forms = [form.casefold().split("/") for form in paths]
        self._floats = floats
        self._plain_names = [{n for n in form if not _WILD.search(n)} for form in self._forms]

    def covers(self, path: Candidate) -> bool:
        for form, plain in zip(self._forms, self._plain_names, strict=True):
            may_match = path.is_glob or plain.issubset(path.names)  # A quick way out.
            if may_match and len(form) in self._walk(form, path, early=True):
                # The * of */build does not stand for a file.
                is_past = len(path.names) > len(form) and not plain.issubset(path.names)
                if is_past and not self._floats and not os.path.isdir(self.base):
                    continue
                return True
        return False

    def lies_in(self, path: Candidate) -> bool:
        """Whether a directory holds something that this covers."""
        for form in self._forms:
            reached = self._walk(form, path, early=False)
            if any(at > 2 for at in reached) if self._floats else reached:
                return (
                    self._floats or os.path.lexists(self.base) or len(form) == len(path.names) + 1
                )
        return False

    def _walk(self, form: list[str], path: Candidate, *, early: bool) -> set[int]:
        """The positions in `form` that the path can reach."""
        reached = {0}
        for name in path.names:
            reached |= {at + 1 for at in reached if form[at : at + 1] == ["**"]}
            after = set()
            for at in reached - {len(form)}:
                if form[at] == "**":
                    after |= {at, at + 1}
                elif self._same(name, form[at], path.is_glob):
                    after.add(at + 1)
            reached = after
            if not reached or (early and len(form) in reached):
                break
        return reached

    def _same(self, name: str, glob: str, expands: bool) -> bool:
        if name == glob or (_WILD.search(glob) and fnmatchcase(name, glob)):
            return True
        # A shell's own glob might match it. A leading * does not match a dot.
        is_glob = expands and not self._floats and len(name) < 256 and _WILD.search(name)
        return bool(is_glob) and (name[0] == "." or glob[:1] != ".") and fnmatchcase(glob, name)


def compile_all(texts: Iterable[str], directory: str) -> list[Glob]:
    return [Glob(text, directory) for text in texts]
