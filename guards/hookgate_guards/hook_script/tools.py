"""Any host's tool call, under the names and with the parameters that Claude Code would use."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from hookgate.events import ToolEvent
from hookgate_guards._bash.tool_event import absolute, may_hold_a_command

Json = dict[str, Any]

# Claude Code's parameters, each with the names that it has on other hosts.
_SYNONYMS = {
    "content": ("content", "contents", "file_text", "text", "code"),
    "old_string": ("old_string", "oldString", "old_str", "oldText", "old_text"),
    "new_string": ("new_string", "newString", "new_str", "newText", "new_text"),
    "pattern": ("pattern", "query", "glob_pattern"),
    "query": ("query", "search_term", "searchTerm"),
    "prompt": ("prompt",),
}
_LISTS_OF_EDITS = ("edits", "replacements")
_FINDS_NAMES = re.compile("glob|file_search|search_files", re.IGNORECASE)
_FILE_HEADER = re.compile(r"^[^\S\n]*\*\*\* (Add|Update|Delete) File:(.*)", re.MULTILINE)


class CannotTranslate(Exception):
    """The script cannot have its say on this call. The message is the reason for the block."""


@dataclass
class Call:
    """A call as the script sees it.

    `sources` says from which of the host's parameters each key of `input` came. It is None if
    `input` is the host's own.
    """

    name: str
    input: Json = field(default_factory=dict)
    sources: dict[str, str] | None = field(default_factory=dict)

    def give(self, key: str, value: str, parameters: Json, written: str | None = None) -> None:
        """`written` is the value as the host has it, if that differs."""
        assert self.sources is not None
        self.input[key] = value
        holders = [name for name, held in parameters.items() if held == (written or value)]
        if key in holders:
            self.sources[key] = key
        elif len(holders) == 1:
            self.sources[key] = holders[0]

    def take(self, key: str, parameters: Json, *, is_nested: bool = False) -> bool:
        """Copies one of the host's parameters, and says whether it was there."""
        assert self.sources is not None
        for name in _SYNONYMS[key]:
            if isinstance(parameters.get(name), str):
                self.input[key] = parameters[name]
                if not is_nested:
                    self.sources[key] = name
                return True
        return False

    def rewrite(self, event: ToolEvent, updated: Json) -> None:
        if self.sources is None:
            event.parameters = updated
            return
        for key, value in updated.items():
            if value == self.input.get(key) or key == "description":
                continue
            if key not in self.sources:
                raise CannotTranslate(
                    f"a hook script changed {key}, which cannot be changed in {event.tool_name}"
                )
            event.parameters[self.sources[key]] = value


def calls(event: ToolEvent, matches: Callable[[str], object]) -> list[Call]:
    """The forms of a call that a script's matcher asks for.

    A call keeps its own form if Claude Code would give it so, or if no other form matches.
    """
    own = Call(event.tool_name, event.parameters, sources=None)
    is_claude_code = event.context.get("host") == "claude-code"
    if is_claude_code and (own.name == "Bash" or event.tool_kind != "shell"):
        return [own] if matches(own.name) else []
    found = [call for call in _translate(event) if matches(call.name)]
    if any(call.name == "Bash" for call in found) and event.command is None:
        raise CannotTranslate("the call holds no command as text, so a hook script cannot check it")
    is_known_there = is_claude_code or own.name.startswith("mcp__")
    if matches(own.name) and (is_known_there or not found):
        found.append(own)
    return found


def _translate(event: ToolEvent) -> Iterator[Call]:
    parameters = event.parameters
    if event.tool_kind == "shell" and may_hold_a_command(parameters):
        call = Call("Bash")
        call.give("command", event.command or "", parameters)
        yield call
    elif event.tool_kind == "fetch":
        yield from _fetches(event)
    elif event.tool_kind == "file_read":
        yield from _reads(event)
    elif event.tool_kind == "file_write":
        yield from _writes(event)


def _fetches(event: ToolEvent) -> Iterator[Call]:
    for url in event.urls:
        call = Call("WebFetch", {"prompt": ""})
        call.give("url", url, event.parameters)
        call.take("prompt", event.parameters)
        yield call
    search = Call("WebSearch")
    if not event.urls and search.take("query", event.parameters):
        yield search


def _reads(event: ToolEvent) -> Iterator[Call]:
    search_tool = "Glob" if _FINDS_NAMES.search(event.tool_name) else "Grep"
    for path in event.paths or ["."]:
        search = Call(search_tool)
        if search.take("pattern", event.parameters):
            search.give("path", _in_full(path, event), event.parameters, path)
            yield search
        else:
            yield _on_file("Read", path, event)


def _writes(event: ToolEvent) -> Iterator[Call]:
    """A call for each change. A file with no change that can be read counts as written."""
    changed = set()
    for path, call in _patched(event):
        changed.add(path)
        yield call
    for path in event.paths:
        if path in changed:
            continue
        edits = list(_edits(path, event))
        yield from edits
        if not edits:
            write = _on_file("Write", path, event)
            write.input["content"] = ""
            write.take("content", event.parameters)
            yield write


def _edits(path: str, event: ToolEvent) -> Iterator[Call]:
    holders = [event.parameters]
    for key in _LISTS_OF_EDITS:
        listed = event.parameters.get(key)
        if isinstance(listed, list):
            holders += [edit for edit in listed if isinstance(edit, dict)]
    for holder in holders:
        is_nested = holder is not event.parameters
        if is_nested and holder.get("filePath", path) != path:
            continue
        edit = _on_file("Edit", path, event)
        edit.input["old_string"] = ""
        edit.take("old_string", holder, is_nested=is_nested)
        if edit.take("new_string", holder, is_nested=is_nested):
            yield edit


def _patched(event: ToolEvent) -> Iterator[tuple[str, Call]]:
    """The files that a patch adds or updates, each with the lines that go and come."""
    if "patch" not in event.tool_name.lower():
        return
    for patch in event.parameters.values():
        if not isinstance(patch, str):
            continue
        _, *parts = _FILE_HEADER.split(patch)
        for action, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            path = name.strip()
            lines = body.split("\n")
            old = "".join(f"{line[1:]}\n" for line in lines if line.startswith(("-", " ")))
            new = "".join(f"{line[1:]}\n" for line in lines if line.startswith(("+", " ")))
            call = _on_file("Edit" if action == "Update" else "Write", path, event)
            if action == "Update":
                call.input |= {"old_string": old, "new_string": new}
            else:
                call.input["content"] = new
            yield path, call


def _on_file(name: str, path: str, event: ToolEvent) -> Call:
    call = Call(name)
    call.give("file_path", _in_full(path, event), event.parameters, path)
    return call


def _in_full(path: str, event: ToolEvent) -> str:
    return absolute(path, event.cwd) if event.cwd else path
