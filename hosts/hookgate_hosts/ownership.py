"""The check on a folder whose contents the hook believes."""

import os


def check_private(folder: str) -> None:
    """Raises OSError if the folder is missing, or is open to other users."""
    status = os.stat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is open to other users")
