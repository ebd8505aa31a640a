"""Shares the event loop among streams whose frames hold many items."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_LARGE_PART = 16
_LARGEST_PART = 256


def parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Cuts a frame's items into parts that are small enough for one turn of the event loop."""
    for start in range(0, len(items), _LARGEST_PART):
        yield items[start : start + _LARGEST_PART]


class Fairness:
    """Puts a turn of the event loop between one large part of a frame and the next.

    In that turn, the calls and decisions that the first part caused are written. So no stream
    keeps the others waiting, and plugins work while the broker does.
    """

    def __init__(self) -> None:
        self._turn_is_taken = False

    async def take_turn(self, part: Sequence[object]) -> None:
        if len(part) < _LARGE_PART:
            return
        if self._turn_is_taken:
            await asyncio.sleep(0)
        self._turn_is_taken = True
        asyncio.get_running_loop().call_soon(self._end_turn)

    def _end_turn(self) -> None:
        self._turn_is_taken = False
