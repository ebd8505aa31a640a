"""Claims the broker's sockets, so that a second broker cannot take over the traffic."""

import contextlib
import errno
import fcntl
import os
import socket
import stat
import tempfile
from collections.abc import Iterator

from hookgate._protocol.address import Address, default_directory, is_plain_path
from hookgate_broker.errors import ConfigError


class SocketFiles:
    """The socket files that this broker made. Another's may later take the same paths."""

    def __init__(self) -> None:
        self._made: dict[str, os.stat_result] = {}

    def add(self, path: str) -> None:
        self._made[path] = os.stat(path)

    def lost(self) -> list[str]:
        """The paths that no longer lead to this broker."""
        return [path for path in self._made if not self._is_ours(path)]

    def remove(self) -> None:
        """Call it while the sockets are open. After that, a new file can get the same inode."""
        for path in self._made:
            if self._is_ours(path):
                with contextlib.suppress(OSError):
                    os.unlink(path)
        self._made.clear()

    def _is_ours(self, path: str) -> bool:
        try:
            return os.path.samestat(os.stat(path), self._made[path])
        except OSError:
            return False


@contextlib.contextmanager
def claim(address: Address, config_path: os.PathLike[str] | None) -> Iterator[None]:
    """Holds the lock beside a Unix socket, and clears away what a killed broker left there.

    The lock dies with its broker. Its file says who holds it, for a second broker's error.
    """
    with contextlib.ExitStack() as stack:
        try:
            _prepare_directory(os.path.dirname(address.path))
            lock = os.open(f"{address.path}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            stack.callback(os.close, lock)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for path in address.path, address.http_path:
                _remove_stale(path)
        except BlockingIOError:
            holder = os.fsdecode(os.read(lock, 4096)).strip() or "it does not say which"
            raise ConfigError(
                f"another broker is already listening on {address}: {holder}"
            ) from None
        except OSError as error:
            raise ConfigError(f"cannot listen on {address}: {error.strerror}") from None
        policy = f"with {config_path}" if config_path else "in open mode"
        with contextlib.suppress(OSError):  # A full disk must not keep the broker from starting.
            os.ftruncate(lock, 0)
            os.write(lock, os.fsencode(f"process {os.getpid()}, {policy}\n"))
        yield


def local_address(stack: contextlib.ExitStack, addresses: list[Address]) -> Address:
    """Where supervised plugins connect: one of `addresses`, or else a private socket.

    It is a Unix socket, so that they need no certificates. Its path is plain, so that any gRPC
    library can dial it as it stands.
    """
    for address in addresses:
        if is_plain_path(address.path):
            return address
    return stack.enter_context(private_address())


@contextlib.contextmanager
def private_address() -> Iterator[Address]:
    """A socket in a new directory. That is under /tmp if gRPC could not dial it under TMPDIR."""
    parent = tempfile.gettempdir()
    if not is_plain_path(parent):
        parent = "/tmp"
    with tempfile.TemporaryDirectory(prefix="hookgate-", dir=parent) as directory:
        try:
            address = Address(f"unix:{directory}/gate.sock")
        except ValueError as error:
            raise ConfigError(f"{error}; set TMPDIR to a shorter one") from None
        # systemd deletes old files in /tmp, except in a directory that is locked.
        handle = os.open(directory, os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):
                fcntl.flock(handle, fcntl.LOCK_SH)
            yield address
        finally:
            os.close(handle)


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
