"""Tells of each difference as it is found, and keeps only counts for the summary."""

import sys
from collections import Counter

import click

from hookgate._protocol.decision import Decision
from hookgate_broker.cli.options import echo_json
from hookgate_broker.replay.cases import Case, Unusable
from hookgate_broker.replay.compare import Finding
from hookgate_broker.safe_text import printable

_REPLAYED = {
    "same": "the same",
    "changed": "changed",
    "failed": "failed in this replay",
    "outage": "not compared (a plugin had failed when they were recorded)",
    "unchecked": "with no expected outcome",
}
_UNUSABLE = {
    "no_payload": "recorded without a payload (set payloads = true under [log])",
    "torn": "cut short while being written",
    "bad": "with a mistake, reported above by line number",
}
_COLOURS = {"same": "green", "changed": "red", "failed": "magenta", "outage": "yellow"}
_MAX_PROBLEMS = 100


class Report:
    """The output of one replay, and its exit code.

    Each `echo` is given its stream. Otherwise click would bypass the progress bar, which replaces
    `sys.stdout` and `sys.stderr` while it is shown.
    """

    def __init__(self, as_json: bool, everything: bool) -> None:
        self._as_json = as_json
        self._everything = everything
        self._counts: Counter[str] = Counter()
        self._outcomes: Counter[str] = Counter()
        self._changes: Counter[tuple[tuple[str, ...], str | None, str]] = Counter()

    @property
    def exit_code(self) -> int:
        if self._counts["bad"] or self._counts["outage"] == self._outcomes.total():
            return 2
        return 1 if self._counts["changed"] or self._counts["failed"] else 0

    def unusable(self, file: str, item: Unusable) -> None:
        self._counts[item.status] += 1
        if not item.problem:
            return
        if self._as_json:
            echo_json({"type": "line", "file": file, **item._asdict()})
        elif self._counts[item.status] <= _MAX_PROBLEMS:
            click.echo(printable(f"{file}:{item.line}: {item.problem}"), sys.stderr)
        elif self._counts[item.status] == _MAX_PROBLEMS + 1:
            click.echo("further lines like these are only counted; --json lists all", sys.stderr)

    def replayed(self, file: str, case: Case, now: Decision, finding: Finding) -> None:
        self._counts[finding.status] += 1
        self._outcomes[now.outcome] += 1
        if finding.status == "changed":
            self._changes[finding.plugins, case.expected, now.outcome] += 1
        unremarkable = finding.status == "same" or (finding.status == "unchecked" and now.proceed)
        if unremarkable and not self._everything:
            return
        if self._as_json:
            where = {"file": file, "line": case.line, "name": case.name, "hook": case.hook}
            outcomes = {"expected": case.expected, "outcome": now.outcome, "rule": now.rule}
            echo_json({"type": "event", **where, **outcomes, **finding._asdict()})
            return
        why = f"differs at {', '.join(finding.fields)}" if finding.fields else finding.reason
        if finding.status != "same":
            why = ": ".join(filter(None, [_who(finding.plugins), why]))
        facts = [
            f"{file}:{case.line}",
            case.name,
            case.hook,
            _arrow(case.expected, now.outcome),
            why,
        ]
        label = click.style(f"{finding.status:<9}", fg=_COLOURS.get(finding.status))
        click.echo(f"{label} {printable('  '.join(filter(None, facts)))}", sys.stdout)

    def summarize(self) -> None:
        counts = self._counts
        total = self._outcomes.total()
        if self._as_json:
            changes = [
                {"plugins": plugins, "expected": expected, "outcome": outcome, "count": count}
                for (plugins, expected, outcome), count in self._changes.most_common()
            ]
            tally = {status: counts[status] for status in _REPLAYED | _UNUSABLE}
            details = {"outcomes": dict(self._outcomes), "changes": changes}
            echo_json({"type": "summary", "replayed": total, **tally, **details})
            return
        outcomes = ", ".join(f"{n:,} {outcome}" for outcome, n in self._outcomes.most_common())
        click.secho(f"Replayed {total:,}: {outcomes}" if total else "Nothing to replay", bold=True)
        for status, words in _REPLAYED.items():
            if counts[status]:
                click.echo(f"{counts[status]:>9,} {words}")
            if status == "changed":
                for (plugins, expected, outcome), count in self._changes.most_common():
                    what = _arrow(expected, outcome)
                    if expected == outcome:
                        what += ", other content"
                    click.echo(f"{count:>13,} {what}  {printable(_who(plugins))}")
        left_out = sum(counts[status] for status in _UNUSABLE)
        if left_out:
            click.secho(f"Could not replay {left_out:,}:", bold=True)
        for status, words in _UNUSABLE.items():
            if counts[status]:
                click.echo(f"{counts[status]:>9,} {words}")


def _who(plugins: tuple[str, ...]) -> str:
    return ", ".join(plugins) or "no plugin objects"


def _arrow(expected: str | None, outcome: str) -> str:
    return outcome if expected in (None, outcome) else f"{expected} -> {outcome}"
