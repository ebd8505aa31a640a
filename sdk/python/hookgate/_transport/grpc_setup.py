"""Starts the gRPC library, which reads its settings once, from the environment."""

import os

_started_in: int | None = None


def start(**settings: str) -> None:
    """The user's own variables win, and ours are not left for child processes to inherit."""
    global _started_in
    if _started_in is not None:
        return
    _started_in = os.getpid()
    import grpc

    # gRPC's fork handlers abort, hang or print in a child that only wants to run a program.
    settings["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    added = {name: value for name, value in settings.items() if name not in os.environ}
    os.environ.update(added)
    grpc.insecure_channel("unix:/nonexistent").close()  # It connects to nothing.
    for name in added:
        del os.environ[name]


def forked() -> bool:
    """Whether this is a child of the process that started gRPC, whose threads it lacks."""
    return _started_in is not None and _started_in != os.getpid()
