"""The bounds that only the broker checks. The SDK's `wire` has the others."""

MAX_KEYS = 1000  # Of one plugin in one scope.
MAX_REQUESTS = 256  # Of one call.
MAX_WINDOW_DAYS = 366


class OverLimit(Exception):
    """A plugin asked for something that is out of bounds. The message may reach the host."""
