"""Races approvers, hosts, expiry and the death of a broker against each other.

Each call has two hosts that try to redeem it, and two approvers who answer at once. Some answers
are aimed at the moment of expiry. It runs on one broker with SQLite, and on two with PostgreSQL.
Nothing may run twice, unapproved, or other than as it was shown.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import random
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import grpc
import pytest

sys.path.insert(0, str(Path(__file__).parent.parent / "support"))

from approvers import CHOICES, entry, token_of
from hookgate import AsyncClient
from hookgate.v1 import approval_pb2, approval_pb2_grpc
from postgres import Postgres
from rig import Rig, tool_call

HOOK = "before_tool_call"
EXPIRE_AFTER = 1.5
IN_FLIGHT = 12
APPROVERS = ("ann", "bob")
POLICY = """
@plugin.on("before_tool_call", priority=1)
async def stamp(event):
    event.parameters["stamp"] = os.urandom(8).hex()

@plugin.guard("before_tool_call")
async def always(event):
    return ask("sure?", rule="r")
"""
# What a run must have met, or it has shown nothing.
WANTED = (
    "redeemed by a waiting host",
    "redeemed by a repeat",
    "second redeemer refused",
    "second answer refused",
    "denied",
    "answered just in time",
    "answered just too late",
    "waited through a kill",
)


class Race:
    def __init__(self, rig, url, brokers, seed):
        self.rig = rig
        self.dice = random.Random(seed)
        self.addresses = [f"unix:{rig.dir}/{number}.sock" for number in range(brokers)]
        self.numbers = itertools.count()
        self.seen = Counter()
        self.kills = 0
        self.is_over = False
        self.shown = {}  # Each approval's payload, by its id.
        self.taken = defaultdict(list)  # The answers that a broker confirmed.
        self.in_doubt = defaultdict(list)  # Those whose broker died before it replied.
        self.runs = defaultdict(list)  # The decisions that let a call run.
        rig.plugin("policy", POLICY)
        config = f'[store]\nurl = "{url}"\n[approvals]\nexpire_after = {EXPIRE_AFTER}\n'
        config += '[plugins.policy]\nscript = "policy.py"\n'
        rig.write("hookgate.toml", config + "".join(entry(rig, name) for name in APPROVERS))
        self.brokers = [self.serve(address) for address in self.addresses]

    def serve(self, address):
        return self.rig.serve(None, "--listen", address)

    async def ask_broker(self, approver, method, **fields):
        request = getattr(approval_pb2, f"{method}Request")(**fields)
        options = [("grpc.use_local_subchannel_pool", 1)]
        async with grpc.aio.insecure_channel(self.dice.choice(self.addresses), options) as channel:
            call = getattr(approval_pb2_grpc.ApprovalServiceStub(channel), method)
            metadata = [("authorization", f"Bearer {token_of(approver)}")]
            return await call(request, metadata=metadata, timeout=30)

    async def answer(self, approver, approval, choice, is_close):
        fields = {"id": approval.id, "digest": approval.digest, "choice": CHOICES[choice]}
        try:
            answered = await self.ask_broker(approver, "AnswerApproval", **fields)
        except grpc.aio.AioRpcError as error:
            if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
                self.in_doubt[approval.id].append((approver, choice))
            elif "expired" not in error.details():
                self.seen["second answer refused"] += 1
            elif is_close:
                self.seen["answered just too late"] += 1
            return
        self.taken[approval.id].append((approver, choice))
        if answered.approval.answers[-1].at >= approval.expires_at:
            self.seen["WRONG: answered after it expired"] += 1
        if is_close:
            self.seen["answered just in time"] += 1

    async def answer_twice(self, approval_id):
        try:
            shown = await self.ask_broker("ann", "GetApproval", id=approval_id)
        except grpc.aio.AioRpcError:
            return
        self.shown[approval_id] = shown.payload
        is_close = self.dice.random() < 0.25
        if is_close:
            left = shown.approval.expires_at - time.time()
            await asyncio.sleep(left - self.dice.uniform(0, 0.1) ** 2 * 10)
        async with asyncio.TaskGroup() as group:
            for name in APPROVERS:
                choice = self.dice.choice(["approve", "approve", "deny"])
                group.create_task(self.answer(name, shown.approval, choice, is_close))

    async def wait(self, gate, opened):
        kills = self.kills
        decision = await gate.wait_for_approval(opened, 30)
        if self.kills != kills and decision.approval_state not in (None, "open"):
            self.seen["waited through a kill"] += 1
        self.note(decision, "a waiting host")

    async def repeat(self, gate, call, opened):
        decision = opened
        while decision.approval_state == "open":
            await asyncio.sleep(self.dice.uniform(0, 0.03))
            decision = await gate.emit(HOOK, call | {"toolCallId": str(next(self.numbers))})
        self.note(decision, "a repeat")

    def note(self, decision, who):
        if decision.proceed:
            self.runs[decision.approval_id].append(decision)
            self.seen[f"redeemed by {who}"] += 1
        elif decision.approval_state == "redeemed":
            self.seen["second redeemer refused"] += 1
        elif decision.approval_state in ("denied", "expired"):
            self.seen[decision.approval_state] += 1

    async def keep_calling(self, gates):
        while not self.is_over:
            number = next(self.numbers)
            call = tool_call("refund", f"c{number}", n=number)
            opened = await self.dice.choice(gates).emit(HOOK, call, wait=0)
            if opened.approval_state != "open":
                self.note(opened, "a first call")
                await asyncio.sleep(0.05)
                continue
            hosts = [
                self.wait(gate, opened)
                if self.dice.random() < 0.6
                else self.repeat(gate, call, opened)
                for gate in gates
            ]
            await asyncio.gather(self.answer_twice(opened.approval_id), *hosts)

    async def kill(self, number):
        self.kills += 1
        self.brokers[number].kill()
        await asyncio.to_thread(self.brokers[number].wait)
        self.brokers[number] = await asyncio.to_thread(self.serve, self.addresses[number])

    async def run(self, seconds):
        async with (
            AsyncClient(self.addresses) as one,
            AsyncClient(self.addresses[::-1]) as other,
            asyncio.TaskGroup() as group,
        ):
            for _ in range(IN_FLIGHT):
                group.create_task(self.keep_calling([one, other]))
            began = time.monotonic()
            while time.monotonic() < began + seconds or self.missing():
                assert time.monotonic() < began + seconds + 120, f"never met: {self.missing()}"
                await asyncio.sleep(2)
                await self.kill(self.kills % len(self.brokers))
            self.is_over = True

    def missing(self):
        return [name for name in WANTED if not self.seen[name]]

    def judge(self):
        for answers in self.taken.values():
            if len(answers) > 1:
                self.seen["WRONG: two answers counted"] += 1
        for approval_id, decisions in self.runs.items():
            if len(decisions) > 1:
                self.seen["WRONG: ran twice"] += 1
            answers = self.taken[approval_id] or self.in_doubt[approval_id]
            for decision in decisions:
                if (decision.approved_by, "approve") not in answers:
                    self.seen["WRONG: ran unapproved"] += 1
                elif decision.payload["parameters"] != self.parameters_shown(approval_id):
                    self.seen["WRONG: ran other than as shown"] += 1

    def parameters_shown(self, approval_id):
        return json.loads(self.shown[approval_id])["parameters"]


def race(title, url, brokers, options):
    with contextlib.closing(Rig()) as rig:
        one = Race(rig, url, brokers, options.seed)
        asyncio.run(one.run(options.seconds))
        one.judge()
        print(f"{title}: {len(one.shown):,} approvals, {one.kills} brokers killed")
        for result, count in one.seen.most_common():
            print(f"{count:>9,}  {result}")
        assert not any(result.startswith("WRONG") for result in one.seen)
        for broker in one.brokers:
            broker.terminate()
            assert broker.wait() == 0
        rig.processes.clear()  # Their output is only of interest after a failure.


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000, help="as in run.py: sets its length")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    options.seconds = options.events / 8000
    race("one broker on SQLite", "sqlite:hookgate.db", 1, options)
    try:
        server = Postgres()
    except pytest.skip.Exception as skipped:
        print(f"two brokers on PostgreSQL: not run, because {skipped}")
    else:
        with contextlib.closing(server):
            race("two brokers on PostgreSQL", server.new_database(), 2, options)
    print("chaos of approvals: passed")


if __name__ == "__main__":
    main()
