"""The Prometheus metrics. Every label's values come from the config or from a fixed list.

Each series that can occur is there from the start, at 0: `increase` would otherwise miss a
counter's first step, which is the one that an alert is for.
"""

import itertools
import typing
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from hookgate._protocol.decision import Failure, Result
from hookgate_broker.chain.hooks import Hook
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.plugins.stats import BUCKETS, Histogram
from hookgate_broker.telemetry import status

_FAILURES = [kind for kind in typing.get_args(Failure) if kind != "broker_unavailable"]
_RESULTS = [result for result in typing.get_args(Result) if not result.startswith("not_")]
_STATES = "up", "absent", "unresponsive", "crash_loop", "disabled"
_BOUNDS = [*(f"{bound / 1e6:g}" for bound in BUCKETS), "+Inf"]

Row = tuple[typing.Any, ...]  # The labels' values, and then the sample's.


class Metrics(Collector):
    """Reads the broker's counters at each scrape, so that events pay nothing for Prometheus."""

    def __init__(self, control: Control) -> None:
        self._control = control
        self._version = version("hookgate")

    def collect(self) -> Iterator[Metric]:
        yield from self._broker()
        yield from self._store()
        yield from self._approvals()
        yield from self._plugins()

    def _broker(self) -> Iterator[Metric]:
        control = self._control
        engine = control.engine
        dispatcher = engine.dispatcher
        yield _gauge("build_info{version}", "Always 1.", [(self._version, 1)])
        yield _gauge("ready", "Whether the broker is ready, as /readyz says.", [(control.ready,)])
        yield _gauge(
            "decision_log_failing",
            "Whether the last write to the decision log failed, so that events are blocked.",
            [(bool(engine.journal.error),)],
        )
        yield _gauge("events_in_flight", "Events not yet decided.", [(len(dispatcher.flights),)])
        yield _gauge("events_in_flight_bytes", "The size of their payloads.", [(dispatcher.size,)])
        possible = (
            key
            for hook in engine.registry.config.hooks.values()
            for key in _possible_decisions(hook)
        )
        counts = dict.fromkeys(possible, 0) | dispatcher.decisions
        yield _counter(
            "decisions{hook,outcome,failure}",
            "Decisions. The failure is empty unless one forced the outcome.",
            [(hook, outcome, failure or "", n) for (hook, outcome, failure), n in counts.items()],
        )
        yield _histogram("event_seconds", "From arrival to decision.", [(dispatcher.latency,)])

    def _store(self) -> Iterator[Metric]:
        store = self._control.engine.store
        yield _gauge(
            "store_failing",
            "Whether the store's last transaction failed, so that handlers that use it fail.",
            [(bool(store.error),)],
        )
        yield _counter(
            "store_operations", "Transactions asked of the store.", [(store.operations,)]
        )
        yield _counter("store_failures", "Those of them that failed.", [(store.failures,)])

    def _approvals(self) -> Iterator[Metric]:
        engine = self._control.engine
        inbox = engine.approvals
        yield _gauge("approvals_open", "Open approvals in the store.", [(inbox.open_count,)])
        yield _gauge("approvals_waiting", "Hosts' calls that wait here.", [(engine.waiting.count,)])
        yield _counter(
            "approval_actions{action}",
            "What this broker has done to approvals and grants.",
            list(inbox.actions.items()),
        )

    def _plugins(self) -> Iterator[Metric]:
        supervisor = self._control.supervisor
        pools = self._control.engine.registry.pools.values()
        yield _gauge(
            "plugin_state{plugin,state}",
            "1 for the state that the plugin is in.",
            [
                (p.id, state, status.state(p, supervisor) == state)
                for p in pools
                for state in _STATES
            ],
        )
        yield _gauge(
            "plugin_shadow{plugin}",
            "Whether the plugin is in shadow mode, so that its results do not count.",
            [(p.id, p.entry.mode == "shadow") for p in pools],
        )
        yield _gauge(
            "plugin_replicas{plugin}",
            "Processes that are connected.",
            [(p.id, len(p.serving)) for p in pools],
        )
        yield _counter(
            "plugin_restarts{plugin}",
            "Processes that the broker has had to start again.",
            [(p.id, supervisor.history(p.id).restarts) for p in pools],
        )
        yield _counter(
            "plugin_calls{plugin,result}",
            "Calls to on and guard handlers.",
            [(p.id, result, p.stats.results[result]) for p in pools for result in _RESULTS],
        )
        yield _counter(
            "plugin_failures{plugin,kind}",
            "Calls that gave no verdict, whether they blocked or were skipped.",
            [(p.id, kind, p.stats.failures[kind]) for p in pools for kind in _FAILURES],
        )
        yield _histogram(
            "plugin_call_seconds{plugin}",
            "How long the broker waited for a call.",
            [(p.id, p.stats.latency) for p in pools],
        )
        yield _counter(
            "observer_drops{plugin}",
            "Decisions that the plugin's observers missed.",
            [(p.id, p.stats.observer_drops) for p in pools],
        )
        queues = [(p.id, "deciding", p.deciding) for p in pools]
        queues += [(p.id, "observing", p.observing) for p in pools]
        for name, field, text in [
            ("calls", "count", "Calls that have not been answered."),
            ("calls_limit", "max_count", "The most calls that the queue takes."),
            ("bytes", "size", "The size of the unanswered calls' payloads."),
            ("bytes_limit", "max_size", "The most bytes that the queue takes."),
        ]:
            rows = [(plugin, kind, getattr(queue, field)) for plugin, kind, queue in queues]
            yield _gauge(f"queue_{name}{{plugin,queue}}", text, rows)


def _possible_decisions(hook: Hook) -> Iterator[tuple[str, str | None, str | None]]:
    """Each hook, outcome and failure that a decision on this hook can have."""
    yield from ((hook.name, outcome, None) for outcome in ("pass", *sorted(hook.verdicts)))
    after_failure = "pass" if hook.fails_open else "block"
    yield from ((hook.name, after_failure, failure) for failure in _FAILURES)


def _split(signature: str) -> tuple[str, list[str]]:
    """Turns "name{a,b}" into the full name of a metric, and the names of its labels."""
    name, _, labels = signature.removesuffix("}").partition("{")
    return f"hookgate_{name}", labels.split(",") if labels else []


def _scalars(
    kind: type[GaugeMetricFamily | CounterMetricFamily],
    signature: str,
    text: str,
    rows: Iterable[Row],
) -> Metric:
    name, labels = _split(signature)
    family = kind(name, text, labels=labels)
    for *values, sample in rows:
        family.add_metric(values, sample)
    return family


_gauge = partial(_scalars, GaugeMetricFamily)
_counter = partial(_scalars, CounterMetricFamily)


def _histogram(signature: str, text: str, rows: Iterable[Row]) -> Metric:
    name, labels = _split(signature)
    family = HistogramMetricFamily(name, text, labels=labels)
    histogram: Histogram
    for *values, histogram in rows:
        buckets = list(zip(_BOUNDS, itertools.accumulate(histogram.counts), strict=True))
        family.add_metric(values, buckets, histogram.total / 1e6)
    return family
