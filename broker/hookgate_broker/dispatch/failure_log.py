"""Tells the operator why a handler failed."""

import logging

from hookgate_broker.chain.handlers import Handler
from hookgate_broker.chain.replies import Failed
from hookgate_broker.dispatch.flight import Flight
from hookgate_broker.log_throttle import Throttle


class FailureLog:
    """Writes failures to the broker's log.

    Each handler has its own allowance of lines. So one that keeps failing can neither flood the log
    nor hide another handler's error.
    """

    def __init__(self) -> None:
        self._throttle = Throttle(logging.getLogger("hookgate"))

    def add(self, flight: Flight, handler: Handler, failed: Failed) -> None:
        name = "required" if handler.is_placeholder else handler.name
        place = f"{name} on {flight.hook}, event {flight.event.id}"
        message = f"plugin {handler.plugin!r} {failed.why} ({place})"
        if failed.detail:
            message += f": {failed.detail}"
        source = (handler.plugin, flight.hook, name, failed.failure)
        self._throttle.log(source, logging.WARNING, message)
