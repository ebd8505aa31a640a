"""The one way in which the guards read a file that a call names, and tell a glob from a name."""

import os
import stat


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


def read_regular(path: str, limit: int) -> bytes | None:
    """None for anything but a regular file of at most `limit` bytes that can be read.

    Opening a pipe or a device could block, or have effects.
    """
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        # It may have become a pipe by now, and that must not hold the guard up.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(limit) or b""
    except (OSError, ValueError):
        return None
