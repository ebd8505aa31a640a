"""Shows an approval in a terminal. Nothing in the call can hide, or pass for our own text."""

import re
import time
from collections.abc import Iterator

from hookgate._protocol import strict_json, wire
from hookgate.v1 import approval_pb2, event_pb2

STATES: dict[int, str] = wire.words(event_pb2.ApprovalState)

# Characters that Python calls printable, and that a terminal draws as nothing or as a space.
_INVISIBLE = (
    "\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef"
)
_SUSPECT = re.compile(r"[^ -~]")
_is_invisible = re.compile(f"[{_INVISIBLE}]").match
_PLAIN_KEY = re.compile(r"[A-Za-z0-9_.-]+")


def visible(text: str) -> str:
    """The text on one line, with the number of each character that could not be seen."""
    return _SUSPECT.sub(_mark, text)


def _mark(match: re.Match[str]) -> str:
    character = match[0]
    if character.isprintable() and not _is_invisible(character):
        return character
    return f"<U+{ord(character):04X}>"


def time_left(until: float) -> str:
    seconds = max(round(until - time.time()), 0)
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds // 60} min" if seconds < 7200 else f"{seconds // 3600} h"


def brief(approval: approval_pb2.Approval) -> Iterator[str]:
    """An approval in a list."""
    yield f"{approval.id}  {visible(approval.tool or approval.hook)}  {_origin(approval)}"
    yield f"  {visible(approval.summary)}"
    yield from _asks(approval)


def whole(shown: approval_pb2.GetApprovalResponse) -> Iterator[str]:
    """All of the call. The asks come last, since a long call scrolls the start off the screen."""
    approval = shown.approval
    if shown.original_payload:
        yield "The agent sent this call, and a plugin rewrote it:"
        yield from _payload(shown.original_payload)
    lines = list(_payload(shown.payload))
    yield "This call will run:"
    yield from lines
    yield f"That was the whole call: {len(lines):,} lines, {len(shown.payload):,} bytes."
    yield f"{approval.id}  {_origin(approval)}"
    yield from _asks(approval)
    for answer in approval.answers:
        yield f"  already approved by {visible(answer.approver)}"
    yield f"  digest {approval.digest}"


def _origin(approval: approval_pb2.Approval) -> str:
    caller = f"{approval.agent} ({approval.caller})" if approval.agent else approval.caller
    return f"from {visible(caller)}, {time_left(approval.expires_at)} left"


def _asks(approval: approval_pb2.Approval) -> Iterator[str]:
    for ask in approval.asks:
        asker = f"{ask.plugin} ({ask.rule})" if ask.rule else ask.plugin
        asked = f" {' or '.join(ask.approvers)}" if ask.approvers else ""
        yield visible(f"  {asker} asks{asked}: {ask.reason}")


def _payload(data: bytes) -> Iterator[str]:
    """Each line has a bar in front, so that none can look like one of ours."""
    for key, value in strict_json.read_spelled(data).items():
        for line in _entry(_key(key), value, ""):
            yield f"| {line}"


def _key(key: str) -> str:
    return f"{key}:" if _PLAIN_KEY.fullmatch(key) else f'"{visible(key)}":'


def _entry(label: str, value: object, indent: str) -> Iterator[str]:
    deeper = f"{indent}  "
    if isinstance(value, dict) and value:
        yield f"{indent}{label}"
        for key, item in value.items():
            yield from _entry(_key(key), item, deeper)
    elif isinstance(value, list) and value:
        yield f"{indent}{label}"
        for item in value:
            yield from _entry("-", item, deeper)
    elif type(value) is str and "\n" in value:
        yield f"{indent}{label}"
        yield from (f"{deeper}> {visible(line)}" for line in value.split("\n"))
    elif type(value) is str:
        yield f'{indent}{label} "{visible(value)}"'
    else:
        yield f"{indent}{label} {strict_json.write(value).decode()}"
