"""Lets a million conversations expire while events flow, and prints what that costs them.

    python -m benchmarks.expiry [--conversations N] [--url postgresql://...]

Each of two rounds fills the store, moves its clock two weeks on, and waits until the broker's own
sweep has emptied it. A database that `--url` names must be one that is made for this.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from hookgate_broker import Broker
from hookgate_broker.state import counters, labels, values
from hookgate_broker.state.expiry import Lifetime
from hookgate_broker.state.keys import digest
from hookgate_broker.store.database import Transaction
from hookgate_broker.store.store import Store

WEEK = 7 * 86_400
_TABLES = "labels", "values", "counters", "hits"


class Clock:
    """A clock that moves only when it is told to."""

    now = 1.8e9

    def __call__(self) -> float:
        return self.now


async def fill(store: Store, numbers: range) -> None:
    """Gives each conversation a label, a value and a count, through the broker's own queries."""
    lifetime = Lifetime(store.clock(), WEEK)
    ends = lifetime.now + 3600

    def write(part: range, db: Transaction) -> None:
        for number in part:
            key = digest(number)
            labels.add(db, key, {"private"}, lifetime)
            values.write(db, values.Slot(key, key), b'{"last":"ls -la"}', lifetime)
            counters.lease(
                db, counters.Hit(key, f"0123456789-{number:x}", ends, ends), lifetime.now
            )

    for start in range(0, len(numbers), 1000):
        await store.submit(partial(write, numbers[start : start + 1000]), atomic=True)


async def expired_rows(store: Store, by: float) -> int:
    """How many rows are left that expire by this time. It stops counting at 1,000 a table."""
    query = "SELECT count(*) FROM (SELECT 1 FROM hookgate_{} WHERE expires <= ? LIMIT 1000) AS few"

    def count(db: Transaction) -> int:
        return sum(db.rows(query.format(table), by)[0][0] for table in _TABLES)

    return await store.submit(count, atomic=False)


async def _latencies(broker: Broker, count: int) -> list[float]:
    times = []
    for _ in range(count):
        began = time.perf_counter()
        decision = await broker.emit("before_tool_call", {"toolName": "t", "parameters": {}})
        times.append(time.perf_counter() - began)
        if not decision.proceed:
            sys.exit(f"an event failed: {decision.reason}")
        await asyncio.sleep(0.01)
    return times


def _summary(times: list[float]) -> str:
    cuts = statistics.quantiles(times, n=100)
    return (
        f"p50 {cuts[49] * 1e3:.1f} ms, p99 {cuts[98] * 1e3:.1f} ms, most {max(times) * 1e3:.0f} ms"
    )


async def run(directory: Path, url: str, conversations: int) -> None:
    command = [sys.executable, str(Path(__file__).with_name("plugin.py")), "counting-guard", "0"]
    config = directory / "hookgate.toml"
    config.write_text(f"[store]\nurl = {url!r}\n[plugins.counting]\ncommand = {command!r}\n")
    clock = Clock()
    async with Broker(config, _clock=clock) as broker:
        await broker.ready()
        store = broker._engine.store
        for first in 0, conversations:
            await fill(store, range(first, first + conversations))
            print(f"Events on a full store: {_summary(await _latencies(broker, 500))}")
            clock.now += 2 * WEEK
            began = time.monotonic()
            times = []
            while await expired_rows(store, clock.now):
                times += await _latencies(broker, 200)
            print(f"While it expires, for {time.monotonic() - began:.0f} s: {_summary(times)}")
            size = sum(file.stat().st_size for file in directory.glob("hookgate.db*"))
            print(f"SQLite's files: {size / 2**20:.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=1_000_000)
    parser.add_argument("--url", default="sqlite:hookgate.db")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hookgate-") as directory:
        asyncio.run(run(Path(directory), options.url, options.conversations))


if __name__ == "__main__":
    main()
