"""Lets calls that arrive together share one listing of a working tree.

A call takes only a listing that began after it asked, so it sees all that its own would show.
However many calls arrive at once, each waits for two listings at most.
"""

import threading
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hookgate_guards.shell.repository import Change


@dataclass
class _Tree:
    """The latest listing of one working tree. It exists only while calls wait for one."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    begun: int = 0  # How many listings have begun.
    latest: int = 0  # The number of the one that `changes` comes from.
    changes: list[Change] = field(default_factory=list)


_trees: weakref.WeakValueDictionary[str, _Tree] = weakref.WeakValueDictionary()
_trees_lock = threading.Lock()


def shared(root: str, list_tree: Callable[[], Iterable[Change]], deadline: float) -> list[Change]:
    """What `list_tree` gives, for this call or for another. `deadline` is a monotonic time."""
    with _trees_lock:
        tree = _trees.setdefault(root, _Tree())
    too_old = tree.begun
    if not tree.lock.acquire(timeout=max(deadline - time.monotonic(), 0)):
        raise TimeoutError("git did not answer in time")
    try:
        if tree.latest <= too_old:
            tree.begun += 1
            tree.changes = list(list_tree())
            tree.latest = tree.begun
        return tree.changes
    finally:
        tree.lock.release()
