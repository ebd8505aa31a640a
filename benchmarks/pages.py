"""Times the console's requests, and `hookgate report`, over a million decisions.

    python -m benchmarks.pages [--decisions N] [--url postgresql://...]

It fills the store with a month of made-up decisions through the broker's own queries, and starts a
broker on it. A search is followed to its end, so its time is that of the whole answer.

A database that `--url` names must be one that is made for this.
"""

import argparse
import contextlib
import json
import random
import secrets
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import deployment
from hookgate._protocol.decision import Step
from hookgate_broker.config.load import load
from hookgate_broker.history import vocabulary, writing
from hookgate_broker.journal.records import DecisionRecord
from hookgate_broker.store import schema
from hookgate_broker.store.location import locate

_SECONDS = 29 * 86_400
_WORDS = ["git", "status", "pytest", "tests/test_cart.py", "-k", "grep", "src/shop", "npm", "run"]
_PAGES = {
    "the first page": "decisions",
    "blocks of the last day": "decisions?outcome=block&since=1d",
    "one day, three weeks ago": "decisions?since=22d&until=21d",
    "an old conversation": "decisions?caller=ci&conversation=conversation-0",
    "an old event": "decision?event_id=0123456789-0",
    "a tool that is not there": "decisions?tool=absent",
    "a rule that is not there": "decisions?rule=absent",
    "two common values that never meet": "decisions?tool=Read&outcome=block",
    "text that is not there": "decisions?text=terraform",
    "common words that never meet": "decisions?text=git+git+git+git+git+git+git+git+git+npm+npm",
    "the filters' choices": "choices",
    "rules, for a month": "rules?since=30d",
}


def made_up(number: int, moment: float, chance: random.Random) -> DecisionRecord:
    """Three guards look at each call, and one of 30 rules stops one shell command in 25."""
    tool = chance.choice(["Bash", "Bash", "Read", "Edit"])
    trace = [Step(name, "judge", "no_opinion", 400, 50) for name in ("shell", "paths", "secrets")]
    summary = " ".join(chance.choices(_WORDS, k=chance.randint(2, 16)))
    summary += f" src/shop/module_{number:x}.py"  # No two are alike.
    if tool == "Bash" and chance.random() < 0.04:
        trace[0].result = chance.choice(["block", "ask"])
        trace[0].rule = f"rule-{chance.randrange(30)}"
        trace[0].reason = f"{summary[:40]!r} cannot be undone. Ask the user to do this step."
    return DecisionRecord(
        version=1,
        time=datetime.fromtimestamp(moment, UTC),
        event_id=f"0123456789-{number:x}",
        hook="before_tool_call",
        host="ci",
        conversation=f"conversation-{number // 200}",
        outcome=trace[0].result if trace[0].rule else "pass",
        reason=trace[0].reason,
        plugin="shell" if trace[0].rule else None,
        failure=None,
        rewritten=False,
        microseconds=500,
        trace=trace,
        tool=tool,
        agent="codex",
        summary=summary,
        rule=trace[0].rule,
    )


def fill(config: Path, count: int) -> None:
    chance = random.Random(0)
    now = time.time()
    with contextlib.closing(locate(load(config)).connect()) as db:
        db.prepare()
        schema.migrate(db)
        for start in range(0, count, writing.MAX_BATCH):
            numbers = range(start, min(start + writing.MAX_BATCH, count))
            records = [made_up(n, now - _SECONDS * (1 - n / count), chance) for n in numbers]
            db.begin()
            writing.append(db, writing.Batch(records, "bench", start), now)
            db.change("COMMIT")
        while vocabulary.list_next_block(db):
            pass


def _call(url: str, session: str = "", body: object = None) -> Any:
    headers = {"Authorization": f"Bearer {session}", "Content-Type": "application/json"}
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def _whole_answer(url: str, session: str) -> None:
    page = _call(url, session)
    while page.get("next") and not page["decisions"]:
        page = _call(f"{url}&before={page['next']}", session)


def _print_time(name: str, work: Callable[[], object], target: float) -> None:
    times = []
    for _ in range(5):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    median = statistics.median(times)
    met = "yes" if median < target else "NO"
    print(f"| {name} | {median:.3f} | {max(times):.3f} | < {target} | {met} |", flush=True)


def run(count: int = 1_000_000, url: str = "sqlite:hookgate.db") -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            listen = f"127.0.0.1:{probe.getsockname()[1]}"
        token = secrets.token_hex(16)
        (directory / "token").write_text(token)
        config = directory / "hookgate.toml"
        config.write_text(
            f'store.url = "{url}"\nconsole.listen = "{listen}"\n'
            f'console.max_decisions = {count}\napprovers.bench.token_file = "token"\n'
        )
        fill(config, count)
        address = f"unix:{directory}/gate.sock"
        with deployment.serve(config, address):
            session = _call(f"http://{listen}/api/login", body={"token": token})["session"]
            print(f"| Over {count:,} decisions | Median (s) | Slowest | Target | Met |")
            print("| --- " * 5 + "|")
            for title, path in _PAGES.items():
                answer = partial(_whole_answer, f"http://{listen}/api/{path}", session)
                _print_time(title, answer, 0.5)
            command = [deployment.HOOKGATE, "report", "--since", "30d", "--address", address]
            report = partial(subprocess.run, command, check=True, capture_output=True)
            _print_time("`hookgate report`", report, 2)
        for file in directory.glob("hookgate.db"):
            print(f"\nThe store's file has {file.stat().st_size / 2**20:,.0f} MiB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--url", default="sqlite:hookgate.db")
    options = parser.parse_args()
    run(options.decisions, options.url)
