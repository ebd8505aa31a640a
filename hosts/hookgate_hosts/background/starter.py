"""Starts the background broker unless it runs, however many processes ask at once.

Whoever gets the lock starts the broker. Then all wait in the same way: until the broker answers,
or until the lock is free again, which means that the start has failed.
"""

import os
import sys
import time
from collections.abc import Callable

from hookgate_hosts.background.folder import Phase, RunFolder, State, installation

MODULE = "hookgate_broker.cli.background"
RETRY_SECONDS = 10
_POLL_SECONDS = 0.03
_QUOTED_BYTES = 1000


class StartError(Exception):
    """The broker is not there. The message gives the cause, and the command to run."""


def ensure(
    folder: RunFolder, answers: Callable[[], bool], deadline: float, *, retry_now: bool = False
) -> None:
    """Returns once `answers()` is true.

    A start that has just failed is not tried again, unless the config was edited or `retry_now`.
    """
    has_waited = False
    while not answers():
        try:
            with folder.lock() as lock:
                if lock is not None:
                    _check_last_start(folder, has_waited, retry_now and not has_waited)
                    _launch(folder, lock)
        except OSError as error:
            raise StartError(
                f"the broker cannot start: {error.filename or folder.path}: {error.strerror}. "
                f"Run {folder.command('setup')} in a terminal"
            ) from None
        has_waited = True
        if time.monotonic() >= deadline:
            raise StartError(
                "the broker has not come up in time. Try again, "
                f"or run {folder.command('logs')} in a terminal"
            )
        time.sleep(_POLL_SECONDS)


def is_outdated(state: State) -> bool:
    """Whether hookgate was upgraded or moved after this broker started."""
    return state.phase is Phase.SERVING and state.installation != installation()


def _check_last_start(folder: RunFolder, has_waited: bool, retry_now: bool) -> None:
    """Raises StartError if another start would only fail again. The caller holds the lock."""
    if has_waited and folder.state().phase is Phase.STARTING:
        # It died before it could record why, as it does when a library is missing.
        folder.enter(Phase.FAILED, cause=f"it ended at once. Its log ends: {_last_line(folder)}")
    state = folder.state()
    if state.phase is not Phase.FAILED or retry_now:
        return
    is_recent = 0 <= time.time() - state.since < RETRY_SECONDS
    if is_recent and not _was_edited(folder.config, state.since):
        raise StartError(
            f"the broker cannot start: {state.cause.rstrip('.')}. "
            f"Correct that, then run {folder.command('setup')} in a terminal"
        )


def _was_edited(path: str, since: float) -> bool:
    # Not the time of modification, which a copy or a wrong clock can put anywhere.
    return os.path.exists(path) and since < os.path.getctime(path) <= time.time()


def _launch(folder: RunFolder, lock: int) -> None:
    """The broker gets no directory, variable, umask, descriptor or session from this process."""
    import subprocess  # It is slow to load, and most starters only wait.

    try:
        environment = folder.environment()
    except ValueError as error:
        raise StartError(
            f"the broker cannot start: {folder.path}/environment.json: {error}. "
            f"Run {folder.command('setup')} in a terminal"
        ) from None
    log = folder.open_log()
    try:
        folder.enter(Phase.STARTING)
        # This returns soon, since the program forks and leaves the broker with no parent.
        subprocess.run(
            [sys.executable, "-P", "-m", MODULE, folder.config],
            cwd=os.path.dirname(folder.config),
            env=environment,
            umask=0o077,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock],
            start_new_session=True,
        )
    finally:
        os.close(log)


def _last_line(folder: RunFolder) -> str:
    with open(folder.log, "rb") as file:
        file.seek(max(os.path.getsize(folder.log) - _QUOTED_BYTES, 0))
        return file.read().decode(errors="replace").strip().rpartition("\n")[2]
