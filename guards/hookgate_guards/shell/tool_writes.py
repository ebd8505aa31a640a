"""Which files a file tool's call changes or deletes, as far as its parameters say."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hookgate_guards.shell import files
from hookgate_guards.shell.writes import MAX_NAMES, Writes

_DELETED_NAME = re.compile(r"(?m)^[^\S\n]*\*\*\* Delete File:(.*)")


def of_file_tool(tool_name: str, paths: Sequence[str], parameters: Mapping[str, Any]) -> Writes:
    is_move = "move" in tool_name or "*** Move to:" in _patch(parameters)
    # What arrives under a new name may be a person's.
    paths = [path for path in paths[:MAX_NAMES] if not is_move or os.path.lexists(path)]
    if len(paths) == 1:
        return Writes({paths[0]: _expected(paths[0], parameters)})
    return Writes(dict.fromkeys(paths))


def deleted_by_file_tool(
    tool_name: str, paths: Sequence[str], parameters: Mapping[str, Any]
) -> Sequence[str]:
    """Those of a call's paths that it deletes, as they were written."""
    if "delete" in tool_name.lower():
        return paths
    return [name.strip() for name in _DELETED_NAME.findall(_patch(parameters))]


def _patch(parameters: Mapping[str, Any]) -> str:
    texts = (parameters.get(key) for key in ("command", "input", "patch", "patchText"))
    return "\n".join(text for text in texts if isinstance(text, str))


def _expected(path: str, parameters: Mapping[str, Any]) -> int | None:
    """The checksum of a file after a call that gives its text, or replaces one text by another."""
    content = parameters.get("content", parameters.get("file_text"))
    if isinstance(content, str) and parameters.get("mode") != "append":
        return files.checksum(_encoded(content))
    edits = parameters.get("edits")
    data = (files.contents(path) or b"").replace(b"\r\n", b"\n")
    for edit in edits if isinstance(edits, list) else [parameters]:
        if not isinstance(edit, Mapping):
            return None
        old = _edit_text(edit, "old")
        new = _edit_text(edit, "new")
        if not (old and isinstance(old, str) and isinstance(new, str) and _encoded(old) in data):
            return None
        if data.count(_encoded(old)) * len(new) > files.MAX_READ:
            return None
        data = data.replace(_encoded(old), _encoded(new))
    return files.checksum(data)


def _edit_text(edit: Mapping[str, Any], which: str) -> Any:
    """An edit's "old" or "new" text, however the agent spells the key."""
    keys = (f"{which}{ending}" for ending in ("_string", "_str", "String", "Text"))
    return next((edit[key] for key in keys if key in edit), None)


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
