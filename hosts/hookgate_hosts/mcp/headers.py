"""The HTTP headers that repeat parts of a request, in the revisions with no handshake.

They are made from the request as plugins left it. A client's own are never passed on.
"""

import base64
import re
from collections.abc import Iterator
from typing import Any

from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.messages import CALLS, Json, field

SESSION = "Mcp-Session-Id"
VERSION = "MCP-Protocol-Version"
NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

_PREFIX = "=?base64?"
_SUFFIX = "?="


def mirrored(request: Json, schema: Any = None) -> dict[str, str]:
    """`schema` is the input schema of the tool that the request calls."""
    method = request["method"]
    headers = {VERSION: _encode(str(messages.stateless(request))), "Mcp-Method": _encode(method)}
    target = field(
        request, "params", "taskId" if method.startswith("tasks/") else CALLS.get(method, "")
    )
    if isinstance(target, str):
        headers["Mcp-Name"] = _encode(target)
    for name, value in _marked(schema, field(request, "params", "arguments")):
        text = value if isinstance(value, str) else str(value).lower()
        headers[f"Mcp-Param-{name}"] = _encode(text)
    return headers


def decode(value: str) -> str:
    """Raises ValueError."""
    if not _is_encoded(value):
        return value
    return base64.b64decode(value[len(_PREFIX) : -len(_SUFFIX)], validate=True).decode()


def _encode(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not _is_encoded(text):
        return text
    return _PREFIX + base64.b64encode(text.encode(errors="replace")).decode() + _SUFFIX


def _is_encoded(text: str) -> bool:
    return text.startswith(_PREFIX) and text.endswith(_SUFFIX)


def _marked(schema: Any, arguments: Any) -> Iterator[tuple[str, object]]:
    """Each argument whose schema has an `x-mcp-header`, with that name."""
    properties = field(schema, "properties")
    if not isinstance(properties, dict) or not isinstance(arguments, dict):
        return
    for key, value in arguments.items():
        name = field(properties, key, "x-mcp-header")
        if isinstance(value, dict):
            yield from _marked(properties.get(key), value)
        elif isinstance(name, str) and NAME.fullmatch(name) and not isinstance(value, list | None):
            yield name, value
