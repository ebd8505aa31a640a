"""/metrics, /healthz and /readyz, on the optional `broker.http` address."""

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from hookgate_broker.lifecycle.control import Control
from hookgate_broker.telemetry.metrics import Metrics

_PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"


def application(control: Control) -> web.Application:
    registry = CollectorRegistry()
    registry.register(Metrics(control))
    ProcessCollector(registry=registry)

    async def metrics(request: web.Request) -> web.Response:
        headers = {"Content-Type": _PROMETHEUS_TEXT}
        return web.Response(body=generate_latest(registry), headers=headers)

    async def healthy(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        if control.ready:
            return web.Response(text="ready\n")
        return web.Response(status=503, text="not ready\n")

    async def not_found(request: web.Request) -> web.Response:
        return web.Response(status=404, text="try /metrics, /healthz or /readyz\n")

    # Any method is answered, since HAProxy's health checks use OPTIONS unless told otherwise.
    app = web.Application()
    app.router.add_route("*", "/metrics", metrics)
    app.router.add_route("*", "/healthz", healthy)
    app.router.add_route("*", "/readyz", ready)
    app.router.add_route("*", "/{path:.*}", not_found)
    return app
