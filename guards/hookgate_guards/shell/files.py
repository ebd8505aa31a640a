"""Facts about files on this machine: their contents, their times and what a glob names."""

import glob
import hashlib
import itertools
import os
import stat
import sys
import time
import zlib
from collections.abc import Iterator

from hookgate_guards._base.files import is_glob, joined, read_regular, real_path

MAX_READ = 4 << 20
# Linux stamps files with CLOCK_REALTIME_COARSE, which is a few milliseconds behind the usual clock.
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME
ABSENT = ""


def now() -> int:
    """The earliest time that a file would get if it changed now, in nanoseconds."""
    return time.clock_gettime_ns(_FILE_CLOCK)


def latest() -> int:
    """No file has a later time. Since 6.13, Linux stamps some files with the usual clock."""
    return time.time_ns()


def ancestry(path: str) -> Iterator[str]:
    """An absolute path, and each directory above it but the root."""
    while path != "/":
        yield path
        path = os.path.dirname(path)


def is_directory(path: str) -> bool:
    found = status(path)
    return found is not None and stat.S_ISDIR(found.st_mode)


def matches(path: str, limit: int) -> list[str]:
    """The path as it stands, since it may have been quoted, and what it names as a glob."""
    if not is_glob(path):
        return [path]
    return [path, *itertools.islice(glob.iglob(path), limit)]


def files_under(path: str, limit: int) -> Iterator[str]:
    """The path itself if it is a file, or else the first files in that directory."""
    if is_directory(path):
        walk = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
        yield from itertools.islice(walk, limit)
    elif os.path.lexists(path):
        yield path


def real(path: str) -> str:
    """Follows the symlinks that lead to a path, but not the path itself."""
    directory, name = os.path.split(path)
    return joined(real_path(directory), name)


def status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (OSError, ValueError):
        return None


def stamp(path: str) -> str:
    """Text that changes whenever the file does."""
    found = status(path)
    return ABSENT if found is None else stamp_of(found)


def stamp_of(found: os.stat_result) -> str:
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def contents(path: str, limit: int = MAX_READ) -> bytes | None:
    """None for anything but a small, regular file that can be read."""
    return read_regular(path, limit, follows_link=False)


def content_id(path: str) -> str:
    """The id that git gives these contents. A file that is not read is known by its stamp."""
    data = contents(path)
    if data is None:
        return stamp(path)
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


def checksum(data: bytes) -> int:
    """Leaves out line endings, the last newline and a BOM, which hosts adjust as they write."""
    return zlib.crc32(data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf").rstrip(b"\n"))
