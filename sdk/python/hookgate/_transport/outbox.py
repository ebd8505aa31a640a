"""Packs what is to be written to a stream into frames."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, Protocol, TypeVar

from hookgate._protocol.wire import FRAME_BYTES

Frame = TypeVar("Frame")

FRAMES_AHEAD = 3  # Room for the two halves of a burst, which then need no receipt.
_ITEM_BYTES = 256  # Allows for what a frame's item holds besides its payload.


class Pacing(Protocol):
    """Says for how many seconds a frame that has room should wait for more items."""

    def writing(self, frame: Any) -> None: ...

    def delay(self) -> float: ...


class Outbox(Generic[Frame]):
    """Frames on their way to a stream's one writer.

    An idle writer sends at once. What arrives during a write shares the next frame.

    Small frames can be written faster than a busy peer reads them, and would pile up. So an outbox
    that is given `ask_for_receipt` applies back-pressure. When FRAMES_AHEAD frames are unread, it
    marks the last one with that function, and pauses until `acknowledge` is called.

    With `pacing`, a frame may also wait to fill. Each `acknowledge` has that looked at again.
    """

    def __init__(
        self,
        new_frame: Callable[[], Frame],
        ask_for_receipt: Callable[[Frame], object] | None = None,
        pacing: Pacing | None = None,
    ) -> None:
        self.size = 0  # About how many bytes are unwritten.
        self.written = 0  # Frames.
        self.read = 0  # Frames, by the peer's last receipt.
        self._new_frame = new_frame
        self._ask_for_receipt = ask_for_receipt
        self._pacing = pacing
        self._window = FRAMES_AHEAD if ask_for_receipt else math.inf
        self._frames: deque[tuple[Frame, int]] = deque()
        self._open: Frame | None = None
        self._open_size = 0
        self._closed = False
        self._wake = asyncio.Event()
        self._shrunk = asyncio.Event()

    def frame(self, size: int = 0) -> Frame:
        """The frame to which the caller must now add an item of about `size` bytes."""
        size += _ITEM_BYTES
        if self._open is None or self._open_size + size > FRAME_BYTES:
            self.seal()
            self._open = self._new_frame()
            self._wake.set()
        self._open_size += size
        self.size += size
        return self._open

    def seal(self) -> None:
        """Has the next item start a new frame."""
        if self._open is not None:
            self._frames.append((self._open, self._open_size))
            self._open = None
            self._open_size = 0
            self._wake.set()

    def acknowledge(self, read: int) -> None:
        """Notes how many frames the peer has read."""
        self.read = min(read, self.written)
        if self.size:
            self._wake.set()

    def close(self) -> None:
        """Lets `pump` return once everything is written."""
        self._closed = True
        self._wake.set()

    async def pump(self, write: Callable[[Frame], Awaitable[object]]) -> None:
        """Writes frames as they come, until the outbox is closed and empty."""
        while self.size or not self._closed:
            if not self.size or self.written - self.read >= self._window:
                self._wake.clear()
                await self._wake.wait()
                continue
            if not self._frames:
                delay = self._pacing.delay() if self._pacing else 0
                if delay:
                    await self._pause(delay)
                    continue
                self.seal()
            frame, size = self._frames.popleft()
            self.written += 1
            if self._ask_for_receipt and self.written - self.read >= self._window:
                self._ask_for_receipt(frame)
            if self._pacing:
                self._pacing.writing(frame)
            await write(frame)
            del frame  # It may be large, and the next one a long time coming.
            self.size -= size
            self._shrunk.set()

    async def _pause(self, seconds: float) -> None:
        self._wake.clear()
        timer = asyncio.get_running_loop().call_later(seconds, self._wake.set)
        await self._wake.wait()
        timer.cancel()

    async def below(self, size: int) -> None:
        """Waits until no more than `size` bytes are unwritten."""
        while self.size > size:
            self._shrunk.clear()
            await self._shrunk.wait()
