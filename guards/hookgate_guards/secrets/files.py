"""Reads the files that a call names, where the guard can see them."""

import os
import re
import stat

_MAX_BYTES = 4 << 20
_PATH_KEY = re.compile(r"(?i)(?:path|file|file_?name|destination|attachment)s?$")


def is_named_by(parameter: str) -> bool:
    """Whether a parameter of this name may hold a path, in a tool of any kind."""
    return _PATH_KEY.search(parameter) is not None


def text_of(path: str, cwd: str) -> str | None:
    """Empty if there is certainly no such file, and None if the guard cannot tell what it holds."""
    try:
        status = os.stat(path)
        # Opening a pipe or a device could block, or have effects.
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
            return None
        with open(path, "rb") as file:
            return file.read(_MAX_BYTES).decode(errors="replace")
    except FileNotFoundError:
        # If its project or its directory is missing too, the file may be on another machine.
        directory = cwd if path.startswith(f"{cwd}/") else os.path.dirname(path)
        return "" if os.path.isdir(directory) else None
    except (OSError, ValueError):
        return None
