"""Keeps a busy host from sending more frames than a chain can take.

A frame costs every process of the chain as much as dozens of events do. A steady flow of events,
each sent at once, would use all their time on small frames, and queues would form between them.
"""

import time
from collections import deque
from collections.abc import Container

from hookgate.v1 import host_pb2

_FRAMES_UNDECIDED = 2
_LONGEST_GAP_SECONDS = 0.004  # So that events which wait for a slow handler hold nothing up.


class Pacer:
    """Has the next frame gather events while the latest frames are all still undecided."""

    def __init__(self, undecided: Container[int]) -> None:
        self._undecided = undecided
        self._last_ids: deque[int] = deque(maxlen=_FRAMES_UNDECIDED)  # One from each frame.
        self._last_write = 0.0

    def writing(self, frame: host_pb2.EmitStreamRequest) -> None:
        if frame.events:
            self._last_ids.append(frame.events[-1].id)
            self._last_write = time.monotonic()

    def delay(self) -> float:
        """The seconds for which the next frame should wait, unless a decision comes first."""
        if sum(last in self._undecided for last in self._last_ids) < _FRAMES_UNDECIDED:
            return 0
        return max(0, self._last_write + _LONGEST_GAP_SECONDS - time.monotonic())
