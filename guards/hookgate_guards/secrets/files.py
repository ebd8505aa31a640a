"""Reads the files that a call names, where the guard can see them."""

import os
import re

from hookgate_guards._base.files import read_regular

_MAX_BYTES = 4 << 20
_PATH_KEY = re.compile(r"(?i)(?:path|file|file_?name|destination|attachment)s?$")


def is_named_by(parameter: str) -> bool:
    """Whether a parameter of this name may hold a path, in a tool of any kind."""
    return _PATH_KEY.search(parameter) is not None


def text_of(path: str, cwd: str) -> str | None:
    """Empty if there is certainly no such file, and None if the guard cannot tell what it holds."""
    data = read_regular(path, _MAX_BYTES)
    if data is not None:
        return data.decode(errors="replace")
    # If its project or its directory is missing too, the file may be on another machine.
    directory = cwd if path.startswith(f"{cwd}/") else os.path.dirname(path)
    return "" if _is_missing(path) and os.path.isdir(directory) else None


def _is_missing(path: str) -> bool:
    """False too for a file that this user may not look at."""
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError)
    return False
