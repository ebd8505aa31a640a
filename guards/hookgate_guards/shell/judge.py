"""Weighs what a command would do against the rules and the operator's settings."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal

from hookgate import Verdict
from hookgate_guards.calls import absolute
from hookgate_guards.commands.model import Call, Reading, resolve, shown
from hookgate_guards.settings import SetupError, Table, Text, unknown
from hookgate_guards.shell import arguments, git
from hookgate_guards.shell.patterns import Patterns
from hookgate_guards.shell.places import Places
from hookgate_guards.shell.table import RULES, Rule

_MAX_REASONS = 3


class OwnRule(Table, frozen=True):
    command: Text
    reason: Text
    verdict: Literal["block", "ask"] = "block"


class Settings(Table, frozen=True):
    verdicts: dict[str, Literal["block", "ask", "off"]] = {}  # noqa: RUF012 (msgspec copies it.)
    rules: tuple[OwnRule, ...] = ()
    allow: tuple[Text, ...] = ()
    protected: tuple[Text, ...] = ()
    disposable: tuple[Text, ...] = ()
    protected_branches: tuple[Text, ...] = ("main", "master")


class Judge:
    def __init__(self, settings: Settings, home: str, directory: str) -> None:
        self._settings, self._home = settings, home
        self._protected = [absolute(path, directory) for path in settings.protected]
        self._disposable = [absolute(path, directory) for path in settings.disposable]
        self._rules = dict(RULES)
        for name, verdict in settings.verdicts.items():
            if name not in RULES:
                raise SetupError(f"settings.verdicts: {unknown('rule', name, RULES)}")
            self._rules[name] = RULES[name]._replace(verdict=verdict)
        for n, own in enumerate(settings.rules):
            advice = f"is against a rule here: {own.reason}"
            self._rules[f"rules[{n}]"] = Rule(own.verdict, advice, (own.command,))
        self._patterns = Patterns({name: rule.commands for name, rule in self._rules.items()})
        try:
            self._allowed = [shlex.split(command) for command in settings.allow]
        except ValueError as error:
            raise SetupError(f"settings.allow: {str(error).lower()}") from None

    def verdict(self, reading: Reading, project: str) -> Verdict | None:
        found: dict[str, str] = {}
        for name, part in self._findings(reading, project):
            found.setdefault(name, part)
        for verdict in ("block", "ask"):
            names = [name for name in found if self._rules[name].verdict == verdict]
            if reasons := [self._reason(name, found[name]) for name in names[:_MAX_REASONS]]:
                return Verdict("block" if verdict == "block" else "ask", " ".join(reasons))
        return None

    def _reason(self, name: str, part: str) -> str:
        subject = (
            f"This command cannot be checked: {part}." if name == "unreadable" else shown(part)
        )
        return f"{subject} {self._rules[name].says} [{name}]"

    def _findings(self, reading: Reading, project: str) -> Iterator[tuple[str, str]]:
        """Rules, each with the part that broke it. Other arguments may be secret, so stay out."""
        places = Places(self._home, project, self._protected, self._disposable)
        allowed = {id(call) for call in reading.calls if self._is_allowed(call)}
        for access in reading.accesses:
            if id(access.call) not in allowed and (name := places.rule(access)):
                yield name, f"{access.by} {access.path}"
        for call in reading.calls:
            if id(call) not in allowed:
                # A project's own ./scripts/shutdown is not the system's.
                path = resolve(call.argv[0], call.cwd) if "/" in call.argv[0] else "bin/"
                for name, part in self._patterns.matches(call):
                    if name != "change-system" or re.search(r"(?i)bin/|\.exe$", path):
                        yield name, part
                yield from arguments.findings(call)
                if call.program == "git":
                    yield from git.findings(call, self._settings.protected_branches)
        yield from reading.concerns

    def _is_allowed(self, call: Call) -> bool:
        for words in self._allowed:
            argv = call.argv[: len(words) - 1] if words[-1] == "..." else call.argv
            globs = words[:-1] if words[-1] == "..." else words
            if len(argv) == len(globs) and all(map(fnmatchcase, argv, globs)):
                return True
        return False
