"""Turns the arguments of an `emit` into what goes on the wire."""

import math
from collections.abc import Mapping
from typing import Any

from hookgate._protocol import fast_json
from hookgate._protocol.errors import InvalidEvent

Payload = Mapping[str, Any] | bytes

_MAX_FIELD = 256


def prepare(
    hook: str, payload: Payload, timeout: float | None, traceparent: str | None
) -> tuple[bytes, str]:
    """Checks the arguments of an `emit`. Returns the payload and the traceparent for the wire."""
    if not isinstance(hook, str) or len(hook) > _MAX_FIELD or not hook.isascii():
        raise InvalidEvent(f"{hook!r:.80} is not the name of a hook")
    if timeout is not None and not 0 < timeout < math.inf:
        raise ValueError("timeout must be a positive number of seconds")
    try:
        data = payload if isinstance(payload, bytes) else fast_json.encode_strict(payload)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidEvent(f"the payload cannot be written as JSON: {error}") from None
    return data, for_wire(traceparent) if traceparent else ""


def check_size(payload: bytes, limit: int) -> None:
    if len(payload) > limit:
        raise InvalidEvent(
            f"the payload is {len(payload):,} bytes, over the limit of {limit:,} "
            "(limits.payload_bytes)"
        )


def for_wire(traceparent: str | None) -> str:
    """W3C Trace Context asks that a malformed one be ignored."""
    if not traceparent or len(traceparent) > _MAX_FIELD or not traceparent.isascii():
        return ""
    return traceparent


def check_wait(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < math.inf:
        raise ValueError("wait must be a number of seconds, 0 or more")
