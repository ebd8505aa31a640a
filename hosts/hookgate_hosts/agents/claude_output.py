"""Replacements for a tool's output that Claude Code will take.

If one does not fit a built-in tool's schema, Claude Code shows the model the original.
"""

from __future__ import annotations

from hookgate._protocol.strict_json import Number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ENUMS = frozenset({"action", "kind", "mode", "source", "status", "type"})


def accepted(event: dict[str, Any], output: Any) -> bool:
    """The schemas are not known here, but the original output is known to fit."""
    return output is not None if _is_mcp(event) else _same_shape(output, event["tool_response"])


def withheld(event: dict[str, Any], reason: str) -> tuple[Any, bool]:
    """An output with none of the original's text, and whether its shape is a documented one."""
    if _is_mcp(event):
        return [{"type": "text", "text": reason}], True
    if event.get("tool_name") == "Bash":
        return {"stdout": reason, "stderr": "", "interrupted": False, "isImage": False}, True
    if event.get("tool_name") == "Read":
        file = {"filePath": "", "content": reason, "numLines": 1, "startLine": 1, "totalLines": 1}
        return {"type": "text", "file": file}, True
    return _blank(event.get("tool_response")), False


def _is_mcp(event: dict[str, Any]) -> bool:
    return str(event.get("tool_name")).startswith("mcp__")


def _same_shape(new: Any, old: Any, key: str = "") -> bool:
    if type(old) in (float, Number):
        return type(new) in (float, Number)
    if type(new) is not type(old):
        return False
    if isinstance(new, dict):
        return new.keys() == old.keys() and all(_same_shape(new[k], old[k], k) for k in new)
    if isinstance(new, list):
        return len(new) <= len(old) and all(map(_same_shape, new, old))
    return key not in _ENUMS or bool(new == old)


def _blank(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _blank(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return []
    return "[withheld]" if isinstance(value, str) and key not in _ENUMS else value
