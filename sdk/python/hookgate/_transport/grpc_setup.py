"""Starts the gRPC library, which reads its settings once, from the environment."""

import logging
import os

_started_in: int | None = None


def start(**settings: str) -> None:
    """Starts gRPC, once, with `settings` as its environment variables.

    The user's own variables win, and ours are not left for child processes to inherit.
    """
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
    logging.getLogger("asyncio").addFilter(_is_not_grpc_noise)


def _is_not_grpc_noise(record: logging.LogRecord) -> bool:
    """Drops two harmless errors that gRPC causes when several event loops use it.

    gRPC wakes every such loop for each message. A loop may then find no work, or find the end of
    a cancelled call whose own loop has closed.
    """
    error = record.exc_info[1] if record.exc_info else None
    is_harmless = isinstance(error, BlockingIOError) or str(error) == "Event loop is closed"
    return not (is_harmless and "PollerCompletionQueue" in str(record.msg))


def forked() -> bool:
    """Whether this is a child of the process that started gRPC, whose threads it lacks."""
    return _started_in is not None and _started_in != os.getpid()
