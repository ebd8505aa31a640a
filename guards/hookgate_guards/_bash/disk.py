"""Looks at the files that a command names. It runs nothing and changes nothing."""

import os
import re
from pathlib import PurePosixPath

from hookgate_guards._base.files import is_glob, read_regular, real_path
from hookgate_guards._bash.model import RESERVED, Access

_MAX_PATH = 4096
_FOLLOWED = re.compile(r"/(?!dev/|proc/)")
_WRITES_THROUGH = re.compile(r"[<>&|]+|tee|dd|truncate|cp|curl|wget")
_NO_SCRIPTS = re.compile(r"/(dev|proc|sys|(usr/(local/)?)?s?bin)/")


def text(path: str, limit: int) -> str | None:
    """What a regular text file of at most `limit` bytes holds. The system's are left alone."""
    if _NO_SCRIPTS.match(path):
        return None
    data = read_regular(path, limit)
    if data is None or b"\0" in data:
        return None
    return RESERVED.sub("\ufffd", data.decode("utf-8-sig", errors="replace"))


def is_missing(directory: str, start: str) -> bool:
    """If `start` is missing too, the command runs on a machine that the guard cannot see."""
    is_plain = not RESERVED.search(directory) and not is_glob(directory)
    return is_plain and os.path.isdir(start) and not os.path.isdir(directory)


def behind_links(access: Access, start: str) -> str:
    """Where an access lands. Links that lead to `start` stay, so the project keeps its name."""
    path = access.path
    if len(path) > _MAX_PATH or "\0" in path + start or not _FOLLOWED.match(path):
        return path
    if access.by == "ln":  # It is how a link is pointed elsewhere, and it destroys nothing there.
        return path
    # Most programs remove or replace a link itself, unless its name ends in a slash.
    writes_through = access.kind in ("write", "append") and _WRITES_THROUGH.fullmatch(access.by)
    if writes_through or access.by == "shred" or access.written.endswith(("/", "/.")):
        directory = path
        name = ""
    else:
        directory, name = os.path.split(path)
    real_directory = real_path(directory)
    if real_directory == directory:
        return path
    real = PurePosixPath(real_directory, name)
    for place in (PurePosixPath(start), *PurePosixPath(start).parents):
        real_place = real_path(str(place))
        if real.is_relative_to(real_place):
            return str(place / real.relative_to(real_place))
    return path
