"""What both ends of a stream share: packing frames, deadlines, and the proto's words."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

Frame = TypeVar("Frame")

FRAME_BYTES = 1 << 20
MAX_REASON = 4096
_ITEM_BYTES = 256  # Allows for what a frame's item holds besides its payload.


def max_frame_bytes(max_payload_bytes: int) -> int:
    """Room for a rewrite and an answer in one reply."""
    return 2 * max_payload_bytes + FRAME_BYTES


def milliseconds(seconds: float) -> int:
    """For a `timeout_ms` field, where 0 would mean no timeout."""
    return min(max(1, round(seconds * 1000)), 2**32 - 1)


def text(value: str) -> str:
    """For a string field, which cannot hold a lone surrogate."""
    return value if value.isascii() else value.encode(errors="replace").decode()


def words(enum: Any) -> dict[int, Any]:
    """Maps an enum's numbers to our words: OUTCOME_PASS is "pass"."""
    return {number: name.split("_", 1)[1].lower() for name, number in enum.items() if number}


def numbers(enum: Any) -> dict[Any, Any]:
    """The reverse of `words`."""
    return {word: number for number, word in words(enum).items()}


class Outbox(Generic[Frame]):
    """Frames on their way to a stream's one writer.

    An idle writer sends at once. What arrives during a write shares the next frame.
    """

    def __init__(self, new_frame: Callable[[], Frame]) -> None:
        self.size = 0
        self._new_frame = new_frame
        self._frames: deque[tuple[Frame, int]] = deque()
        self._open: Frame | None = None
        self._open_size = 0
        self._closed = False
        self._wake = asyncio.Event()
        self._written = asyncio.Event()

    def frame(self, size: int = 0) -> Frame:
        """The frame to which the caller must now add an item of about `size` bytes."""
        size += _ITEM_BYTES
        if self._open_size + size > FRAME_BYTES:
            self.seal()
        if self._open is None:
            self._open = self._new_frame()
            self._wake.set()
        self._open_size += size
        self.size += size
        return self._open

    def seal(self) -> None:
        """Has the next item start a new frame."""
        if self._open is not None:
            self._frames.append((self._open, self._open_size))
            self._open, self._open_size = None, 0

    def close(self) -> None:
        """Lets `pump` return once everything is written."""
        self._closed = True
        self._wake.set()

    async def pump(self, write: Callable[[Frame], Awaitable[object]]) -> None:
        while True:
            if not self._frames:
                self.seal()
            if self._frames:
                frame, size = self._frames.popleft()
                await write(frame)
                del frame  # It may be large, and the next one a long time coming.
                self.size -= size
                self._written.set()
            elif self._closed:
                return
            else:
                self._wake.clear()
                await self._wake.wait()

    async def below(self, size: int) -> None:
        """Waits until no more than `size` bytes are unwritten."""
        while self.size > size:
            self._written.clear()
            await self._written.wait()


class Alarm:
    """One timer for many deadlines, since most are met and a timer each is costly.

    `ring` must deal with those that have passed, and `set` the others again.
    """

    def __init__(self, ring: Callable[[float], None]) -> None:
        self._ring = ring
        self._when = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, when: float) -> None:
        if when < self._when:
            self.cancel()
            self._when = when
            delay = max(when - time.monotonic(), 0.005)
            self._timer = asyncio.get_running_loop().call_later(delay, self._fire)

    def cancel(self) -> None:
        self._when = math.inf
        if self._timer:
            self._timer.cancel()

    def _fire(self) -> None:
        self._when = math.inf
        self._ring(time.monotonic())
