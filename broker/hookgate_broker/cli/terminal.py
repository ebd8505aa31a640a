"""Tells a closed terminal's SIGHUP, which means stop, from an operator's, which means reload."""

import asyncio
import logging
import os
import signal

_log = logging.getLogger("hookgate")

# Some terminal programs send the signal a moment before they close the terminal.
_CLOSING_SECONDS = 0.3
_WATCH_SECONDS = 0.5


class Terminal:
    """The terminal that this process was started in. Make it before setting a SIGHUP handler."""

    def __init__(self) -> None:
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        self._attached = _is_open() and not under_nohup

    async def has_hung_up(self) -> bool:
        """Whether a SIGHUP that has just arrived came from the closing of the terminal."""
        if not self._attached:
            return False
        await asyncio.sleep(_CLOSING_SECONDS)
        return not _is_open()

    async def watch(self) -> None:
        """Notices a terminal that closes with no SIGHUP, as it does after `disown`.

        A SIGHUP that comes later than that is an operator's.
        """
        if not self._attached:
            return
        while _is_open():
            await asyncio.sleep(_WATCH_SECONDS)
        await asyncio.sleep(2 * _WATCH_SECONDS)  # The shell may still pass a SIGHUP on.
        self._attached = False
        _log.info("the broker goes on without its terminal")


def _is_open() -> bool:
    """/dev/tty stands for the process's controlling terminal, whatever is redirected."""
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
