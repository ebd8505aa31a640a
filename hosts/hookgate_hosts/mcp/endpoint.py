"""A remote server's address and credential, and the connections that all sessions share.

The credential goes to that address's origin and nowhere else. No message here quotes the address,
which may hold a key.
"""

import dataclasses
import urllib.request
from collections.abc import Callable, Mapping

import aiohttp
from yarl import URL

from hookgate._protocol import fast_json
from hookgate._protocol.address import Address
from hookgate_hosts.mcp.link import Failed

_ACCEPT = {"Accept": "application/json, text/event-stream", "Accept-Encoding": "identity"}
_CONNECT_SECONDS = 30.0
_IDLE_SECONDS = 4.0  # Common servers close a connection after 5, and a POST cannot be tried again.
_REDIRECTS = 3
_SHORTEST_SECRET = 8  # A shorter token would be found in ordinary text.


@dataclasses.dataclass(frozen=True)
class Credential:
    """`token` gives the proxy's own, and may raise OSError or ValueError."""

    header: str = "Authorization"
    token: Callable[[], str] | None = None
    from_client: bool = False


class Endpoint:
    """Sends requests to one server. Raises ValueError for an address that cannot be used."""

    def __init__(
        self, url: str, credential: Credential, extra_headers: Mapping[str, str], max_bytes: int
    ) -> None:
        self.credential = credential
        self.max_bytes = max_bytes
        self._url = _parse(url)
        is_local = Address(f"{self._url.host_subcomponent}:{self._url.port}").local
        has_token = credential.token or credential.from_client
        if has_token and self._url.scheme == "http" and not is_local:
            raise ValueError("a token is sent only over https, or to this machine")
        self._headers = _ACCEPT | dict(extra_headers)
        self._own_tokens: set[str] = set()  # An earlier one may still be valid.
        self._proxy = None
        if not is_local and not urllib.request.proxy_bypass(str(self._url.host)):
            self._proxy = urllib.request.getproxies().get(self._url.scheme)
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),  # One client must not get another's cookies.
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECONDS),
        )

    async def request(
        self, method: str, headers: Mapping[str, str], body: bytes | None, client_token: str | None
    ) -> aiohttp.ClientResponse:
        """Follows a redirect only within the origin, as from /mcp to /mcp/. Raises Failed."""
        all_headers = {**self._headers, **headers, **self._credential_header(client_token)}
        if body is not None:
            all_headers["Content-Type"] = "application/json"
        url = self._url
        for _ in range(_REDIRECTS):
            response = await self._http.request(
                method,
                url,
                data=body,
                headers=all_headers,
                allow_redirects=False,
                proxy=self._proxy,
            )
            if response.status not in (307, 308):
                return response
            response.release()
            url = url.join(URL(response.headers.get("Location", "")))
            if url.origin() != self._url.origin():
                raise Failed("the server redirects to another origin, which is not followed")
        raise Failed("the server redirects too often")

    def without_tokens(self, data: bytes, client_token: str | None) -> bytes:
        """A server may quote its credential, in an error or from a tool that shows headers."""
        for token in (*self._own_tokens, client_token or ""):
            if len(token) >= _SHORTEST_SECRET:
                in_json = fast_json.encode(token)[1:-1]
                for spelling in {in_json, in_json.replace(b"/", b"\\/")}:
                    data = data.replace(spelling, b"[credential]")
        return data

    async def close(self) -> None:
        await self._http.close()

    def _credential_header(self, client_token: str | None) -> dict[str, str]:
        token = client_token
        if self.credential.token:
            try:
                token = self.credential.token()
            except (OSError, ValueError):
                raise Failed("the proxy cannot read its token for the server") from None
            self._own_tokens.add(token)
        if not token:
            return {}
        name = self.credential.header
        return {name: f"Bearer {token}" if name.lower() == "authorization" else token}


def _parse(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("--url takes an address such as https://example.com/mcp")
    if url.user or url.password:
        raise ValueError("--url may not hold a password: use --token-file or --token-env")
    return url
