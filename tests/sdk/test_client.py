"""Client, AsyncClient and the embedded Broker."""

import asyncio
import gc
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from hookgate import AsyncClient, Client, InvalidEvent
from hookgate_broker import Broker
from raw import RawPlugin
from rig import is_gone, tool_call, wait_until

HOOK = "before_tool_call"
ECHO = f"""
import random

@plugin.on("{HOOK}")
async def echo(event):
    await asyncio.sleep(random.random() / 100)
    return block(event.parameters["n"])
"""


def test_an_unreachable_broker_gives_a_block_that_says_so(rig):
    decision = rig.client(connect_timeout=0.2).emit(HOOK, tool_call(n=1))
    assert (decision.outcome, decision.failure, decision.plugin) == (
        "block",
        "broker_unavailable",
        None,
    )
    assert rig.address in decision.reason
    assert decision.payload == tool_call(n=1)


def test_a_hung_broker_gives_a_block_and_is_used_again_when_it_recovers(rig):
    broker, gate = rig.serve(), rig.client()
    assert gate.emit(HOOK, tool_call()).proceed
    broker.send_signal(signal.SIGSTOP)
    for _ in range(2):  # On the open stream, and then while connecting.
        assert gate.emit(HOOK, tool_call(), timeout=0.3).failure == "broker_unavailable"
    broker.send_signal(signal.SIGCONT)
    assert rig.client(connect_timeout=30).emit(HOOK, tool_call()).proceed
    assert gate.emit(HOOK, tool_call()).proceed


def test_an_event_in_flight_when_the_broker_dies_is_blocked(rig):
    broker = rig.serve()
    with RawPlugin(rig.address, "p") as plugin, ThreadPoolExecutor() as threads:
        decided = threads.submit(rig.client().emit, HOOK, tool_call())
        plugin.call()
        broker.kill()
        assert decided.result().failure == "broker_unavailable"


def test_each_thread_and_task_gets_its_own_decision(rig):
    rig.serve()
    rig.service(rig.plugin("p", ECHO))
    gate, expected = rig.client(), [str(n) for n in range(1, 500)]
    with ThreadPoolExecutor(32) as threads:
        assert (
            list(threads.map(lambda n: gate.emit(HOOK, tool_call(n=n)).reason, expected))
            == expected
        )

    async def main():
        # Starting this many tasks can set off a collection that takes seconds on a busy machine.
        async with AsyncClient(rig.address, connect_timeout=60) as gate:
            return await asyncio.gather(*(gate.emit(HOOK, tool_call(n=n)) for n in expected))

    assert [decision.reason for decision in asyncio.run(main())] == expected


def test_closing_a_client_closes_its_socket_without_the_garbage_collector(rig):
    broker = psutil.Process(rig.serve().pid)
    before = len(broker.net_connections("unix"))
    gc.disable()
    try:
        for _ in range(5):
            with Client(rig.address) as gate:
                assert gate.emit(HOOK, tool_call()).proceed
        # An old gRPC server keeps its last connection until the next call.
        wait_until(lambda: len(broker.net_connections("unix")) <= before + 1, timeout=20)
    finally:
        gc.enable()


def test_a_decision_cannot_be_mistaken_for_a_truth_value(rig):
    with pytest.raises(TypeError, match="proceed"):
        bool(rig.client(connect_timeout=0.01).emit(HOOK, tool_call()))


@pytest.mark.parametrize(
    "address", ["gate.sock", "host:port", "unix:", "http://a:1", "unix:/" + "x" * 200]
)
def test_a_bad_address_is_the_callers_mistake(address):
    with pytest.raises(ValueError, match=r"not an address|over the limit"):
        Client(address)


def test_a_host_that_mixes_clients_and_forgets_to_close_them_prints_nothing(open_rig):
    source = f"""
    import asyncio
    from hookgate import AsyncClient, Client

    async def main():
        gate = AsyncClient()
        for _ in range(300):
            assert (await asyncio.to_thread(blocking.emit, "{HOOK}", {tool_call()})).proceed
            assert (await gate.emit("{HOOK}", {tool_call()})).proceed

    async def briefly():
        async with AsyncClient() as gate:
            assert (await gate.emit("{HOOK}", {tool_call()})).proceed

    blocking = Client()
    asyncio.run(main())
    for _ in range(50):
        asyncio.run(briefly())
    """
    result = open_rig.run(sys.executable, open_rig.write("host.py", source))
    assert (result.returncode, result.stderr) == (0, "")


def test_a_busy_host_can_start_programs_and_so_can_fork(open_rig):
    source = f"""
    import os, subprocess, threading
    from hookgate import Client

    gate = Client()
    def emit():
        return gate.emit("{HOOK}", {tool_call()})

    assert emit().proceed
    if not os.fork():
        print(emit().failure, flush=True)
        os._exit(0)
    os.wait()
    busy = threading.Thread(target=lambda: [emit() for _ in range(1000)])
    busy.start()
    for _ in range(50):
        subprocess.run(["true"], preexec_fn=os.getpid, check=True)
    busy.join()
    """
    result = open_rig.run(sys.executable, "-W", "ignore", open_rig.write("host.py", source))
    assert (result.returncode, result.stdout, result.stderr) == (0, "None\n", "")


def test_a_client_outlives_the_event_loop_that_it_first_ran_on(open_rig):
    gate = AsyncClient(open_rig.address)
    assert all(asyncio.run(gate.emit(HOOK, tool_call())).proceed for _ in range(3))


def test_the_embedded_broker_runs_plugins_in_their_own_processes_and_cleans_up(rig):
    rig.plugin("p", ECHO + "note(os.getpid())")
    config = rig.write("hookgate.toml", '[plugins.p]\nscript = "p.py"')

    async def main():
        async with Broker(config) as broker, AsyncClient(broker.address) as gate:
            await broker.ready(timeout=60)
            assert (await broker.emit(HOOK, tool_call(n="inside"))).reason == "inside"
            assert (await gate.emit(HOOK, tool_call(n="outside"))).reason == "outside"
            with pytest.raises(InvalidEvent, match="unknown hook"):
                await broker.emit("nope", {})
        with pytest.raises(RuntimeError, match="not running"):
            await broker.emit(HOOK, tool_call())

    asyncio.run(main())
    assert is_gone(int(rig.notes()[0]))


def test_importing_the_client_leaves_the_hosts_logging_alone(rig):
    program = (
        "import logging; from hookgate import Client; print(logging.getLogger('asyncio').filters)"
    )
    assert rig.run("python", "-c", program).stdout == "[]\n"
