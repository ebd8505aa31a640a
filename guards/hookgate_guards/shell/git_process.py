"""Runs git within limits, and so that it takes no lock, fetches nothing and starts no hook."""

import contextlib
import os
import resource
import select
import shutil
import subprocess
import sys
import time
from typing import IO

# Processor time is the same on a busy machine, so this limit gives the same verdict there.
_PROCESSOR_SECONDS = 2
# Only Linux can limit another process. Elsewhere it takes a shell, which costs half as much as git.
_LIMITING_SHELL = ("/bin/sh", "-c", f'ulimit -t {_PROCESSOR_SECONDS}; exec "$@"', "sh")
_MAX_OUTPUT = 32 << 20
_ENVIRONMENT = {
    b"GIT_OPTIONAL_LOCKS": b"0",  # Otherwise `status` rewrites the index.
    b"GIT_NO_LAZY_FETCH": b"1",
    b"GIT_ALLOW_PROTOCOL": b"none",  # Stops the fetch in a git that lacks the variable above.
    b"LC_ALL": b"C",
    b"EMPTY": b"",  # For --config-env.
}
_SETTINGS = (
    "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c", "status.relativePaths=false",
)  # fmt: skip


class Unseen(Exception):
    """There is no repository here, or this user may not read it."""


class TooLarge(Exception):
    """There are more files than the guard looks at."""


def run(directory: str, arguments: list[str], deadline: float) -> str:
    """What git prints. Raises TimeoutError after `deadline`, which is on the monotonic clock."""
    with _start(directory, arguments) as process:
        assert process.stdout
        try:
            if sys.platform == "linux":
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    limits = (_PROCESSOR_SECONDS, _PROCESSOR_SECONDS)
                    resource.prlimit(process.pid, resource.RLIMIT_CPU, limits)
            output = _read(process.stdout, deadline)
        except BaseException:
            process.kill()
            raise
    if process.returncode < 0:
        raise TooLarge
    if process.returncode:
        raise Unseen
    return os.fsdecode(output)


def _start(directory: str, arguments: list[str]) -> subprocess.Popen[bytes]:
    git = shutil.which("git")
    if git is None:
        raise Unseen
    shell = () if sys.platform == "linux" else _LIMITING_SHELL
    inherited = {key: value for key, value in os.environb.items() if not key.startswith(b"GIT_")}
    try:
        return subprocess.Popen(
            [*shell, git, "-C", directory, *_SETTINGS, *arguments],
            bufsize=0,
            env=inherited | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except ValueError:  # No file can have such a name.
        raise Unseen from None


def _read(pipe: IO[bytes], deadline: float) -> bytes:
    """With a timeout, `communicate` would poll for the exit, which adds a millisecond."""
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    output = bytearray()
    while len(output) <= _MAX_OUTPUT:
        seconds = deadline - time.monotonic()
        if seconds <= 0 or not waiting.poll(seconds * 1000):
            raise TimeoutError("git did not answer in time")
        chunk = pipe.read(1 << 16)
        if not chunk:
            return bytes(output)
        output += chunk
    raise TooLarge
