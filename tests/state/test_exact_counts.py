"""Counts stay exact under parallel events, second looks, replicas, restarts and several brokers."""

import json
from concurrent.futures import ThreadPoolExecutor

from raw import RawHost
from rig import wait_until
from state.deployment import call, emit, passes, peek, serve


def test_one_broker(rig, url):
    broker = serve(rig, url, replicas=2)
    wait_until(lambda: rig.status("limit")["replicas"] == 2)
    gate = rig.client()

    assert passes([gate], 25, lambda n: {"limit": 20}) == 20
    assert peek(gate) == (20, ["sent"])
    assert [step.second_look for step in emit(gate).trace] == [False, False, True]
    assert peek(gate) == (21, ["sent"])

    # Conversations spread over the replicas, and share one counter.
    assert (
        passes([gate], 64, lambda n: {"conversation": f"c{n}", "scope": "all", "limit": 50}) == 50
    )
    assert len({line.split()[1] for line in rig.notes()}) == 2
    assert peek(gate, scope="all")[0] == 50

    assert rig.cli("plugin", "restart", "limit").returncode == 0
    assert peek(gate) == (21, ["sent"])

    with RawHost(rig.address) as host:
        host.emit([1], "before_tool_call", json.dumps(call("hold", label="left")).encode())
        wait_until(lambda: "holding" in rig.notes())
        assert peek(gate) == (22, ["sent"])
    wait_until(lambda: peek(gate) == (21, ["sent"]), timeout=4)  # Sooner than its lease ends.

    with ThreadPoolExecutor() as threads:
        held = threads.submit(gate.emit, "before_tool_call", call("hold", label="lost"), timeout=2)
        wait_until(lambda: rig.notes().count("holding") == 2)
        assert emit(gate, label="last").proceed
        broker.kill()
        assert not held.result().proceed
    serve(rig, url)
    gate = rig.client()
    assert peek(gate)[0] >= 22
    wait_until(lambda: peek(gate) == (22, ["last", "sent"]))


def test_two_brokers_on_one_postgresql(rig, postgres):
    url = postgres.new_database()
    other = f"unix:{rig.dir}/other.sock"
    serve(rig, url)
    serve(rig, url, "--listen", other)
    gates = [rig.client(), rig.client(other)]

    # The first events also have eight connections migrate at once.
    assert passes(gates, 64, lambda n: {"limit": 40, "label": f"l{n}"}) == 40
    for gate in gates:
        total, labels = peek(gate)
        assert (total, len(labels)) == (40, 40)

    for number in range(10):
        assert emit(gates[number % 2], "label", conversation=f"n{number}").proceed
        assert peek(gates[1 - number % 2], conversation=f"n{number}") == (0, ["private"])


def test_brokers_whose_clocks_differ_share_one_window(rig, postgres):
    url = postgres.new_database()
    gates = []
    for name, days in ("behind", -30), ("ahead", 30):
        clock = f"import time\nreal = time.time\ntime.time = lambda: real() + {days} * 86400\n"
        rig.env["PYTHONPATH"] = str(rig.write(f"{name}/sitecustomize.py", clock).parent)
        address = f"unix:{rig.dir}/{name}.sock"
        serve(rig, url, "--listen", address)
        gates.append(rig.client(address))

    passed = [emit(gates[n % 2], limit=3, label=f"l{n}").proceed for n in range(6)]
    assert passed == [True] * 3 + [False] * 3
    for gate in gates:
        assert peek(gate) == (3, ["l0", "l1", "l2"])
