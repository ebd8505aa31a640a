"""Runs a script to its end, and kills it if nobody waits for it any longer."""

import asyncio
import contextlib
import os
import selectors
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil

_MAX_AT_ONCE = 32
_MAX_OUTPUT_BYTES = 32 << 20
_CHUNK_BYTES = 1 << 16
_POLL_SECONDS = 0.05

# The event loop's own way to start a process forks, which is not safe beside gRPC's threads.
_threads = ThreadPoolExecutor(_MAX_AT_ONCE)


class ScriptFailed(Exception):
    """The script gave no verdict, so the plugin's failure policy applies."""


class Launch(NamedTuple):
    """How to start a script."""

    argv: list[str]
    cwd: str
    env: dict[str, str]


class Finished(NamedTuple):
    """How a script ended. The code is negative for a signal."""

    code: int
    stdout: str
    stderr: str


async def run(launch: Launch, given: bytes) -> Finished:
    abandoned = threading.Event()
    try:
        return await asyncio.wrap_future(_threads.submit(_run, launch, given, abandoned))
    finally:
        abandoned.set()


def _run(launch: Launch, given: bytes, abandoned: threading.Event) -> Finished:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        launch.argv, cwd=launch.cwd, env=launch.env, stdin=pipe, stdout=pipe, stderr=pipe
    ) as process:
        try:
            stdout, stderr = _exchange(process, memoryview(given), abandoned)
        except BaseException:
            _kill(process.pid)
            raise
    return Finished(process.returncode, _decode(stdout), _decode(stderr))


def _exchange(
    process: subprocess.Popen[bytes], unsent: memoryview, abandoned: threading.Event
) -> tuple[bytearray, bytearray]:
    """Like `communicate`, but bounded, and it does not wait for jobs left in the background."""
    assert process.stdin and process.stdout and process.stderr
    stdout = bytearray()
    stderr = bytearray()
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ, stdout)
        pipes.register(process.stderr, selectors.EVENT_READ, stderr)
        while not abandoned.is_set():
            if not pipes.get_map():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            has_ended = process.poll() is not None
            ready = pipes.select(0 if has_ended else _POLL_SECONDS)
            if has_ended and not ready:
                return stdout, stderr
            for key, _ in ready:
                if key.fileobj is process.stdin:
                    unsent = _send(key.fd, unsent)
                    if not unsent:
                        pipes.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(key.fd, _CHUNK_BYTES):
                    key.data.extend(chunk)
                else:
                    pipes.unregister(key.fileobj)
            if len(stdout) + len(stderr) > _MAX_OUTPUT_BYTES:
                raise ScriptFailed(f"the script printed over {_MAX_OUTPUT_BYTES >> 20} MiB")
    raise ScriptFailed("the script took too long")


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    """Returns what is left to send. A script need not read its input."""
    try:
        return unsent[os.write(descriptor, unsent[:_CHUNK_BYTES]) :]
    except BrokenPipeError:
        return unsent[:0]


def _kill(pid: int) -> None:
    """The script shares the plugin's process group, so its children are killed one by one."""
    with contextlib.suppress(psutil.NoSuchProcess):
        script = psutil.Process(pid)
        for member in [script, *script.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                member.kill()


def _decode(output: bytearray) -> str:
    return output.decode("utf-8-sig", errors="replace").strip()
