"""Keeps a busy host from sending more frames than a chain can take.

A frame costs every process of the chain as much as dozens of events do. A steady flow of events,
each sent at once, would use all their time on small frames, and queues would form between them.
"""

import time
from collections import deque
from collections.abc import Container
from itertools import takewhile

from hookgate.v1 import host_pb2

_GAP_SECONDS = 0.004
_MAX_GAPS = 4  # So that events which wait for a slow handler hold up the others only briefly.


class Pacer:
    """Has the next frame gather events while the latest frames are all still undecided.

    One undecided frame causes no wait. Each further one adds a gap, because a chain that is so far
    behind would not start on the next frame any sooner.
    """

    def __init__(self, undecided: Container[int]) -> None:
        self._undecided = undecided
        self._last_ids: deque[int] = deque(maxlen=_MAX_GAPS + 1)  # One a frame, the newest first.
        self._last_write = 0.0

    def writing(self, frame: host_pb2.EmitStreamRequest) -> None:
        if frame.events:
            self._last_ids.appendleft(frame.events[-1].id)
            self._last_write = time.monotonic()

    def delay(self) -> float:
        """The seconds for which the next frame should wait, unless a decision comes first."""
        behind = list(takewhile(self._undecided.__contains__, self._last_ids))
        gaps = len(behind) - 1
        return max(0, self._last_write + gaps * _GAP_SECONDS - time.monotonic())
