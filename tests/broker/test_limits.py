"""Bounds and back-pressure: no peer can grow the broker or starve the rest."""

import asyncio
import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest

from hookgate import AsyncClient
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc, plugin_pb2
from raw import NO_OPINION, RawHost, RawPlugin
from rig import tool_call

HOOK = "before_tool_call"
PAYLOAD = json.dumps(tool_call(text="x" * 50)).encode()
MESSAGE = {"message": {"text": "hello"}}
PATIENT = "[broker]\ntimeout = 100\nevent_timeout = 100\nhang_timeout = 100\n"
MIB = 1 << 20


def megabytes(process):
    return psutil.Process(process.pid).memory_info().rss / MIB


def test_a_payload_at_the_limit_goes_there_and_back(rig):
    rig.serve()
    rig.service(rig.plugin("p", f'plugin.on("{HOOK}")(lambda e: e.parameters.update(n=2))'))
    payload = tool_call(n=1, text="")
    payload["parameters"]["text"] = "x" * (
        16 * MIB - len(json.dumps(payload, separators=(",", ":")))
    )
    decision = rig.client().emit(HOOK, payload)
    assert (decision.payload["parameters"]["n"], len(decision.payload_bytes)) == (2, 16 * MIB)


@pytest.mark.parametrize(
    ("limit", "admitted"),
    [("events = 10", 5), (f"event_bytes = {len(PAYLOAD) * 10}", 5), ("plugin_calls = 7", 7)],
)
def test_a_flood_is_refused_by_name_and_leaves_room_for_other_hosts(rig, limit, admitted):
    rig.serve(f"{PATIENT}[limits]\n{limit}\n[plugins.p]", wait="listening")
    with RawPlugin(rig.address, "p") as plugin, RawHost(rig.address) as flood:
        flood.emit(range(20), HOOK, PAYLOAD)
        for result in flood.results(20 - admitted):
            assert result.decision.failure == event_pb2.FAILURE_OVERLOADED
            assert f"limits.{limit.split()[0]}" in result.decision.reason
        assert rig.client().emit("message_sending", MESSAGE).proceed
        for _ in range(admitted):
            plugin.reply(plugin.call(), verdict=NO_OPINION)
        assert {r.decision.outcome for r in flood.results(admitted)} == {event_pb2.OUTCOME_PASS}


def test_an_observer_that_lags_drops_decisions_and_they_are_counted(rig):
    rig.serve(f"{PATIENT}[limits]\nobserver_calls = 3\n[plugins.p]", wait="listening")
    with RawPlugin(rig.address, "p", kind=plugin_pb2.KIND_OBSERVE):
        gate = rig.client()
        assert all(gate.emit(HOOK, tool_call()).proceed for _ in range(10))
        assert rig.status("p")["observer_drops"] == 7


def test_a_host_that_cancels_or_goes_away_frees_its_events(rig):
    rig.serve(f"{PATIENT}[plugins.p]", wait="listening")

    def freed(plugin, call):
        while call.id not in plugin.cancelled:
            plugin.read()
        return rig.status()["events_in_flight"] == 0

    async def cancel(plugin):
        async with AsyncClient(rig.address) as gate:
            task = asyncio.create_task(gate.emit(HOOK, tool_call()))
            call = await asyncio.to_thread(plugin.call)
            task.cancel()
            assert await asyncio.to_thread(freed, plugin, call)

    with RawPlugin(rig.address, "p") as plugin:
        asyncio.run(cancel(plugin))
        host = rig.start(sys.executable, "-m", "hookgate_broker", "emit", HOOK, PAYLOAD.decode())
        call = plugin.call()
        host.kill()
        assert freed(plugin, call)
        with grpc.insecure_channel(rig.address) as channel:
            request = host_pb2.EmitRequest(hook=HOOK, payload=PAYLOAD)
            unary = host_pb2_grpc.HostServiceStub(channel).Emit.future(request)
            call = plugin.call()
            unary.cancel()
            assert freed(plugin, call)


def test_a_plugin_that_stops_reading_cannot_grow_the_broker(rig):
    config = f"[limits]\nobserver_bytes = {4 * MIB}\n[plugins.p]\ntimeout = 0.01"
    broker = rig.serve(PATIENT + config, wait="listening")
    rig.service(rig.plugin("p", f'plugin.observe("{HOOK}")(print)')).send_signal(signal.SIGSTOP)
    gate, before = rig.client(), megabytes(broker)
    assert all(gate.emit(HOOK, tool_call(text="x" * MIB)).proceed for _ in range(300))
    assert megabytes(broker) - before < 100


def test_a_host_that_stops_reading_is_not_read_from(rig):
    broker = rig.serve(f"{PATIENT}[plugins.p]", wait="listening")
    rig.service(rig.plugin("p", f'plugin.on("{HOOK}")(lambda e: e.parameters.update(n=1))'))
    payload = json.dumps(tool_call(text="x" * (MIB // 4))).encode()
    gate, before = rig.client(), megabytes(broker)
    with RawHost(rig.address) as host:
        for id in range(1200):
            host.emit([id], HOOK, payload)
            if id < 100 or id % 10 == 0:
                assert gate.emit(HOOK, tool_call()).proceed
        assert megabytes(broker) - before < 200
        assert rig.status("p")["calls"] < 1000


def test_a_plugin_that_floods_does_not_starve_the_rest(rig):
    rig.write("noisy.py", "while True: print('x ' * 500)")
    config = '[plugins.noisy]\nscript = "noisy.py"\nhooks = ["session_end"]\n'
    broker = rig.serve(config + '[plugins.p]\nhooks = ["session_end"]', wait="[noisy] x x")
    gate, before = rig.client(), megabytes(broker)
    junk = plugin_pb2.AttachRequest(
        replies=[{"id": 1 << 40}] * 5000, logs=[{"message": "y" * 99}] * 5000
    )
    with RawPlugin(rig.address, "p", hook="session_end") as plugin, ThreadPoolExecutor() as threads:
        flood = threads.submit(lambda: [plugin.send(junk) for _ in range(100)])
        while not flood.done() or "left out" not in broker.log:
            assert gate.emit(HOOK, tool_call()).proceed
        assert megabytes(broker) - before < 100
