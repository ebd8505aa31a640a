"""Offered against decided events a second, up to ten times a plugin's capacity."""

import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import deployment
from benchmarks.deployment import HOOK, ROOT
from hookgate import AsyncClient

# Times the capacity, and for how many seconds. Each step follows the last without a pause.
STEPS = ((0.5, 2.0), (2, 9.0), (5, 4.0), (10, 4.0))
CAPACITY_SECONDS = 2.0
OTHER_HOST_RATE = 2


class Subject(NamedTuple):
    """A config under load, and how many events in flight keep it busy."""

    config: str
    in_flight: int = 8


class Result(NamedTuple):
    """One event. `failure` is None if the plugins gave their verdicts."""

    sent: float
    ended: float
    failure: str | None


class Point(NamedTuple):
    """One step of load. The rates are events a second."""

    offered: float
    decided: float
    timed_out: int
    refusal_p50: float | None  # Seconds until `overloaded`.


class Curve(NamedTuple):
    """All that is measured for one subject."""

    capacity: float
    points: list[Point]
    others: list[Result]  # The events of a second host.
    afterwards: Result  # An event one second after the load.


def _entry(*command: object) -> str:
    return f"[plugins.p]\ncommand = {json.dumps(list(map(str, command)))}\n"


def _python(handler: str) -> str:
    return _entry(sys.executable, ROOT / "benchmarks/overload_plugin.py", handler)


_NODE = ROOT / "sdk/node"
_GUARDS = (f'[plugins.{name}]\nbuiltin = "{name}"\n' for name in ("shell", "paths", "secrets"))
SUBJECTS = {
    "def, waits 1 s": Subject(_python("def_waits"), in_flight=64),
    "def, computes 10 ms": Subject(_python("def_computes")),
    "async, waits for 1 of 10 slots": Subject(_python("async_waits"), in_flight=20),
    "async, computes 10 ms": Subject(_python("async_computes")),
    "Node, computes 10 ms": Subject(
        _entry("node", _NODE / "dist/cli.js", _NODE / "bench/overload.mjs")
    ),
    "shell, paths and secrets": Subject("".join(_GUARDS)),
}


def _payloads() -> Iterator[dict[str, Any]]:
    """Scripts of 30 lines, no two alike, so that no cache helps a guard."""
    for number in itertools.count():
        lines = (f"grep -n todo{number} src/file{line}.py | sort > out{line}" for line in range(30))
        yield {"toolName": "Bash", "parameters": {"command": "\n".join(lines)}}


class Host:
    """One connection, and the results of its events."""

    def __init__(self, gate: AsyncClient) -> None:
        self.results: list[Result] = []
        self._gate = gate
        self._payloads = _payloads()

    async def emit(self) -> Result:
        sent = time.monotonic()
        decision = await self._gate.emit(HOOK, next(self._payloads))
        if not decision.proceed and not decision.failure:
            raise RuntimeError(f"a harmless event was stopped: {decision.reason}")
        result = Result(sent, time.monotonic(), decision.failure)
        self.results.append(result)
        return result

    async def capacity(self, in_flight: int) -> float:
        """The rate of verdicts when each one is followed by a new event."""

        async def repeat() -> None:
            while time.monotonic() < began + CAPACITY_SECONDS:
                await self.emit()

        began = time.monotonic()
        await asyncio.gather(*(repeat() for _ in range(in_flight)))
        verdicts = [r for r in self.results if r.sent >= began and r.failure is None]
        return len(verdicts) / (time.monotonic() - began)

    async def offer(self, rate: float, seconds: float, group: asyncio.TaskGroup) -> None:
        """Emits at a fixed rate, whether or not decisions come."""
        began = time.monotonic()
        for number in range(int(rate * seconds)):
            early = began + number / rate - time.monotonic()
            if early > 0:
                await asyncio.sleep(max(early, 0.005))
            group.create_task(self.emit())


def _point(results: list[Result], began: float, ended: float) -> Point:
    """Verdicts count when they come, and from a second into the step, so the first can be there."""
    sent = [result for result in results if began <= result.sent < ended]
    decided = [r for r in results if began + 1 <= r.ended < ended and r.failure is None]
    refusals = [r.ended - r.sent for r in sent if r.failure == "overloaded"]
    return Point(
        offered=len(sent) / (ended - began),
        decided=len(decided) / (ended - began - 1),
        timed_out=sum(result.failure not in (None, "overloaded") for result in sent),
        refusal_p50=statistics.median(refusals) if refusals else None,
    )


async def _load(address: str, in_flight: int) -> Curve:
    async with AsyncClient(address) as first, AsyncClient(address) as second:
        flood = Host(first)
        other = Host(second)
        await flood.emit()
        capacity = await flood.capacity(in_flight)
        marks = [time.monotonic()]
        async with asyncio.TaskGroup() as group:
            total = sum(seconds for _, seconds in STEPS)
            group.create_task(other.offer(OTHER_HOST_RATE, total, group))
            for times, seconds in STEPS:
                await flood.offer(capacity * times, seconds, group)
                marks.append(time.monotonic())
            await asyncio.sleep(1)
            afterwards = await flood.emit()
    results = flood.results + other.results
    points = [_point(results, began, ended) for began, ended in itertools.pairwise(marks)]
    return Curve(capacity, points, other.results, afterwards)


def measure(subject: Subject) -> Curve:
    with tempfile.TemporaryDirectory(prefix="hookgate-") as directory:
        config = Path(directory, "hookgate.toml")
        config.write_text(subject.config)
        address = f"unix:{directory}/gate.sock"
        with deployment.serve(config, address):
            return asyncio.run(_load(address, subject.in_flight))


def row(name: str, curve: Curve) -> str:
    shares = [f"{point.decided / curve.capacity:.0%}" for point in curve.points[1:]]
    refusal = curve.points[-1].refusal_p50
    served = sum(result.failure is None for result in curve.others)
    last = curve.afterwards
    cells = [
        name,
        f"{curve.capacity:.0f}",
        *shares,
        str(sum(point.timed_out for point in curve.points)),
        "none" if refusal is None else f"{refusal * 1000:.0f}",
        f"{served} of {len(curve.others)}",
        last.failure or f"{(last.ended - last.sent) * 1000:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def run() -> dict[str, Curve]:
    """Measures every subject, and prints a table."""
    loads = [f"Decided at {times} times" for times, _ in STEPS[1:]]
    heads = ["Handler", "Capacity a second", *loads, "Timed out", "Refusal p50 (ms)"]
    heads += ["Second host served", "1 s later (ms)"]
    print(f"| {' | '.join(heads)} |\n|---{'|---:' * (len(heads) - 1)}|", flush=True)
    curves = {}
    for name, subject in SUBJECTS.items():
        curves[name] = measure(subject)
        print(row(name, curves[name]), flush=True)
    return curves
