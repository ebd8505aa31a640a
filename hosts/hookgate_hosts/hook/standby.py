"""A standby: a process that keeps the hook's program loaded, and runs it for later hooks.

A hook that finds none starts one as it ends. The standby takes one event at a time, and listens
only while it is free, so no hook waits behind another. It is never needed, and so it ends whenever
it is in doubt: after a failure, when its hook has gone, and when its code has changed on disk.
It has two files: its socket, and a lock file, whose deletion tells it to end.
handover.py has the other side, and the protocol.
"""

import contextlib
import fcntl
import os
import re
import signal
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from typing import NoReturn

from hookgate_hosts.hook import handover, program
from hookgate_hosts.hook.process import LAUNCHER, Process, has_reader

_IDLE_SECONDS = 120
_CHECK_SECONDS = 2
_FILE_NAME = re.compile(r"[0-9a-f]+(\.lock)?")


class _HandBack(BaseException):
    """Not an Exception, which the program would turn into a refusal."""


class _Hook(Process):
    """The hook's process, at the other end of a connection."""

    def __init__(self, connection: socket.socket, stdin: int) -> None:
        self._connection = connection
        self._stdin = stdin
        self.input = b""

    def read_input(self) -> bytes:
        with open(self._stdin, "rb", closefd=False) as file:
            self.input = file.read()
        return self.input

    def expect_outcome(self, seconds: float) -> None:
        handover.send(self._connection, handover.EXPECT, seconds)

    def before_reading_files(self) -> None:
        # A sandbox could hide a file from this process, and the agent would attach it unchecked.
        raise _HandBack

    def is_wanted(self) -> bool:
        handover.send(self._connection, handover.IS_WANTED)
        [is_wanted] = handover.receive(self._connection)
        return bool(is_wanted)


def launch(path: str, lock: int) -> None:
    """The standby inherits the lock, and holds it for as long as it lives."""
    _listen(path).close()  # Or each hook would start one that cannot listen.
    subprocess.Popen(
        [*LAUNCHER, handover.BE_STANDBY, path, str(lock), *sys.argv],
        cwd="/",
        env=handover.fixed_variables(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[lock],
        start_new_session=True,
    )


def end_all(folder: str) -> None:
    """One that is busy first finishes its event. The files of those that were killed go too."""
    names = os.listdir(folder) if os.path.isdir(folder) else ()
    for name in filter(_FILE_NAME.fullmatch, names):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.setblocking(False)
            connection.connect(f"{folder}/{name}")  # To hang up on a free one ends it at once.
        with contextlib.suppress(OSError):
            os.unlink(f"{folder}/{name}")


def serve(path: str, lock: int) -> None:
    """Returns, or raises, when the standby should end."""
    identity = handover.identity()
    code = _change_times(_loaded_files())
    while connection := _next_hook(path, lock):
        with connection:
            if _change_times(code) != code or not _serve_hook(connection, identity):
                return
        os.chdir("/")  # So that the project's disk can be unmounted.
        code |= _change_times(_loaded_files() - code.keys())


def _next_hook(path: str, lock: int) -> socket.socket | None:
    """None if no hook has come for long, or one of the standby's files was deleted."""
    if not _owns(path, lock):
        return None
    with _listen(path) as listener:
        listener.settimeout(_CHECK_SECONDS)
        for _ in range(_IDLE_SECONDS // _CHECK_SECONDS):
            with contextlib.suppress(TimeoutError):
                return listener.accept()[0]
            if not (os.path.exists(path) and _owns(path, lock)):
                break
    return None


def _owns(path: str, lock: int) -> bool:
    """Once its lock file is deleted, files of the same names may be another standby's."""
    try:
        return os.path.samestat(os.fstat(lock), os.stat(f"{path}.lock"))
    except OSError:
        return False


def _listen(path: str) -> socket.socket:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    return socket.create_server(path, family=socket.AF_UNIX)


def _serve_hook(connection: socket.socket, identity: bytes) -> bool:
    """Returns whether all went well."""
    connection.settimeout(handover.READY_SECONDS)
    its_identity, directory, environment = handover.receive(connection)
    os.chdir(directory)
    if environment != dict(os.environ):
        os.environ.clear()
        os.environ.update(environment)
    if not identity == its_identity == handover.identity():
        return False
    handover.send(connection, handover.READY)
    connection.settimeout(_IDLE_SECONDS)
    _, [stdin], _, _ = socket.recv_fds(connection, 1, 1)
    hook = _Hook(connection, stdin)
    try:
        with _ending_with_hook(connection):
            outcome = program.run(hook)
    except _HandBack:
        handover.send(connection, handover.HAND_BACK, hook.input)
        return True
    finally:
        os.close(stdin)
    handover.send(connection, handover.DONE, outcome.code, outcome.text)
    return outcome.went_well


@contextlib.contextmanager
def _ending_with_hook(connection: socket.socket) -> Iterator[None]:
    """If the agent kills the hook, its event must end at once, or it could use up an approval."""

    def on_input(*_: object) -> None:
        if not has_reader(connection.fileno()):
            sys.exit()

    signal.signal(signal.SIGIO, on_input)
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETFL, fcntl.fcntl(connection, fcntl.F_GETFL) | os.O_ASYNC)
    try:
        yield
    finally:
        signal.signal(signal.SIGIO, signal.SIG_IGN)


def _loaded_files() -> set[str]:
    ours = [module for name, module in list(sys.modules.items()) if name.startswith("hookgate")]
    return {module.__file__ for module in ours if module.__file__}


def _change_times(files: Iterable[str]) -> dict[str, int]:
    return {file: os.stat(file).st_ctime_ns for file in files}


def main() -> NoReturn:
    # Receipts and turns go by the hook's command line, so it becomes this process's.
    _, _, path, lock, *sys.argv = sys.argv
    try:
        serve(path, int(lock))
    finally:
        if _owns(path, int(lock)):
            for file in (path, f"{path}.lock"):
                with contextlib.suppress(OSError):
                    os.unlink(file)
        os._exit(0)  # No thread of gRPC's may keep it alive.
