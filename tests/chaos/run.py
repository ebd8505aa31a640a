"""Emits events whose right decisions are known, while the broker and its plugins are abused."""

import argparse
import asyncio
import contextlib
import itertools
import json
import math
import os
import random
import signal
import sqlite3
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import psutil
import store_judge

sys.path.insert(0, str(Path(__file__).parent.parent / "support"))

from hookgate import AsyncClient, Client
from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin_client import admin_method
from rig import Rig, is_gone, tool_call, wait_until

EVENT_TIMEOUT, LATE = 1.5, 0.25
RIGHT = {"fine": "pass", "risky": "ask", "bad": "block", "smuggled": "block", "raw": "block"}
RIGHT["costly"] = "block"
FAULTS = ["kill", "terminate", "stop", "hang", "misbehave", "misbehave", "restart", "reload"]
FAULTS += ["overload", "lock"]
PLUGINS = {"guard": "replicas = 2", "rewriter": "", "raw": "", "optional": 'on_failure = "skip"'}
PLUGINS["memory"] = "replicas = 2"
NOTED_EVERY = 10
IN_FLIGHT = 64
SCARCE = {"scarce": "timeout = 1.4"}  # Its only fault is overload.


def config(generation, changed=None):
    text = f"[broker]\ntimeout = 0.5\nevent_timeout = {EVENT_TIMEOUT}\nhang_timeout = 1.5\n"
    text += "start_timeout = 5\n"
    text += "[store]\ntimeout = 0.3\n"
    text += '[log]\npath = "decisions.jsonl"\nmax_bytes = 10_000_000\nkeep = 1\n'
    for name, more in (PLUGINS | SCARCE).items():
        text += f'[plugins.{name}]\nscript = "{Path(__file__).with_name("plugins.py")}"\n{more}\n'
        text += f"settings = {{ generation = {generation} }}\n" * (name == changed)
    return text


def send_to_all(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def judge_words(tool, n, decision):
    """The reason, the rule and the notes must be this event's own, and none may be missing."""
    if not decision.proceed and decision.reason != str(n):
        return "WRONG: crossed"
    if decision.plugin == "guard" and decision.rule != f"rule-{n}":
        return "WRONG: crossed rule"
    if any(json.loads(note.text)["n"] != n for note in decision.notes):
        return "WRONG: crossed notes"
    authors = ["memory"] if tool in ("count", "mark", "recall") else []
    if n % NOTED_EVERY == 0:
        authors += ["guard", "rewriter"]
    if decision.outcome != "block" and [note.plugin for note in decision.notes] != authors:
        return "WRONG: lost or repeated notes"
    return "right"


def judge(case, tool, n, decision, met_outage):
    """A block that owns up to a failure is allowed. Anything else must be exactly right."""
    if decision.failure == "broker_unavailable":
        excused = met_outage and decision.outcome == "block"
        return "failed closed: the broker was away" if excused else "WRONG: lost"
    parameters = decision.payload["parameters"]
    if parameters["n"] != n or parameters.get("stamps", [n]) != [n]:
        return "WRONG: crossed"
    if decision.outcome == "block" and decision.failure:
        cause = "the store" if "could not use the store" in decision.reason else decision.failure
        if cause == "the store" and decision.plugin != "memory":
            return "WRONG: the store failed a plugin that does not use it"
        return f"failed closed: {cause}"
    is_limited = tool == "count" and decision.rule == "limit"
    if decision.outcome != ("block" if is_limited else RIGHT[case]):
        return "WRONG: false block" if decision.outcome == "block" else "WRONG: wrong pass"
    if decision.outcome != "block" and "stamps" not in parameters:
        return "WRONG: wrong pass"
    return judge_words(tool, n, decision)


class Chaos:
    def __init__(self, rig, events, seed):
        self.rig = rig
        self.seed = seed
        self.numbers = iter(range(events))
        self.spacing = max(events // 200_000, 1)  # A long run has more events between faults.
        self.broker = psutil.Process(rig.serve(config(0)).pid)
        self.results = Counter()
        self.faults = Counter()
        self.limits = store_judge.Limits()
        self.recalls = 0
        self.pids = set()
        self.memory = []
        self.flood = set()  # An overload's events in flight.
        self.slowest = 0
        self.outage_ends = 0.0  # When the broker was last back; infinity while it is away.
        dice = random.Random(seed)
        cases = ["fine"] * 4 + [case for case in RIGHT if case != "costly"]
        tools = ["t"] * 88 + ["optional"] * 10 + ["count", "mark"]
        self.draws = [(dice.choice(cases), dice.choice(tools)) for _ in range(10_007)]

    async def emit(self, gate, n, case, tool, conversation=None):
        began = time.monotonic()
        conversation = conversation or store_judge.conversation(tool, n)
        payload = tool_call(tool, conversation, case=case, n=n)
        if n % NOTED_EVERY == 0:
            payload["parameters"]["noted"] = True
        if tool == "count":
            self.limits.send(n)
        decision = await gate.emit("before_tool_call", payload)
        met_outage = began < self.outage_ends
        if not met_outage:
            self.slowest = max(self.slowest, time.monotonic() - began)
        result = judge(case, tool, n, decision, met_outage)
        if tool == "count" and result == "right":
            result = self.limits.judge(n, decision) or result
        self.results[result] += 1
        if n % 1000 == 0 and not met_outage:
            self.memory.append(self.broker.memory_info().rss / 2**20)
        return decision

    async def keep_emitting(self, gate):
        for n in self.numbers:
            case, tool = self.draws[n % len(self.draws)]
            decision = await self.emit(gate, n, case, tool)
            if tool == "mark" and not decision.failure:
                await self.recall(gate, n, decision)
            if decision.failure:
                await asyncio.sleep(0.05)  # Or outages, which answer at once, would use up the run.

    async def recall(self, gate, marked, mark):
        """Sends the marked conversation's next event, until one gets through the faults."""
        conversation = store_judge.conversation("mark", marked)
        for n in self.numbers:
            decision = await self.emit(gate, n, "fine", "recall", conversation)
            if decision.proceed:
                self.recalls += 1
                wrong = store_judge.judge_recall(marked, mark, decision)
                if wrong:
                    self.results[wrong] += 1
                return
            await asyncio.sleep(0.05)

    async def admin(self, method, request):
        async with admin_method(self.rig.address, method) as call:
            return await call(request)

    async def await_turn(self, dice):
        due = self.results.total() + dice.randrange(200, 3000) * self.spacing
        while self.results.total() < due:
            await asyncio.sleep(0.01)
        self.pids |= {child.pid for child in self.broker.children()}

    async def abuse(self):
        dice = random.Random(self.seed)
        # These come first. One broker then lasts for the rest of the run, so a leak would show.
        for fault in (self.kill_broker, self.delete_socket, self.lock_store, self.overload):
            await self.await_turn(dice)
            await fault()
        while True:
            await self.await_turn(dice)
            await self.freeze(dice.choice([0.3, 3]))
            async with asyncio.TaskGroup() as group:
                # Shuffled, not drawn, so that even a short run has every fault.
                for fault in dice.sample(FAULTS, len(FAULTS)):
                    await self.await_turn(dice)
                    if fault == "overload":
                        group.create_task(self.overload())
                        continue
                    if fault == "lock":
                        group.create_task(self.lock_store())
                        continue
                    name = dice.choice(list(PLUGINS))
                    if fault == "misbehave" and dice.random() < 0.5:
                        name = "raw"
                    self.faults["garbage" if (fault, name) == ("misbehave", "raw") else fault] += 1
                    group.create_task(self.inflict(fault, name))

    async def overload(self):
        """Another host offers one plugin ten times what it can answer, for two seconds."""
        self.faults["overload"] += 1
        async with AsyncClient(self.rig.address) as gate, asyncio.TaskGroup() as group:
            for _ in range(100):
                for n in itertools.islice(self.numbers, 20):
                    case = "costly" if n % 2 else "fine"
                    task = group.create_task(self.emit(gate, n, case, "scarce"))
                    self.flood.add(task)
                    task.add_done_callback(self.flood.discard)
                await asyncio.sleep(0.02)

    @contextlib.contextmanager
    def outage(self, fault):
        self.faults[fault] += 1
        self.outage_ends = math.inf
        try:
            yield
        finally:
            self.outage_ends = time.monotonic()

    async def freeze(self, seconds):
        """Stops the broker and all its plugins, and resumes them, as a laptop's lid does."""
        with self.outage("freeze"):
            self.broker.suspend()
            tree = [self.broker, *self.broker.children(recursive=True)]
            try:
                send_to_all(tree, signal.SIGSTOP)
                await asyncio.sleep(seconds)
            finally:
                send_to_all(tree, signal.SIGCONT)

    async def delete_socket(self):
        """The broker must notice, decide the events that it has, and exit. Then another starts."""
        with self.outage("deleted socket"):
            (self.rig.dir / "gate.sock").unlink()
            assert await asyncio.to_thread(self.rig.brokers[-1].wait, 30) == 1
            await self.start_another_broker()

    async def kill_broker(self):
        """What it had counted and labelled must hold on the next one."""
        with self.outage("killed broker"):
            self.broker.kill()
            await asyncio.to_thread(self.rig.brokers[-1].wait, 30)
            await self.start_another_broker()

    async def start_another_broker(self):
        self.broker = psutil.Process((await asyncio.to_thread(self.rig.serve)).pid)
        self.memory.clear()

    async def lock_store(self):
        """Another program locks the store for a second, and until an event has met the lock."""
        self.faults["locked store"] += 1
        path = self.rig.dir / "hookgate.db"
        with contextlib.closing(sqlite3.connect(path, timeout=0)) as database:
            while not database.in_transaction:
                with contextlib.suppress(sqlite3.OperationalError):  # The broker is writing.
                    database.execute("BEGIN IMMEDIATE")
                await asyncio.sleep(0.005)
            await asyncio.sleep(1)
            while not self.results["failed closed: the store"]:
                await asyncio.sleep(0.05)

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
            await asyncio.gather(
                *(self.keep_emitting(gate) for gate in (one, other) for _ in range(IN_FLIGHT // 2))
            )
            await asyncio.gather(*self.flood)
            abuse.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await abuse

    def open_store(self):
        """The broker opens its store on first use, and that is no leak."""
        payload = tool_call("mark", "first", case="fine", n=-1)
        with Client(self.rig.address) as gate:
            wait_until(lambda: gate.emit("before_tool_call", payload).proceed)

    def holdings(self):
        return self.broker.num_fds(), len(self.broker.children(recursive=True))

    def holds_no_more_than(self, before):
        descriptors, children = self.holdings()
        # A reload opens the store to check it, and SQLite keeps that descriptor for the next time.
        return descriptors <= before[0] + 1 and children == before[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with contextlib.closing(Rig()) as rig:
        chaos, began = Chaos(rig, options.events, options.seed), time.monotonic()
        chaos.open_store()
        before = chaos.holdings()
        asyncio.run(chaos.run())
        seconds = time.monotonic() - began
        rate = f"{options.events / seconds:,.0f} a second"
        print(f"{options.events:,} events in {seconds:.0f} s ({rate}), seed {options.seed}")
        print("faults:", dict(sorted(chaos.faults.items())))
        for result, count in chaos.results.most_common():
            print(f"{count:>9,}  {result}")
        print(f"counters that stopped exactly at their limit: {chaos.limits.reached():,}")
        print(f"conversations whose labels and state were read back: {chaos.recalls:,}")
        quarter = len(chaos.memory) // 4
        early, late = (
            statistics.median(chaos.memory[part * quarter :][:quarter]) for part in (1, 3)
        )
        print(f"slowest decision: {chaos.slowest:.3f} s, for a deadline of {EVENT_TIMEOUT} s")
        print(f"broker memory: {early:.1f} MiB in the second quarter, {late:.1f} MiB in the last")
        assert not any(result.startswith("WRONG") for result in chaos.results)
        assert chaos.results.total() == options.events
        assert chaos.results["right"] > options.events / 2, "the plugins were hardly ever up"
        assert chaos.results["failed closed: overloaded"], "no load was shed"
        assert chaos.results["failed closed: the store"], "no event met the locked store"
        assert chaos.limits.reached(), "no counter came to its limit"
        assert chaos.recalls, "no label was read back"
        assert chaos.slowest <= EVENT_TIMEOUT + LATE
        assert late - early < 5
        with contextlib.suppress(AssertionError):
            wait_until(lambda: rig.status()["ready"] and chaos.holds_no_more_than(before))
        assert chaos.holds_no_more_than(before), (chaos.holdings(), before)
        assert rig.status()["events_in_flight"] == 0
        print(f"descriptors and child processes: {before} at first, {chaos.holdings()} at last")
        rig.brokers[-1].terminate()
        assert rig.brokers[-1].wait() == 0
        wait_until(lambda: all(map(is_gone, chaos.pids)))
        rig.processes.clear()  # Their output is only of interest after a failure.
    print("chaos: passed")


if __name__ == "__main__":
    main()
