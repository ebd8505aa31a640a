"""/metrics, /healthz and /readyz, on the optional `broker.http` address."""

import itertools
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from hookgate_broker import status
from hookgate_broker.control import Control
from hookgate_broker.services.http import Request, Response
from hookgate_broker.stats import BUCKETS, Histogram

_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class Monitoring(Collector):
    """Reads the broker's counters at each scrape, so that events pay nothing for Prometheus."""

    def __init__(self, control: Control) -> None:
        self._control = control
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    async def route(self, request: Request) -> Response:
        if request.path == "/metrics":
            return Response(200, generate_latest(self._registry), _TEXT)
        if request.path == "/healthz":
            return Response(200, b"ok\n", _TEXT)
        if request.path == "/readyz":
            ready = self._control.ready
            return Response(200 if ready else 503, b"ready\n" if ready else b"not ready\n", _TEXT)
        return Response(404, b"try /metrics, /healthz or /readyz\n", _TEXT)

    def collect(self) -> Iterator[Metric]:
        control = self._control
        dispatcher = control.core.dispatcher
        yield GaugeMetricFamily("hookgate_ready", "Whether the broker is ready.", control.ready)
        decisions = CounterMetricFamily(
            "hookgate_decisions", "Decisions.", labels=["hook", "outcome", "failure"]
        )
        for (hook, outcome, failure), count in dispatcher.decisions.items():
            decisions.add_metric([hook, outcome or "", failure or ""], count)
        yield decisions
        up = GaugeMetricFamily("hookgate_plugin_up", "Whether it answers.", labels=["plugin"])
        calls = HistogramMetricFamily("hookgate_call_seconds", "Time per call.", labels=["plugin"])
        for name, pool in control.core.registry.pools.items():
            up.add_metric([name], status.state(pool, control.supervisor) == "up")
            _add_histogram(calls, [name], pool.stats.latency)
        yield from (up, calls)


def _add_histogram(family: HistogramMetricFamily, labels: list[str], histogram: Histogram) -> None:
    bounds = [*(f"{bound / 1e6:g}" for bound in BUCKETS), "+Inf"]
    buckets = list(zip(bounds, itertools.accumulate(histogram.counts), strict=True))
    family.add_metric(labels, buckets, histogram.total / 1e6)
