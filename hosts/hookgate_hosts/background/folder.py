"""What a background broker and its starters share: a folder beside the config."""

import contextlib
import enum
import fcntl
import importlib.util
import json
import os
import sys
import time
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hookgate._protocol.address import default_directory

MAX_LOG_BYTES = 2 << 20
_PACKAGES = ("hookgate", "hookgate_broker", "hookgate_guards", "hookgate_hosts")


class Phase(enum.StrEnum):
    """How far the latest start came. The lock says whether that broker is still alive."""

    NEVER_STARTED = enum.auto()
    STARTING = enum.auto()
    SERVING = enum.auto()
    FAILED = enum.auto()


class State(NamedTuple):
    """The record of the latest start. Only the holder of the lock writes it."""

    phase: Phase = Phase.NEVER_STARTED
    since: float = 0  # When the phase began.
    pid: int | None = None
    installation: str = ""
    addresses: tuple[str, ...] = ()
    cause: str = ""


class RunFolder:
    """For hookgate.toml it is hookgate.run. It holds the lock, state, environment and log."""

    def __init__(self, config: str) -> None:
        self.config = os.path.abspath(os.path.expanduser(config))
        self.path = f"{self.config.removesuffix('.toml')}.run"
        self.log = f"{self.path}/broker.log"
        self.older_log = f"{self.log}.1"

    def command(self, name: str) -> str:
        """A hookgate command for this config, as a message should show it."""
        if self.config == default_config():
            return f"`hookgate {name}`"
        import shlex

        return f"`hookgate {name} --config {shlex.quote(self.config)}`"

    def is_for(self, config: str) -> bool:
        return os.path.realpath(config) == os.path.realpath(self.config)

    def create(self) -> None:
        with contextlib.suppress(FileExistsError):
            os.mkdir(self.path, 0o700)
            self._write(".gitignore", "*\n")

    @contextlib.contextmanager
    def lock(self) -> Iterator[int | None]:
        """Gives the lock's descriptor, or None if a broker or another starter holds it.

        A starter hands the descriptor on to the broker. So the lock is held without a gap, and it
        ends with the broker however that ends.
        """
        descriptor = os.open(f"{self.path}/broker.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            yield descriptor if _try_lock(descriptor) else None
        finally:
            os.close(descriptor)

    def state(self) -> State:
        try:
            state = State(**self._read("state.json"))
            return state._replace(phase=Phase(state.phase))
        except (OSError, ValueError, TypeError):  # A power cut or another release can spoil it.
            return State()

    def enter(self, phase: Phase, **fields: Any) -> None:
        state = State(phase, time.time(), **fields)
        self._write("state.json", json.dumps(state._asdict()))

    def environment(self) -> dict[str, str]:
        """The broker's whole environment. Raises OSError or ValueError if none can be read."""
        saved = self._read("environment.json")
        if not isinstance(saved, dict) or not all(isinstance(v, str) for v in saved.values()):
            raise ValueError("it must hold an object of strings")
        return saved

    def save_environment(self, variables: Mapping[str, str]) -> None:
        self._write("environment.json", json.dumps(variables, indent=2) + "\n")

    def open_log(self) -> int:
        """Opens the log for appending. One that is full first takes the older log's place."""
        with contextlib.suppress(FileNotFoundError):
            if os.path.getsize(self.log) >= MAX_LOG_BYTES:
                os.replace(self.log, self.older_log)
        descriptor = os.open(self.log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.fchmod(descriptor, 0o600)
        return descriptor

    def _read(self, name: str) -> Any:
        with open(f"{self.path}/{name}", encoding="utf-8-sig") as file:
            return json.load(file)

    def _write(self, name: str, text: str) -> None:
        """All at once, since other processes may be reading."""
        draft = f"{self.path}/{name}.{os.getpid()}"
        with open(draft, "w", encoding="utf-8") as file:
            os.fchmod(file.fileno(), 0o600)
            file.write(text)
        os.replace(draft, f"{self.path}/{name}")


def default_config() -> str:
    return os.path.join(default_directory(), "hookgate.toml")


def installation() -> str:
    """Names the installed code. It changes when hookgate is upgraded or moved.

    It goes by content. An install from a clone keeps the version, and installers may keep times.
    """
    checksum = 0
    for path in _source_files():
        with contextlib.suppress(OSError), open(path, "rb") as file:
            checksum = zlib.crc32(file.read(), checksum)
    return f"{os.path.realpath(sys.prefix)} {checksum:08x}"


def _source_files() -> Iterator[str]:
    for package in _PACKAGES:
        spec = importlib.util.find_spec(package)
        roots = spec.submodule_search_locations if spec else None
        for root in roots or ():
            for folder, _, names in sorted(os.walk(root)):
                yield from (f"{folder}/{name}" for name in sorted(names) if name.endswith(".py"))


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
