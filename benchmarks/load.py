"""Applies load and times it. Both systems are measured by this same code."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from benchmarks.case import Case

Emit = Callable[[], Awaitable[None]]
Measure = Callable[[], Awaitable[dict[str, float]]]
SECONDS = 1.0


class Blocking(NamedTuple):
    """An emit that blocks, and so is loaded from threads."""

    emit: Callable[[], None]


def _quantiles(seconds: list[float]) -> tuple[float, float]:
    ordered = sorted(seconds)
    return ordered[len(ordered) // 2] * 1e6, ordered[int(len(ordered) * 0.99)] * 1e6


async def _repeat(emit: Emit, seconds: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (began := time.perf_counter()) < end or not times:
        await emit()
        times.append(time.perf_counter() - began)
    return times


async def _closed_loop(emit: Emit | Blocking, in_flight: int, seconds: float) -> list[float]:
    if isinstance(emit, Blocking):

        async def call() -> None:
            emit.emit()

        with ThreadPoolExecutor(in_flight) as threads:
            loop = asyncio.get_running_loop()
            runs = await asyncio.gather(
                *(
                    loop.run_in_executor(threads, asyncio.run, _repeat(call, seconds))
                    for _ in range(in_flight)
                )
            )
    else:
        runs = await asyncio.gather(*(_repeat(emit, seconds) for _ in range(in_flight)))
    return [elapsed for run in runs for elapsed in run]


async def _paced(emit: Emit, rate: float, seconds: float) -> list[float]:
    """Each event is timed from when it was due, so a stall cannot hide by delaying arrivals."""
    times: list[float] = []

    async def one(due: float) -> None:
        await emit()
        times.append(time.perf_counter() - due)

    began = time.perf_counter()
    async with asyncio.TaskGroup() as group:
        for index in range(int(rate * seconds)):
            due = began + index / rate
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            group.create_task(one(due))
    return times


async def measure(emit: Emit | Blocking, case: Case) -> dict[str, float]:
    await _closed_loop(emit, 1, SECONDS / 5)
    figures = dict(
        zip(("p50", "p99"), _quantiles(await _closed_loop(emit, 1, SECONDS)), strict=True)
    )
    if case.in_flight:
        began = time.perf_counter()
        count = len(await _closed_loop(emit, case.in_flight, SECONDS))
        figures["rate"] = count / (time.perf_counter() - began)
    if case.paced and not isinstance(emit, Blocking):
        figures["paced_p99"] = _quantiles(await _paced(emit, figures["rate"] / 2, SECONDS))[1]
    return figures


async def measure_steady(emit: Emit) -> dict[str, float]:
    """Latency at a low, fixed rate, for when other work may hold events up."""
    p50, p99 = _quantiles(await _paced(emit, rate=200, seconds=5 * SECONDS))
    return {"p50": p50, "p99": p99}


def work(set_up: Callable[[Case], AbstractAsyncContextManager[Measure]]) -> None:
    """A worker's main: sets its case up, then measures one round for each line on stdin."""

    async def main() -> None:
        case = Case(**json.loads(sys.argv[1]))
        async with set_up(case) as measure_round:
            print("{}", flush=True)
            while await asyncio.to_thread(sys.stdin.readline):
                print(json.dumps(await measure_round()), flush=True)

    asyncio.run(main())
