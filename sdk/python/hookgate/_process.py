"""Tuning for a process that is hookgate's own: a broker or a plugin, never a host."""

import gc
import os
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def prepare_grpc() -> None:
    """Loads gRPC with our settings, which it reads once, and keeps them from child processes."""
    if "grpc" in sys.modules:
        return
    # gRPC's fork handlers hang or print when a process only starts a child to run a program.
    settings = {"GRPC_ENABLE_FORK_SUPPORT": "0", "GRPC_VERBOSITY": "NONE"}
    added = settings.keys() - os.environ.keys()
    os.environ.update({name: settings[name] for name in added})
    import grpc

    grpc.insecure_channel("unix:/nonexistent").close()  # Starts the library; connects to nothing.
    for name in added:
        del os.environ[name]


def run(main: Coroutine[Any, Any, T]) -> T:
    import uvloop

    # Events make many short-lived objects and no cycles, so collecting often finds nothing.
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    return uvloop.run(main)
