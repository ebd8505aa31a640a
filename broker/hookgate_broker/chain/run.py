"""The rules of the chain, with no I/O and no clock.

1. Higher priority runs first. Within one priority, `on` handlers run one after another, by plugin
   id and then as registered. Then its guards are asked together, and heard in that same order.
2. The first terminal verdict, block or answer, ends the chain.
3. There is no "allow". If nobody objects, the outcome is a pass.
4. Rewrites chain. A handler that fails leaves no edit behind.
5. A guard is asked again at the end if the payload changed after it looked.
6. An ask is not terminal, and is never a pass.
7. Every failure goes through `blocks_on_failure`.
8. A plugin in shadow mode is called at its turn, but is never waited for and never counts.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from hookgate._protocol import fast_json, strict_json
from hookgate._protocol.decision import Ask, Failure, Outcome, Step
from hookgate._protocol.errors import InvalidEvent
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.payload import parse

Kind = Literal["on", "guard", "observe"]


@dataclass(frozen=True, eq=False, slots=True)
class Handler:
    """A subscription, with the values in effect. With no name, it stands for an absent plugin."""

    plugin: str
    name: str
    kind: Kind
    priority: int = 0
    timeout: float = 5.0
    on_failure: Literal["block", "skip"] = "block"
    shadow: bool = False
    match: tuple[str, ...] = ()
    tool_kinds: tuple[str, ...] = ()
    key: str = ""  # Equal for the same handler in any of its plugin's replicas.


class Reply(NamedTuple):
    """What a plugin said, not yet checked. `verdict` is None if it gave none that we know."""

    verdict: str | None
    reason: str = ""
    payload: bytes = b""
    answer: bytes = b""


class Failed(NamedTuple):
    """No verdict was had. `why` reaches the host, so it never holds payload text; `detail` may."""

    failure: Failure
    why: str
    detail: str = ""


NO_OPINION = Reply("no_opinion")

Stage = tuple[Handler, ...]
Turn = tuple[Handler, Step]

_NO_STAGES: Iterator[Stage] = iter(())


def stages(handlers: Iterable[Handler]) -> tuple[Stage, ...]:
    """Orders `on` and `guard` handlers, each plugin's given as it registered them.

    Absent plugins come before all others, since nobody knows yet where their handlers belong.
    """

    def rank(handler: Handler) -> tuple[bool, int, bool]:
        return bool(handler.name), -handler.priority if handler.name else 0, handler.kind == "guard"

    result: list[Stage] = []
    ordered = sorted(handlers, key=lambda handler: (rank(handler), handler.plugin))
    for (_, _, guards), group in itertools.groupby(ordered, rank):
        peers = tuple(group)
        result += [peers] if guards else [(handler,) for handler in peers]
    return tuple(result)


def blocks_on_failure(hook: Hook, handler: Handler) -> bool:
    """The one policy, for every kind of failure."""
    return hook.on_failure == "block" and handler.on_failure == "block"


class Run:
    """One event's way down its chain.

    Call the handlers that `advance` returns, with `payload`. Give each reply to `take`, and
    `advance` again, until there is an `outcome`.
    """

    reason = ""
    plugin: str | None = None
    failure: Failure | None = None
    answer = b""
    asks: tuple[Ask, ...] = ()

    def __init__(
        self, hook: Hook, stages: tuple[Stage, ...], payload: bytes, limits: Limits
    ) -> None:
        self.hook = hook
        self.outcome: Outcome | None = None
        self.original = self.payload = payload
        self.trace: list[Step] = []
        self._limits = limits
        self._stages = stages
        self._ahead: Iterator[Stage] = iter(stages)
        self._second_look = False
        self._waiting: list[Turn] = []
        self._rewrites = 0
        self._looked: dict[Handler, int] = {}  # How many rewrites each guard has seen.
        self._asking: dict[Handler, str] = {}

    def advance(self) -> list[Turn]:
        turns: list[Turn] = []
        waiting = self._waiting
        while self.outcome is None:
            if waiting:
                handler, step = waiting[0]
                if step.result == "not_awaited":
                    break
                del waiting[0]
                if step.result != "no_opinion" or self._asking:
                    self._hear(handler, step)
            elif stage := next(self._ahead, None):
                for handler in stage:
                    step = Step(handler.plugin, handler.name, "not_awaited", 0, 0)
                    if self._second_look:
                        step.second_look = True
                    self.trace.append(step)
                    turns.append(turn := (handler, step))
                    if handler.shadow:
                        step.shadow = True
                    else:
                        waiting.append(turn)
                    if handler.kind == "guard" and handler.name:
                        self._looked[handler] = self._rewrites
            elif self._rewrites and not self._second_look:
                self._second_look = True
                self._ahead = filter(None, map(self._stale, self._stages))
            else:
                self._conclude()
        return turns

    def take(
        self, handler: Handler, step: Step, seen: bytes, reply: Reply | Failed
    ) -> Failed | None:
        """Writes a reply to the payload `seen` into its step. Returns the failure, if it is one."""
        if reply is NO_OPINION:
            step.result = "no_opinion"
            return None
        if isinstance(reply, Reply):
            checked = _check(self.hook, handler, seen, reply, self._limits)
            if isinstance(checked, Failed) and self._objection_stands(handler, reply):
                checked = seen
            if isinstance(checked, bytes):
                step.rewrote = checked is not seen
                step.result = _RESULTS[reply.verdict, step.rewrote]
                step.reason = "" if reply.verdict == "no_opinion" else reply.reason
                if not handler.shadow and handler.kind == "on":
                    self.payload, self.answer = checked, reply.answer
                    self._rewrites += step.rewrote
                return None
            reply = checked
        step.result, step.failure, step.reason = "failed", reply.failure, reply.why
        return reply

    def add_guards(self, matching: tuple[Stage, ...]) -> None:
        """Has the guards that match the event only since a rewrite look at it at the end."""
        known = [handler for stage in self._stages for handler in stage]
        new = [h for stage in matching for h in stage if h.kind == "guard" and h not in known]
        self._looked |= dict.fromkeys(new, 0)
        self._stages = stages(known + new)

    def _objection_stands(self, handler: Handler, reply: Reply) -> bool:
        """A bad edit beside a block or an ask must not get the objection skipped."""
        objects = reply.verdict in self.hook.verdicts and reply.verdict != "answer"
        return objects and not blocks_on_failure(self.hook, handler)

    def refuse(self, failure: Failure, reason: str) -> None:
        """Blocks the event for a reason of the broker's own."""
        self._end("block", reason, None, failure)

    def _stale(self, stage: Stage) -> Stage:
        now = self._rewrites
        return tuple(guard for guard in stage if self._looked.get(guard, now) < now)

    def _hear(self, handler: Handler, step: Step) -> None:
        plugin = handler.plugin
        if step.result == "failed":
            # A failure is no verdict, so it does not withdraw the guard's earlier ask.
            if blocks_on_failure(self.hook, handler):
                self._end("block", f"plugin {plugin!r} {step.reason}", plugin, step.failure)
        elif step.result == "block":
            self._end("block", step.reason or f"blocked by plugin {plugin!r}", plugin)
        elif step.result == "answer":
            self._end("answer", step.reason, plugin)
        elif step.result == "ask":
            self._asking[handler] = step.reason or f"plugin {plugin!r} asks for approval"
        else:
            self._asking.pop(handler, None)

    def _conclude(self) -> None:
        if not self._asking:
            self.outcome, self.answer, self._ahead = "pass", b"", _NO_STAGES
            return
        askers = (handler for stage in self._stages for handler in stage if handler in self._asking)
        asks = tuple(Ask(handler.plugin, self._asking[handler]) for handler in askers)
        self._end("ask", "; ".join(dict.fromkeys(ask.reason for ask in asks)), asks[0].plugin)
        self.asks = asks

    def _end(
        self, outcome: Outcome, reason: str, plugin: str | None, failure: Failure | None = None
    ) -> None:
        self.outcome, self.reason, self.plugin, self.failure = outcome, reason, plugin, failure
        self.asks = ()
        if outcome != "answer":
            self.answer = b""
        if not self._second_look:
            self.trace += (
                Step(handler.plugin, handler.name, "not_reached", 0, 0, shadow=handler.shadow)
                for stage in self._ahead
                for handler in stage
            )
        self._ahead = _NO_STAGES


_RESULTS: dict[tuple[str | None, bool], Any] = {
    (verdict, rewrote): "rewrite" if rewrote and verdict == "no_opinion" else verdict
    for verdict in ("no_opinion", "block", "ask", "answer")
    for rewrote in (False, True)
}


def _check(
    hook: Hook, handler: Handler, seen: bytes, reply: Reply, limits: Limits
) -> bytes | Failed:
    """The payload as a valid reply leaves it: `seen` itself, unless it was rewritten."""
    if reply.verdict is None:
        return _invalid("it has no verdict")
    if reply.verdict != "no_opinion" and reply.verdict not in hook.verdicts:
        return _invalid(f"{hook.name} does not allow the verdict {reply.verdict}")
    if reply.verdict == "answer":
        if handler.kind == "guard":
            return _invalid("a guard may not answer")
        try:
            parse(reply.answer, limits)
        except InvalidEvent as error:
            return _invalid("its answer is not JSON within the limits", error)
    if not reply.payload or reply.payload == seen:
        return seen
    try:
        return _rewrite(hook, handler, seen, reply.payload, limits)
    except InvalidEvent as error:
        return _invalid(f"its rewrite is not a valid payload for {hook.name}", error)


def _rewrite(
    hook: Hook, handler: Handler, seen: bytes, reply: bytes, limits: Limits
) -> bytes | Failed:
    after = parse(reply, limits)
    hook.validate(after)
    before = fast_json.decode(seen)
    field = hook.rewritable if handler.kind == "on" else None
    for key in before.keys() | after.keys():
        if key != field and (key not in before or key not in after or before[key] != after[key]):
            if field is None:
                return _invalid(
                    f"this handler may not rewrite {hook.name}", f"it changed {key!r:.80}"
                )
            return _invalid(f"only {field} may be rewritten", f"it changed {key!r:.80}")
    unchanged = fast_json.encode(before)
    payload = _with_field(before, after, field)
    if payload == unchanged:
        return seen
    if seen != unchanged or reply != payload:
        # The host or the plugin may have written a number that Python would spell differently.
        spelled = strict_json.read_spelled
        payload = _with_field(spelled(seen), spelled(reply), field)
    if len(payload) > limits.payload_bytes:
        return _invalid("its rewrite is over the limit on payloads")
    return payload


def _with_field(before: Any, after: Any, field: str | None) -> bytes:
    """The other fields are kept as the host wrote them: 1.0 must not come back as 1."""
    if field in after:
        before[field] = after[field]
    else:
        before.pop(field, None)
    return fast_json.encode(before)


def _invalid(why: str, detail: object = "") -> Failed:
    return Failed("invalid_reply", f"gave an invalid reply: {why}", str(detail))
