"""Remembers the conversations of Claude Code whose history holds a refused result.

Claude Code lets no hook replace a failed tool's output, or stop the turn when the tool fails. A
later event can stop the next request to the model. Each event runs in a new process, so a file
carries the refusal from one to the next. It holds the reason, and never the output.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate_hosts.agents.host import Json


class Hold:
    """The mark of one conversation: a session's own, or that of one of its subagents."""

    def __init__(self, settings_folder: str, fields: Json) -> None:
        self._settings_folder = settings_folder
        conversation = f"{fields.get('session_id')}.{fields.get('agent_id') or 'main'}"
        name = conversation.replace("/", "_")
        self._path = os.path.join(settings_folder, "hookgate-held", name)

    def can_be_placed(self) -> bool:
        return os.access(self._settings_folder, os.W_OK)

    def place(self, reason: str) -> None:
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        with open(self._path, "wb") as file:
            file.write(reason.encode(errors="replace"))

    def reason(self) -> str:
        """Why the conversation is held. It is empty if it is not."""
        if not os.path.exists(self._path):
            return ""
        with open(self._path, "rb") as file:
            # A full disk may have left the file empty.
            return file.read().decode(errors="replace") or "hookgate refused a result"

    def lift(self) -> None:
        if os.path.exists(self._path):
            os.remove(self._path)
