"""What the hook remembers during one turn. Each event runs in a new process, so it is in files."""

from __future__ import annotations

import os
import sys
from _blake2 import blake2b  # `hashlib` would load OpenSSL.

from hookgate._protocol.address import default_directory

_KEPT_SECONDS = 24 * 3600  # For the turns of an agent that was killed


class Turn:
    """The turn of one conversation, or of one of its subagents.

    An agent may run two hooks of ours for each event. Each has its own files, so neither counts
    the other's attempts.
    """

    def __init__(self, conversation: object, subagent: object) -> None:
        self._all_turns = f"{default_directory()}/turns"
        self._folder = f"{self._all_turns}/{_file_name(sys.argv, conversation, subagent)}"

    def attempts(self) -> int:
        """How often the agent has tried in vain to stop."""
        return len(self._read("attempts"))

    def record_attempts(self, attempts: int) -> None:
        self._write("attempts", "|" * attempts, "w")

    def keep_notes(self, subject: object, text: str) -> None:
        self._write(_file_name(subject), f"{text}\n\n", "a")

    def take_notes(self, subject: object) -> str:
        name = _file_name(subject)
        taken = f"{name}.{os.getpid()}"
        try:
            # Of results that come at the same time, only one can rename the file.
            os.rename(f"{self._folder}/{name}", f"{self._folder}/{taken}")
        except FileNotFoundError:
            return ""
        text = self._read(taken)
        os.unlink(f"{self._folder}/{taken}")
        return text.removesuffix("\n\n")

    def forget(self) -> None:
        _remove(self._folder)

    def _read(self, name: str) -> str:
        try:
            with open(f"{self._folder}/{name}", encoding="utf-8", errors="replace") as file:
                return file.read()
        except FileNotFoundError:
            return ""

    def _write(self, name: str, text: str, mode: str) -> None:
        if not os.path.isdir(self._folder):
            for folder in (default_directory(), self._all_turns, self._folder):
                os.makedirs(folder, 0o700, exist_ok=True)
            self._remove_old_turns()
        with open(f"{self._folder}/{name}", mode, encoding="utf-8") as file:
            file.write(text)

    def _remove_old_turns(self) -> None:
        now = os.stat(self._folder).st_mtime  # It was just made, so this is the disk's own clock.
        for entry in os.scandir(self._all_turns):
            try:
                if now - entry.stat().st_mtime > _KEPT_SECONDS:
                    _remove(entry.path)
            except OSError:
                continue  # Another hook is removing it.


def _file_name(*parts: object) -> str:
    return blake2b(ascii(parts).encode(), digest_size=16).hexdigest()


def _remove(folder: str) -> None:
    if not os.path.isdir(folder):
        return
    for name in os.listdir(folder):
        os.unlink(f"{folder}/{name}")
    os.rmdir(folder)
