"""What users really run: the config that `hookgate init` writes, on an agent's kind of traffic.

Today's code and release 0.1.0 each serve their own config, and take turns in every round. The
standard case, and Kingfisher by itself, are the yardsticks.
"""

import asyncio
import base64
import contextlib
import itertools
import random
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import kingfisher_sdk
import psutil

from benchmarks import deployment, load, traffic
from benchmarks.case import Case
from hookgate import AsyncClient, Decision

ROUNDS = 7
PROGRAMS = {
    "today": deployment.HOOKGATE,
    "0.1.0": str(deployment.ROOT / ".tools/released/.venv/bin/hookgate"),
}
_COMMANDS = 5000
_CALLS_PER_CONVERSATION = 40
_RESULT_BYTES = 10**6
_IMAGES = 20
_IMAGE_BYTES = 5 * 10**6

Figures = dict[str, float]


class Row(NamedTuple):
    """A line of the table. If it has a `yardstick`, its target is for the ratio to that."""

    title: str
    figure: str
    yardstick: str | None
    sign: str
    bound: float


_ROWS = (
    Row("Commands a second, 64 in flight", "rate", "rate", "≥", 0.16),
    Row("p99 of one command at a time (µs)", "p99", "p50", "≤", 3.5),
    *(Row(f"A 1 MB result: {kind} (µs)", kind, kind, "≤", 8) for kind in traffic.TEXTS),
    Row("Of twenty 5 MB images at once, those that fail", "failed images", None, "≤", 0),
    Row("Memory of the broker and its plugins (PSS, MiB)", "memory", None, "≤", 220),
)


class Guarded:
    """A broker with the default guards, and the agent that calls it from a git repository."""

    def __init__(self, gate: AsyncClient, pid: int, project: Path) -> None:
        self._gate = gate
        self._process = psutil.Process(pid)
        self._context = {"cwd": str(project)}
        rng = random.Random(1)
        self._commands = itertools.cycle([traffic.command(rng) for _ in range(_COMMANDS)])
        self._numbers = itertools.count()

    async def measure(self, texts: dict[str, str]) -> Figures:
        figures = await load.measure(self._command, Case())
        for kind, text in texts.items():
            began = time.perf_counter()
            decision = await self._result(text)
            figures[kind] = (time.perf_counter() - began) * 1e6
            if not decision.proceed or decision.rewritten:
                raise RuntimeError(f"{kind} did not pass unchanged: {decision.reason}")
        return figures

    async def failed_images(self, rng: random.Random) -> int:
        images = [base64.b64encode(rng.randbytes(_IMAGE_BYTES)).decode() for _ in range(_IMAGES)]
        results = [{"type": "image", "data": image} for image in images]
        decisions = await asyncio.gather(*map(self._result, results))
        return sum(not decision.proceed or decision.rewritten for decision in decisions)

    def memory(self) -> float:
        """In MiB. Only Linux tells a process's share of the pages that it shares."""
        family = [self._process, *self._process.children(recursive=True)]
        sizes = [process.memory_full_info() for process in family]
        return sum(getattr(size, "pss", size.rss) for size in sizes) / (1 << 20)

    async def _command(self) -> None:
        decision = await self._gate.emit("before_tool_call", self._call(next(self._commands)))
        # Release 0.1.0 asks about `git checkout FILE`. Like a pass, an ask has run the whole chain.
        if decision.outcome == "block":
            raise RuntimeError(f"the chain did not run in full: {decision.reason}")

    async def _result(self, result: object) -> Decision:
        return await self._gate.emit("after_tool_call", self._call("cat out") | {"result": result})

    def _call(self, command: str) -> dict[str, Any]:
        number = next(self._numbers)
        # Calls that are in flight together belong to different conversations.
        turn, lane = divmod(number, Case().in_flight)
        return {
            "toolName": "Bash",
            "parameters": {"command": command},
            "conversationId": f"{turn // _CALLS_PER_CONVERSATION}-{lane}",
            "toolCallId": str(number),
            "context": self._context,
        }


def _create_project(project: Path) -> None:
    rng = random.Random(1)
    for module in traffic.MODULES:
        path = project / module
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(traffic.text("source code", rng, 4000))
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=project, check=True, capture_output=True)


async def _serve(
    stack: contextlib.AsyncExitStack, config: Path, program: str
) -> tuple[AsyncClient, int]:
    """A client of a new broker, and the broker's process id."""
    address = f"unix:{config.parent}/gate.sock"
    broker = stack.enter_context(deployment.serve(config, address, program))
    return await stack.enter_async_context(AsyncClient(address)), broker.pid


async def _yardsticks(
    standard: AsyncClient, scanner: kingfisher_sdk.Scanner, texts: dict[str, str]
) -> Figures:
    case = Case()
    payload = {"toolName": "exec", "parameters": case.parameters()}

    async def emit() -> None:
        decision = await standard.emit(deployment.HOOK, payload)
        if not decision.proceed:
            raise RuntimeError(f"the chain did not run in full: {decision.reason}")

    figures = await load.measure(emit, case)
    for kind, text in texts.items():
        data = text.encode()
        began = time.perf_counter()
        scanner.scan(data)
        figures[kind] = (time.perf_counter() - began) * 1e6
    return figures


async def _measure(directory: Path, rounds: int) -> dict[str, Figures]:
    """The median of each figure, for each program and for "yardstick"."""
    project = directory / "project"
    _create_project(project)
    rng = random.Random(1)
    series: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    async with contextlib.AsyncExitStack() as stack:
        config = deployment.write_config(Case(), directory)
        standard, _ = await _serve(stack, config, deployment.HOOKGATE)
        systems = {}
        for name, program in PROGRAMS.items():
            folder = directory / name
            folder.mkdir()
            said = subprocess.check_output([program, "init"], cwd=folder, stderr=subprocess.STDOUT)
            if b"OFF" in said:
                raise RuntimeError(f"{name} lacks a guard:\n{said.decode()}")
            gate, pid = await _serve(stack, folder / "hookgate.toml", program)
            systems[name] = Guarded(gate, pid, project)
        scanner = kingfisher_sdk.Scanner()

        for _ in range(rounds):
            # The texts are new each time, since the guard remembers those that it found clean.
            texts = {kind: traffic.text(kind, rng, _RESULT_BYTES) for kind in traffic.TEXTS}
            measured = {"yardstick": await _yardsticks(standard, scanner, texts)}
            for name, system in systems.items():
                measured[name] = await system.measure(texts)
            for name, figures in measured.items():
                for figure, value in figures.items():
                    series[name][figure].append(value)
        for name, system in systems.items():
            series[name]["memory"] = [system.memory()]
        # These come last, since a guard that is given too many goes on working for a long time.
        for name, system in systems.items():
            series[name]["failed images"] = [await system.failed_images(rng)]
    return {
        name: {figure: statistics.median(values) for figure, values in figures.items()}
        for name, figures in series.items()
    }


def _line(row: Row, medians: dict[str, Figures]) -> str:
    yardstick = medians["yardstick"][row.yardstick] if row.yardstick else 1
    cells = [row.title, f"{yardstick:,.0f}" if row.yardstick else ""]
    for name in PROGRAMS:
        value = medians[name][row.figure]
        ratio = f" ({value / yardstick:.2f})" if row.yardstick else ""
        cells.append(f"{value:,.0f}{ratio}")
    today = medians["today"][row.figure] / yardstick
    is_met = today >= row.bound if row.sign == "≥" else today <= row.bound
    cells += [f"{row.sign} {row.bound}", "yes" if is_met else "NO"]
    return f"| {' | '.join(cells)} |"


def run(rounds: int = ROUNDS) -> None:
    with tempfile.TemporaryDirectory(prefix="hookgate-", dir="/tmp") as directory:
        medians = asyncio.run(_measure(Path(directory), rounds))
    print(f"| Figure (and its ratio) | Yardstick | {' | '.join(PROGRAMS)} | Target | Met |")
    print("| --- " * 6 + "|")
    for row in _ROWS:
        print(_line(row, medians))
    print("\nThe yardsticks are the standard case's rate, its p50, and one Kingfisher scan.")
