"""What the broker reads out of payloads. For a large one, these functions run in the worker."""

import hashlib
from typing import NamedTuple

from msgspec import Struct

from hookgate._protocol import fast_json, strict_json
from hookgate.v1 import event_pb2
from hookgate_broker.chain import replies
from hookgate_broker.chain.handlers import Handler
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.payload import parse
from hookgate_broker.chain.replies import Checked, Failed, Reply
from hookgate_hosts.tools.describe import Tools

_TURN_IDS = ("runId", "messageId")  # In `context`. A repeat in a later turn has new ones.


class Facts(Struct, gc=False):
    """The few values of a payload that the broker needs, so that it can forget the rest."""

    subject: object = None  # The value of the field that handlers match on.
    conversation: str | None = None
    agent: str | None = None  # The name that the host gives itself, such as "codex".
    tool_kind: str = ""


class CallKeys(NamedTuple):
    """Digests that are equal for a call and its repeat: of the final payload, and of the host's."""

    payload: bytes
    original: bytes


def read_event(
    hook: Hook, payload: bytes, limits: Limits, tools: Tools, event: event_pb2.Event
) -> Facts:
    """Checks a host's payload, and describes its tool call in `event`. Raises InvalidEvent."""
    value = parse(payload, limits)
    hook.validate(value)
    tool_kind = tools.describe(value, event.tool) if hook.has_tool else ""
    subject = value.get(hook.match)
    if isinstance(subject, (list, dict)):
        subject = []  # No glob looks inside either, and it may be most of the payload.
    context = value.get("context")
    agent = context.get("host") if context else None
    if not isinstance(agent, str):
        agent = None
    return Facts(subject, value.get("conversationId"), agent, tool_kind)


def read_event_apart(
    hook: Hook, payload: bytes, limits: Limits, tools: Tools
) -> tuple[Facts, event_pb2.Event, list[str]]:
    """`read_event` for another process, which must return what it wrote into its arguments."""
    event = event_pb2.Event()
    facts = read_event(hook, payload, limits, tools, event)
    return facts, event, list(tools.unknown)


def describe(payload: bytes, tools: Tools) -> event_pb2.Tool:
    """For a payload that has been checked."""
    tool = event_pb2.Tool()
    tools.describe(fast_json.decode(payload), tool)
    return tool


def check_reply(
    hook: Hook, handler: Handler, seen: bytes, reply: Reply, limits: Limits, tools: Tools
) -> Checked | Failed:
    """Checks a reply, and describes the tool call that its rewrite makes."""
    result = replies.check(hook, handler, seen, reply, limits)
    if isinstance(result, Checked) and result.rewrite is not None and hook.has_tool:
        return result._replace(tool=describe(result.rewrite, tools))
    return result


def call_keys(payload: bytes, original: bytes, is_tool_call: bool) -> CallKeys:
    """`original` is empty if the payload is the host's own."""
    key = _key(payload, is_tool_call)
    return CallKeys(key, _key(original, is_tool_call) if original else key)


def _key(payload: bytes, is_tool_call: bool) -> bytes:
    """Equal for payloads that differ only in spaces, the order of keys or a tool call's ids."""
    value = strict_json.read_spelled(payload)
    if is_tool_call:
        value.pop("toolCallId", None)
        for key in _TURN_IDS:
            (value.get("context") or {}).pop(key, None)
    return hashlib.sha256(strict_json.write(value, sort_keys=True)).digest()


def with_field(repeat: bytes, shown: bytes, field: str) -> bytes:
    """The repeat keeps its own ids, and gets the rewritable field of the payload that was shown."""
    read = strict_json.read_spelled
    return replies.with_field(read(repeat), read(shown), field)
