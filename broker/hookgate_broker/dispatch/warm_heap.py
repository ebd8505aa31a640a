"""Has glibc keep the memory of large payloads for as long as more of them come.

protobuf and gRPC copy a payload four times for each call. glibc takes blocks of that size fresh
from the kernel, and the page faults hold up the event loop three times as long as the copying.
"""

import asyncio

from hookgate._transport import heap, process_tuning

_QUIET_SECONDS = 5.0

# The parameters of mallopt(3).
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_WARM = {_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 256 << 20}
_USUAL = {_M_MMAP_MAX: 65_536, _M_TRIM_THRESHOLD: 16 << 20}


class WarmHeap:
    """Does nothing with another C library, or in the process of a host that embeds the broker."""

    def __init__(self) -> None:
        self._timer: asyncio.TimerHandle | None = None

    def keep(self) -> None:
        """Keeps freed memory for the next few seconds, and then gives it back to the system."""
        if self._timer:
            self._timer.cancel()
        elif process_tuning.is_own_process and heap.is_glibc():
            heap.trim(_WARM)
        else:
            return
        self._timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._give_back)

    def _give_back(self) -> None:
        self._timer = None
        heap.trim(_USUAL)
