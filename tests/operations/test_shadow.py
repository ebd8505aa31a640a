import asyncio
import json
import os
import signal
import threading

import pytest

from hookgate import Plugin
from hookgate._plugin import runner
from hookgate._plugin.thread_pool import THREADS, ThreadPool
from hookgate_broker.cli.commands import doctor
from hookgate_broker.testing import Harness
from hookgate_hosts.install.checks import Finding
from operations.policy import config, logged
from rig import require_guard, tool_call, wait_until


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


MIXED = """
[plugins.policy]
builtin = "rules"
[[plugins.policy.settings.rules]]
when = 'tool_name == "old"'
reason = "enforced"
[[plugins.policy.settings.rules]]
name = "trial"
mode = "shadow"
when = 'tool_name == "new"'
reason = "on trial"
"""


def test_a_shadow_rule_is_not_taken_for_its_enforced_plugin(rig):
    require_guard("rules")
    rig.serve(MIXED + '[log]\npath = "decisions.jsonl"\npayloads = true\n')
    for tool in "old", "new":
        shadow_step(rig, rig.client().emit("before_tool_call", tool_call(tool)))
    status = rig.status("policy")
    assert (status["calls"], status["blocks"]) == (2, 1)


def test_replay_can_enforce_a_shadow_rule(rig):
    require_guard("rules")
    rig.write("hookgate.toml", MIXED)
    case = json.dumps({"hook": "before_tool_call", "payload": tool_call("new"), "expected": "pass"})
    assert rig.cli("replay", "-", input=case).returncode == 0
    enforced = rig.cli("replay", "-", "--enforce", "policy", input=case)
    assert "pass -> block  policy: on trial" in enforced.stdout


def test_doctor_sees_that_a_plugin_with_a_shadow_handler_is_down(rig):
    rig.plugin(
        "mixed",
        """
        plugin.guard("before_tool_call")(lambda event: None)
        plugin.guard("before_tool_call", shadow=True)(lambda event: None)
        """,
    )
    rig.serve("[plugins.mixed]\n", wait="listening")
    service = rig.service("mixed.py")
    service.kill()
    wait_until(lambda: rig.status("mixed")["state"] == "absent")
    findings = doctor._examine_broker({"address": rig.address}, None)
    assert Finding("fail", "plugin mixed is absent: see `hookgate status`") in findings


def test_hung_shadow_handlers_take_no_thread_from_enforced_ones(monkeypatch):
    monkeypatch.setattr(runner, "_deciding_threads", ThreadPool(max_threads=THREADS))
    release = threading.Event()
    hung = []
    plugin = Plugin("mixed")
    plugin.guard("before_tool_call", match="enforced")(lambda event: None)

    @plugin.guard("before_tool_call", match="shadow", shadow=True, timeout=0.5)
    def hang(event):
        hung.append(event)
        release.wait()

    harness = Harness(plugin)

    async def flood():
        while len(hung) < THREADS:
            emits = (harness.emit_async("before_tool_call", tool_call("shadow")) for _ in range(70))
            await asyncio.gather(*emits)

    try:
        asyncio.run(flood())
        assert harness.emit("before_tool_call", tool_call("enforced")).proceed
    finally:
        release.set()
