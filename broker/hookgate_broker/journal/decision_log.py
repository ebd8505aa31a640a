"""The decision log's file: private, appended to, and rotated by size."""

import contextlib
import errno
import os
import re
from pathlib import Path


def files(path: Path) -> list[Path]:
    """The log and what has been rotated out of it, newest first. Some may have been deleted."""
    path = Path(os.path.realpath(path))
    rotated = re.compile(re.escape(path.name) + r"\.([1-9][0-9]*)")
    try:
        names = os.listdir(path.parent)
    except OSError:
        names = []  # Whoever opens the log itself gets the error.
    numbers = [int(match[1]) for match in map(rotated.fullmatch, names) if match]
    return [path, *(_rotated(path, number) for number in sorted(numbers))]


def _rotated(path: Path, number: int) -> Path:
    return Path(f"{path}.{number}")


class DecisionLog:
    """The open log file. Writes go straight to the kernel, and so survive a killed broker."""

    def __init__(self, path: Path, max_bytes: int, keep: int) -> None:
        self._path = path
        self._max_bytes = max_bytes
        self._keep = keep
        self._file: int | None = None
        self._inode = 0
        self._end = 0  # The file's size after our last write.
        self._open()

    def append(self, lines: bytes) -> None:
        """Writes all of `lines`, or raises OSError and leaves none of them."""
        size = self._size()
        if size and size + len(lines) > self._max_bytes:
            self._rotate()
            size = self._size()
        assert self._file is not None
        rest = memoryview(lines)
        try:
            while rest:
                rest = rest[os.write(self._file, rest) :]
        except OSError:
            if len(rest) < len(lines):
                with contextlib.suppress(OSError):
                    os.ftruncate(self._file, size)
            self.close()
            raise
        self._end = size + len(lines)

    def check(self) -> None:
        """Raises OSError if the next write is sure to fail. It makes no new file."""
        if os.path.exists(self._path):
            self._size()
            return
        directory = os.path.dirname(os.path.realpath(self._path))
        os.stat(directory)
        if not os.access(directory, os.W_OK | os.X_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _size(self) -> int:
        """Opens the file anew if it was closed, or if someone has moved, deleted or changed it."""
        with contextlib.suppress(FileNotFoundError):
            stat = os.stat(self._path)
            if self._file is not None and stat.st_ino == self._inode and stat.st_size == self._end:
                return stat.st_size
        return self._open()

    def _open(self) -> int:
        self.close()
        # A pipe could stall the broker, and a device would only seem to keep the records.
        if self._path.exists() and not self._path.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        file = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        self._file = file
        try:
            stat = os.fstat(file)
            if stat.st_mode & 0o077:
                os.fchmod(file, 0o600)
            self._inode = stat.st_ino
            size = stat.st_size
            if size and os.pread(file, 1, size - 1) != b"\n":
                size += os.write(file, b"\n")  # A torn last line must not spoil the next one.
        except OSError:
            self.close()
            raise
        self._end = size
        return size

    def _rotate(self) -> None:
        """Moves each file up by one, as far as the first free number or else `keep`."""
        path = Path(os.path.realpath(self._path))
        last = 1
        while last < self._keep and _rotated(path, last).exists():
            last += 1
        for number in range(last, 0, -1):
            newer = _rotated(path, number - 1) if number > 1 else path
            with contextlib.suppress(FileNotFoundError):
                os.replace(newer, _rotated(path, number))
