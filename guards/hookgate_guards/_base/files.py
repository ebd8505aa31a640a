"""How the guards join and compare paths, follow links, and read a file that a call names."""

import os
import stat


def is_glob(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


def is_under(path: str, directory: str) -> bool:
    """Whether a path is the directory or lies in it."""
    return f"{path}/".startswith(f"{directory.rstrip('/')}/")


def joined(directory: str, path: str) -> str:
    """The same as `posixpath.join`, which takes several times as long."""
    if path[:1] == "/" or not directory:
        return path
    return directory + path if directory[-1] == "/" else f"{directory}/{path}"


def real_path(path: str) -> str:
    """The same as `os.path.realpath`, and quicker for a normal path with no link in it."""
    if path[:1] != "/" or "//" in path or "\0" in path or path != os.path.normpath(path):
        return os.path.realpath(path)
    so_far = ""
    for name in path[1:].split("/"):
        so_far = f"{so_far}/{name}"
        try:
            status = os.lstat(so_far)
        except OSError:
            break  # Nothing can lie below it.
        if stat.S_ISLNK(status.st_mode):
            return os.path.realpath(path)
    return path


def read_regular(path: str, limit: int, *, follows_link: bool = True) -> bytes | None:
    """None for anything but a regular file of at most `limit` bytes that can be read.

    Opening a pipe or a device could block, or have effects.
    """
    try:
        status = os.stat(path, follow_symlinks=follows_link)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            return None
        # It may have become a pipe by now, and that must not hold the guard up.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(limit) or b""
    except (OSError, ValueError):
        return None
