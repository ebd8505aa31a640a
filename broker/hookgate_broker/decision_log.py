"""The decision log's file: private, appended to, and rotated by size."""

import contextlib
import errno
import itertools
import os
from pathlib import Path


def files(path: Path) -> list[Path]:
    """The log and what has been rotated out of it, newest first."""
    path = Path(os.path.realpath(path))
    older = (_rotated(path, number) for number in itertools.count(1))
    return [path, *itertools.takewhile(Path.exists, older)]


def _rotated(path: Path, number: int) -> Path:
    return Path(f"{path}.{number}")


class DecisionLog:
    """Writes go straight to the kernel, so they survive the broker being killed."""

    def __init__(self, path: Path, max_bytes: int, keep: int) -> None:
        self._path, self._max_bytes, self._keep = path, max_bytes, keep
        self._file: int | None = None
        self._inode = 0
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

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _size(self) -> int:
        """Opens the file anew if it was closed, or if someone has moved or deleted it."""
        with contextlib.suppress(FileNotFoundError):
            if (stat := os.stat(self._path)).st_ino == self._inode and self._file is not None:
                return stat.st_size
        return self._open()

    def _open(self) -> int:
        self.close()
        # A pipe could stall the broker, and a device would only seem to keep the records.
        if self._path.exists() and not self._path.is_file():
            raise OSError(errno.EINVAL, "it is not a regular file")
        self._file = file = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            stat = os.fstat(file)
            if stat.st_mode & 0o077:
                os.fchmod(file, 0o600)
            self._inode, size = stat.st_ino, stat.st_size
            if size and os.pread(file, 1, size - 1) != b"\n":
                size += os.write(file, b"\n")  # A torn last line must not spoil the next one.
        except OSError:
            self.close()
            raise
        return size

    def _rotate(self) -> None:
        kept = files(self._path)[: self._keep]
        for number, file in reversed(list(enumerate(kept, 1))):
            with contextlib.suppress(FileNotFoundError):
                os.replace(file, _rotated(kept[0], number))
