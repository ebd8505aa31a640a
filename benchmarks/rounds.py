"""Runs a group of cases, each in a worker of its own, taking turns round by round."""

import contextlib
import json
import statistics
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.case import Case

ROOT = Path(__file__).parent.parent

Rounds = dict[str, list[float]]  # A figure's value in each round.


def run(cases: dict[str, Case], rounds: int) -> dict[str, Rounds]:
    results: dict[str, Rounds] = {name: {} for name in cases}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(_worker(case)) for name, case in cases.items()}
        for name, worker in workers.items():
            _read(name, worker)
        for _ in range(rounds):
            for name, worker in workers.items():
                print(file=worker.stdin, flush=True)
                for figure, value in _read(name, worker).items():
                    results[name].setdefault(figure, []).append(value)
    return results


def _worker(case: Case) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "benchmarks.ours"]
    tree = ROOT
    if case.via == "released":  # Its own worker runs the case, on its own SDK and broker.
        tree = ROOT / ".tools/released"
        command[0] = str(tree / ".venv/bin/python")
        case = replace(case, via="async_client")
    elif case.via.startswith("cpex"):
        command = [str(ROOT / ".tools/cpex/bin/python"), "-m", "benchmarks.peer"]
    elif case.via.startswith("mcp-http"):
        command[-1] = "benchmarks.mcp_http"
    pipe = subprocess.PIPE
    # Only what differs from the standard case, since a release does not know later fields.
    standard = asdict(Case())
    fields = {name: value for name, value in asdict(case).items() if value != standard[name]}
    command.append(json.dumps(fields))
    return subprocess.Popen(command, cwd=tree, stdin=pipe, stdout=pipe, text=True)


def _read(name: str, worker: subprocess.Popen[str]) -> dict[str, float]:
    assert worker.stdout
    if not (line := worker.stdout.readline()):
        sys.exit(f"the case {name!r} failed")
    return json.loads(line)


def table(results: dict[str, Rounds]) -> str:
    """Medians over the rounds, as Markdown."""
    titles = {
        "p50": "p50 (µs)",
        "p99": "p99 (µs)",
        "rate": "events/s",
        "paced_p99": "p99 at half load (µs)",
    }
    figures = [figure for figure in titles if any(figure in rounds for rounds in results.values())]
    rows = [["Case", *(titles[figure] for figure in figures)], ["---", *["---:"] * len(figures)]]
    for name, rounds in results.items():
        medians = (f"{statistics.median(rounds[f]):,.0f}" if f in rounds else "" for f in figures)
        rows.append([name, *medians])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
