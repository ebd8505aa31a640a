"""Remembers the conversations of Claude Code whose history holds a refused result.

Claude Code lets no hook replace a failed tool's output, or stop the turn when the tool fails. A
later event can stop the next request to the model. Each event runs in a new process, so a file
carries the refusal from one to the next. It holds a number and the reason, and never the output.

The user lifts a hold by typing that number. Fixed words would not do: the model can schedule a
prompt, and no event says who wrote one.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate_hosts.agents.host import Json

FOLDER = "hookgate-held"
_MAIN = "main"  # Also the name by which a subagent sends a message to the session's conversation.
_ID_DIGITS = 16  # A subagent's id ends in this many hexadecimal digits.


class Hold:
    """The mark of one conversation: a session's own, or that of one of its subagents."""

    def __init__(self, settings_folder: str, fields: Json) -> None:
        self._settings_folder = settings_folder
        self._folder = os.path.join(settings_folder, FOLDER)
        self._session = f"{fields.get('session_id')}.".replace("/", "_")
        conversation = str(fields.get("agent_id") or _MAIN).replace("/", "_")
        self._path = os.path.join(self._folder, self._session + conversation)

    def can_be_placed(self) -> bool:
        return os.access(self._settings_folder, os.W_OK)

    def place(self, reason: str) -> None:
        number = int.from_bytes(os.urandom(4)) % 1_000_000
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        with open(self._path, "wb") as file:
            file.write(f"{number:06}\n{reason}".encode(errors="replace"))

    def reason(self) -> str:
        """Why the conversation is held. It is empty if it is not."""
        if not os.path.exists(self._path):
            return ""
        _, reason = self._read()
        return reason or "hookgate refused a result"  # A full disk may have left the file empty.

    def advice(self) -> str:
        """What the user can do about a stopped conversation."""
        return (
            "That output is in the conversation, and hookgate has stopped it before the model "
            "reads it. To drop it, run /clear, or /rewind to before the call. After a rewind, or "
            f'to let the model read it, begin your next prompt with "{self._words()}".'
        )

    def lift_if_asked(self, prompt: str) -> None:
        if os.path.exists(self._path) and prompt.lstrip().lower().startswith(self._words()):
            os.remove(self._path)

    def refusal_of_message(self, recipient: str) -> str:
        """A message resumes a subagent, which sends its history to the model with no event.

        A recipient may be a name or the start of an id, and no event says whose. So once a
        subagent is held, only another's whole id is safe.
        """
        held = self._held_subagents()
        ending = recipient[-_ID_DIGITS:]
        is_id = len(ending) == _ID_DIGITS and set(ending) <= set("0123456789abcdef")
        is_another = is_id and not any(ending in subagent for subagent in held)
        if not held or recipient == _MAIN or is_another:
            return ""
        return (
            f"hookgate stopped the subagent {', '.join(held)}, because its history holds a refused "
            "output. Start a new subagent in its place. To reach another, give its whole agentId."
        )

    def _held_subagents(self) -> list[str]:
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        ours = [
            name.removeprefix(self._session) for name in names if name.startswith(self._session)
        ]
        return sorted(set(ours) - {_MAIN})

    def _words(self) -> str:
        number, _ = self._read()
        return f"hookgate continue {number}".strip()

    def _read(self) -> tuple[str, str]:
        """The number and the reason. Both are empty if there is no hold."""
        try:
            with open(self._path, encoding="utf-8", errors="replace") as file:
                return file.readline().strip(), file.read()
        except FileNotFoundError:
            return "", ""
