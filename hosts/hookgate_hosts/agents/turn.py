"""What the hook remembers during one turn. Each event runs in a new process, so it is in files."""

from __future__ import annotations

import os
import sys

from hookgate_hosts.agents.private_folder import PrivateFolder, file_name, remove

_KEPT_SECONDS = 24 * 3600  # For the turns of an agent that was killed


class Turn:
    """The turn of one conversation, or of one of its subagents.

    An agent may run two hooks of ours for each event. Each has its own files, so neither counts
    the other's attempts.
    """

    def __init__(self, conversation: object, subagent: object) -> None:
        self._all_turns = PrivateFolder("turns", _KEPT_SECONDS)
        self._identity = _identity(sys.argv, conversation, subagent)

    def attempts(self) -> int:
        """How often the agent has tried in vain to stop."""
        return len(self._read("attempts")) if self._has_files() else 0

    def record_attempts(self, attempts: int) -> None:
        self._write("attempts", "|" * attempts, "w")

    def keep_notes(self, subject: object, text: str) -> None:
        self._write(file_name(_identity(subject)), f"{text}\n\n", "a")

    def take_notes(self, subject: object) -> str:
        if not self._has_files():
            return ""
        folder = self._folder()
        name = file_name(_identity(subject))
        taken = f"{name}.{os.getpid()}"
        try:
            # Of results that come at the same time, only one can rename the file.
            os.rename(f"{folder}/{name}", f"{folder}/{taken}")
        except FileNotFoundError:
            return ""
        text = self._read(taken)
        os.unlink(f"{folder}/{taken}")
        return text.removesuffix("\n\n")

    def forget(self) -> None:
        if self._has_files():
            remove(self._folder())

    def _folder(self) -> str:
        return self._all_turns.entry(self._identity)

    def _has_files(self) -> bool:
        # Usually no turn has any. Then there is no need to work out the folder's name.
        return not self._all_turns.is_empty() and os.path.isdir(self._folder())

    def _read(self, name: str) -> str:
        try:
            with open(f"{self._folder()}/{name}", encoding="utf-8", errors="replace") as file:
                return file.read()
        except FileNotFoundError:
            return ""

    def _write(self, name: str, text: str, mode: str) -> None:
        self._all_turns.create()
        folder = self._folder()
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
            # It was just made, so this is the disk's own clock.
            self._all_turns.remove_expired(now=os.stat(folder).st_mtime)
        with open(f"{folder}/{name}", mode, encoding="utf-8") as file:
            file.write(text)


def _identity(*parts: object) -> bytes:
    return ascii(parts).encode()
