"""The HTTP headers that repeat parts of a request, in the revisions with no handshake.

They are made from the request as plugins left it. A client's own are never passed on.
"""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any

from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.messages import CALLS, Json, field

SESSION = "Mcp-Session-Id"
VERSION = "MCP-Protocol-Version"
NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)

Headers = Sequence[tuple[str, str]]

_PARAMETER = "Mcp-Param-"
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0+$")  # 42.0 is 42.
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
        if value is not None:
            headers[name] = _encode(_as_text(value))
    return headers


def false_parameter(given: Headers, schema: Any, arguments: Any) -> str | None:
    """The name of a header that says something else than the argument that it stands for."""
    values = {name.lower(): value for name, value in _marked(schema, arguments)}
    for name, text in given:
        if name.lower() in values and not _stands_for(text, values[name.lower()]):
            return name
    return None


def _stands_for(header: str, value: object) -> bool:
    try:
        text = decode(header)
    except ValueError:
        return False
    if value is None or isinstance(value, str):
        return text == value
    return _WHOLE_NUMBER.sub(r"\1", text) == _WHOLE_NUMBER.sub(r"\1", _as_text(value))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else str(value).lower()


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
    """Each header that the schema asks for with `x-mcp-header`, and its argument or None."""
    properties = field(schema, "properties")
    if not isinstance(properties, dict):
        return
    for key, inner in properties.items():
        name = field(inner, "x-mcp-header")
        value = field(arguments, key)
        if isinstance(name, str) and NAME.fullmatch(name):
            yield _PARAMETER + name, None if isinstance(value, dict | list) else value
        yield from _marked(inner, value)
