"""Takes the lines of protected files out of a search's result.

This covers what could not be foreseen before the call, such as a search on another machine.
"""

import functools
import re
from collections.abc import Iterator
from typing import Any

from hookgate_guards.commands.model import resolve
from hookgate_guards.paths.protection import Protection

SEARCH_PROGRAM = re.compile(r"grep\b|\b(rg|ag|ack)\b")
# PATH:TEXT, PATH:12:TEXT, or git's REVISION:PATH:12:TEXT.
_LABEL = re.compile(r"(?:(?:HEAD[~^\d]*|[0-9a-f]{7,40}):)?([^\s:=\0][^:=\0]{0,1000}):.")
# Gemini CLI names a file once, above its numbered lines.
_HEADING = re.compile(r"File: (.+)")
_UNDER_HEADING = re.compile(r"L\d+[:-]")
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
        under_protected_heading = False
        last_withheld = None
        for line in lines:
            if heading := _HEADING.match(line):
                under_protected_heading = self._is_protected(heading[1].strip())
                yield f"{line} {_NOTE}" if under_protected_heading else line
            elif under_protected_heading and _UNDER_HEADING.match(line):
                continue
            elif file := _file_of(line, protected):
                if file != last_withheld:
                    yield f"{file} {_NOTE}"
                last_withheld = file
            else:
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
