"""A session's requests to its server, on any transport.

A response is passed on only if it answers a request that the server was sent, and only once. A
request that can get no response ends with an error, so that nothing waits for ever.
"""

import asyncio
import dataclasses
import secrets
from collections.abc import Callable
from typing import Any, Protocol

from hookgate._protocol import strict_json
from hookgate_hosts.mcp import messages
from hookgate_hosts.mcp.ids import Ids
from hookgate_hosts.mcp.messages import Json, Send, field, is_id

_OPEN_ENDED = ("subscriptions/listen", "tasks/result")  # Silence is normal for these.


class Server(Protocol):
    """A transport to a server. It hands what it reads to a Link."""

    mirrors_arguments: bool  # Whether a call needs its tool's `schema`, for HTTP's headers.

    def send(self, message: Json, raw: bytes | None = None, *, schema: Any = None) -> None: ...


class Failed(Exception):
    """The server gave no response that can be used. The message is ours, and safe to show."""


@dataclasses.dataclass(eq=False)
class Sent:
    """A request that is at the server.

    `reply` takes the server's notifications and requests that belong to it.
    """

    message: Json
    on_response: Send
    on_failure: Callable[[str], None]
    reply: Send | None = None
    id: object = None  # The one that the server was given.
    timer: asyncio.TimerHandle | None = None


class Link:
    """Pairs the server's responses with their requests.

    `on_message` gets every other message, with the `reply` of the request that it belongs to.
    A request fails once the server has said nothing about it for `timeout` seconds.
    """

    def __init__(
        self,
        server: Server,
        on_message: Callable[[Json, bytes | None, Send | None], None],
        log: Callable[[str], None],
        timeout: float | None,
    ) -> None:
        self.server = server
        self.log = log
        self._on_message = on_message
        self._timeout = timeout
        self._ids = Ids()
        self._sent: dict[object, Sent] = {}
        self._by_progress_token: dict[object, Sent] = {}
        self._gone: str | None = None  # Why no response can come any more.

    def request(
        self, sent: Sent, raw: bytes | None = None, *, checked: bool, schema: Any = None
    ) -> None:
        """`checked` says that plugins must see the response."""
        if self._gone:
            sent.on_failure(self._gone)
            return
        message = sent.message
        sent.id = self._ids.for_server(message["id"], gives_result=checked)
        if sent.id == message["id"]:
            self.server.send(message, raw, schema=schema)
        else:
            self.server.send(message | {"id": sent.id}, schema=schema)
        self._sent[sent.id] = sent
        token = messages.progress_token(message)
        if is_id(token):
            self._by_progress_token[token] = sent
        self._restart_timer(sent)

    async def ask(self, method: str, params: Json) -> Json:
        """The response to a request of the proxy's own. Raises Failed."""
        response: asyncio.Future[Json] = asyncio.Future()

        def on_response(message: Json, raw: bytes | None = None) -> None:
            response.set_result(message)

        id = f"hookgate.{secrets.token_hex(8)}"
        message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        sent = Sent(message, on_response, lambda problem: response.set_exception(Failed(problem)))
        self.request(sent, checked=True)
        try:
            return await asyncio.shield(response)
        finally:
            self.cancel(sent)

    def cancel(self, sent: Sent, reason: object = None) -> None:
        """Tells the server to stop, unless it has already responded."""
        if self._take(sent.id):
            why = {} if reason is None else {"reason": reason}
            self.server.send(messages.notification("cancelled", requestId=sent.id, **why))

    def is_waiting_for(self, id: object) -> bool:
        return id in self._sent

    def is_due(self, id: object) -> bool:
        """Whether a response is to be expected soon."""
        return id in self._sent and self._sent[id].message["method"] not in _OPEN_ENDED

    def fail(self, id: object, problem: str) -> None:
        sent = self._take(id)
        if sent:
            sent.on_failure(problem)

    def close(self, problem: str) -> None:
        """Fails every request, now and from now on."""
        self._gone = problem
        for id in list(self._sent):
            self.fail(id, problem)

    def receive(self, data: bytes, about: object = None) -> None:
        """Takes a line or an event. `about` is the request on whose stream it came, if any."""
        text = data.decode(errors="replace").encode()
        try:
            parsed = strict_json.read_spelled(text)
        except strict_json.Unreadable as error:
            self.log(f"dropped a message from the server ({error}): {data[:200]!r}")
            problem = "the server's response is not valid JSON; the proxy's log says why"
            self.fail(messages.answered_id(text), problem)
            return
        for message in parsed if isinstance(parsed, list) else [parsed]:
            raw = text if message is parsed else None
            if not messages.is_message(message):
                self.log(f"dropped a message from the server that is not JSON-RPC: {data[:200]!r}")
            elif messages.is_response(message):
                self._receive_response(message, raw, about)
            else:
                self._receive_other(message, raw, about)

    def _receive_response(self, response: Json, raw: bytes | None, about: object) -> None:
        id = response.get("id")
        if about is not None and "error" in response and not self._is_sent(id):
            id = about  # Over HTTP, a server can refuse a request before it has read its id.
        sent = self._take(id)
        if sent is None:
            self.log(f"dropped the server's response to {id!r:.80}, which nobody waits for")
            return
        # A client must not find another member to read than the one that is checked.
        member = "error" if response.get("result") is None and "error" in response else "result"
        plain = {"jsonrpc": "2.0", "id": sent.message["id"], member: response[member]}
        is_plain = response.keys() <= plain.keys() and response.get("id") == plain["id"]
        sent.on_response(plain, raw if is_plain else None)

    def _receive_other(self, message: Json, raw: bytes | None, about: object) -> None:
        token = field(message, "params", "progressToken")
        subscription = field(message, "params", "_meta", messages.META + "subscriptionId")
        if about is not None:
            sent = self._sent.get(about)
        elif is_id(token):
            sent = self._by_progress_token.get(token)
        else:
            sent = self._sent.get(subscription) if is_id(subscription) else None
        if sent:
            self._restart_timer(sent)
        self._on_message(message, raw, sent.reply if sent else None)

    def _is_sent(self, id: object) -> bool:
        return is_id(id) and id in self._sent

    def _take(self, id: object) -> Sent | None:
        if not self._is_sent(id):
            return None
        sent = self._sent.pop(id)
        if sent.timer:
            sent.timer.cancel()
        token = messages.progress_token(sent.message)
        if is_id(token):
            self._by_progress_token.pop(token, None)
        return sent

    def _restart_timer(self, sent: Sent) -> None:
        if self._timeout is None or sent.message["method"] in _OPEN_ENDED:
            return
        if sent.timer:
            sent.timer.cancel()
        sent.timer = asyncio.get_running_loop().call_later(self._timeout, self._time_out, sent)

    def _time_out(self, sent: Sent) -> None:
        problem = f"the server did not answer within {self._timeout:g} s"
        self.cancel(sent, problem)
        sent.on_failure(problem)
