"""Which folders are someone's home.

The guard may run as another user than the agent, or on another machine. So `~` in a glob stands
for every home, and a home has to be recognised from its path, or from its files if they can be
seen. A project is no home, although it may have an `.npmrc` too.
"""

import os
import pwd
import re
from collections.abc import Iterator

from hookgate_guards._base.files import real_path
from hookgate_guards._bash.tool_event import home

_MAX_DEPTH = 16
# Linux, macOS, Windows and WSL, and a `~user` that this machine does not know.
_STANDARD = re.compile(
    r"(?i)(/private)?(/var)?/root|(/var|/usr|/export)?/home/[^/]+"
    r"|(/(mnt/)?[a-z]:?|/system/volumes/data)?/users/[^/]+|.*/~[a-z_][\w.-]*"
)
# File servers and the accounts of services.
_LIKELY = re.compile(r"(?i).*/(homes?\d*|users)/[^/]+|/var/lib/[^/]+|.*[/_]home")
# Outside a project, only a home has these.
_TELLTALE = re.compile(
    r"(?i)\.(ssh|gnupg|aws|kube|oci|netrc|git-credentials|pgpass|vault-token|config/(gcloud|gh)"
    r"|cargo|terraform\.d|claude|codex|gemini|openclaw)(/|$)"
)
_LOGIN_FILES = (".bash_history", ".zsh_history", ".bashrc", ".zshrc", ".profile", ".ssh")


class Homes:
    """Recognises homes, by this machine's accounts among other signs."""

    def __init__(self) -> None:
        self._own = {home().rstrip("/"), real_path(home())}
        self._accounts = {account.pw_dir for account in pwd.getpwall()}

    def around(self, path: str, cwd: str) -> Iterator[str]:
        """Each home that a path is or lies in."""
        names = path.split("/")
        in_a_home = False
        for depth in range(2, min(len(names), _MAX_DEPTH) + 1):
            folder = "/".join(names[:depth])
            rest = path[len(folder) + 1 :]
            if folder in self._own or _STANDARD.fullmatch(folder):
                in_a_home = True
                yield folder
            elif rest[:1] in ("", ".") and self._is_unusual_home(folder, rest, cwd, in_a_home):
                yield folder

    def _is_unusual_home(self, folder: str, rest: str, cwd: str, in_a_home: bool) -> bool:
        if cwd != "/" and folder.startswith(f"{cwd}/"):
            return False  # It is part of the project.
        if not rest and os.path.isfile(folder):
            return False
        if os.path.lexists(f"{folder}/.git") and (folder == cwd or not _TELLTALE.match(rest)):
            return False
        login_files = (f"{folder}/{name}" for name in _LOGIN_FILES)
        if os.path.isdir(folder) and any(map(os.path.lexists, login_files)):
            return True
        if folder == cwd:
            return not in_a_home and bool(_TELLTALE.match(rest))
        if _TELLTALE.match(rest):
            return True
        return not in_a_home and (folder in self._accounts or bool(_LIKELY.fullmatch(folder)))
