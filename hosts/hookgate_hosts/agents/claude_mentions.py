"""The files that Claude Code attaches because a prompt or a skill names them with `@`."""

from __future__ import annotations

import itertools
import os
import re

from hookgate_hosts.agents.included import Inclusion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# After white space or CJK punctuation: @"a name" or @name
_MENTION = re.compile(r'(?<![^\s\u3001\u3002\uff01\uff1f])@(?:"([^"]+)"|(\S+))')
_LINES = re.compile(r"#L(\d{1,9})(?:-L?(\d{1,9}))?")
_UP_TO_LAST_WORD = re.compile(r".*\w", re.ASCII)  # The name in `@a.txt,` ends before the comma.
_MAX_CHARACTERS = 256 * 1024  # Claude Code attaches no more than this of one file.


def in_text(text: str, cwd: str) -> Iterator[Inclusion]:
    for quoted, bare in dict.fromkeys(_MENTION.findall(text)):
        trimmed = _UP_TO_LAST_WORD.match(bare)
        for mention in dict.fromkeys([quoted or bare, trimmed[0] if trimmed else ""]):
            name = mention.partition("#")[0].strip()
            if "\0" in name:
                continue
            path = os.path.normpath(os.path.join(cwd, os.path.expanduser(name)))
            if name and os.path.isfile(path):
                content = _read(path, _LINES.search(mention))
                yield Inclusion(f"@{mention}", "Read", {"file_path": path}, content)


def in_skill(name: str, cwd: str, project: str, settings_folder: str) -> Iterator[Inclusion]:
    """For a skill or a slash command of the user's or the project's. An agent can write those."""
    folders = [f"{folder}/.claude" for folder in (*_upwards(cwd), *_upwards(project))]
    relative = name.strip().removeprefix("/").replace(":", "/")
    for folder in dict.fromkeys([*folders, settings_folder]):
        for file in (f"skills/{relative}/SKILL.md", f"commands/{relative}.md"):
            if os.path.isfile(f"{folder}/{file}"):
                yield from in_text(_read(f"{folder}/{file}"), cwd)


def _upwards(folder: str) -> Iterator[str]:
    while folder.strip("/"):
        yield folder
        folder = os.path.dirname(folder)


def _read(path: str, lines: re.Match[str] | None = None) -> str:
    """The text that is attached. There is none for an image, or a file that cannot be opened."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            if lines:
                first = max(int(lines[1]), 1)
                last = int(lines[2] or first)
                text = "".join(itertools.islice(file, first - 1, last))[:_MAX_CHARACTERS]
            else:
                text = file.read(_MAX_CHARACTERS)
    except OSError:
        return ""
    return "" if "\0" in text else text
