"""Emits events whose right decisions are known, while plugins are abused."""

import argparse
import asyncio
import contextlib
import os
import random
import signal
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent))

from hookgate import AsyncClient
from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin import admin_method
from rig import Rig, is_gone, tool_call, wait_until

EVENT_TIMEOUT, LATE = 1.5, 0.25
RIGHT = {"fine": "pass", "risky": "ask", "bad": "block", "smuggled": "block", "raw": "block"}
FAULTS = ["kill", "terminate", "stop", "hang", "misbehave", "misbehave", "restart", "reload"]
PLUGINS = {"guard": "replicas = 2", "rewriter": "", "raw": "", "optional": 'on_failure = "skip"'}


def config(generation, changed=None):
    text = f"[broker]\ntimeout = 0.5\nevent_timeout = {EVENT_TIMEOUT}\nhang_timeout = 1.5\n"
    text += "start_timeout = 5\n"
    text += '[log]\npath = "decisions.jsonl"\nmax_bytes = 10_000_000\nkeep = 1\n'
    for name, more in PLUGINS.items():
        text += f'[plugins.{name}]\nscript = "{Path(__file__).with_name("plugins.py")}"\n{more}\n'
        text += f"settings = {{ generation = {generation} }}\n" * (name == changed)
    return text


def judge(case, n, decision):
    """A block that owns up to a failure is allowed. Anything else must be exactly right."""
    if decision.failure == "broker_unavailable":
        return "WRONG: lost"
    parameters = decision.payload["parameters"]
    if parameters["n"] != n or parameters.get("stamps", [n]) != [n]:
        return "WRONG: crossed"
    if decision.outcome == "block" and decision.failure:
        return f"failed closed: {decision.failure}"
    if decision.outcome != RIGHT[case]:
        return "WRONG: false block" if decision.outcome == "block" else "WRONG: wrong pass"
    if decision.outcome != "block" and "stamps" not in parameters:
        return "WRONG: wrong pass"
    return "right" if decision.proceed or decision.reason == str(n) else "WRONG: crossed"


class Chaos:
    def __init__(self, rig, events, seed):
        self.rig, self.seed, self.numbers = rig, seed, iter(range(events))
        self.broker = psutil.Process(rig.serve(config(0)).pid)
        self.results, self.faults, self.pids, self.memory = Counter(), Counter(), set(), []
        self.slowest = 0

    async def emit(self, gate):
        for n in self.numbers:
            dice = random.Random(f"{self.seed} {n}")
            case, tool = (
                dice.choice(["fine"] * 4 + list(RIGHT)),
                dice.choice(["t"] * 9 + ["optional"]),
            )
            began = time.monotonic()
            decision = await gate.emit(
                "before_tool_call", tool_call(tool, f"c{n % 500}", case=case, n=n)
            )
            self.slowest = max(self.slowest, time.monotonic() - began)
            self.results[judge(case, n, decision)] += 1
            if n % 1000 == 0:
                self.memory.append(self.broker.memory_info().rss / 2**20)
            if decision.failure:
                await asyncio.sleep(0.05)  # Or outages, which answer at once, would use up the run.

    async def admin(self, method, request):
        async with admin_method(self.rig.address, method) as call:
            return await call(request)

    async def abuse(self):
        dice = random.Random(self.seed)
        async with asyncio.TaskGroup() as group:
            while True:
                # Shuffled, not drawn, so that even a short run has every fault.
                for fault in dice.sample(FAULTS, len(FAULTS)):
                    due = self.results.total() + dice.randrange(200, 3000)
                    while self.results.total() < due:
                        await asyncio.sleep(0.01)
                    self.pids |= {child.pid for child in self.broker.children()}
                    name = (
                        "raw"
                        if fault == "misbehave" and dice.random() < 0.5
                        else dice.choice(list(PLUGINS))
                    )
                    self.faults["garbage" if (fault, name) == ("misbehave", "raw") else fault] += 1
                    group.create_task(self.inflict(fault, name))

    async def inflict(self, fault, name):
        if fault == "restart":
            await self.admin(
                "ChangePlugin", admin_pb2.ChangePluginRequest(id=name, action="ACTION_RESTART")
            )
        elif fault == "reload":
            self.rig.write("hookgate.toml", config(self.faults["reload"], name))
            self.broker.send_signal(signal.SIGHUP)
        else:
            plugins = (await self.admin("Status", admin_pb2.StatusRequest())).plugins
            numbers = {
                "kill": signal.SIGKILL,
                "terminate": signal.SIGTERM,
                "misbehave": signal.SIGUSR1,
            }
            for pid in next(plugin.pids for plugin in plugins if plugin.id == name)[:1]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, numbers.get(fault, signal.SIGSTOP))
                    if fault == "stop":
                        await asyncio.sleep(0.8)
                        os.kill(pid, signal.SIGCONT)

    async def run(self):
        async with AsyncClient(self.rig.address) as one, AsyncClient(self.rig.address) as other:
            abuse = asyncio.create_task(self.abuse())
            await asyncio.gather(*(self.emit(gate) for gate in (one, other) for _ in range(32)))
            abuse.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await abuse

    def holdings(self):
        return self.broker.num_fds(), len(self.broker.children(recursive=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with contextlib.closing(Rig()) as rig:
        chaos, began = Chaos(rig, options.events, options.seed), time.monotonic()
        before = chaos.holdings()
        asyncio.run(chaos.run())
        print(f"{options.events:,} events in {time.monotonic() - began:.0f} s, seed {options.seed}")
        print("faults:", dict(sorted(chaos.faults.items())))
        for result, count in chaos.results.most_common():
            print(f"{count:>9,}  {result}")
        quarter = len(chaos.memory) // 4
        early, late = (
            statistics.median(chaos.memory[part * quarter :][:quarter]) for part in (1, 3)
        )
        print(f"slowest decision: {chaos.slowest:.3f} s, for a deadline of {EVENT_TIMEOUT} s")
        print(f"broker memory: {early:.1f} MiB in the second quarter, {late:.1f} MiB in the last")
        assert not any(result.startswith("WRONG") for result in chaos.results)
        assert chaos.results.total() == options.events
        assert chaos.results["right"] > options.events / 2, "the plugins were hardly ever up"
        assert chaos.slowest <= EVENT_TIMEOUT + LATE
        assert late - early < 5
        with contextlib.suppress(AssertionError):
            wait_until(lambda: rig.status()["ready"] and chaos.holdings() == before)
        assert chaos.holdings() == before, (chaos.holdings(), before)
        assert rig.status()["events_in_flight"] == 0
        print(f"descriptors and child processes, as at the start: {before}")
        rig.brokers[0].terminate()
        assert rig.brokers[0].wait() == 0
        wait_until(lambda: all(map(is_gone, chaos.pids)))
        rig.processes.clear()  # Their output is only of interest after a failure.
    print("chaos: passed")


if __name__ == "__main__":
    main()
