"""What both ends of a stream share: packing frames, deadlines, and the proto's words."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

Frame = TypeVar("Frame")

FRAME_BYTES = 1 << 20
FRAMES_AHEAD = 3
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

    Small frames can be written faster than a busy peer reads them, and would pile up. So given
    `ask_for_receipt`, which marks a frame, the writer pauses when it is FRAMES_AHEAD of `read`.
    """

    def __init__(
        self,
        new_frame: Callable[[], Frame],
        ask_for_receipt: Callable[[Frame], object] | None = None,
    ) -> None:
        self.size = 0
        self.written = self.read = 0
        self._new_frame = new_frame
        self._ask_for_receipt = ask_for_receipt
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
            self._open, self._open_size = None, 0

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
        while self.size or not self._closed:
            if not self.size or self.written - self.read >= self._window:
                self._wake.clear()
                await self._wake.wait()
                continue
            if not self._frames:
                self.seal()
            frame, size = self._frames.popleft()
            self.written += 1
            if self._ask_for_receipt and self.written - self.read >= self._window:
                self._ask_for_receipt(frame)
            await write(frame)
            del frame  # It may be large, and the next one a long time coming.
            self.size -= size
            self._shrunk.set()

    async def below(self, size: int) -> None:
        """Waits until no more than `size` bytes are unwritten."""
        while self.size > size:
            self._shrunk.clear()
            await self._shrunk.wait()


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
