"""Reads a client's JSON-RPC so strictly that the server cannot find a call that we missed."""

import json
from typing import Any, Protocol

from hookgate._protocol import fast_json, strict_json

Json = dict[str, Any]

# JSON-RPC's error codes.
PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
HEADER_MISMATCH = -32020  # MCP's own.

CALL_TOOL = "tools/call"
READ_RESOURCE = "resources/read"
GET_PROMPT = "prompts/get"
# The requests that plugins see as tool calls, each with the parameter that names its target.
CALLS = {CALL_TOOL: "name", READ_RESOURCE: "uri", GET_PROMPT: "name"}

_ENVELOPE = frozenset({"id", "method", "params"})
_RESPONSE = frozenset({"result", "error"})
_CALL = frozenset({"name", "arguments", "uri"})
META = "io.modelcontextprotocol/"


class Send(Protocol):
    """Passes a message on. `raw` is its text as it was written, if nothing has changed it."""

    def __call__(self, message: Json, raw: bytes | None = None) -> None: ...


class Rejected(Exception):
    """A client's message must not reach the server. `response` tells the client why."""

    def __init__(self, code: int, problem: str, id: object = None) -> None:
        self.response = error_response(code, problem, id)


def read(line: bytes) -> Json:
    """Raises Rejected for a message that must not reach the server."""
    try:
        message = strict_json.read_spelled(line)
    except strict_json.Unreadable as error:
        raise Rejected(PARSE_ERROR, f"the message is not valid JSON: {error}") from None
    if not isinstance(message, dict):
        raise Rejected(INVALID_REQUEST, "send one JSON object at a time; batches are not relayed")
    id = message.get("id") if is_id(message.get("id")) else None
    if _miscased(message, _ENVELOPE) or not isinstance(message.get("method", ""), str):
        raise Rejected(INVALID_REQUEST, "the message is not JSON-RPC", id)
    method = message.get("method", "")
    is_call = method in CALLS
    if id is None and (is_call or message.keys() >= {"id", "method"}):
        raise Rejected(INVALID_REQUEST, "a request needs an id: a string or an integer")
    if is_call:
        params = message.get("params")
        if (
            not isinstance(params, dict)
            or _miscased(params, _CALL)
            or not isinstance(params.get(CALLS[method]), str)
            or not isinstance(params.get("arguments"), dict | None)
        ):
            problem = f"{method} takes a {CALLS[method]}, and any arguments in an object"
            raise Rejected(INVALID_PARAMS, problem, id)
    return message


def encode(message: Json, raw: bytes | None = None) -> bytes:
    """The message as one line. In valid JSON, the end of a line is only white space."""
    if raw is None:
        return fast_json.encode(message)
    return raw.replace(b"\r", b"").replace(b"\n", b"")


def is_request(message: Json) -> bool:
    return "method" in message and is_id(message.get("id"))


def is_response(message: Json) -> bool:
    return "result" in message or "error" in message


def is_message(value: object) -> bool:
    """Whether something from the server is a message that every client reads as we do."""
    return isinstance(value, dict) and not _miscased(value, _ENVELOPE | _RESPONSE)


def answered_id(line: bytes) -> object:
    """Which request a line that is not strict JSON seems to answer, so that it can be failed."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    id = field(message, "id")
    return id if is_id(id) and "method" not in message else None


def is_id(value: object) -> bool:
    return type(value) in (str, int)


def field(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def stateless(request: Json, key: str = "protocolVersion") -> Any:
    """What a request says of its client, in the revisions that have no handshake."""
    return field(request, "params", "_meta", META + key)


def progress_token(request: Json) -> Any:
    return field(request, "params", "_meta", "progressToken")


def notification(method: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}


def response(request: Json, result: Json) -> Json:
    kind = {"resultType": "complete"} if stateless(request) else {}
    return {"jsonrpc": "2.0", "id": request["id"], "result": kind | result}


def error_response(code: int, problem: str, id: object) -> Json:
    """If the request's id is not known, the response has none: MCP forbids a null id."""
    known = {} if id is None else {"id": id}
    return {"jsonrpc": "2.0", **known, "error": {"code": code, "message": f"hookgate: {problem}"}}


def text_result(text: str, *, error: bool) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": error}


def _miscased(value: Json, keys: frozenset[str]) -> bool:
    """Go's JSON reader takes "Method" for "method"."""
    return any(key not in keys and key.casefold() in keys for key in value)
