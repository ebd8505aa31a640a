"""Draws a decision and its trace."""

from unicodedata import east_asian_width

import click

from hookgate._protocol import fast_json
from hookgate._protocol.decision import Decision, Step
from hookgate_broker.journal.records import DecisionRecord
from hookgate_broker.safe_text import json_text, printable

_BAR = 24
_COLOURS = {
    "pass": "green",
    "block": "red",
    "ask": "yellow",
    "answer": "cyan",
    "rewrite": "blue",
    "failed": "magenta",
}
_HINTS = {
    "error": "The broker's log has the details.",
    "broker_unavailable": "Is `hookgate serve` running?",
}

Decided = Decision | DecisionRecord


def duration(microseconds: float) -> str:
    if microseconds >= 1e6:
        return f"{microseconds / 1e6:.2f} s"
    decimals = 2 if microseconds < 10_000 else 0
    return f"{microseconds / 1000:.{decimals}f} ms"


def outcome_label(outcome: str) -> str:
    return click.style(f"{printable(outcome).upper():<6}", fg=_COLOURS.get(outcome), bold=True)


def waterfall(hook: str, decision: Decided) -> str:
    """Styled lines for `click.echo`, which drops the styles when it is not on a terminal."""
    facts = [hook]
    if decision.event_id:
        facts += [duration(decision.microseconds), f"event {decision.event_id}"]
    lines = [f"{outcome_label(decision.outcome)} {printable('  '.join(facts))}"]
    if decision.reason:
        lines.append(f"  {cause(decision)}")
    if decision.approved_by:
        lines.append(f"  approved by {printable(decision.approved_by)}")
    trace = decision.trace
    names = [step_name(step) for step in trace]
    results = [step_result(step) for step in trace]
    span = max([decision.microseconds, 1, *(step.start + step.microseconds for step in trace)])
    for step, name, result in zip(trace, _aligned(names), _aligned(results), strict=True):
        row = f"  {name}  "
        if step.result in ("not_reached", "not_awaited"):
            lines.append(click.style(row + result.rstrip(), dim=True))
            continue
        colour = _COLOURS.get(step.result)
        row += click.style(result, fg=colour)
        row += f"  {duration(step.microseconds):>8}  |{click.style(_bar(step, span), fg=colour)}|"
        if step.reason and (step.shadow or step.reason not in decision.reason):
            row += f" {printable(step.reason)}"
        lines.append(row)
    if decision.event_id and not trace:
        lines.append(click.style("  no handler ran", dim=True))
    lines += [f"  note from {printable(f'{note.plugin}: {note.text}')}" for note in decision.notes]
    return "\n".join(lines)


def show(hook: str, decision: Decision) -> None:
    """Prints the waterfall of a fresh decision, and what its host would use."""
    click.echo(waterfall(hook, decision))
    if decision.failure in _HINTS:
        click.secho(f"  {_HINTS[decision.failure]}", dim=True)
    elif decision.outcome == "answer":
        click.echo(f"  answer: {json_text(fast_json.encode(decision.answer).decode())}")
    elif decision.rewritten and decision.outcome != "block":
        click.echo(f"  payload: {json_text(decision.payload_bytes.decode())}")


def cause(decision: Decided) -> str:
    """The reason, after the plugin and rule or the failure that gave the outcome."""
    if decision.failure:
        source = f"[{decision.failure}]"
    elif decision.rule:
        source = f"{decision.plugin} [{decision.rule}]:"
    else:
        source = f"{decision.plugin}:"
    return printable(f"{source} {decision.reason}") if decision.reason else ""


def step_name(step: Step) -> str:
    return printable(".".join(filter(None, (step.plugin, step.handler))))


def step_result(step: Step) -> str:
    words: str = step.failure or step.result
    if step.rewrote and step.result != "rewrite":
        words += " + rewrite"
    words = words.replace("_", " ")
    if step.rule:
        words += f" [{printable(step.rule)}]"
    remarks = []
    if step.second_look:
        remarks.append("second look")
    if step.shadow:
        remarks.append("shadow")
    return f"{words} ({', '.join(remarks)})" if remarks else words


def _aligned(cells: list[str]) -> list[str]:
    """Pads cells to one width. A wide character, as in Chinese, takes two columns."""
    widths = [len(cell) + sum(east_asian_width(c) in "WF" for c in cell) for cell in cells]
    most = max(widths, default=0)
    return [cell + " " * (most - width) for cell, width in zip(cells, widths, strict=True)]


def _bar(step: Step, span: int) -> str:
    first = min(round(_BAR * step.start / span), _BAR - 1)
    last = max(round(_BAR * (step.start + step.microseconds) / span), first + 1)
    return (" " * first + "█" * (last - first)).ljust(_BAR)
