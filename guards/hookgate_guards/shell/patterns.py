"""Matches calls against patterns such as `git clean -f|--force !-n`.

The first word is the program. Other plain words are its first operands, and `...` stands for any
number of them. Options may come anywhere, alone or in a cluster. `|`
separates alternatives, `!` forbids an option, and plain words are globs, in any case.
"""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from hookgate_guards._bash.model import Call
from hookgate_guards._bash.options import Options

_MAX_NAME = 255


@functools.cache  # The rules are built again when the settings arrive, and share many words.
def _glob(word: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, word.split("|"))), re.IGNORECASE)


class _Pattern:
    """One pattern, compiled."""

    def __init__(self, text: str) -> None:
        program, *words = text.split()
        self.program = _glob(posixpath.basename(program))
        plain = [word for word in words if not word.startswith(("-", "!"))]
        self._operands = [  # Each with whether other operands may come before it.
            (_glob(word), before == "...")
            for before, word in zip(["", *plain], plain, strict=False)
            if word != "..."
        ]
        self._required = [word.split("|") for word in words if word.startswith("-")]
        self._forbidden = [word[1:].split("|") for word in words if word[0] == "!"]

    def match(self, call: Call) -> list[str] | None:
        """The words that matched."""
        matched = [call.program]
        wanted = list(self._operands)
        after_option = False
        for arg in call.args:
            if wanted and not arg.startswith("-"):
                glob, may_skip = wanted[0]
                if glob.match(arg):
                    matched.append(arg)
                    del wanted[0]
                elif not (may_skip or after_option):  # It may be that option's value.
                    return None
            after_option = arg.startswith("-")
        if wanted:
            return None
        options = Options(call.args)
        given = {name for name, _ in options.given} | set(call.args)
        after_dashes = call.args[call.args.index("--") :] if "--" in call.args else ()
        for names in self._forbidden:
            is_given = given.intersection(names).difference(after_dashes)
            if is_given and not options.turns_off(" ".join(names)):
                return None
        for names in self._required:
            present = [name for name in names if name in given or options.has(name)]
            if not present:
                return None
            matched.append(present[0])
        # After any other word, --help may be an option's value, or meant for another program.
        ending = (call.program, *call.args)[-2:]
        is_help = ending[1:] == ("--help",) and ending[0] in matched and not after_dashes
        return None if is_help else matched


class Patterns:
    """The patterns of all rules, each with the name of its rule."""

    def __init__(self, rules: Mapping[str, Iterable[str]]) -> None:
        self._all = [(name, _Pattern(text)) for name, texts in rules.items() for text in texts]
        self._programs = re.compile("|".join(p.program.pattern for _, p in self._all), re.I)
        self._for_program = functools.lru_cache(maxsize=256)(self._select)

    def matches(self, call: Call) -> Iterator[tuple[str, str]]:
        # A name may be of any length, and only short ones are worth remembering.
        select = self._for_program if len(call.program) <= _MAX_NAME else self._select
        for name, pattern in select(call.program):
            words = pattern.match(call)
            if words:
                yield name, " ".join(words)

    def _select(self, program: str) -> list[tuple[str, _Pattern]]:
        if not self._programs.match(program):
            return []
        return [(name, pattern) for name, pattern in self._all if pattern.program.match(program)]
