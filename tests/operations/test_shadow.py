import json
import os
import signal

import pytest

from operations.policy import config, logged
from rig import tool_call, wait_until


@pytest.fixture(scope="module")
def running(shared_rig):
    shared_rig.serve(config(shared_rig, shadow=True))
    return shared_rig


def shadow_step(running, decision):
    """From the log, whether the shadow answered before the decision or after it."""

    def step():
        record = json.loads(running.cli("explain", decision.event_id, "--json").stdout)
        [step] = [step for step in record["trace"] if step.get("shadow")]
        return step["result"] != "not_awaited" and step

    return wait_until(step)


@pytest.mark.parametrize(
    ("tool", "result"), [("risky", "block"), ("edit", "rewrite"), ("fail", "failed")]
)
def test_what_a_shadow_does_is_recorded_and_changes_nothing(running, tool, result):
    decision = running.client().emit("before_tool_call", tool_call(tool))
    assert (decision.outcome, decision.payload) == ("pass", tool_call(tool))
    assert shadow_step(running, decision)["result"] == result


def test_the_decision_does_not_wait_for_a_shadow(running):
    decision = running.client().emit("before_tool_call", tool_call("risky", hold=True))
    assert decision.proceed
    assert (decision.trace[0].result, decision.trace[0].shadow) == ("not_awaited", True)
    running.write("go", "")
    assert shadow_step(running, decision)["reason"] == "too risky"
    assert logged(running, "shadow")[-1]["event_id"] == decision.event_id
    assert "block (shadow)" in running.cli("explain", decision.event_id).stdout
    assert "up (shadow)" in running.cli("status").stdout


def test_a_frozen_shadow_holds_nothing_up(running):
    [pid] = running.status("trial")["pids"]
    os.kill(pid, signal.SIGSTOP)
    try:
        gate = running.client(timeout=20)
        assert all(gate.emit("before_tool_call", tool_call("risky")).proceed for _ in range(50))
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_shadow_sees_earlier_rewrites_and_an_absent_one_is_not_required(rig):
    rig.plugin(
        "late", 'plugin.guard("before_tool_call", priority=-1)(lambda e: note(e.parameters))'
    )
    shadows = '[plugins.late]\nscript = "late.py"\nmode = "shadow"\n[plugins.away]\nmode = "shadow"'
    broker = rig.serve(config(rig, log=None) + shadows, wait="'late' connected")
    broker.wait_for("'gate' connected")
    assert rig.status()["ready"]
    assert rig.client().emit("before_tool_call", tool_call("search")).proceed
    assert wait_until(rig.notes) == ["{'safe': True}"]
