"""What a call can come back with, and whether a reply keeps to its hook's rules."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from hookgate._protocol import fast_json, strict_json, wire
from hookgate._protocol.decision import Ask, Failure
from hookgate._protocol.errors import InvalidEvent
from hookgate.v1 import event_pb2
from hookgate_broker.chain.handlers import Handler, blocks_on_failure
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.payload import parse

Verdict = Literal["no_opinion", "block", "ask", "answer"]

_RULE = re.compile(rf"[A-Za-z0-9_.:/-]{{1,{wire.MAX_RULE}}}")
_RULE_IN_WORDS = f"a rule's name must match [A-Za-z0-9_.:/-], up to {wire.MAX_RULE} characters"


class Reply(NamedTuple):
    """What a plugin said, not yet checked. `verdict` is None if it gave none that we know."""

    verdict: Verdict | None
    reason: str = ""
    payload: bytes = b""  # Empty if the plugin left the payload alone.
    answer: bytes = b""
    labels: frozenset[str] = frozenset()  # To add to the conversation.
    rule: str = ""
    notes: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()
    more_asks: tuple[Ask, ...] = ()


class Failed(NamedTuple):
    """A call that gave no verdict.

    `why` reaches the host, so it never holds text from a payload. `detail` is only logged, and may.
    """

    failure: Failure
    why: str
    detail: str = ""


class Checked(NamedTuple):
    """A reply that counts. `rewrite` is the new payload, if the handler changed it."""

    verdict: Verdict
    reason: str
    rewrite: bytes | None
    answer: bytes
    labels: frozenset[str]
    rule: str | None
    notes: tuple[str, ...]
    asks: tuple[Ask, ...]
    tool: event_pb2.Tool | None = None  # The rewritten call's description, if it is made already.


# The usual reply. `Run` knows this very object and skips its check, which saves 1.3 µs a call.
NO_OPINION = Reply("no_opinion")


class _InvalidReply(Exception):
    """A reply broke a rule. `failed` is how that is reported."""

    def __init__(self, why: str, detail: object = "") -> None:
        self.failed = Failed("invalid_reply", f"gave an invalid reply: {why}", str(detail))


def check(
    hook: Hook, handler: Handler, seen: bytes, reply: Reply, limits: Limits
) -> Checked | Failed:
    """Judges a handler's reply to the payload `seen`."""
    try:
        verdict = _verdict(hook, handler, reply, limits)
    except _InvalidReply as error:
        return error.failed
    rule = None
    labels: frozenset[str] = frozenset()
    try:
        if reply.rule and verdict != "no_opinion":
            rule = _rule(reply.rule)
        for ask in reply.more_asks:
            if ask.rule and verdict == "ask":
                _rule(ask.rule)
        labels = _labels(reply.labels)
        rewrite = _rewrite(hook, handler, seen, reply.payload, limits)
    except _InvalidReply as error:
        # If this failure were skipped, a bad edit or name would cancel the block or ask beside it.
        objection_stands = verdict in ("block", "ask") and not blocks_on_failure(hook, handler)
        if not objection_stands:
            return error.failed
        rewrite = None
    reason = reply.reason
    asks: tuple[Ask, ...] = ()
    if verdict == "ask" and len(reply.more_asks) >= wire.MAX_ASKS:
        verdict = "block"  # To leave some out would hide them from the person who approves.
    elif verdict == "ask":
        asks = _asks(handler.plugin, reply)
        if reply.more_asks:
            reason = joined_reasons(asks)[: wire.MAX_REASON]
    return Checked(verdict, reason, rewrite, reply.answer, labels, rule, reply.notes, asks)


def joined_reasons(asks: Iterable[Ask]) -> str:
    return "; ".join(dict.fromkeys(ask.reason for ask in asks))


def _asks(plugin: str, reply: Reply) -> tuple[Ask, ...]:
    """An invalid name for a rule counts as none, so that no grant covers its ask."""
    given = [Ask(plugin, reply.reason, reply.rule, reply.approvers), *reply.more_asks]
    asks = [
        Ask(
            plugin,
            ask.reason or f"plugin {plugin!r} asks for approval",
            ask.rule if _RULE.fullmatch(ask.rule or "") else None,
            ask.approvers,
        )
        for ask in given
    ]
    return tuple(dict.fromkeys(asks))


def _rule(name: str) -> str:
    if not _RULE.fullmatch(name):
        raise _InvalidReply(_RULE_IN_WORDS, f"it is {name!r:.80}")
    return name


def _verdict(hook: Hook, handler: Handler, reply: Reply, limits: Limits) -> Verdict:
    if reply.verdict is None:
        raise _InvalidReply("it has no verdict")
    if reply.verdict != "no_opinion" and reply.verdict not in hook.verdicts:
        raise _InvalidReply(f"{hook.name} does not allow the verdict {reply.verdict}")
    if reply.verdict == "answer":
        if handler.kind == "guard":
            raise _InvalidReply("a guard may not answer")
        try:
            parse(reply.answer, limits)
        except InvalidEvent as error:
            raise _InvalidReply("its answer is not JSON within the limits", error) from None
    return reply.verdict


def _labels(labels: frozenset[str]) -> frozenset[str]:
    if len(labels) > wire.MAX_LABELS:
        raise _InvalidReply(f"a conversation may have at most {wire.MAX_LABELS} labels")
    if not all(0 < len(label) <= wire.MAX_LABEL for label in labels):
        raise _InvalidReply(f"a label must have 1 to {wire.MAX_LABEL} characters")
    return labels


def _rewrite(
    hook: Hook, handler: Handler, seen: bytes, returned: bytes, limits: Limits
) -> bytes | None:
    """The payload with the handler's edit in it, or None if the handler changed nothing."""
    if not returned or returned == seen:
        return None
    try:
        after = parse(returned, limits)
        hook.validate(after)
    except InvalidEvent as error:
        raise _InvalidReply(f"its rewrite is not a valid payload for {hook.name}", error) from None
    before = fast_json.decode(seen)
    field = hook.rewritable if handler.kind == "on" else None
    _refuse_other_changes(hook, before, after, field)
    if field is None:
        return None

    unchanged = fast_json.encode(before)
    payload = with_field(before, after, field)
    if payload == unchanged:
        return None
    if seen != unchanged or returned != payload:
        # The host or the plugin may have written a number that Python would spell differently.
        read = strict_json.read_spelled
        payload = with_field(read(seen), read(returned), field)
    if len(payload) > limits.payload_bytes:
        raise _InvalidReply("its rewrite is over the limit on payloads")
    return payload


def _refuse_other_changes(hook: Hook, before: Any, after: Any, field: str | None) -> None:
    """`field` is the one field that this handler may change, if there is any."""
    for key in before.keys() | after.keys():
        is_same = key in before and key in after and before[key] == after[key]
        if key != field and not is_same:
            rule = f"only {field} may be rewritten"
            if field is None:
                rule = f"this handler may not rewrite {hook.name}"
            raise _InvalidReply(rule, f"it changed {key!r:.80}")


def with_field(before: Any, after: Any, field: str) -> bytes:
    """Takes one field from `after`. The others stay as the host wrote them: 1.0 is not made 1."""
    merged = dict(before)
    if field in after:
        merged[field] = after[field]
    else:
        merged.pop(field, None)
    return fast_json.encode(merged)
