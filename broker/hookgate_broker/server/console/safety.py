"""What holds for every request to the console, whatever its path.

A web page that the user has open can send requests to localhost, and can make its own name lead
there. So a request must name the console's own host, and must not come from another origin.
"""

from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web

from hookgate._protocol.address import Address
from hookgate_broker.config.model import Config
from hookgate_broker.errors import Refusal
from hookgate_broker.server.http.listener import reply

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

MAX_BODY_BYTES = 64 << 10

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With "no-referrer", a browser may send "Origin: null".
    "X-Content-Type-Options": "nosniff",
    "Server": "hookgate",
}
# By a Refusal's status: the HTTP status, and the `code` in the body.
_REFUSALS = {
    "INVALID_ARGUMENT": (400, "invalid"),
    "UNAUTHENTICATED": (401, "unauthenticated"),
    "PERMISSION_DENIED": (403, "forbidden"),
    "NOT_FOUND": (404, "not_found"),
    "FAILED_PRECONDITION": (409, "stale"),
    "RESOURCE_EXHAUSTED": (429, "too_many"),
}
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def _error(status: int, code: str, message: str, field: str = "") -> web.Response:
    return reply({"error": message, "code": code, "field": field}, status)


def origins(config: Config) -> set[str]:
    """The addresses at which a browser may have the console open, as it spells them."""
    assert config.console and config.console_url
    address = Address(config.console.listen)
    urls = {config.console_url}
    if address.local:
        scheme = "https" if config.tls else "http"
        urls |= {f"{scheme}://{address}", f"{scheme}://localhost:{address.port}"}
    return {url.lower().removesuffix(_DEFAULT_PORTS[urlsplit(url).scheme]) for url in urls}


def middleware(config: Callable[[], Config]) -> Any:
    """Checks where a request comes from, and turns each refusal into an error for the page."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "").lower()
        own = {origin for origin in origins(config()) if urlsplit(origin).netloc == host}
        if not own:
            advice = "use the address that `hookgate console` shows, or set console.url"
            return _error(421, "wrong_host", f"the console is not served under this name: {advice}")
        try:
            _check_origin(request, own)
            return await handler(request)
        except Refusal as refusal:
            status, code = _REFUSALS.get(refusal.status, (503, "unavailable"))
            return _error(status, code, str(refusal), getattr(refusal, "field", ""))
        except web.HTTPRequestEntityTooLarge:
            return _error(413, "too_large", f"a request may have at most {MAX_BODY_BYTES:,} bytes")
        except web.HTTPNotFound:
            return _error(404, "not_found", "the console has no such page")
        except web.HTTPMethodNotAllowed as wrong:
            return _error(405, "invalid", f"use {' or '.join(sorted(wrong.allowed_methods))}")

    return check


def _check_origin(request: web.Request, own: set[str]) -> None:
    origin = request.headers.get("Origin")
    is_foreign = origin is not None and origin not in own
    # Another port on localhost counts as "same-site", so that is foreign too.
    is_foreign |= request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    # A link in a notification leads here from another site, to a page that holds no data.
    is_link = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    if is_foreign and not is_link:
        raise Refusal("PERMISSION_DENIED", "the console takes no requests from other sites")


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
