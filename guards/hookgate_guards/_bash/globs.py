"""Path globs: `*` stays within a name, `**` crosses directories, and case does not matter."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from hookgate_guards._base.files import is_glob, real_path
from hookgate_guards._bash.tool_event import absolute

_WILD = re.compile(r"[*?[]")


def _names(path: str) -> list[str]:
    return path.rstrip("/").casefold().split("/")


class Candidate:
    """An absolute path to test, which may hold a shell's globs unless it is `literal`.

    `find_homes` gives the home folders that a path lies in. Most paths never need that.
    """

    def __init__(
        self, path: str, find_homes: Callable[[str], Iterable[str]], *, literal: bool = False
    ) -> None:
        self.path = path
        self._find_homes = find_homes
        self.names = _names(path)
        self.name_set = set(self.names)
        self.is_glob = not literal and is_glob(path)

    @cached_property
    def homes(self) -> list[str]:
        return list(self._find_homes(self.path))


class Form(NamedTuple):
    """One way to spell a glob. `base` is the folder or file before its first wildcard."""

    names: list[str]
    plain_names: set[str]
    base: str

    @classmethod
    def of(cls, path: str) -> "Form":
        names = _names(path)
        base = os.path.dirname(_WILD.split(path)[0]) if is_glob(path) else path
        return cls(names, {name for name in names if not is_glob(name)}, base)

    def lacks_start_in(self, path: Candidate) -> bool:
        """For a floating form: whether its first name is plain, and is none of the path's."""
        start = self.names[2:3]  # It follows the root and `**`.
        return self.plain_names.issuperset(start) and path.name_set.isdisjoint(start)

    def parts_from(self, names: list[str]) -> bool:
        """Whether a path goes another way before the form's first wildcard."""
        for mine, theirs in zip(self.names, names, strict=False):
            if mine != theirs or mine not in self.plain_names:
                return mine in self.plain_names
        return False


class Glob:
    """It covers what it names and all that is under that.

    With no `/` it floats, which means that it matches anywhere. `~` stands for every home.
    """

    def __init__(self, text: str, directory: str) -> None:
        self.text = text
        self.floats = text.startswith("**/") or ("/" not in text.rstrip("/") and text != "~")
        path = f"/**/{text.removeprefix('**/')}" if self.floats else absolute(text, directory)
        path = path.rstrip("/").removesuffix("/**")
        written = Form.of(path)
        self.base = written.base
        self.last_name = written.names[-1]
        self._forms = [written]
        # The part before any wildcard may itself be reached through a symlink.
        real = real_path(self.base).rstrip("/") + path[len(self.base.rstrip("/")) :]
        if real != path:
            self._forms.append(Form.of(real))
        self._in_home = None
        if text == "~" or text.startswith("~/"):
            self._in_home = Form.of(text[1:].rstrip("/").removesuffix("/**"))
        forms = [*self._forms, self._in_home or written]
        self._needed_names = set.intersection(*(form.plain_names for form in forms))
        self.last_names = {form.names[-1] for form in forms}

    def covers(self, path: Candidate) -> bool:
        if not path.is_glob and not self._needed_names <= path.name_set:
            return False
        for home, form, names in self._comparisons(path):
            has_plain_names = form.plain_names.issubset(names)
            if len(form.names) not in self._walk(form.names, names, path.is_glob, early=True):
                continue
            # The * of */build does not stand for a file.
            is_past = len(names) > len(form.names) and not has_plain_names
            if not is_past or self.floats or os.path.isdir(home + form.base):
                return True
        return False

    def lies_in(self, path: Candidate) -> bool:
        """Whether a directory holds something that this covers."""
        for home, form, names in self._comparisons(path):
            if self.floats and form.lacks_start_in(path):
                return False
            if not path.is_glob and form.parts_from(names):
                continue
            reached = self._walk(form.names, names, path.is_glob, early=False)
            if self.floats:
                return any(at > 2 for at in reached)
            if not reached:
                continue
            if os.path.lexists(home + form.base):
                return True
            # In another home that can be looked into, what is not there is not feared.
            is_known_absent = bool(home) and os.access(home, os.X_OK)
            if len(form.names) == len(names) + 1 and not is_known_absent:
                return True
        return False

    def _comparisons(self, path: Candidate) -> Iterator[tuple[str, Form, list[str]]]:
        """Each form, with the home that it starts from, if any, and the path's names from there."""
        for form in self._forms:
            yield "", form, path.names
        if self._in_home:
            for home in path.homes:
                yield home, self._in_home, ["", *path.names[home.count("/") + 1 :]]

    def _walk(self, form: list[str], names: list[str], expands: bool, *, early: bool) -> set[int]:
        """The positions in `form` that the path can reach."""
        reached = {0}
        for name in names:
            reached |= {at + 1 for at in reached if form[at : at + 1] == ["**"]}
            after = set()
            for at in reached - {len(form)}:
                if form[at] == "**":
                    after |= {at, at + 1}
                elif self._same(name, form[at], expands):
                    after.add(at + 1)
            reached = after
            if not reached or (early and len(form) in reached):
                break
        return reached

    def _same(self, name: str, glob: str, expands: bool) -> bool:
        if name == glob or (is_glob(glob) and fnmatch.fnmatchcase(name, glob)):
            return True
        # A shell's own glob might match it. A leading * does not match a dot.
        may_match = expands and not self.floats and len(name) < 256 and is_glob(name)
        return may_match and (name[0] == "." or glob[:1] != ".") and fnmatch.fnmatchcase(glob, name)


class Globs:
    """A list of globs. One look at a path's names shows that it matches none, as most paths do."""

    def __init__(self, texts: Iterable[str], directory: str) -> None:
        self.all = [Glob(text, directory) for text in texts]
        self._last_names = {name for glob in self.all for name in glob.last_names}
        self._wild_names = any_of(filter(is_glob, self._last_names))

    def covering(self, path: Candidate) -> Glob | None:
        """The first that covers the path."""
        has_last_name = not self._last_names.isdisjoint(path.name_set)
        if has_last_name or path.is_glob or any(map(self._wild_names.match, path.name_set)):
            return next((glob for glob in self.all if glob.covers(path)), None)
        return None


def any_of(globs: Iterable[str]) -> re.Pattern[str]:
    """Matches what any of these `fnmatch` patterns does."""
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")
