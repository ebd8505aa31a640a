"""Turns the times that a broker sends into times on this process's clock."""

_DRIFT = 0.001  # More than two machines' clocks drift apart, in seconds per second.


class BrokerClock:
    """An estimate of the offset between our monotonic clock and one broker's.

    Each frame says when it was sent. Our time minus that time is the offset, plus the time that
    the frame took to be read. So the smallest such difference so far is the best estimate. With
    it, a call that waited, for example while this process was stopped, keeps its real deadline.
    """

    def __init__(self, sent_at: float, now: float) -> None:
        self._offset = now - sent_at
        self._updated_at = now

    def update(self, sent_at: float, now: float) -> None:
        """Takes in one more frame. An old estimate grows slowly, since the clocks may drift."""
        drift = (now - self._updated_at) * _DRIFT
        self._offset = min(self._offset + drift, now - sent_at)
        self._updated_at = now

    def to_local(self, broker_time: float) -> float:
        return broker_time + self._offset
