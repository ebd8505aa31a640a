"""Hands an event to a standby: a process that has the hook's program loaded already.

One connection carries one event:

1. The hook sends its identity, its directory and its environment.
2. The standby says READY. Until then the input is untouched, so after any trouble the hook runs
   the program itself.
3. The hook passes its standard input, as a descriptor. From here on, trouble is a refusal.
4. The standby sends EXPECT and IS_WANTED as the program calls the `Process` methods of those
   names, and at last DONE or HAND_BACK.

Only the hook writes to the agent, and it keeps its own time. So a standby that dies or hangs can
neither garble the reply nor hold it up.
"""

import _socket  # `socket` takes longer to load than the whole event does.
import marshal
import os
import sys

from hookgate_hosts.hook.options import NO_STANDBY, UsageError, parse_options
from hookgate_hosts.hook.process import Outcome, Process
from hookgate_hosts.ownership import check_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

READY, EXPECT, IS_WANTED, DONE, HAND_BACK = range(5)
BE_STANDBY = "--be-standby"  # The first argument with which a hook starts one.
READY_SECONDS = 0.2
_FIRST_WORD_SECONDS = 5.0  # From READY to the first EXPECT, which comes before any I/O.
_SPARE_SECONDS = 0.5  # Less than any event's `spare_seconds`.
_LENGTH_BYTES = 8
# How the variables begin that say whose broker and files are meant, or that are read only once.
_FIXED_VARIABLES = (
    "HOME=", "HOOKGATE_", "CLAUDE_CONFIG_DIR=",
    "LD_", "DYLD_", "PYTHON", "GRPC_", "SSL_", "LANG=", "LC_", "LOCPATH=", "LOCALE_",
)  # fmt: skip
_NAMESPACES = ("/proc/self/ns/mnt", "/proc/self/ns/net", "/proc/self/ns/user")
_LARGE_PRIME = 2**61 - 1


class NoStandby(Exception):
    """None is running, or it is busy. The input has not been read."""


class HandedBack(Exception):
    """The standby has read the input, and leaves the event to the hook."""

    def __init__(self, input: bytes) -> None:
        self.input = input


def fixed_variables() -> dict[str, str]:
    """All that a standby starts with. It takes the others from each hook in turn."""
    names = sorted(name for name in os.environ if f"{name}=".startswith(_FIXED_VARIABLES))
    return {name: os.environ[name] for name in names}


def identity() -> bytes:
    """What a standby must share with a hook, to do just what the hook itself would do."""
    parts = (
        sys.argv,
        sys.executable,
        sys.version,
        sys.getfilesystemencoding(),
        fixed_variables(),
        (os.geteuid(), os.getegid(), os.getgroups()),
        [os.stat(path).st_ino for path in ("/", *_NAMESPACES) if os.path.exists(path)],
    )
    return ascii(parts).encode()


def socket_path() -> str | None:
    """Where this hook's standby listens, or None if the command line asks for none."""
    try:
        folder = parse_options(sys.argv[2:]).get("standby", NO_STANDBY)
    except UsageError:
        return None  # The program reports it.
    if folder == NO_STANDBY:
        return None
    # A cheap hash will do, since the standby compares the whole identity.
    name = int.from_bytes(identity()) % _LARGE_PRIME
    return os.path.abspath(f"{os.path.expanduser(folder)}/{name:x}")


def run(path: str) -> Outcome:
    """Raises NoStandby or HandedBack to have the hook run the program, and OSError to refuse."""
    process = Process()
    connection = _offer(path)
    try:
        return _follow(connection, process)
    finally:
        connection.close()


def _offer(path: str) -> _socket.socket:
    """A connection to a standby that is READY."""
    if sys.stdin is None:
        raise NoStandby
    try:
        check_private(os.path.dirname(path))
        connection = _socket.socket(_socket.AF_UNIX)
    except OSError:
        raise NoStandby from None
    try:
        connection.settimeout(READY_SECONDS)
        connection.connect(path)
        send(connection, identity(), os.getcwd(), dict(os.environ))
        receive(connection)
    except OSError:
        connection.close()
        raise NoStandby from None
    return connection


def _follow(connection: _socket.socket, process: Process) -> Outcome:
    descriptor = sys.stdin.fileno().to_bytes(4, sys.byteorder)
    connection.settimeout(_FIRST_WORD_SECONDS)
    connection.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)])
    while True:
        kind, *values = receive(connection)
        if kind == EXPECT:
            connection.settimeout(values[0] + _SPARE_SECONDS)
        elif kind == IS_WANTED:
            send(connection, process.is_wanted())
        elif kind == HAND_BACK:
            raise HandedBack(*values)
        else:
            return Outcome(*values)


def send(connection: _socket.socket, *message: "Any") -> None:
    data = marshal.dumps(message)
    connection.sendall(len(data).to_bytes(_LENGTH_BYTES) + data)


def receive(connection: _socket.socket) -> "Any":
    length = int.from_bytes(_read(connection, _LENGTH_BYTES))
    return marshal.loads(_read(connection, length))


def _read(connection: _socket.socket, length: int) -> bytearray:
    data = bytearray()
    while len(data) < length:
        part = connection.recv(min(length - len(data), 1 << 18))
        if not part:
            raise ConnectionError("its standby hung up")
        data += part
    return data
