"""More events than a plugin can answer, and events that hang it."""

import asyncio
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookgate import AsyncClient
from rig import ROOT, missing, require, tool_call, wait_until

HOOK = "before_tool_call"
ENTRY = '[plugins.p]\nscript = "p.py"\n'

# Four events at a time, for 0.1 s each: 40 a second. `ls` needs no slot.
LIMITED = f"""
slots = asyncio.Semaphore(4)

@plugin.guard("{HOOK}")
async def check(event):
    if event.tool_name != "ls":
        async with slots:
            await asyncio.sleep(0.1)
    return block("verdict")
"""

HANGS = """
@plugin.guard("before_tool_call")
{prefix}def check(event):
    {sleep}(event.parameters["seconds"])
    return block("verdict")
"""


def reasons(decisions):
    return Counter(decision.failure or decision.reason for decision in decisions)


async def offer(gate, rate, seconds, payload):
    """Emits at a steady rate, however slow the decisions are."""
    began = time.monotonic()
    emits = []
    for number in range(int(rate * seconds)):
        await asyncio.sleep(began + number / rate - time.monotonic())
        emits.append(asyncio.create_task(gate.emit(HOOK, payload)))
    return await asyncio.gather(*emits)


async def burst(gate, count, payload):
    return await asyncio.gather(*(gate.emit(HOOK, payload) for _ in range(count)))


@pytest.mark.soak
def test_a_flood_is_shed_while_the_plugin_goes_on_deciding_and_other_hosts_are_served(rig):
    rig.plugin("p", LIMITED)
    rig.serve(f"{ENTRY}timeout = 3")

    async def main():
        async with AsyncClient(rig.address) as flooder, AsyncClient(rig.address) as other:
            flood, costly, cheap = await asyncio.gather(
                offer(flooder, 400, 4, tool_call()),
                offer(other, 2, 4, tool_call()),
                offer(other, 10, 4, tool_call("ls")),
            )
            await asyncio.sleep(1)
            return flood, costly + cheap, await burst(flooder, 30, tool_call())

    flood, others, afterwards = asyncio.run(main())
    # With no shedding, nearly all would time out. A few do if the machine stalls.
    assert set(reasons(flood)) - {"timeout"} == {"verdict", "overloaded"}
    assert reasons(flood)["timeout"] < len(flood) / 10
    assert reasons(flood[-800:])["verdict"] > 0
    assert reasons(others) == {"verdict": 48}
    assert reasons(afterwards) == {"verdict": 30}


@pytest.mark.parametrize(
    ("prefix", "sleep", "hung"), [("async ", "await asyncio.sleep", 16), ("", "time.sleep", 200)]
)
def test_events_that_hang_a_handler_cost_no_healthy_event_its_verdict(rig, prefix, sleep, hung):
    rig.plugin("p", HANGS.format(prefix=prefix, sleep=sleep))
    rig.serve(f'{ENTRY}timeout = 5\non_failure = "skip"')

    async def main():
        async with AsyncClient(rig.address) as gate:
            hanging = asyncio.create_task(burst(gate, hung, tool_call(seconds=1000)))
            await asyncio.sleep(0.05)
            meanwhile = await burst(gate, 10, tool_call(seconds=0.3))
            assert {decision.trace[0].failure for decision in await hanging} == {"timeout"}
            return meanwhile + await burst(gate, 10, tool_call(seconds=0.3))

    assert reasons(asyncio.run(main())) == {"verdict": 20}


BUSY = f"""
@plugin.guard("{HOOK}")
{{prefix}}def check(event):
    end = time.thread_time() + 0.15
    while time.thread_time() < end:
        pass
    return block("verdict")
"""
BUSY_NODE = """
export default {
  id: "p",
  register(api) {
    api.guard("before_tool_call", () => {
      for (const end = performance.now() + 150; performance.now() < end; );
      return { block: true, blockReason: "verdict" };
    });
  },
};
"""


@pytest.mark.parametrize("handler", ["def", "async", "node"])
def test_a_handler_that_computes_answers_the_first_calls_of_a_burst_that_is_too_large(rig, handler):
    if handler == "node":
        program = ROOT / "sdk/node/dist/cli.js"
        if not program.exists():
            missing("the Node SDK is not built")
        rig.write("p.mjs", BUSY_NODE)
        rig.serve(f'[plugins.p]\ncommand = ["{require("node")}", "{program}", "p.mjs"]')
    else:
        rig.plugin("p", BUSY.format(prefix="async " if handler == "async" else ""))
        rig.serve(ENTRY)

    async def main():
        async with AsyncClient(rig.address) as gate:
            emits = [asyncio.create_task(gate.emit(HOOK, tool_call())) for _ in range(500)]
            verdicts = 0
            for emit in asyncio.as_completed(emits):
                verdicts += (await emit).reason == "verdict"
                if verdicts == 4:
                    break
            for emit in emits:
                emit.cancel()
            return verdicts

    assert asyncio.run(main()) == 4


def test_a_restart_waits_only_for_the_events_that_need_the_plugin(rig):
    rig.plugin("p", f'plugin.guard("{HOOK}", match="other")(lambda event: None)')
    rig.plugin("slow", HANGS.format(prefix="async ", sleep="await asyncio.sleep"))
    patient = "[broker]\ntimeout = 100\nevent_timeout = 100\n"
    broker = rig.serve(f'{patient}{ENTRY}[plugins.slow]\nscript = "slow.py"')
    with ThreadPoolExecutor() as threads:
        unrelated = threads.submit(rig.client().emit, HOOK, tool_call(seconds=1000))
        try:
            wait_until(lambda: rig.status()["events_in_flight"])
            assert rig.cli("plugin", "restart", "p", timeout=30).returncode == 0
            assert not unrelated.done()
        finally:
            broker.kill()
