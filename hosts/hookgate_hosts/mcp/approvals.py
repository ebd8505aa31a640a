"""Takes a call through before_tool_call, and any ask to a person.

A client that can elicit asks its own user. An ask goes to the broker's approvers if the client
cannot, if the ask names approvers, or if the proxy was told how long to wait for one.
"""

import asyncio
import itertools

from hookgate import AsyncClient, Decision
from hookgate._protocol import strict_json
from hookgate._protocol.decision import Ask
from hookgate.adapters.base.ruling import BEFORE, Ruling, cannot_ask, declined
from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.elicitation import Answer, Elicitation
from hookgate_hosts.mcp.messages import Json, Send
from hookgate_hosts.mcp.results import Call
from hookgate_hosts.mcp.rulings import Withheld, emit, ruling_of

_WAIT_SECONDS = 50.0  # Many clients give up on a request after 60, whatever its progress.
_PROGRESS_SECONDS = 5.0
_PROGRESS_STEP = 1e-6  # Progress must grow, and the server's own has yet to follow ours.


class Approvals:
    """Decides one session's calls. `wait` is the number of seconds that an approver gets."""

    def __init__(self, gate: AsyncClient, wait: float | None) -> None:
        self.elicitation = Elicitation()
        self._gate = gate
        self._wait = wait
        self._waiting: set[asyncio.Task[Decision]] = set()
        self._is_closed = False

    async def decide(self, request: Json, call: Call, reply: Send) -> Json | None:
        """Returns if the call may run: with its parameters, if a plugin has rewritten them.

        Raises Withheld or Question.
        """
        answer = self.elicitation.take_answer(request)
        if answer and answer.asked:
            await self._gate.report_answer(answer.asked.decision, answer.approves)
        if answer and not answer.approves:  # This holds even if no plugin asks any more.
            asks = answer.asked.decision.asks if answer.asked else []
            raise Withheld(declined(_question_for_model(asks)))
        uses_own_prompt = self._wait is None and self.elicitation.can_ask(request)
        decision = await emit(self._gate, BEFORE, call.payload, wait=None if uses_own_prompt else 0)
        asks = decision.asks
        if decision.approval_state == "open":
            decision = await self._wait_for_approver(decision, request, reply)
        ruling = ruling_of(BEFORE, decision)
        call.notes += ruling.notes
        if ruling.refusal:
            raise Withheld(_without_details(ruling.refusal, [*asks, *decision.asks]))
        if ruling.question:
            await self._ask_user(request, decision, ruling, answer, reply)
        call.was_approved = bool(ruling.question or decision.approved_by)
        return ruling.value if ruling.rewritten else None

    def close(self) -> None:
        """The client has gone, so nobody is waited for. An open approval stays open."""
        self._is_closed = True
        self.elicitation.close()
        for waiting in self._waiting:
            waiting.cancel()

    async def _ask_user(
        self, request: Json, decision: Decision, ruling: Ruling, answer: Answer | None, reply: Send
    ) -> None:
        """Returns if the client's user approves."""
        is_tool = request["method"] == messages.CALL_TOOL
        name = request["params"]["name"] if is_tool else request["method"]
        call = f"{name} {strict_json.write(ruling.value, sort_keys=True).decode()}"
        asked = answer.asked if answer else None
        if asked and asked.call == call and _wording(decision) <= _wording(asked.decision):
            return
        if not self.elicitation.can_ask(request):
            why = "this MCP client cannot ask a person"
            raise Withheld(cannot_ask(_question_for_model(decision.asks), why))
        # The decision's own reason may have been cut short.
        reasons = "\n\n".join(ask.reason for ask in decision.asks)
        text = f"hookgate asks for approval: {reasons}\n\n{call}"
        if messages.stateless(request):
            raise self.elicitation.question(request, text, call, decision)
        approves = await self.elicitation.ask(text, reply)
        if approves is not None:
            await self._gate.report_answer(decision, approves)
        if not approves:
            raise Withheld(declined(_question_for_model(decision.asks)))

    async def _wait_for_approver(self, decision: Decision, request: Json, reply: Send) -> Decision:
        """Reports progress meanwhile, which keeps a client from giving up."""
        if self._is_closed or self._wait == 0:
            return decision
        seconds = self._wait or _WAIT_SECONDS
        waiting = asyncio.create_task(self._gate.wait_for_approval(decision, seconds))
        self._waiting.add(waiting)
        token = messages.progress_token(request)
        text = f"Waiting for an approver to answer {decision.approval_id}"
        steps = itertools.count(1)
        try:
            while not waiting.done():
                if token is not None:
                    progress = next(steps) * _PROGRESS_STEP
                    reply(
                        messages.notification(
                            "progress", progressToken=token, progress=progress, message=text
                        )
                    )
                await asyncio.wait([waiting], timeout=_PROGRESS_SECONDS)
            return decision if waiting.cancelled() else waiting.result()
        finally:
            self._waiting.discard(waiting)
            waiting.cancel()


def _wording(decision: Decision) -> set[tuple[str, str | None, str]]:
    """The whole reason counts: a number in it may be the amount that the person agreed to."""
    return {(ask.plugin, ask.rule, ask.reason) for ask in decision.asks}


def _question_for_model(asks: list[Ask]) -> str:
    """Only the first paragraph of an ask is for the model. The rest may quote the server."""
    reasons = "; ".join(ask.reason.partition("\n\n")[0] for ask in asks)
    return f"hookgate asks for approval: {reasons}" if reasons else "hookgate asked for approval"


def _without_details(text: str, asks: list[Ask]) -> str:
    """The broker's reason, with only the first paragraph of each ask that it quotes."""
    for ask in asks:
        summary, gap, _ = ask.reason.partition("\n\n")
        if gap and ask.reason in text:
            text = text.replace(ask.reason, summary)
        elif gap and summary + gap in text:  # The broker has cut it short.
            text = text[: text.index(summary + gap)] + summary
    return text
