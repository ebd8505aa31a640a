"""The `allow` setting: calls that break no rule."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from hookgate_guards._base.settings import SetupError
from hookgate_guards._bash.model import UNKNOWN, Call, Reading, is_known

_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::?\?[^}]*)?\})", re.ASCII)
# Two private-use characters around a variable's name stand for its unknown value.
_MARK = "\ue000{}\ue001"
_MARKED = re.compile(_MARK.format(r"\w+"))


class Allowed:
    """Entries match a call as the shell would expand them. `$NAME` matches only that variable."""

    def __init__(self, entries: Sequence[str], home: str) -> None:
        self._home = home
        self._variables: set[str] = set()
        try:
            written = [shlex.split(entry) for entry in entries]
        except ValueError as error:
            raise SetupError(f"settings.allow: {str(error).lower()}") from None
        expanded = [[self._expand(word) for word in words] for words in written]
        self._entries = [words for words in written + expanded if words]

    def calls(self, reading: Reading, read_after: Callable[[str], Reading] | None) -> list[Call]:
        """`read_after` reads the same command again, with some text put before it."""
        if not self._entries:
            return []
        allowed = [call for call in reading.calls if self._matches(call)]
        unknown = [call for call in reading.calls if not is_known("".join(call.argv))]
        if not (unknown and self._variables and read_after):
            return allowed
        # A reading shows every unknown value alike, so the second one gives these their names.
        marks = "".join(f"{name}='{_MARK.format(name)}'\n" for name in sorted(self._variables))
        matched: dict[tuple[str, ...], list[bool]] = {}
        for call in read_after(marks).calls:
            unmarked = tuple(_MARKED.sub(UNKNOWN, word) for word in call.argv)
            matched.setdefault(unmarked, []).append(self._matches(call))
        counts = Counter(call.argv for call in unknown)
        # Calls that look alike in the first reading are allowed only if every one of them is.
        return allowed + [
            call for call in unknown if matched.get(call.argv) == [True] * counts[call.argv]
        ]

    def _expand(self, word: str) -> str:
        if word == "~" or word.startswith("~/"):
            word = self._home + word[1:]
        return _VARIABLE.sub(self._value, word)

    def _value(self, match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name == "HOME":
            return self._home
        self._variables.add(name)
        return _MARK.format(name)

    def _matches(self, call: Call) -> bool:
        for words in self._entries:
            globs = words[:-1] if words[-1] == "..." else words
            argv = call.argv[: len(globs)] if words[-1] == "..." else call.argv
            if len(argv) == len(globs) and all(map(_fits, argv, globs)):
                return True
        return False


def _fits(word: str, glob: str) -> bool:
    """A glob for what is in a directory does not match a path that climbs out of it."""
    climbs = "/" in glob and word.split("/").count("..") > glob.split("/").count("..")
    return not climbs and fnmatchcase(word, glob)
