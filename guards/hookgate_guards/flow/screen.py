"""Tells from a command's text that it can have no role, so that most commands are not parsed.

It may pick a command that turns out to have none. It must never leave out one that has a role, so
it also picks each command whose text may not show what it does.
"""

import re
import string
from collections.abc import Iterable

from hookgate_guards._base.pieces import any_piece
from hookgate_guards._bash import makefile, packages, windows
from hookgate_guards._net import destinations, git, others, powershell, scripts
from hookgate_guards.flow.selection import Selection

_QUOTES = "'\"\\"
_UNQUOTE = str.maketrans("", "", _QUOTES)
_SEPARATORS = string.punctuation.replace("_", "").replace("-", "")
_SEPARATE = str.maketrans(dict.fromkeys(_SEPARATORS, " "))
_RUNS_UNSEEN_TEXT = (
    "sh", "ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "rbash", "tcsh", "zsh", "source",
    "eval", "xargs", "parallel", "su", "sudo", "doas", "exec", "command", "timeout", "nohup",
    "nice", "env", "crontab", "base64", "xxd", "rev", "tr", "printf", "ln",
    *windows.SHELLS, *makefile.PROGRAMS, *packages.PROGRAMS,
)  # fmt: skip
# An expansion, and a glob in a hidden name or under home. For speed, each starts with a literal.
_EXPANDS = re.compile(
    r"\$|~|`[^`\n]|\{[^\s{}]{0,200}(?:,|\.\.)[^\s{}]{0,200}\}|/\.[\w-]{0,40}[*?[]"
)
_RUNS_A_PATH = re.compile(
    r"[;&|\n][ \t(]{0,9}+(?:(?:\w++=[^\s;&|]*+|then|do|else|if|time|[{!]) ++){0,9}"
    r"(?:\. |[\w.-]{0,99}+/)"
)
_COMMON_NAMES = (".config", "config", "messages")
# These are in addresses, and in the names of the variables and options that hold one.
_CONNECTS = (
    "://", "/dev/", "/inet", "_proxy", "goproxy", "--proxy", "proxyhost", "_host", "pghost", "pip_",
    "uv_", "_registr", "_endpoint", "twine_", "conda_", "npm_config", "git_config", "curl_home",
    "wgetrc", "hostaliases", "rsync_", "_rsh", "svn_ssh",
)  # fmt: skip


class Screen:
    """The words and the pieces of text without which no command has a role in these selections."""

    def __init__(self, selections: Iterable[Selection]) -> None:
        names = (*destinations.PROGRAMS, *powershell.WEB_CMDLETS, *_RUNS_UNSEEN_TEXT)
        self._words = {name + version for name in names for version in ("", *string.digits)}
        pieces = set()
        for selection in selections:
            for glob in selection.paths.all:
                pieces.add(_rarest_part(glob.text))
            for command in selection.commands:
                program = command.split()[0].rstrip("*")
                if re.fullmatch("[a-z_-]+", program) and not command.startswith(f"{program}*"):
                    self._words.add(program)
                else:
                    pieces.add(_rarest_part(program))
        self._pieces = any_piece((*pieces, *_CONNECTS, *others.SIGNS))

    def picks(self, command: str, cwd: str) -> bool:
        unquoted = command.translate(_UNQUOTE).replace("/dev/null", "")
        text = unquoted.casefold()
        words = text.translate(_SEPARATE).split()
        if not self._words.isdisjoint(words):
            return True
        if "git" in words and not git.SUBCOMMANDS.isdisjoint(words):
            return True
        if self._pieces.search(text + cwd.casefold()):
            return True
        if "\\\n" in command or " \\\\" in command:  # A split word, or a shared folder on Windows.
            return True
        if _EXPANDS.search(unquoted) or _RUNS_A_PATH.search(f"\n{unquoted}"):
            return True
        return scripts.may_connect(command)


def _rarest_part(glob: str) -> str:
    """Some plain text that each match of the glob holds. Hidden names are the rarest."""
    parts = re.split(r"[*?/~]|\[.*\]", glob.translate(_UNQUOTE).casefold())
    parts = [part for part in parts if part.strip(".")]
    parts = [part for part in parts if part not in _COMMON_NAMES] or parts
    return max(parts, key=lambda part: (part[0] == ".", len(part)), default="")
