"""Takes the lines of protected files out of the result of a search or a git diff.

This covers what could not be foreseen before the call, such as a search on another machine.
"""

import functools
import re
from collections.abc import Iterator
from typing import Any

from hookgate_guards._bash.model import resolve
from hookgate_guards.paths.protection import Protection

LABELS_ITS_LINES = re.compile(r"grep\b|\b(rg|ag|ack|git)\b")  # Matches a command.
# PATH:TEXT, PATH:12:TEXT, or git's REVISION:PATH:12:TEXT.
_LABEL = re.compile(r"(?:(?:HEAD[~^\d]*|[0-9a-f]{7,40}):)?([^\s:=\0][^:=\0]{0,1000}):.")
# Gemini CLI and git name a file once, above its lines. Each heading has its own form of line.
_SECTIONS = {
    re.compile(r"File: (.+)"): re.compile(r"L\d+[:-]"),
    re.compile(r"diff --git .{1,1000} b/(.+)"): re.compile(r"[-+ @\\]|index |new |deleted "),
}
_NOTE = "[hookgate withheld the lines of this protected file]"


class Filter:
    """Filters the result of one call."""

    def __init__(self, protection: Protection, cwd: str, roots: list[str]) -> None:
        self._protection = protection
        self._cwd = cwd
        self._starts = list(dict.fromkeys([cwd, *roots]))[:4]  # What a label may be relative to.
        self._is_protected = functools.cache(self._names_a_protected_file)

    def apply(self, value: Any) -> Any:
        if isinstance(value, str):
            return "\n".join(self._kept(value.split("\n")))
        if isinstance(value, list):
            return [self.apply(item) for item in value]
        if isinstance(value, dict):
            return {key: self.apply(item) for key, item in value.items()}
        return value

    def _names_a_protected_file(self, label: str) -> bool:
        paths = (resolve(label, start) for start in self._starts)
        return any(self._protection.forbids_reading(path, self._cwd) for path in paths)

    def _kept(self, lines: list[str]) -> Iterator[str]:
        labels = {match[1] for match in map(_LABEL.match, lines) if match}
        protected = set(filter(self._is_protected, labels))
        last_withheld = None
        for line in self._outside_protected_sections(lines):
            file = _file_of(line, protected)
            if file is None:
                yield line
            elif file != last_withheld:
                yield f"{file} {_NOTE}"
                last_withheld = file

    def _outside_protected_sections(self, lines: list[str]) -> Iterator[str]:
        withheld: re.Pattern[str] | None = None  # The form of line, within a protected section.
        for line in lines:
            if withheld and withheld.match(line):
                continue
            if line.startswith("commit "):  # In a log, the next message follows.
                withheld = None
            for heading, body in _SECTIONS.items():
                named = heading.match(line)
                if named:
                    withheld = body if self._is_protected(named[1].strip()) else None
                    line = f"{line} {_NOTE}" if withheld else line
            yield line


def _file_of(line: str, protected: set[str]) -> str | None:
    """The protected file that a line is from. A line of context has `-` in place of `:`."""
    if not protected:
        return None
    for dash in re.finditer("-", line[:1000]):
        if line[: dash.start()] in protected:
            return line[: dash.start()]
    label = _LABEL.match(line)
    return label[1] if label and label[1] in protected else None
