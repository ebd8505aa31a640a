"""The rules of the chain, with no I/O and no clock. docs/concepts.md has the same list.

1.  Higher priority runs first. Within one priority, `on` handlers run one after another. Then its
    guards are called together, and their results count in a fixed order (`handlers.stages`).
2.  The first terminal verdict ends the chain. Block and answer are terminal.
3.  There is no "allow". If nobody objects, the outcome is a pass.
4.  Rewrites chain. A handler that fails leaves no edit behind (`replies.check`).
5.  Every guard has seen what finally runs. It gets a second look if the payload changed later.
6.  `ask` means that a person must approve. It is not terminal, and is never a pass.
7.  `match` is evaluated in the broker. A run gets the handlers that match (`plugins/snapshot.py`),
    and more guards if a rewrite changes the kind of tool (`Run.add_guards`).
8.  An event runs on the subscriptions as they stood when it arrived.
9.  A required plugin that has not registered is waited for first. When it arrives, the dispatcher
    begins a new run. This is the one exception to rule 8, and no handler has been called by then.
10. Every failure follows `on_failure` (`handlers.blocks_on_failure`).
11. A plugin in shadow mode never counts. It is called at its turn, but is not waited for.
12. Labels only grow. Later handlers see them at once. A blocked event, a failed handler and a
    shadow add none (`Run.labels`).
13. Notes stop nothing. They count when their handler's verdict does (`notes.Notes`).
"""

from collections.abc import Iterator
from typing import NamedTuple

from hookgate._protocol import fast_json
from hookgate._protocol.decision import ApprovalState, Ask, Failure, Note, Outcome, Step
from hookgate_broker.chain import replies
from hookgate_broker.chain.handlers import Handler, Stage, blocks_on_failure, stages
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.notes import Notes
from hookgate_broker.chain.replies import NO_OPINION, Checked, Failed, Reply

# A handler that is due to be called, and the step of the trace that will hold its result.
Turn = tuple[Handler, Step]


class Clearance(NamedTuple):
    """What approvals and grants have to do with an outcome."""

    approval_id: str | None = None
    state: ApprovalState | None = None
    approved_by: str | None = None


class Run:
    """One event's way down its chain.

    Call the handlers that `advance` returns, with `payload`. Give each reply to `take`, and
    `advance` again, until there is an `outcome`.
    """

    def __init__(
        self, hook: Hook, stages: tuple[Stage, ...], payload: bytes, limits: Limits
    ) -> None:
        self.hook = hook
        self.original = payload
        self.payload = payload
        self.rewritten = False
        self.trace: list[Step] = []

        self.outcome: Outcome | None = None
        self.reason = ""
        self.plugin: str | None = None
        self.rule: str | None = None
        self.failure: Failure | None = None
        self.answer = b""
        self.asks: tuple[Ask, ...] = ()
        self.clearance: Clearance | None = None
        self.labels: dict[Handler, frozenset[str]] = {}  # What each has added, in all its looks.
        self.notes: tuple[Note, ...] = ()

        self._limits = limits
        self._stages = stages
        self._ahead: Iterator[Stage] = iter(stages)
        self._in_second_look = False
        # The turns of the current stage that do not count yet.
        self._unapplied: list[Turn] = []
        self._rewrites = 0
        self._rewrites_seen: dict[Handler, int] = {}  # By each guard, when it last looked.
        self._offered_asks: dict[Handler, tuple[Ask, ...]] = {}  # They count in their turn.
        self._asking: dict[Handler, tuple[Ask, ...]] = {}
        self._notes: Notes | None = None  # It is made for the first note.

    @property
    def has_placeholders(self) -> bool:
        """Whether it begins by waiting for a required plugin (rule 9)."""
        return bool(self._stages) and self._stages[0][0].is_placeholder

    def advance(self) -> list[Turn]:
        """Goes on until a reply is needed or there is an outcome. Returns the calls to make."""
        due: list[Turn] = []
        unapplied = self._unapplied
        while self.outcome is None:
            if unapplied:
                # Results count in the order of their stage, whatever order they came in (rule 1).
                handler, step = unapplied[0]
                if step.result == "not_awaited":
                    break
                del unapplied[0]
                # Having no opinion can only take back an earlier ask or note.
                if step.result != "no_opinion" or self._asking or self._notes:
                    self._apply(handler, step)
                continue
            stage = next(self._ahead, None)
            if stage is None:
                self._end_look()
                continue
            for handler in stage:
                due.append(self._begin_turn(handler))
        return due

    def take(
        self, handler: Handler, step: Step, seen: bytes, reply: Reply | Checked | Failed
    ) -> Failed | None:
        """Writes a reply to the payload `seen` into its step. Returns the failure, if it is one."""
        if reply is NO_OPINION:
            step.result = "no_opinion"
            return None
        if isinstance(reply, Reply):
            result = replies.check(self.hook, handler, seen, reply, self._limits)
        else:
            result = reply
        if isinstance(result, Failed):
            step.result = "failed"
            step.failure = result.failure
            step.reason = result.why
            return result
        self._accept(handler, step, result)
        return None

    def withdraw(self, step: Step) -> None:
        """Gives up a turn, because another guard of its stage is about to block the event."""
        step.result = "not_reached"

    def add_guards(self, matching: tuple[Stage, ...]) -> None:
        """Adds the guards that match only since a rewrite. They are called in the second look."""
        handlers = [handler for stage in self._stages for handler in stage]
        for stage in matching:
            for handler in stage:
                if handler.kind == "guard" and handler not in handlers:
                    handlers.append(handler)
                    self._rewrites_seen[handler] = 0
        self._stages = stages(handlers)

    def labels_for(self, handler: Handler) -> frozenset[str]:
        """The added labels that a handler is to see."""
        others = [names for other, names in self.labels.items() if handler.sees_work_of(other)]
        return frozenset().union(*others)

    def fail_afterwards(self, handlers: list[Handler], failed: Failed) -> None:
        """Once there is an outcome: the store could not keep what these handlers gave it.

        A block stays as it is. A skipped handler's verdict and edit stay too, since later handlers
        have built on them.
        """
        if self.outcome == "block":
            return
        names = {(handler.plugin, handler.name) for handler in handlers}
        for step in self.trace:
            if (step.plugin, step.handler) in names:
                step.result = "failed"
                step.failure = failed.failure
                step.reason = failed.why
                step.rule = None
        for handler in handlers:
            self.labels.pop(handler, None)
            if self._notes:
                self._notes.count(handler)  # It has offered none since, so it is left with none.
                self.notes = self._notes.in_order(self._stages)
        for handler in handlers:
            if blocks_on_failure(self.hook, handler):
                plugin = handler.plugin
                self._end("block", f"plugin {plugin!r} {failed.why}", plugin, failed.failure)
                return

    def refuse(self, failure: Failure, reason: str) -> None:
        """Blocks the event for a reason of the broker's own, unless its hook fails open."""
        outcome: Outcome = "pass" if self.hook.fails_open else "block"
        self._end(outcome, reason, plugin=None, failure=failure)

    def overrule(self, outcome: Outcome, reason: str = "", asks: tuple[Ask, ...] = ()) -> None:
        """Replaces the outcome with what approvers have made of these asks."""
        if asks:
            self._end(outcome, reason, asks[0].plugin, rule=asks[0].rule)
        else:
            self._end(outcome, reason, plugin=None)
        if outcome == "ask":
            self.asks = asks

    def look_again(self, payload: bytes) -> None:
        """Takes back the outcome, and has every guard look at a payload that a person approved."""
        self.overrule("pass")
        self.outcome = None
        self.payload = payload
        self.rewritten = True
        self._rewrites += 1
        self._in_second_look = False

    def withhold_named_asks(self) -> None:
        """A host would put an ask to its own user, so one that names approvers is a block."""
        if any(ask.approvers for ask in self.asks):
            self.outcome = "block"

    def _begin_turn(self, handler: Handler) -> Turn:
        # A step keeps this result if the chain ends before its reply comes.
        step = Step(handler.plugin, handler.name, "not_awaited", microseconds=0, start=0)
        if self._in_second_look:
            step.second_look = True
        self.trace.append(step)
        turn = (handler, step)
        if handler.shadow:
            step.shadow = True
        else:
            self._unapplied.append(turn)
        if handler.kind == "guard" and not handler.is_placeholder:
            self._rewrites_seen[handler] = self._rewrites
        return turn

    def _end_look(self) -> None:
        """Goes on from the last stage, when no verdict was terminal."""
        if self.rewritten and not self._in_second_look:
            self._begin_second_look()
        elif self._asking:
            self._end_with_asks()
        else:
            self.outcome = "pass"
            if self._notes:
                self.notes = self._notes.in_order(self._stages)

    def _begin_second_look(self) -> None:
        """Lines up the guards that looked before the last rewrite (rule 5)."""
        self._in_second_look = True
        outdated = {guard for guard, seen in self._rewrites_seen.items() if seen < self._rewrites}
        again = [tuple(guard for guard in stage if guard in outdated) for stage in self._stages]
        self._ahead = iter([stage for stage in again if stage])

    def _accept(self, handler: Handler, step: Step, reply: Checked) -> None:
        step.rewrote = reply.rewrite is not None
        if reply.verdict == "no_opinion":
            step.result = "rewrite" if step.rewrote else "no_opinion"
        else:
            step.result = reply.verdict
            step.reason = reply.reason
            step.rule = reply.rule
        if handler.shadow:
            return
        if reply.labels:
            self.labels[handler] = reply.labels.union(self.labels.get(handler, ()))
        if reply.notes:
            self._notes = self._notes or Notes()
            self._notes.offer(handler, reply.notes)
        if reply.asks:
            self._offered_asks[handler] = reply.asks
        if reply.verdict == "answer":
            self.answer = reply.answer
        if reply.rewrite is not None:
            self.payload = reply.rewrite
            self.rewritten = True
            self._rewrites += 1

    def _apply(self, handler: Handler, step: Step) -> None:
        """Lets a result count."""
        plugin = handler.plugin
        if self._notes:
            self._notes.count(handler)
        if step.result in ("no_opinion", "rewrite", "not_reached"):
            self._asking.pop(handler, None)  # A guard's second verdict replaces its first.
        elif step.result == "block" and self._is_last_attempt():
            reason = f"a block no longer counts from attempt {self.hook.last_attempt} on"
            self._end("pass", reason, plugin, rule=step.rule)
        elif step.result == "block":
            reason = step.reason or f"blocked by plugin {plugin!r}"
            self._end("block", reason, plugin, rule=step.rule)
        elif step.result == "answer":
            self._end("answer", step.reason, plugin, rule=step.rule)
        elif step.result == "ask":
            self._asking[handler] = self._offered_asks[handler]
        elif blocks_on_failure(self.hook, handler):
            self._end("block", f"plugin {plugin!r} {step.reason}", plugin, step.failure)
        # A failure that is skipped changes nothing. It does not withdraw an earlier ask.

    def _is_last_attempt(self) -> bool:
        """Whether blocks have kept the agent working for long enough. The host counts them."""
        if self.hook.last_attempt is None:
            return False
        attempt: int = fast_json.decode(self.original)["attempt"]
        return attempt >= self.hook.last_attempt

    def _end_with_asks(self) -> None:
        asks = tuple(
            ask
            for stage in self._stages
            for handler in stage
            for ask in self._asking.get(handler, ())
        )
        self._end("ask", replies.joined_reasons(asks), asks[0].plugin, rule=asks[0].rule)
        self.asks = asks

    def _end(
        self,
        outcome: Outcome,
        reason: str,
        plugin: str | None,
        failure: Failure | None = None,
        rule: str | None = None,
    ) -> None:
        """Sets the outcome. `refuse` may replace an earlier one, so nothing of that is kept."""
        self.outcome = outcome
        self.reason = reason
        self.plugin = plugin
        self.rule = rule
        self.failure = failure
        self.asks = ()
        self.clearance = None
        if outcome == "block":
            self.labels = {}
        if self._notes:
            self.notes = self._notes.in_order(self._stages)
        if outcome != "answer":
            self.answer = b""
        if self._in_second_look:
            return  # Each handler has a step already.
        for stage in self._ahead:
            for handler in stage:
                step = Step(handler.plugin, handler.name, "not_reached", microseconds=0, start=0)
                step.shadow = handler.shadow
                self.trace.append(step)
