"""Tuning for a process that is hookgate's own: a broker or a plugin, never a host."""

import gc
import os
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


# gRPC's older connection code hands each message between fewer threads, which takes a fifth off
# a chain's latency. These names change between releases, so they are for the one measured.
_TUNED_RELEASE = "1.86."
_EXPERIMENTS = (
    "-event_engine_client,-event_engine_callback_cq,-event_engine_for_all_other_endpoints"
)


def prepare_grpc() -> None:
    """Loads gRPC with our settings, which it reads once, and keeps them from child processes."""
    if "grpc" in sys.modules:
        return
    before = set(os.environ)
    # gRPC's fork handlers hang or print when a process only starts a child to run a program.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    import grpc

    if grpc.__version__.startswith(_TUNED_RELEASE):
        os.environ.setdefault("GRPC_EXPERIMENTS", _EXPERIMENTS)
    grpc.insecure_channel("unix:/nonexistent").close()  # Starts the library; connects to nothing.
    for name in os.environ.keys() - before:
        del os.environ[name]


def run(main: Coroutine[Any, Any, T]) -> T:
    import uvloop

    # Events make many short-lived objects and no cycles, so collecting often finds nothing.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each copy
    # of a large payload gets fresh pages from the kernel, which costs more than the copying.
    bytes(8 << 20)
    return uvloop.run(main)
