"""Talks to the broker's HTTP socket, without loading gRPC or http.client."""

from __future__ import annotations

import _socket  # `socket` takes longer to load than the whole exchange does.
import time

from hookgate._protocol import strict_json
from hookgate._protocol.address import Address
from hookgate._protocol.credentials import Credentials

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CONNECT_SECONDS = 2.0  # As in the client, so that a quick restart goes unnoticed.
_RETURN_SECONDS = 10.0  # How long a waiting call gives a broker to come back.


class NoBroker(OSError):
    """Nothing listens at any of the addresses, so the event was not sent."""


class HungUp(OSError):
    """The broker took the request, and closed the connection without a reply."""


class NotFound(ValueError):
    """The broker does not know the path, or the approval in it."""


def emit(
    brokers: list[Address],
    credentials: Credentials,
    hook: str,
    payload: bytes,
    deadline: float,
    connect_seconds: float = _CONNECT_SECONDS,
    opens_approval: bool = False,
) -> dict[str, Any]:
    """Returns the decision, or raises OSError or ValueError. The caller enforces the deadline."""
    headers = ["Prefer: return=minimal"]  # Or a large payload would come back, to be read again.
    if opens_approval:
        headers.append("Hookgate-Wait: 0")
    return _post(brokers, credentials, f"emit/{hook}", headers, payload, deadline, connect_seconds)


def wants(brokers: list[Address], credentials: Credentials, hook: str, deadline: float) -> bool:
    """Whether a plugin would see an event on a hook that is newer than the first release."""
    try:
        reply = _post(brokers, credentials, f"wants/{hook}", [], b"", deadline, _CONNECT_SECONDS)
    except NotFound:  # The broker is as old as that release.
        return False
    return bool(reply["wanted"])


def wait(
    brokers: list[Address],
    credentials: Credentials,
    approval_id: str,
    seconds: float,
    deadline: float,
) -> dict[str, Any]:
    """The decision once the approval is answered, or as it stands after `seconds`."""
    headers = [f"Hookgate-Wait: {seconds:.3f}"]
    path = f"wait/{approval_id}"
    return _post(brokers, credentials, path, headers, b"", deadline - seconds, _RETURN_SECONDS)


def report_answer(
    brokers: list[Address], credentials: Credentials, answer: dict[str, Any], deadline: float
) -> None:
    _post(brokers, credentials, "report-answer", [], strict_json.write(answer), deadline, 0)


def _post(
    brokers: list[Address],
    credentials: Credentials,
    path: str,
    headers: list[str],
    payload: bytes,
    deadline: float,
    connect_seconds: float,
) -> dict[str, Any]:
    token = credentials.token()
    connection = _connect(brokers, min(deadline, time.monotonic() + connect_seconds))
    head = [
        f"POST /v1/{path} HTTP/1.0",
        f"Content-Length: {len(payload)}",
        f"Hookgate-Timeout: {max(deadline - time.monotonic(), 0.001):.3f}",
        *headers,
        *([f"Authorization: Bearer {token}"] if token else []),
    ]
    try:
        connection.sendall("\r\n".join([*head, "", ""]).encode() + payload)
        response = b"".join(iter(lambda: connection.recv(1 << 18), b""))
    finally:
        connection.close()
    status, _, body = response.partition(b"\r\n\r\n")
    if not body.endswith(b"}\n"):
        raise HungUp("the hookgate broker is unavailable: it hung up without a decision")
    reply: dict[str, Any] = strict_json.read_spelled(body)
    code = status.split()[1]
    if code != b"200":
        raise (NotFound if code == b"404" else ValueError)(reply["error"])
    return reply


def is_listening(brokers: list[Address]) -> bool:
    try:
        _connect(brokers, time.monotonic()).close()
    except NoBroker:
        return False
    return True


def _connect(brokers: list[Address], until: float) -> _socket.socket:
    while True:
        for address in brokers:
            connection = _socket.socket(_socket.AF_UNIX)
            try:
                connection.connect(address.http_path)
            except OSError as error:
                connection.close()
                trouble = f"{address}: {error.strerror}"
            else:
                return connection
        if time.monotonic() >= until:
            raise NoBroker(f"the hookgate broker is unavailable: {trouble}")
        time.sleep(0.05)
