"""Shares the event loop among streams whose frames hold many items."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

_MANY, _MOST = 16, 256


def parts(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """A frame's items, a turn's worth at a time."""
    for start in range(0, len(items), _MOST):
        yield items[start : start + _MOST]


class Fairness:
    """What one large part gave rise to is written before the next is begun.

    So no stream keeps the others waiting, and plugins work while the broker does.
    """

    def __init__(self) -> None:
        self._taken = False

    async def take(self, part: Sequence[object]) -> None:
        if len(part) >= _MANY:
            if self._taken:
                await asyncio.sleep(0)
            self._taken = True
            asyncio.get_running_loop().call_soon(self._end)

    def _end(self) -> None:
        self._taken = False
