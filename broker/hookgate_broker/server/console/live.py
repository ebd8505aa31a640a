"""Tells an open page what has changed, so that it can ask again. The stream carries no data."""

import asyncio
import contextlib
from collections.abc import Callable

from aiohttp import web

from hookgate._protocol import fast_json
from hookgate_broker.approvals.inbox import Inbox
from hookgate_broker.errors import Refusal
from hookgate_broker.history.history import History
from hookgate_broker.timed_wait import wait_at_most

_HEARTBEAT_SECONDS = 2.0
_PAUSE_SECONDS = 0.1  # Between frames, so that a flood of changes is not a flood of requests.


async def stream(
    request: web.Request, history: History, inbox: Inbox, check_login: Callable[[], object]
) -> web.StreamResponse:
    """Writes a line for each change, until the browser leaves or `check_login` refuses."""
    changed = {"activity", "inbox"}
    has_changed = asyncio.Event()

    def note(topic: str) -> None:
        changed.add(topic)
        has_changed.set()

    response = web.StreamResponse(headers={"X-Accel-Buffering": "no"})
    response.content_type = "application/x-ndjson"
    await response.prepare(request)
    with (
        inbox.feed.following(lambda _: note("inbox")),
        history.following(lambda: note("activity")),
        contextlib.suppress(Refusal, ConnectionError),
    ):
        while True:
            check_login()
            frame = fast_json.encode({"changed": sorted(changed)})
            changed.clear()
            has_changed.clear()
            await response.write(frame + b"\n")
            await asyncio.sleep(_PAUSE_SECONDS)
            await wait_at_most(has_changed, _HEARTBEAT_SECONDS)
    return response
