"""The files that a tool names, when it is not a shell."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from hookgate.events import ToolEvent
from hookgate_guards._base.names import words_in
from hookgate_guards._bash.model import Access, Kind
from hookgate_guards._bash.tool_event import expand

_PATH_WORDS = frozenset({
    "path", "paths", "file", "files", "filename", "filepath", "dir", "directory", "folder",
    "source", "src", "destination", "dest", "attachment", "attachments",
})  # fmt: skip
_SOURCE_WORDS = frozenset({"source", "src", "attachment", "attachments"})
# A key that is used is not shown, and a file that is left out is not read.
_UNREAD_WORDS = frozenset({"key", "identity", "cert", "kubeconfig", "exclude", "ignore", "pattern"})
_CHANGING_WORDS = frozenset({
    "write", "edit", "create", "replace", "insert", "append", "update", "patch", "save", "delete",
    "remove", "move", "rename", "copy", "put", "overwrite", "modify", "rm", "mv", "cp", "undo",
})  # fmt: skip
_LISTING_WORDS = frozenset({"list", "ls", "stat", "exists", "info", "tree", "find", "glob"})
# With one of these parameters, a path is that of a file in some service.
_REMOTE = frozenset({"repo", "owner", "repository", "project_id", "bucket"})
_MAX_DEPTH = 4
_FILE_ADDRESS = re.compile(r"(?i)file:(?://[^/?#]*)?(/[^?#]*)")


def _verbs(event: ToolEvent) -> set[str]:
    """The words that say what a call does: those of its action, or else of the tool's name."""
    for key in ("command", "action", "operation"):
        action = event.parameters.get(key)
        if isinstance(action, str):
            return words_in(action)
    return words_in(event.tool_name.rpartition("__")[2])


def of_file_tool(event: ToolEvent, cwd: str) -> Iterator[Access]:
    kind: Kind = "read" if event.tool_kind == "file_read" else "write"
    searches = bool(re.search("(?i)grep|search|many", event.tool_name))
    for path in event.paths or ["."] * searches:
        yield _access(path, cwd, kind, event, tree=searches)


def of_unknown_tool(event: ToolEvent, cwd: str) -> Iterator[Access]:
    """Goes by the names of the tool and its parameters, and by `file:` addresses."""
    verbs = _verbs(event)
    changes = not verbs.isdisjoint(_CHANGING_WORDS)
    if not changes and not verbs.isdisjoint(_LISTING_WORDS):
        return
    is_remote = not _REMOTE.isdisjoint(event.parameters)
    for key, text in _strings(event.parameters, "", _MAX_DEPTH):
        words = words_in(key)
        is_path = text.lower().startswith("file:/") or not words.isdisjoint(_PATH_WORDS)
        if not is_path or "\n" in text or not words.isdisjoint(_UNREAD_WORDS):
            continue
        if is_remote and not text.startswith(("/", "~")):
            continue
        is_source = not words.isdisjoint(_SOURCE_WORDS)
        for path in _spellings(text):
            if is_source or not changes:
                yield _access(path, cwd, "read", event)
            if changes and not (is_source and verbs & {"copy", "cp"}):
                yield _access(path, cwd, "write", event)


def _spellings(text: str) -> list[str]:
    """A path as it is written, and what it means if it is a `file:` address."""
    address = _FILE_ADDRESS.match(text)
    return [text, unquote(address[1])] if address else [text]


def _strings(value: Any, key: str, depth: int) -> Iterator[tuple[str, str]]:
    """Each string in a JSON value, with the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, list) and depth:
        for item in value:
            yield from _strings(item, key, depth - 1)
    elif isinstance(value, dict) and depth:
        for inner_key, item in value.items():
            yield from _strings(item, inner_key, depth - 1)


def _access(path: str, cwd: str, kind: Kind, event: ToolEvent, *, tree: bool = False) -> Access:
    path = re.sub("[\ud800-\udfff]", "\ufffd", path.removeprefix("file://"))
    return Access.to(expand(path), cwd, kind, event.tool_name, tree)
