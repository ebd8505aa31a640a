"""/metrics, /healthz and /readyz, on the optional `broker.http` address."""

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from hookgate_broker.control import Control
from hookgate_broker.services.http import Request, Response
from hookgate_broker.services.metrics import Metrics

_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class Monitoring:
    def __init__(self, control: Control) -> None:
        self._control = control
        self._registry = CollectorRegistry()
        self._registry.register(Metrics(control))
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
