"""Several processes under one id."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookgate.v1 import plugin_pb2
from raw import NO_OPINION, RawPlugin
from rig import Load, tool_call, wait_until

HOOK = "before_tool_call"
TELLS_PID = f'@plugin.guard("{HOOK}")\nasync def check(event): return block(os.getpid())'


def test_replicas_share_calls_and_a_conversation_stays_on_one_while_it_lives(rig):
    rig.serve("[plugins.p]\nreplicas = 3", wait="listening")
    script, gate = rig.plugin("p", TELLS_PID), rig.client()
    first, second = rig.service(script), rig.service(script)

    def homes():
        return [int(gate.emit(HOOK, tool_call(conversation=f"c{n}")).reason) for n in range(20)]

    before = homes()
    assert set(before) == {first.pid, second.pid}
    rig.service(script)
    assert homes() == before
    first.kill()
    wait_until(lambda: rig.status("p")["replicas"] == 2)
    after = homes()
    assert first.pid not in after
    assert all(new == old for old, new in zip(before, after, strict=True) if old == second.pid)
    assert homes() == after


@pytest.mark.parametrize(
    ("kind", "outcome"), [(plugin_pb2.KIND_GUARD, "pass"), (plugin_pb2.KIND_ON, "block")]
)
def test_only_a_guards_call_moves_when_its_replica_dies(rig, kind, outcome):
    rig.serve("[plugins.p]\nreplicas = 2", wait="listening")
    with RawPlugin(rig.address, "p", kind=kind) as doomed, ThreadPoolExecutor() as threads:
        decided = threads.submit(rig.client().emit, HOOK, tool_call("first"))
        call = doomed.call()
        with RawPlugin(rig.address, "p", kind=kind) as other:
            other.reply(call, verdict="VERDICT_ASK")  # Not its call, so far.
            other.send(plugin_pb2.AttachRequest(logs=[{"message": "replied"}]))
            rig.brokers[0].wait_for("replied")
            doomed.close()
            if outcome == "pass":
                other.reply(other.call(), verdict=NO_OPINION)
            assert decided.result().outcome == outcome
            threads.submit(rig.client().emit, HOOK, tool_call("second"))
            assert b"second" in other.call().event.payload


def test_killing_one_of_two_guard_processes_under_load_fails_no_event(rig):
    rig.plugin("p", f'@plugin.guard("{HOOK}")\nasync def check(event): await asyncio.sleep(0.002)')
    rig.serve('[plugins.p]\nscript = "p.py"\nreplicas = 2')
    with Load(rig) as load:
        for round in range(1, 4):
            wait_until(lambda: rig.status("p")["replicas"] == 2)
            os.kill(rig.status("p")["pids"][round % 2], signal.SIGKILL)
            wait_until(lambda round=round: rig.status("p")["restarts"] == round)
    assert load.seen == {("pass", None, "")}


def test_two_versions_overlap_without_a_gap(rig):
    rig.serve("[plugins.p]", wait="listening")
    body = f'@plugin.guard("{HOOK}")\nasync def {{0}}(event): return block("{{0}}")'
    old = rig.service(rig.plugin("p", body.format("old"), version="1", name="old.py"))
    with Load(rig) as load:
        rig.service(rig.plugin("p", body.format("new"), version="2", name="new.py"))
        old.terminate()
        assert old.wait() == 0
    assert load.seen == {("block", None, "old"), ("block", None, "new")}
