"""A client that was used before a fork goes on working in the children."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import approvers
from access import keys
from rig import free_port, is_gone, wait_until

HOST = """
import asyncio, multiprocessing, os, sys, threading
import psutil
from hookgate import AsyncClient, Client, InvalidEvent
from hookgate.adapters.function import Blocked, guarded

gate, async_gate = Client(), AsyncClient()

def call(word):
    return "before_tool_call", {"toolName": "say", "parameters": {"word": word}}

@guarded
def say(word):
    return "pass"

@guarded
async def say_async(word):
    return "pass"

def outcomes(word):
    found = [gate.emit(*call(word)).outcome, asyncio.run(async_gate.emit(*call(word))).outcome]
    for tool in (say, lambda word: asyncio.run(say_async(word))):
        try:
            found.append(tool(word))
        except Blocked as refusal:
            found.append("block" if "a bad word" in str(refusal) else str(refusal))
    return found

assert outcomes("good") == ["pass"] * 4
"""
POOL = """
threading.Thread(target=lambda: [gate.emit(*call("busy")) for _ in range(200)]).start()
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(outcomes, ["good", "bad"] * 4) == [["pass"] * 4, ["block"] * 4] * 4
assert outcomes("bad") == ["block"] * 4
"""
FAMILY = """
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
assert gate.emit(*call("bad")).reason == "a bad word"
try:
    gate.emit("no_such_hook", {})
except InvalidEvent:
    print("invalid", flush=True)
assert gate.emit(*call("slow"), timeout=0.3).failure
[relay] = psutil.Process().children()
threading.Timer(0.1, relay.kill).start()
assert gate.emit(*call("slow")).failure == "broker_unavailable"
executable, sys.executable = sys.executable, "/no/such/python"
stop = gate.emit("before_stop", {"attempt": 1})
assert (stop.outcome, stop.failure) == ("pass", "broker_unavailable")
sys.executable = executable
assert gate.emit(*call("good")).proceed
print(psutil.Process().children()[-1].pid, flush=True)
if os.fork():
    gate.close()
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
assert outcomes("bad") == ["block"] * 4
"""
WAITER = """
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
gate.report_answer(gate.emit(*call("doubtful")), approved=False)
print(gate.emit(*call("doubtful"), wait=0.01).approval_state)
decision = gate.emit(*call("doubtful"), wait=60)
print(decision.outcome, decision.approved_by, decision.payload["parameters"]["word"])
"""
POLICY = """
@plugin.guard("before_tool_call")
async def check(event):
    if event.parameters["word"] == "slow":
        await asyncio.sleep(60)
    if event.parameters["word"] == "doubtful":
        note("asked")
        return ask("sure?")
    return block("a bad word") if event.parameters["word"] == "bad" else None
"""


@pytest.fixture(scope="module")
def addresses(shared_rig):
    addresses = {"unix": shared_rig.address, "tcp": f"127.0.0.1:{free_port()}"}
    shared_rig.write("host.token", "the-token-of-the-host")
    shared_rig.plugin("policy", POLICY)
    shared_rig.serve(
        f"""
        broker.listen = {list(addresses.values())}
        hosts.app.token_file = "host.token"
        plugins.policy.script = "policy.py"
        """
        + approvers.entry(shared_rig, "bot")
    )
    return addresses


def run(rig, address, source, credentials=None):
    env = {"HOOKGATE_ADDRESS": address} | (credentials or {"HOOKGATE_TOKEN_FILE": "host.token"})
    done = rig.run(sys.executable, "-W", "ignore", rig.write("host.py", HOST + source), env=env)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_the_workers_of_a_pool_get_decisions(shared_rig, addresses):
    run(shared_rig, addresses["unix"], POOL)


def test_workers_get_decisions_over_mutual_tls(rig):
    keys.authority(rig, "host")
    address = f"127.0.0.1:{free_port()}"
    rig.plugin("policy", POLICY)
    rig.serve(
        f"""
        broker.listen = {[rig.address, address]}
        hosts.app.certificate = "host.test"
        plugins.policy.script = "policy.py"
        """
        + keys.MUTUAL
    )
    run(rig, address, POOL, keys.tls_env(rig, "host"))


def test_a_relay_is_replaced_if_it_dies_and_ends_with_its_process(shared_rig, addresses):
    invalid, relay = run(shared_rig, addresses["tcp"], FAMILY)
    assert invalid == "invalid"
    wait_until(lambda: is_gone(int(relay)))


def test_a_child_waits_for_an_approver(shared_rig, addresses):
    bot = approvers.Approver(addresses["unix"], "bot")
    with ThreadPoolExecutor() as threads:
        printed = threads.submit(run, shared_rig, addresses["unix"], WAITER)
        wait_until(lambda: len(shared_rig.notes()) == 3, 60)
        bot.answer(bot.next().id)
    assert printed.result() == ["open", "pass", "bot", "doubtful"]
