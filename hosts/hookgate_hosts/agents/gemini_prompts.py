"""What Gemini CLI has put into a prompt before the hook sees it: files, and commands' output."""

from __future__ import annotations

import os
import re
import tomllib
from pathlib import Path

from hookgate_hosts.agents.included import Inclusion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_FILES_BEGIN = "\n--- Content from referenced files ---"
_FILES_END = "\n--- End of content ---"
_FILE_LABEL = re.compile(r"\nContent from @([^\n]+):\n")
_MENTION = re.compile(r"(?<!\S)@(\S+)")
# In a custom command: {{args}}, or !{command} or @{file}, which may hold braces of their own.
_PLACEHOLDER = re.compile(r"\{\{args\}\}|([!@])\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")


def files(prompt: str, cwd: str) -> Iterator[Inclusion]:
    """Those named with `@`. Their text follows the user's, each under a label."""
    typed, marker, appended = prompt.partition(_FILES_BEGIN)
    if not marker:
        return
    unlabelled, *labelled = _FILE_LABEL.split(appended.removesuffix(_FILES_END))
    labels = labelled[::2]
    for label, text in zip(labels, labelled[1::2], strict=True):
        yield _file(label, cwd, text)
    # A label is what the user typed. If that was part of a name, the prompt has the whole name.
    # An image has no label.
    for name in dict.fromkeys(_MENTION.findall(typed)):
        if name not in labels and os.path.isfile(os.path.join(cwd, name)):
            yield _file(name, cwd)
    if unlabelled.strip():
        yield Inclusion("a file that is named with @", "read_file", {}, unlabelled)


def from_custom_commands(prompt: str, cwd: str, folders: list[str]) -> Iterator[Inclusion]:
    """The hook is not told of a custom command, so the prompt is matched against each template.

    An inline command has run by now. A refusal keeps its output from the model.
    """
    for template in _templates(folders):
        placeholders = list(_PLACEHOLDER.finditer(template))
        fixed_parts = _PLACEHOLDER.split(template)[::3]
        fillings = _fillings(fixed_parts, prompt)
        for placeholder, filling in zip(placeholders, fillings, strict=False):
            sign, content = placeholder.groups()
            if sign == "!":
                command = {"command": content.strip()}
                yield Inclusion(placeholder[0], "run_shell_command", command, filling)
            elif sign == "@":
                yield _file(content.strip(), cwd, filling)


def _file(name: str, cwd: str, text: str = "") -> Inclusion:
    return Inclusion(f"@{name}", "read_file", {"file_path": os.path.join(cwd, name)}, text)


def _templates(folders: list[str]) -> Iterator[str]:
    for folder in dict.fromkeys(folders):
        for path in Path(folder).rglob("*.toml"):
            try:
                template = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("prompt")
            except (OSError, ValueError):
                continue  # Gemini CLI does not load it either.
            if isinstance(template, str):
                yield template


def _fillings(fixed_parts: list[str], prompt: str) -> list[str]:
    """What stands between a template's fixed parts. Empty if the prompt is not made from it."""
    first, *others = (part.strip() for part in fixed_parts)
    rest = prompt.strip()
    if not (first or any(others)) or not rest.startswith(first):
        return []
    rest = rest.removeprefix(first)
    fillings = []
    for part in others:
        # With no fixed text after it, a filling has no known end, and takes all that follows.
        end = rest.find(part) if part else len(rest)
        if end < 0:
            return []
        fillings.append(rest[:end])
        if part:
            rest = rest[end + len(part) :]
    if fillings and others[-1]:
        fillings[-1] += others[-1] + rest  # The output itself may have held that last part.
    return fillings
