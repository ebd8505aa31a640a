"""Tuning for a process that is hookgate's own: a broker or a plugin, never a host.

Two more changes were quicker on a machine with two cores, and are left out on purpose:

- Keeping the broker's threads on one core added about 15% to the throughput. But two brokers could
  choose the same core, and a larger machine would lose the use of its other cores.
- `SCHED_BATCH` for gRPC's threads added up to 9%. But when both cores were busy, an event took five
  times as long.
"""

import asyncio
import contextlib
import gc
from collections.abc import Coroutine, Iterator
from typing import Any, TypeVar

from hookgate._transport import grpc_setup, heap

T = TypeVar("T")

is_own_process = False  # It stays so for a broker that is embedded in a host.


# gRPC's older connection code hands each message between fewer threads, which takes a fifth off
# a chain's latency. These names change between releases, so they are for the one measured.
_TUNED_RELEASE = "1.86."
_EXPERIMENTS = (
    "-event_engine_client,-event_engine_callback_cq,-event_engine_for_all_other_endpoints"
)


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """For imports. What they make lasts as long as the process, so no collection need look at it.

    That includes the collections at exit, which would add a tenth to the time of a short command.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def prepare_grpc() -> None:
    import grpc

    settings = {"GRPC_VERBOSITY": "NONE"}
    if grpc.__version__.startswith(_TUNED_RELEASE):
        settings["GRPC_EXPERIMENTS"] = _EXPERIMENTS
    grpc_setup.start(**settings)


def run(main: Coroutine[Any, Any, T]) -> T:
    import uvloop

    global is_own_process
    is_own_process = True
    # Events make many short-lived objects and no cycles, so collecting often finds nothing.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each copy
    # of a large payload gets fresh pages from the kernel, which costs more than the copying.
    bytes(8 << 20)
    return uvloop.run(_with_trimmer(main))


async def _with_trimmer(main: Coroutine[Any, Any, T]) -> T:
    heap.IdleTrimmer(asyncio.get_running_loop()).start()
    return await main
