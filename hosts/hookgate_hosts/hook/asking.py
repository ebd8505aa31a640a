"""Gets the broker's rulings for one event of an agent."""

from __future__ import annotations

import sys
import time

from hookgate._protocol import strict_json
from hookgate._protocol.address import addresses
from hookgate._protocol.credentials import Credentials
from hookgate.adapters.base.ruling import Ruling, is_waiting
from hookgate_hosts.hook import caller, http_client, own_prompt
from hookgate_hosts.hook.alarm import Alarm, OutOfTime
from hookgate_hosts.hook.options import CREDENTIAL_FILES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate import Client
    from hookgate_hosts.agents.base import Decide, Event, Json


class Link:
    """The way to the broker that the hook's options name."""

    def __init__(self, options: dict[str, str]) -> None:
        self._config = options.get("config")
        self._brokers = addresses(options.get("address"))
        self._credentials = Credentials(**{name: options.get(name) for name in CREDENTIAL_FILES})
        # Only a Unix socket has the HTTP endpoint beside it.
        self._has_http = all(broker.path for broker in self._brokers)

    def emit(
        self,
        hook: str,
        payload: bytes,
        deadline: float,
        *,
        needs_broker: bool = True,
        opens_approval: bool = False,
        wait_under: Alarm | None = None,
    ) -> Json:
        """The decision. With `wait_under`, it waits for an open approval under that alarm."""
        if self._has_http:
            decision = self._emit_over_http(hook, payload, deadline, needs_broker, opens_approval)
            if wait_under is None or not is_waiting(decision):
                return decision
            from hookgate_hosts.hook.approvals import wait_over_http

            return wait_over_http(decision, self._brokers, self._credentials, wait_under)
        from hookgate_hosts.hook.approvals import wait_over_grpc

        with self._client() as client:
            left = max(deadline - time.monotonic(), 0.001)
            decided = client.emit(hook, payload, timeout=left, wait=0 if opens_approval else None)
            if wait_under and decided.approval_state == "open":
                decided = wait_over_grpc(decided, client, wait_under)
            if decided.proceed and not decided.rewritten:
                return decided._to_dict(payload={}, answer=None)  # The agent has its own copy.
            return decided._to_spelled_dict()

    def wants(self, hook: str, deadline: float) -> bool:
        if not self._has_http:
            with self._client() as client:
                return client.wants(hook, timeout=max(deadline - time.monotonic(), 0.001))
        if self._config and not http_client.is_listening(self._brokers):
            from hookgate_hosts.hook import on_demand

            on_demand.start_broker(self._config, self._brokers, deadline)
        return http_client.wants(self._brokers, self._credentials, hook, deadline)

    def report_answer(self, answer: Json, deadline: float) -> None:
        if self._has_http:
            http_client.report_answer(self._brokers, self._credentials, answer, deadline)
            return
        from hookgate import Decision
        from hookgate.v1 import event_pb2

        payload = strict_json.write({"conversationId": answer["conversation"]})
        asked = Decision(event_pb2.Decision(event_id=answer["event_id"]), payload)
        with self._client() as client:
            client.report_answer(asked, answer["approved"])

    def _emit_over_http(
        self, hook: str, payload: bytes, deadline: float, needs_broker: bool, opens_approval: bool
    ) -> Json:
        request = self._brokers, self._credentials, hook, payload, deadline
        if self._config or not needs_broker:
            try:
                return http_client.emit(*request, connect_seconds=0, opens_approval=opens_approval)
            except http_client.NoBroker:
                if not (self._config and needs_broker):
                    raise
                from hookgate_hosts.hook import on_demand

                on_demand.start_broker(self._config, self._brokers, deadline)
        return http_client.emit(*request, opens_approval=opens_approval)

    def _client(self) -> Client:
        from hookgate import Client
        from hookgate._transport import grpc_setup

        grpc_setup.start(GRPC_VERBOSITY="NONE")
        return Client(list(map(str, self._brokers)), credentials=self._credentials)


class Asking:
    """One event's dealings with the broker. It may take several decisions, which leave `notes`.

    A guest is an agent that runs another agent's hook. Nothing says that it heeds that hook's long
    timeout, so for a guest the hook opens an approval, but does not wait for it.
    """

    def __init__(self, event: Event, options: dict[str, str], alarm: Alarm, is_guest: bool) -> None:
        self.notes: list[str] = []
        self.has_failed = False
        self._event = event
        self._options = options
        self._alarm = alarm
        self._waits = event.waits and not is_guest
        uses_own_prompt = event.can_ask() and "ask" not in options
        self._opens_approval = event.waits and not uses_own_prompt

    def decide_once(self) -> Decide:
        """The way to decide: by receipts, where the agent may run a second hook of ours."""
        stamp = self._event.agent.stamp(self._event.fields)
        if stamp is None or not caller.may_have_second_hook(self._event):
            return self._decide
        from hookgate_hosts.hook.receipts import Receipts

        brokers = [str(broker) for broker in addresses(self._options.get("address"))]
        may_repeat = self._options.get("receipts") != "ignore"
        receipts = Receipts([brokers, stamp], " ".join(sys.argv), self._decide, may_repeat)

        def decide(hook: str, payload: Json) -> Ruling:
            self._alarm.set_to_end()  # The other hook may be waiting for a person.
            return receipts.decide(hook, payload)

        return decide

    def finish(self, ruling: Ruling) -> None:
        """Keeps track of the agent's own prompt, for the log, and stops the alarm."""
        try:
            own_prompt.remember(self._event, ruling)
            answer = own_prompt.approval_shown_by(self._event)
            if answer:
                Link(self._options).report_answer(answer, self._alarm.deadline)
        except (OSError, ValueError, OutOfTime):
            pass  # A record that is lost must not become a refusal.
        self._alarm.stop()

    def _decide(self, hook: str, payload: Json) -> Ruling:
        """A refusal that is no plugin's decision also says what the user should run."""
        problem: Exception | str
        self._alarm.set()
        try:
            link = Link(self._options)
            if self._event.is_optional and not link.wants(hook, self._alarm.deadline):
                return Ruling()
            decision = link.emit(
                hook,
                strict_json.write(payload),
                self._alarm.deadline,
                needs_broker=self._event.needs_broker,
                opens_approval=self._opens_approval,
                wait_under=self._alarm if self._waits else None,
            )
        except (OSError, ValueError, OutOfTime) as error:
            problem = error
        else:
            ruling = Ruling.of(hook, decision)
            self.notes += ruling.notes
            if not (ruling.refusal and decision["failure"]):
                return ruling
            problem = decision["reason"]
        self.has_failed = True
        from hookgate_hosts.hook import on_demand

        return Ruling.unchecked(on_demand.with_remedy(problem, self._options.get("config")))
