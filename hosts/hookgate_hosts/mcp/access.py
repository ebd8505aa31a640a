"""Who may use the listener: a client with a token, under a known host name, and no web page."""

import hashlib
import hmac
from collections.abc import Iterable

from aiohttp import web

from hookgate._protocol.address import Address
from hookgate._protocol.credentials import read_tokens

_MIN_TOKEN = 16
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Refused(Exception):
    """An HTTP request is not served."""

    def __init__(self, status: int, problem: str) -> None:
        super().__init__(problem)
        self.status = status


class Access:
    """Each line of `token_file` is one client's token. Raises OSError or ValueError."""

    def __init__(
        self, address: Address, token_file: str, hosts: Iterable[str], origins: Iterable[str]
    ) -> None:
        self._token_file = token_file
        self._hosts = {host.lower().strip("[]") for host in (address.host, *_LOOPBACK, *hosts)}
        self._hosts -= {"0.0.0.0", "::"}
        self._origins = {origin.lower().removesuffix("/") for origin in origins}
        self._clients()

    def identify(self, request: web.Request) -> str:
        """The digest of the client's token. Raises Refused."""
        if _host_name(request) not in self._hosts:
            raise Refused(421, "the proxy is not known by this host name; see --allow-host")
        for origin in request.headers.getall("Origin", ()):
            if origin.lower() not in self._origins:
                raise Refused(403, "this Origin is not allowed; see --allow-origin")
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        shown = _digest(token.strip() if scheme.lower() == "bearer" else "")
        try:
            clients = self._clients()
        except (OSError, ValueError):
            raise Refused(503, "the proxy cannot use its file of tokens") from None
        if not any(hmac.compare_digest(shown, client) for client in clients):
            raise Refused(401, "the proxy needs a bearer token that it knows")
        return shown

    def _clients(self) -> list[str]:
        """The file is read each time, so that a token can be added or withdrawn at once."""
        tokens = read_tokens(self._token_file)
        if min(map(len, tokens)) < _MIN_TOKEN:
            raise ValueError(f"{self._token_file}: a token needs at least {_MIN_TOKEN} characters")
        return [_digest(token) for token in tokens]


def _host_name(request: web.Request) -> str | None:
    try:
        return request.url.host if "Host" in request.headers else None
    except ValueError:
        return None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
