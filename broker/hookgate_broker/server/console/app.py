"""The console as an aiohttp application: its files, and the routes of its JSON interface."""

from functools import partial
from pathlib import Path

from aiohttp import web

from hookgate_broker.history.history import History
from hookgate_broker.lifecycle.control import Control
from hookgate_broker.server.console import safety
from hookgate_broker.server.console.api import Api
from hookgate_broker.server.console.logins import Logins

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def application(control: Control, history: History, logins: Logins) -> web.Application:
    app = web.Application(
        middlewares=[safety.middleware(lambda: control.engine.registry.config)],
        client_max_size=safety.MAX_BODY_BYTES,
    )
    app.on_response_prepare.append(safety.add_headers)
    app.add_routes(Api(control, history, logins).routes())
    # Each file has a route of its own, so no path from a request ever reaches the disk.
    for file in _STATIC.rglob("*"):
        if file.suffix in _TYPES:
            name = file.relative_to(_STATIC).as_posix()
            app.router.add_get("/" if name == "index.html" else f"/{name}", partial(_file, file))
    return app


async def _file(file: Path, request: web.Request) -> web.FileResponse:
    return web.FileResponse(file, headers={"Content-Type": f"{_TYPES[file.suffix]}; charset=utf-8"})
