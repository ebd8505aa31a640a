"""Claims the broker's sockets, so that a second broker cannot take over the traffic."""

import contextlib
import errno
import os
import socket
import stat
from collections.abc import Iterator

import filelock

from hookgate._address import Address, default_directory
from hookgate_broker.errors import ConfigError


@contextlib.contextmanager
def claim(address: Address) -> Iterator[None]:
    """gRPC would replace a live socket without a word. A lock dies with a killed broker."""
    lock_path = f"{address.path}.lock"
    lock = filelock.FileLock(lock_path, mode=0o600, thread_local=False)
    paths = address.path, address.http_path
    try:
        _prepare_directory(os.path.dirname(address.path))
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ConfigError(f"another broker is already listening on {address}") from None
    except OSError as error:
        raise ConfigError(f"cannot listen on {address}: {error.strerror}") from None
    try:
        for path in paths:
            try:
                _remove_stale(path)
            except OSError as error:
                raise ConfigError(f"cannot listen on {path}: {error.strerror}") from None
        try:
            yield
        finally:
            for path in paths:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(path)
    finally:
        lock.release()


def check_free(address: Address) -> None:
    """gRPC is content with any one of a name's records, and does not say why it got none."""
    try:
        records = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        failures = []
        for family, _, _, _, endpoint in records:
            try:
                socket.create_server(endpoint, family=family).close()
            except OSError as error:
                failures.append(OSError(error.errno, os.strerror(error.errno or 0)))
        for failure in failures:
            if failure.errno == errno.EADDRINUSE or len(failures) == len(records):
                raise failure
    except OSError as error:
        raise ConfigError(f"cannot listen on {address}: {error.strerror}") from None


def bound(address: Address) -> socket.socket:
    """A socket for HTTP: beside a Unix address, or on a TCP one."""
    try:
        if not address.path:
            family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
            return socket.create_server((address.host, address.port), family=family)
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(address.http_path)
        os.chmod(address.http_path, 0o600)
        return listener
    except OSError as error:
        raise ConfigError(f"cannot listen for HTTP on {address}: {error.strerror}") from None


def _prepare_directory(directory: str) -> None:
    os.makedirs(directory, mode=0o700, exist_ok=True)
    if directory == default_directory():
        if os.stat(directory).st_uid != os.getuid():
            raise ConfigError(f"{directory} belongs to another user")
        os.chmod(directory, 0o700)


def _remove_stale(path: str) -> None:
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise ConfigError(f"cannot listen on {path}: it exists, and is not a socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)  # A listener with a full backlog would keep us waiting.
        if probe.connect_ex(path) != errno.ECONNREFUSED:
            raise ConfigError(f"another program is already listening on {path}")
    os.unlink(path)
