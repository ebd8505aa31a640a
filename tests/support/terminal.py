"""Runs a hookgate command on a real terminal."""

import os
import pty
import select
import subprocess
import sys

from rig import HOOKGATE

# Makes the terminal the controlling one, as a login does, and then runs the command.
_LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    """`screen` is all that has been shown, with the echo of what was typed."""

    def __init__(self, rig, *arguments, env=None):
        self.screen = ""
        self._position = 0
        self._keyboard, terminal = pty.openpty()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _LOGIN, *HOOKGATE, *map(str, arguments)],
            stdin=terminal,
            cwd=rig.dir,
            env=rig.env | (env or {}),
        )
        os.close(terminal)
        self._bytes = b""

    def answer(self, prompt, text):
        while prompt not in self.screen[self._position :]:
            assert self._read(), self.screen
        self._position = len(self.screen)
        os.write(self._keyboard, f"{text}\n".encode())
        return self

    def finish(self):
        """Returns the exit code."""
        while self._read():
            pass
        os.close(self._keyboard)
        assert "Traceback" not in self.screen, self.screen
        return self._process.wait(30)

    def _read(self):
        assert select.select([self._keyboard], [], [], 60)[0], self.screen
        try:
            data = os.read(self._keyboard, 1 << 16)
        except OSError:  # The command has ended.
            return False
        self._bytes += data
        self.screen = self._bytes.decode(errors="ignore")
        return bool(data)
