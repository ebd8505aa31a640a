"""How soon an answer reaches a waiting host, and what 10,000 open approvals cost other events."""

import asyncio
import contextlib
import json
import random
import secrets
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import grpc

from benchmarks import deployment, load
from benchmarks.case import Case
from benchmarks.deployment import HOOK
from hookgate import AsyncClient, Decision
from hookgate.v1 import admin_pb2, approval_pb2, approval_pb2_grpc
from hookgate_broker.cli.admin_client import admin_method

OPEN = 10_000
WAITED_FOR = 1000
ANSWERS = 100
ROUNDS = 7

_STANDARD = Case(in_flight=0)
_TOKEN = secrets.token_hex(16)
_ASKING = [sys.executable, str(Path(__file__).with_name("plugin.py")), "asking-guard", "0"]


class Deployment:
    """The standard case, with an approver and a guard that asks about refunds."""

    def __init__(self, url: str, stack: contextlib.AsyncExitStack) -> None:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hookgate-")))
        (directory / "token").write_text(_TOKEN)
        more = f"[approvals]\nper_caller = {OPEN}\n"
        more += '[approvers.bench]\ntoken_file = "token"\n'
        more += f'[plugins.asking]\ncommand = {json.dumps(_ASKING)}\nhooks = ["{HOOK}"]\n'
        self.address = f"unix:{directory}/gate.sock"
        self._config = deployment.write_config(replace(_STANDARD, store=url), directory, more)
        self._running = stack.enter_context(contextlib.ExitStack())
        self._start()
        self.gate = AsyncClient(self.address)
        stack.push_async_callback(self.gate.close)

    def _start(self) -> None:
        self._running.enter_context(deployment.serve(self._config, self.address))

    async def open(self, number: int) -> Decision:
        call = {"toolName": "refund", "parameters": {}, "conversationId": str(number)}
        decision = await self.gate.emit(HOOK, call, wait=0)
        if decision.approval_state != "open":
            raise RuntimeError(f"no approval was opened: {decision.reason}")
        return decision

    async def until_waiting(self, hosts: int) -> None:
        while (await self._admin("Status", admin_pb2.StatusRequest())).waiting_hosts != hosts:
            await asyncio.sleep(0.01)

    async def standard_p50(self) -> float:
        call = {"toolName": "exec", "parameters": _STANDARD.parameters()}

        async def emit() -> None:
            decision = await self.gate.emit(HOOK, call)
            if not decision.proceed or len(decision._wire.trace) != _STANDARD.plugins:
                raise RuntimeError("the chain did not run in full")

        return (await load.measure(emit, _STANDARD))["p50"] / 1000

    async def reload(self) -> float:
        began = time.perf_counter()
        await self._admin("Reload", admin_pb2.ReloadRequest())
        return _milliseconds_since(began)

    async def restart(self) -> float:
        began = time.perf_counter()
        await asyncio.to_thread(self._running.close)
        await asyncio.to_thread(self._start)
        return _milliseconds_since(began)

    async def _admin(self, method: str, request: object) -> Any:
        async with admin_method(self.address, method) as call:
            return await call(request)


def _milliseconds_since(began: float) -> float:
    return (time.perf_counter() - began) * 1000


async def _answer_times(waiting_on: Deployment, answering_on: Deployment) -> AsyncIterator[float]:
    metadata = [("authorization", f"Bearer {_TOKEN}")]
    async with grpc.aio.insecure_channel(answering_on.address) as channel:
        service = approval_pb2_grpc.ApprovalServiceStub(channel)
        for number in range(ANSWERS):
            opened = await waiting_on.open(number)
            waiting = asyncio.create_task(waiting_on.gate.wait_for_approval(opened, 60))
            request = approval_pb2.GetApprovalRequest(id=opened.approval_id)
            shown = (await service.GetApproval(request, metadata=metadata)).approval
            await waiting_on.until_waiting(1)
            await asyncio.sleep(random.uniform(0, 0.1))  # Out of step with the broker's polling.
            answer = approval_pb2.AnswerApprovalRequest(
                id=shown.id, digest=shown.digest, choice=approval_pb2.CHOICE_APPROVE
            )
            began = time.perf_counter()
            await service.AnswerApproval(answer, metadata=metadata)
            if not (await waiting).proceed:
                raise RuntimeError("an approved call did not pass")
            yield _milliseconds_since(began)


async def _answers(title: str, url: str, brokers: int) -> None:
    async with contextlib.AsyncExitStack() as stack:
        deployments = [Deployment(url, stack) for _ in range(brokers)]
        times = [one async for one in _answer_times(deployments[0], deployments[-1])]
    print(f"| {title} | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)


async def _backlog() -> None:
    async with contextlib.AsyncExitStack() as stack:
        empty = Deployment("sqlite:hookgate.db", stack)
        full = Deployment("sqlite:hookgate.db", stack)
        for number in range(OPEN):
            opened = await full.open(number)
            if number < WAITED_FOR:
                waiting = asyncio.create_task(full.gate.wait_for_approval(opened, 3600))
                stack.callback(waiting.cancel)
        measures = {
            "standard p50 (target: ratio at most 1.2)": Deployment.standard_p50,
            "reload": Deployment.reload,
            "restart": Deployment.restart,
        }
        print(f"\n| Median (ms) | none open | {OPEN:,} open, {WAITED_FOR:,} waited for | Ratio |")
        print("| --- | ---: | ---: | ---: |")
        for title, measure in measures.items():
            without = []
            with_backlog = []
            for _ in range(ROUNDS):
                await full.until_waiting(WAITED_FOR)
                without.append(await measure(empty))
                with_backlog.append(await measure(full))
            before = statistics.median(without)
            after = statistics.median(with_backlog)
            print(f"| {title} | {before:.2f} | {after:.2f} | {after / before:.2f} |", flush=True)


async def _run() -> None:
    print("| From an answer to the host's decision (target: under 250 ms) | p50 (ms) | most (ms) |")
    print("| --- | ---: | ---: |")
    await _answers("one broker, SQLite", "sqlite:hookgate.db", brokers=1)
    if deployment.POSTGRES:
        await _answers("two brokers, PostgreSQL", deployment.POSTGRES, brokers=2)
    else:
        print("| two brokers, PostgreSQL: set HOOKGATE_BENCH_POSTGRES | | |")
    await _backlog()


def run() -> None:
    asyncio.run(_run())
