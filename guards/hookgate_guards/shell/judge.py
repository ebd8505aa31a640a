"""Weighs what a command would do against the rules and the operator's settings."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from hookgate import Verdict, ask, block
from hookgate.typos import unknown
from hookgate_guards._base.settings import SetupError, Table, Text
from hookgate_guards._base.verdicts import strictest
from hookgate_guards._bash.model import Access, Call, Reading, resolve
from hookgate_guards._bash.quoting import quote
from hookgate_guards._bash.tool_event import absolute
from hookgate_guards.shell import arguments, git
from hookgate_guards.shell.allow import Allowed
from hookgate_guards.shell.losses import Loss, Losses
from hookgate_guards.shell.patterns import Patterns
from hookgate_guards.shell.places import Places
from hookgate_guards.shell.rules import RULES, Rule
from hookgate_guards.shell.work import Work

_MAX_REASONS = 3
_DISCARDS = "discard-work"
_GRAVE = ("wipe", "disk", "system-file", "permissions")


class Finding(NamedTuple):
    """A rule, and the part of the command that broke it. Other arguments may be secret."""

    rule: str
    part: str
    source: Call | Access | None = None
    says: str = ""  # In place of the rule's own words.


class OwnRule(Table, frozen=True):
    """A rule that the operator adds in the config."""

    command: Text
    reason: Text
    verdict: Literal["block", "ask"] = "block"


class Settings(Table, frozen=True):
    """The guard's `settings` table."""

    verdicts: dict[str, Literal["block", "ask", "off"]] = {}  # noqa: RUF012 (msgspec copies it.)
    rules: tuple[OwnRule, ...] = ()
    allow: tuple[Text, ...] = ()
    protected: tuple[Text, ...] = ()
    disposable: tuple[Text, ...] = ()
    protected_branches: tuple[Text, ...] = ("main", "master")
    look_at_files: bool = True


class Judge:
    """Gives the verdict on a command, under one set of settings."""

    def __init__(
        self, settings: Settings, home: str, directory: str, *, has_remote_hosts: bool = False
    ) -> None:
        self._settings = settings
        self._home = home
        self._has_remote_hosts = has_remote_hosts
        self._protected = [absolute(path, directory) for path in settings.protected]
        self._disposable = [absolute(path, directory) for path in settings.disposable]
        self._rules = dict(RULES)
        for name, verdict in settings.verdicts.items():
            if name not in RULES:
                raise SetupError(f"settings.verdicts: {unknown('rule', name, RULES)}")
            self._rules[name] = RULES[name]._replace(verdict=verdict)
        for n, own in enumerate(settings.rules):
            advice = f"is against a rule here: {own.reason}"
            self._rules[f"own-rule-{n + 1}"] = Rule(own.verdict, advice, (own.command,))
        self._patterns = Patterns({name: rule.commands for name, rule in self._rules.items()})
        self._allowed = Allowed(settings.allow, home)
        self._places = functools.lru_cache(maxsize=16)(self._places_for)

    def _places_for(self, project: str) -> Places:
        return Places(self._home, project, self._protected, self._disposable)

    @property
    def sees_disk(self) -> bool:
        return self._settings.look_at_files

    @property
    def looks_at_files(self) -> bool:
        return self._settings.look_at_files and self._rules[_DISCARDS].verdict != "off"

    def verdict(
        self,
        reading: Reading,
        project: str,
        work: Work | None = None,
        read_after: Callable[[str], Reading] | None = None,
    ) -> Verdict | None:
        """Without `work`, the text alone decides. `read_after` is for `Allowed.calls`."""
        places = self._places(project)
        allowed = self._allowed.calls(reading, read_after)
        findings = _without(allowed, self._findings(reading, places))
        is_blocked = any(self._rules[finding.rule].verdict == "block" for finding in findings)
        if work and (not is_blocked or self._rules[_DISCARDS].verdict == "block"):
            losses = list(Losses(reading, work, places.is_disposable))
            if losses and self._has_remote_hosts and not work.has_seen_agent_in(project):
                # This may be another clone than the agent's, so it cannot show a call to be safe.
                losses = [loss for loss in losses if loss.paths or not loss.is_complete]
            if losses:
                findings = _without(allowed, _weighed(findings, losses, project))
        if not findings:
            return None
        first: dict[str, Finding] = {}
        for finding in findings:
            first.setdefault(finding.rule, finding)
        blocking = [f for f in first.values() if self._rules[f.rule].verdict == "block"]
        if blocking:
            reasons = " ".join(self._reason(f, reading.command) for f in blocking[:_MAX_REASONS])
            return block(reasons, rule=blocking[0].rule)
        asking = [f for f in first.values() if self._rules[f.rule].verdict == "ask"]
        return strictest(ask(self._reason(f, reading.command), rule=f.rule) for f in asking)

    def verdict_on_deletion(self, paths: Sequence[str], project: str, work: Work) -> Verdict | None:
        """For a file tool, which only what would be lost can stop."""
        places = self._places(project)
        reading = Reading(accesses=[Access("delete", path, "", tree=True) for path in paths])
        for loss in Losses(reading, work, places.is_disposable):
            if loss.paths or not loss.is_complete:
                reason = f"This call {loss.described(project)} [{_DISCARDS}]"
                is_block = self._rules[_DISCARDS].verdict == "block"
                return Verdict("block" if is_block else "ask", reason, rule=_DISCARDS)
        return None

    def _reason(self, finding: Finding, command: str) -> str:
        if finding.rule == "unreadable":
            subject = f"This command cannot be checked: {finding.part}."
        else:
            subject = quote(finding.part, finding.source, command)
        return f"{subject} {finding.says or self._rules[finding.rule].says} [{finding.rule}]"

    def _findings(self, reading: Reading, places: Places) -> Iterator[Finding]:
        for access in reading.accesses:
            rule = places.rule(access)
            if rule:
                yield Finding(rule, f"{access.by} {access.path}", access)
        for call in reading.calls:
            for rule, part in self._broken_by(call):
                yield Finding(rule, part, call)
        for concern in reading.concerns:
            yield Finding(concern.rule, concern.part)

    def _broken_by(self, call: Call) -> Iterator[tuple[str, str]]:
        # A project's own ./scripts/shutdown is not the system's.
        path = resolve(call.argv[0], call.cwd) if "/" in call.argv[0] else "bin/"
        for name, part in self._patterns.matches(call):
            if name != "change-system" or re.search(r"(?i)bin/|\.exe$", path):
                yield name, part
        yield from arguments.findings(call)
        if call.program == "git":
            yield from git.findings(call, self._settings.protected_branches)


def _without(allowed: Sequence[Call], findings: Iterable[Finding]) -> list[Finding]:
    """Leaves out what the allowed calls do, and the concern that their programs are unknown."""
    findings = list(findings)
    if not findings:
        return []
    calls = set(map(id, allowed))
    programs = {call.variable for call in allowed if call.variable}
    sources = {id(call.source) for call in allowed}
    kept = []
    for finding in findings:
        call = finding.source.call if isinstance(finding.source, Access) else finding.source
        is_program = finding.rule == "unresolved" and finding.part in programs
        if id(call) not in calls and not is_program and not _is_excused(finding, sources):
            kept.append(finding)
    return kept


def _is_excused(finding: Finding, allowed: set[int]) -> bool:
    """In a script on disk, only a grave rule holds for what may not run, or was allowed to."""
    source = finding.source.source if finding.source else None
    if source is None or not source.file or finding.rule in _GRAVE:
        return False
    if source.is_conditional:
        return True
    while source is not None and id(source) not in allowed:
        source = source.outer
    return source is not None


def _is_remote(subject: Call | Access) -> bool:
    call = subject.call if isinstance(subject, Access) else subject
    return call is not None and call.is_remote


def _weighed(
    findings: Sequence[Finding], losses: Sequence[Loss], project: str
) -> Iterator[Finding]:
    """Puts what would really be lost in the place of what the text suggests."""
    for loss in losses:
        if loss.paths or not loss.is_complete:
            yield Finding(_DISCARDS, loss.part, loss.source, loss.described(project))
    # On another machine or in a container, a call may meet other files than the guard sees.
    judged = {id(loss.source) for loss in losses if not _is_remote(loss.source)}
    for finding in findings:
        is_history = isinstance(finding.source, Access) and "/.git" in finding.source.path
        if finding.rule != _DISCARDS or id(finding.source) not in judged or is_history:
            yield finding
