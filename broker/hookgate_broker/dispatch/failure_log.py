"""Tells the operator why a handler failed."""

import logging

from hookgate_broker.chain.handlers import Handler
from hookgate_broker.chain.replies import Failed
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.log_throttle import Throttle


class FailureLog:
    """Writes failures to the broker's log. A plugin that keeps failing cannot flood it."""

    def __init__(self) -> None:
        self._throttle = Throttle(logging.getLogger("hookgate"))

    def add(self, flight: Flight, handler: Handler, failed: Failed) -> None:
        name = "required" if handler.is_placeholder else handler.name
        place = f"{name} on {flight.hook}, event {flight.event.id}"
        message = f"plugin {handler.plugin!r} {failed.why} ({place})"
        if failed.detail:
            message += f": {failed.detail}"
        self._throttle.log((handler.plugin, failed.failure), logging.WARNING, message)
