"""Lets a million conversations expire while events flow, and prints what that costs them.

    python -m benchmarks.expiry [--conversations N] [--url postgresql://...]

It fills the store, moves its clock two weeks on, and waits until the broker's own sweep has emptied
it. Then it fills it again, to see whether the file grows.

A database that `--url` names must be one that is made for this.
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
from hookgate_broker.config.load import from_tables
from hookgate_broker.config.model import Config
from hookgate_broker.state import counters, labels, values
from hookgate_broker.state.expiry import Lifetime
from hookgate_broker.state.keys import digest
from hookgate_broker.store.database import Transaction
from hookgate_broker.store.location import locate
from hookgate_broker.store.store import Store

WEEK = 7 * 86_400
_FILLED_AT_ONCE = 250_000
_TABLES = "labels", "values", "counters", "hits"


class Clock:
    """A clock that moves only when it is told to."""

    now = 1.8e9

    def __call__(self) -> float:
        return self.now


async def fill(store: Store, numbers: range) -> None:
    """Gives each conversation a label, a value and a count, through the broker's own queries.

    Each has a time of its own, so that they expire in an order that is scattered over the file.
    """
    now = store.clock()

    def write(part: range, db: Transaction) -> None:
        for number in part:
            key = digest(number)
            lifetime = Lifetime(now + number / 1000, WEEK)
            labels.add(db, key, {"private"}, lifetime)
            values.write(db, values.Slot(key, key), b'{"last":"ls -la"}', lifetime)
            ends = lifetime.now + 3600
            counters.lease(db, counters.Hit(key, f"0123456789-{number:x}", ends, ends), now)

    if store.url.startswith("sqlite:"):  # Only to fill it sooner.
        await store.submit(lambda db: db.change("PRAGMA cache_size = -600000"), atomic=False)
    for start in range(0, len(numbers), _FILLED_AT_ONCE):
        await store.submit(partial(write, numbers[start : start + _FILLED_AT_ONCE]), atomic=True)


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


async def _expire(config: Config, clock: Clock) -> None:
    async with Broker(config, _clock=clock) as broker:
        await broker.ready()
        print(f"Events on the full store: {_summary(await _latencies(broker, 500))}", flush=True)
        clock.now += 2 * WEEK
        began = time.monotonic()
        times = []
        while await expired_rows(broker._engine.store, clock.now):
            times += await _latencies(broker, 200)
        print(f"While it expires, for {time.monotonic() - began:.0f} s: {_summary(times)}")


async def _fill_and_measure(config: Config, clock: Clock, numbers: range) -> None:
    store = Store(locate(config), timeout=3600, clock=clock)
    await fill(store, numbers)
    await store.aclose()
    for file in config.directory.glob("hookgate.db"):
        print(f"After {numbers.stop:,} conversations: {file.stat().st_size >> 20} MiB", flush=True)


async def run(directory: Path, url: str, conversations: int) -> None:
    command = [sys.executable, str(Path(__file__).with_name("plugin.py")), "counting-guard", "0"]
    tables = {"store": {"url": url}, "plugins": {"counting": {"command": command}}}
    config = from_tables(tables, directory / "hookgate.toml")
    clock = Clock()
    await _fill_and_measure(config, clock, range(conversations))
    await _expire(config, clock)
    await _fill_and_measure(config, clock, range(conversations, 2 * conversations))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=1_000_000)
    parser.add_argument("--url", default="sqlite:hookgate.db")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="hookgate-") as directory:
        asyncio.run(run(Path(directory), options.url, options.conversations))


if __name__ == "__main__":
    main()
