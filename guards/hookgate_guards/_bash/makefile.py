"""The recipes that `make` would run."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from hookgate_guards._bash.model import (
    FETCHED,
    STDIN,
    UNKNOWN,
    Budget,
    Call,
    Launch,
    Script,
    ScriptFile,
    Stored,
    resolve,
)
from hookgate_guards._bash.options import Options

PROGRAMS = ("make", "gmake")
_VALUED = "-f --file --makefile -C --directory -E --eval -I -o -W"
_NAMES = ("GNUmakefile", "makefile", "Makefile")
_ASSIGNMENT = re.compile(r"(?:export +|override +)?([\w.-]++) *+([:?+!]*+)= *(.*)")
_RULE = re.compile(r"([^#=:]++)::?([^#=;]*+)(?:;(.*)|#.*)?")
_INCLUDE = re.compile(r"(?m)^-?include +([\w./-]+) *$")
_REFERENCE = re.compile(r"\$(?:[({]((?:[^(){}]|[({][^(){}]*+[)}])*+)[)}]|([^({]))")
_MAX_DEPTH = 8


@dataclass
class _Target:
    """What a target needs first, and its own lines."""

    needs: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


class _Makefile:
    """A Makefile's variables and targets. Functions and pattern rules are not worked out."""

    def __init__(self, text: str, given: dict[str, str], cwd: str, budget: Budget) -> None:
        self._budget = budget
        self._given = given
        self._defaults = {"CURDIR": cwd, "RM": "rm -f", "MAKE": "make"}
        self._variables: dict[str, str] = {}
        self.targets: dict[str, _Target] = {}
        current: list[_Target] = []
        conditions = 0
        for line in re.sub(r"\\\r?\n", " ", text).splitlines():
            budget.spend(len(line) // 4 + len(current))
            recipe = None
            is_statement = not line.startswith("\t")
            assignment = _ASSIGNMENT.fullmatch(line.strip()) if is_statement else None
            rule = _RULE.fullmatch(line) if is_statement and not assignment else None
            if not is_statement:
                recipe = line
            elif re.match(r" *ifn?(eq|def)\b", line):
                conditions += 1
            elif re.match(r" *endif\b", line):
                conditions -= 1
            elif assignment:
                self._assign(*assignment.groups())
            elif rule:
                names = self.expand(rule[1]).split()
                current = [self.targets.setdefault(name, _Target()) for name in names]
                needs = self.expand(rule[2]).split()
                budget.spend(len(current) * len(needs))
                for target in current:
                    target.needs += needs
                recipe = rule[3]
            command = (recipe or "").lstrip("\t @+-")
            if command and not command.startswith("#"):
                for target in current:
                    target.recipe.append(f"if :; then {command}\nfi" if conditions else command)

    def _assign(self, name: str, operator: str, value: str) -> None:
        value = value.partition("#")[0].strip()
        before = self._variables.get(name)
        if operator == "+":
            value = f"{before or ''} {value}"
            self._budget.spend(len(value) // 16)
        elif operator == "!" or before not in (None, value):
            value = UNKNOWN  # Which of two values holds may depend on a condition.
        self._variables[name] = value

    def expand(self, text: str, depth: int = 0) -> str:
        def value(match: re.Match[str]) -> str:
            if match[2]:
                return "$" if match[2] == "$" else "file"  # As for $@ and $<.
            name = match[1]
            if name == "shell pwd":
                name = "CURDIR"
            for values in (self._given, self._variables, self._defaults):
                if name in values and depth < _MAX_DEPTH:
                    return self.expand(values[name], depth + 1)
            return f"${{{name}}}" if name.isidentifier() else UNKNOWN

        self._budget.spend(10 + len(text))
        return _REFERENCE.sub(value, text)

    def recipes(self, goals: list[str]) -> list[str]:
        """The lines of these targets, and of all that they need."""
        lines = []
        pending = goals[::-1]
        seen = set()
        while pending:
            name = pending.pop()
            if name in self.targets and name not in seen:
                seen.add(name)
                pending += self.targets[name].needs
                lines += [self.expand(line) for line in self.targets[name].recipe]
        return lines

    def default_goals(self) -> list[str]:
        named = self._variables.get(".DEFAULT_GOAL", "").split()
        return named or [name for name in self.targets if name[0] != "." and "%" not in name][:1]


def _given(options: Options) -> dict[str, str]:
    return dict(word.split("=", 1) for word in options.operands if "=" in word)


def written(call: Call, budget: Budget) -> Iterator[Launch]:
    """For a Makefile that the command itself supplies, every recipe counts."""
    options = Options(call.args, _VALUED)
    name = options.value("-f --file --makefile", "Makefile")
    texts = options.values("-E --eval")
    if name in STDIN:
        texts.append(call.stdin or "")
    else:
        yield ScriptFile(posixpath.join(options.value("-C --directory"), name))
    text = "\n".join(texts)
    if FETCHED in text:
        yield Script(FETCHED)
    makefile = _Makefile(text, _given(options), call.cwd, budget)
    for line in re.findall(r"\$\(shell ([^()\n]*)\)", text):
        yield Script(makefile.expand(line))
    if not options.has("-n --dry-run"):
        yield from map(Script, makefile.recipes(list(makefile.targets)))


def stored(call: Call, load: Callable[[str], str | None], budget: Budget) -> Iterator[Stored]:
    """For a Makefile on disk, only the targets that are asked for count."""
    options = Options(call.args, _VALUED)
    if options.has("-n --dry-run --just-print -q --question"):
        return
    cwd = resolve(posixpath.join("", *options.values("-C --directory")), call.cwd)
    for name in options.values("-f --file --makefile") or _NAMES:
        path = resolve(name, cwd)
        text = load(path)
        if text:
            text = _INCLUDE.sub(lambda match: load(resolve(match[1], cwd)) or "", text, count=20)
            makefile = _Makefile(text, _given(options), cwd, budget)
            goals = [word for word in options.operands if "=" not in word and not word.isdecimal()]
            lines = makefile.recipes(goals or makefile.default_goals())
            # Each line has a shell of its own.
            yield Stored(path, "".join(f"( {line}\n)\n" for line in lines), text, cwd)
            return
