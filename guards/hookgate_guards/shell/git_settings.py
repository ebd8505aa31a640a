"""Tells, without starting git, that its settings hold nothing that a look must allow for."""

import itertools
import os
import re
import shutil
import sys

from hookgate_guards._base.files import read_regular
from hookgate_guards.shell import files

_MAX_BYTES = 1 << 16
# No section or key can be spelt in another way. "worktree" also finds `extensions.worktreeConfig`.
_NEEDS_CARE = re.compile(rb"filter|include|submodule|worktree")


def are_ordinary(root: str, directory: str) -> bool:
    """For a git that starts in `directory`. False also if it is not sure which files git reads."""
    # A distribution's git is known to keep its settings in /etc.
    if sys.platform != "linux" or shutil.which("git") != "/usr/bin/git":
        return False
    home = os.environ.get("HOME", "")
    folder = os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
    if not (os.path.isabs(home) and os.path.isabs(folder) and _finds(root, directory)):
        return False
    paths = ("/etc/gitconfig", f"{folder}/git/config", f"{home}/.gitconfig", f"{root}/.git/config")
    return all(map(_is_ordinary, paths))


def _finds(root: str, directory: str) -> bool:
    """Whether git would use the repository in `root`/.git, and so the settings there."""
    # On its way up, git may take a folder with a HEAD for a repository of its own.
    below = itertools.takewhile(lambda folder: folder != root, files.ancestry(directory))
    if any(os.path.lexists(f"{folder}/HEAD") for folder in below):
        return False
    # It goes past a .git that lacks one of its parts.
    head = files.contents(f"{root}/.git/HEAD", _MAX_BYTES) or b""
    has_parts = all(os.access(f"{root}/.git/{name}", os.X_OK) for name in ("objects", "refs"))
    is_linked = os.path.lexists(f"{root}/.git/commondir")
    return head.startswith(b"ref: refs/") and has_parts and not is_linked


def _is_ordinary(path: str) -> bool:
    text = read_regular(path, _MAX_BYTES)
    if text is None:
        return not os.path.lexists(path)
    return not _NEEDS_CARE.search(text.lower())
