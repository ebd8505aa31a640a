"""Gives back the memory that glibc keeps after a burst of events or a large payload."""

import asyncio
import os
import time
from collections.abc import Mapping

_CHECK_SECONDS = 1.0
# These two are processor time.
_QUIET_SECONDS = 0.01  # A quiet process uses less between two checks.
_WORK_SECONDS = 0.05  # Less work than this leaves little memory behind.


def is_glibc() -> bool:
    """`platform.libc_ver` would search Python's whole executable on other systems."""
    try:
        return bool(os.confstr("CS_GNU_LIBC_VERSION"))
    except (ValueError, OSError):
        return False


def trim(settings: Mapping[int, int]) -> None:
    """Applies settings of mallopt(3), and gives the free pages back. Only for glibc."""
    import ctypes

    libc = ctypes.CDLL(None)
    for parameter, value in settings.items():
        libc.mallopt(parameter, value)
    libc.malloc_trim(0)


class IdleTrimmer:
    """Trims the heap when the process has worked and has then been quiet for a moment."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._at_check = time.process_time()
        self._at_trim = self._at_check

    def start(self) -> None:
        if is_glibc():
            self._loop.call_later(_CHECK_SECONDS, self._check)

    def _check(self) -> None:
        used = time.process_time()
        if used - self._at_check < _QUIET_SECONDS and used - self._at_trim > _WORK_SECONDS:
            trim({})
            self._at_trim = used
        self._at_check = used
        self._loop.call_later(_CHECK_SECONDS, self._check)
