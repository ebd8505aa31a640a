"""Waits for an approver's answer. The usual call never loads this module.

The wait is made of short rounds, each under the alarm. So a broker that hangs is noticed as soon
as ever. If anything goes wrong, the result is the last decision, which refuses the call and tells
the model to repeat it later.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from hookgate._protocol.address import Address
from hookgate._protocol.credentials import Credentials
from hookgate.adapters.base.ruling import is_waiting
from hookgate_hosts.hook import http_client
from hookgate_hosts.hook.alarm import Alarm, OutOfTime

if TYPE_CHECKING:
    from hookgate import Client, Decision

_ROUND_SECONDS = 2.0
_PAUSE_SECONDS = 0.1  # After a round that ended early, as it does when the broker stops.


def wait_over_http(
    decision: dict[str, Any], brokers: list[Address], credentials: Credentials, alarm: Alarm
) -> dict[str, Any]:
    with contextlib.suppress(http_client.NoBroker, ValueError, OutOfTime):
        for seconds in _rounds(alarm):
            approval_id = decision["approval_id"]
            try:
                decision = http_client.wait(
                    brokers, credentials, approval_id, seconds, alarm.deadline
                )
            except (ConnectionError, http_client.HungUp):
                continue  # The approval outlives its broker, which may come back.
            if not is_waiting(decision):
                break
    return decision


def wait_over_grpc(decision: Decision, client: Client, alarm: Alarm) -> Decision:
    with contextlib.suppress(OutOfTime):
        for seconds in _rounds(alarm):
            decision = client.wait_for_approval(decision, seconds)
            if decision.approval_state != "open":
                break
    return decision


def _rounds(alarm: Alarm) -> Iterator[float]:
    """The length of each round, for as long as there is time and the agent wants the reply.

    A hook that its agent has left must not use up an approval, since the call would not run.
    """
    while alarm.process.is_wanted():
        began = time.monotonic()
        seconds = min(_ROUND_SECONDS, alarm.wait_until - began)
        if seconds <= 0:
            return
        alarm.set(seconds)
        yield seconds
        if time.monotonic() < began + _PAUSE_SECONDS:
            time.sleep(_PAUSE_SECONDS)
