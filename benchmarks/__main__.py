"""Measures hookgate beside cpex, and prints Markdown. With no group named, it runs them all."""

import argparse
import statistics
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import approvals, defaults, gateway, hook, overload, overload_chart, pages, rounds
from benchmarks.case import Case
from benchmarks.chart import chart
from benchmarks.deployment import POSTGRES

MIB = 1 << 20
ONE_AT_A_TIME = Case(in_flight=0)


class Target(NamedTuple):
    """`figure` of the case `ours`, over the best of the cases `theirs`, against a bound."""

    figure: str
    ours: str
    theirs: tuple[str, ...]
    bound: float


class Group(NamedTuple):
    cases: dict[str, Case]
    targets: tuple[Target, ...] = ()
    rounds: int = 7


def beside_cpex(case: Case, label: str = "") -> dict[str, Case]:
    return {
        f"hookgate{label}": case,
        f"cpex gRPC{label}": replace(case, via="cpex-grpc"),
        f"cpex socket{label}": replace(case, via="cpex-socket"),
    }


def large(label: str, nested: bool) -> Group:
    target = Target("p50", f"hookgate{label}", (f"cpex gRPC{label}", f"cpex socket{label}"), 0.5)
    return Group(beside_cpex(replace(ONE_AT_A_TIME, size=MIB, nested=nested), label), (target,))


def mcp_over_http(size: int) -> Group:
    """Large requests go four at a time, and small ones sixteen."""
    case = Case(plugins=1, size=size, in_flight=16 if size < 100_000 else 4)
    cases = {
        "hookgate": replace(case, via="mcp-http-hookgate"),
        "FastMCP": replace(case, via="mcp-http-fastmcp"),
        "FastMCP, one shared session": replace(case, via="mcp-http-fastmcp-shared"),
        "no proxy": replace(case, via="mcp-http-direct"),
    }
    peers = "FastMCP", "FastMCP, one shared session"
    return Group(cases, tuple(Target("rate", "hookgate", (peer,), 2) for peer in peers), rounds=5)


def store() -> Group:
    counting = Case(plugins=1, handler="counting-guard")
    cases = {"no-op guard": Case(plugins=1, handler="guard"), "labels and count, SQLite": counting}
    if POSTGRES:
        cases["labels and count, PostgreSQL"] = replace(counting, store=POSTGRES)
    return Group(cases, (Target("p50", "labels and count, SQLite", ("no-op guard",), 2.5),), 15)


GUARDS = replace(ONE_AT_A_TIME, handler="sleeping-guard")
GROUPS = {
    "standard": Group(
        {"hookgate embedded": Case("embedded", paced=True)} | beside_cpex(Case(paced=True)),
        (
            Target("rate", "hookgate", ("cpex gRPC", "cpex socket"), 10),
            Target("p50", "hookgate", ("cpex gRPC",), 0.5),
            Target("p99", "hookgate", ("cpex gRPC",), 0.5),
            Target("paced_p99", "hookgate", ("cpex gRPC",), 2),
            Target("p50", "hookgate embedded", ("cpex socket",), 1),
        ),
        rounds=21,
    ),
    "release": Group(
        {"today": Case(paced=True), "0.1.0": Case("released", paced=True)},
        (
            Target("rate", "today", ("0.1.0",), 1.2),
            Target("p50", "today", ("0.1.0",), 1.05),
            Target("paced_p99", "today", ("0.1.0",), 0.5),
        ),
        rounds=31,
    ),
    "isolation": Group(
        {
            "1 guard of 20 ms": replace(GUARDS, plugins=1),
            "5 guards of 20 ms": replace(GUARDS, plugins=5),
            "standard": Case(),
            "100 handlers that miss": Case(misses=100),
            "a plugin hangs on another hook": replace(ONE_AT_A_TIME, hung=True),
            "decision log": Case(log=True),
        },
        (
            Target("p50", "5 guards of 20 ms", ("1 guard of 20 ms",), 1.3),
            Target("p50", "100 handlers that miss", ("standard",), 1.1),
            Target("p50", "a plugin hangs on another hook", ("standard",), 1.2),
            Target("rate", "decision log", ("standard",), 0.8),
        ),
        rounds=15,
    ),
    "store": store(),
    "history": Group(
        {"standard": Case(), "history on": Case(history=True)},
        (Target("rate", "history on", ("standard",), 0.85),),
        rounds=15,
    ),
    "interfaces": Group(
        {
            "AsyncClient": Case(),
            "Client, from threads": Case("sync_client"),
            "def handlers": Case(handler="def"),
            "TCP with TLS": Case("tls"),
            "Node client": Case("node_client"),
            "unary Emit": Case("unary"),
            "HTTP endpoint": Case("http"),
            "MCP proxy": Case("mcp_proxy"),
            "MCP with no proxy": Case("mcp_direct"),
        }
    ),
    "languages": Group(
        {
            "no plugin": Case(plugins=0),
            "one Python plugin": Case(plugins=1),
            "one Node plugin": Case(plugins=1, handler="node"),
            "one Go plugin": Case(plugins=1, handler="go"),
        },
        (Target("p50", "one Node plugin", ("one Python plugin",), 1),),
    ),
    "emit": Group(
        {
            "import grpc": replace(ONE_AT_A_TIME, via="import_grpc"),
            "hookgate emit": replace(ONE_AT_A_TIME, via="emit_command"),
        },
        (Target("p50", "hookgate emit", ("import grpc",), 2),),
    ),
    **{f"mcp-http-{kb}k": mcp_over_http(kb * 1000) for kb in (1, 100, 1000, 4000)},
    "flat": large(", 1 MiB flat", nested=False),
    "nested": large(", 1 MiB nested", nested=True),
    "beside-large": Group(
        {"small events beside 16 MiB nested ones": Case("beside_large", beside=16 * MIB - 40)}
    ),
    "sizes": Group(
        {
            f"{size:,} bytes, {'nested' if nested else 'flat'}": replace(
                ONE_AT_A_TIME, size=size - 40, nested=nested
            )
            for nested in (False, True)
            for size in (160 if nested else 100, 10_000, MIB, 4 * MIB, 16 * MIB)
        }
    ),
    **{f"chain-{n}": Group(beside_cpex(Case(plugins=n), f", chain of {n}")) for n in (1, 10, 30)},
}


def verdict(target: Target, results: dict[str, rounds.Rounds]) -> str:
    more_is_better = target.figure == "rate"
    ours = results[target.ours][target.figure]
    best = (max if more_is_better else min)(
        target.theirs, key=lambda name: statistics.median(results[name][target.figure])
    )
    theirs = results[best][target.figure]
    ratio = statistics.median(ours) / statistics.median(theirs)
    each = [one / other for one, other in zip(ours, theirs, strict=True)]
    sign = "≥" if more_is_better else "≤"
    met = ratio >= target.bound if more_is_better else ratio <= target.bound
    return (
        f"| {target.ours} ÷ {best} | {target.figure} | {ratio:.2f} | {min(each):.2f} to "
        f"{max(each):.2f} | {sign} {target.bound} | {'yes' if met else 'NO'} |"
    )


def memory() -> None:
    [many] = rounds.run({"": Case("memory", plugins=50, events=2000)}, 1)[""]["memory"]
    series = rounds.run({"": Case("memory", events=200_000)}, 5)[""]["memory"]
    print(f"Broker with 50 plugins: {many:.0f} MiB (target: under 100).")
    print(f"With 3, after each 200,000 events: {', '.join(f'{mib:.1f}' for mib in series)} MiB.")


def compare(name: str, options: argparse.Namespace) -> None:
    cases, targets, count = GROUPS[name]
    results = rounds.run(cases, options.rounds or count)
    print(rounds.table(results))
    if targets:
        print("\n| Ratio | Of | Medians | By round | Target | Met |\n" + "| --- " * 6 + "|")
        print("\n".join(verdict(target, results) for target in targets))
    if name == "standard" and options.chart:
        options.chart.write_text(chart(results), encoding="utf-8")


def overloaded(options: argparse.Namespace) -> None:
    curves = overload.run()
    if options.overload_chart:
        options.overload_chart.write_text(overload_chart.chart(curves), encoding="utf-8")


def python_adapters(options: argparse.Namespace) -> None:
    from benchmarks import adapters  # Its frameworks take seconds to load.

    adapters.run(options.rounds or adapters.ROUNDS)


def quick(options: argparse.Namespace) -> None:
    """A few rounds of the two groups that most changes can move. It takes under two minutes."""
    defaults.run(options.rounds or 2)
    print()
    compare("release", argparse.Namespace(rounds=options.rounds or 5))


# What a whole run measures, in order.
RUNNERS: dict[str, Callable[[argparse.Namespace], None]] = {
    "defaults": lambda options: defaults.run(options.rounds or defaults.ROUNDS),
    "hook": lambda options: hook.run(options.rounds or hook.ROUNDS),
    **{name: partial(compare, name) for name in GROUPS},
    "adapters": python_adapters,
    "approvals": lambda options: approvals.run(),
    "litellm": lambda options: gateway.run(options.rounds),
    "pages": lambda options: pages.run(),
    "memory": lambda options: memory(),
    "overload": overloaded,
}


def main() -> None:
    runners = {"quick": quick, **RUNNERS}
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(runners))
    parser.add_argument("--rounds", type=int, help="instead of each group's own number")
    parser.add_argument("--chart", type=Path, help="where to draw the standard case")
    parser.add_argument("--overload-chart", type=Path, help="where to draw the overload group")
    options = parser.parse_args()
    for name in set(options.groups) - set(runners):
        parser.error(f"there is no group {name!r}")
    for name in options.groups or RUNNERS:
        print(f"\n## {name}\n", flush=True)
        runners[name](options)


if __name__ == "__main__":
    main()
