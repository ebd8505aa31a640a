"""Where one run of the hook leaves something for a later run."""

from __future__ import annotations

import os

from hookgate._protocol.address import default_directory
from hookgate_hosts.ownership import check_private


class PrivateFolder:
    """A folder in ~/.hookgate that only this user can open, and whose entries expire.

    An entry is a file, or a folder of files.
    """

    def __init__(self, name: str, kept_seconds: float) -> None:
        self._path = f"{default_directory()}/{name}"
        self._kept_seconds = kept_seconds

    def create(self) -> None:
        os.makedirs(default_directory(), 0o700, exist_ok=True)
        os.makedirs(self._path, 0o700, exist_ok=True)

    def is_empty(self) -> bool:
        return not os.path.isdir(self._path) or not os.listdir(self._path)

    def entry(self, identity: bytes) -> str:
        """An entry's path. Raises OSError if the folder is missing, or is open to other users."""
        check_private(self._path)
        return f"{self._path}/{file_name(identity)}"

    def has_expired(self, entry: os.stat_result, now: float) -> bool:
        return abs(now - entry.st_mtime) > self._kept_seconds

    def remove_expired(self, now: float) -> None:
        for name in os.listdir(self._path):
            path = f"{self._path}/{name}"
            try:
                if self.has_expired(os.lstat(path), now):
                    remove(path)
            except OSError:
                continue  # Another hook is removing it.


def file_name(identity: bytes) -> str:
    """A name that is safe whatever the agent sent, and that no other identity has."""
    import hashlib  # It loads OpenSSL, which is slow, and most events need no file.

    return hashlib.blake2b(identity, digest_size=20).hexdigest()


def remove(entry: str) -> None:
    if os.path.islink(entry) or not os.path.isdir(entry):
        os.unlink(entry)
        return
    for name in os.listdir(entry):
        os.unlink(f"{entry}/{name}")
    os.rmdir(entry)
