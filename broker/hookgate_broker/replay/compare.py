"""Sets a replayed decision beside what was recorded or expected. No I/O."""

import heapq
import itertools
from collections.abc import Sequence
from typing import Literal, NamedTuple

from hookgate._protocol import fast_json
from hookgate._protocol.decision import Decision, Step
from hookgate.v1 import event_pb2
from hookgate_broker.journal.records import DecisionRecord, step_key
from hookgate_broker.replay.cases import Case, was_put_to_approvers
from hookgate_broker.replay.json_diff import differences

Status = Literal["same", "changed", "failed", "outage", "unchecked"]

_STRICTNESS = {"pass": 0, "ask": 1, "answer": 2, "block": 3}
_MAX_FIELDS = 20


class Finding(NamedTuple):
    """How a replayed decision compares with the recorded or expected one.

    `plugins` are those that caused the status. `fields` are where the payload or answer differs.
    """

    status: Status
    plugins: tuple[str, ...] = ()
    reason: str = ""
    fields: tuple[str, ...] = ()


def as_the_chain_said(case: Case, now: Decision) -> Decision:
    """A replay has no approvers, so its broker blocks an ask that names some. This is that ask.

    A typed case that expects the block keeps it.
    """
    expects_the_block = case.record is None and case.expected == "block"
    if expects_the_block or not was_put_to_approvers(now):
        return now
    asked = event_pb2.Decision()
    asked.CopyFrom(now._wire)
    asked.outcome = event_pb2.OUTCOME_ASK
    return Decision(asked, now.payload_bytes)


def compare(case: Case, now: Decision, ignore: Sequence[str] = ()) -> Finding:
    """A failure is never taken for policy, on either side."""
    record = case.record
    before = _counted(record.trace) if record else []
    failed_before = {(step.plugin, step.failure) for step in before if step.failure}
    for step in _counted(now.trace):
        if step.failure and (step.plugin, step.failure) not in failed_before:
            return Finding("failed", (step.plugin,), f"[{step.failure}] {step.reason}")
    if record and record.failure:
        return Finding("outage", _named(record.plugin), record.reason)
    if now.failure:
        return Finding("failed", _named(now.plugin), f"[{now.failure}] {now.reason}")
    if case.expected is None:
        return Finding("unchecked", _named(now.plugin), now.reason)
    if record is None:
        rules = [now.rule, *(ask.rule for ask in now.asks)]
        if case.rule and now.outcome == case.expected and case.rule not in rules:
            why = f"by the rule {now.rule or 'with no name'}, and not by {case.rule}"
            return Finding("changed", _named(now.plugin), why)
        status: Status = "same" if now.outcome == case.expected else "changed"
        return Finding(status, _named(now.plugin), now.reason)
    finding = _against_record(record, before, now, ignore)
    # A plugin that was skipped then, and answers now, has not changed its policy.
    skipped = {plugin for plugin, _ in failed_before if plugin != record.plugin}
    if finding.plugins and skipped.issuperset(finding.plugins):
        return finding._replace(status="outage")
    return finding


def _against_record(
    record: DecisionRecord, before: list[Step], now: Decision, ignore: Sequence[str]
) -> Finding:
    if now.outcome != record.outcome:
        lifted = _STRICTNESS[now.outcome] < _STRICTNESS[record.outcome]
        strict: DecisionRecord | Decision = record if lifted else now
        # The stricter verdict came or went: by itself, or because of a rewrite ahead of it.
        steps = before if lifted else _counted(now.trace)
        verdict = [
            step_key(s) for s in steps if (s.plugin, s.result) == (strict.plugin, strict.outcome)
        ]
        rewriters = _rewriters(before, verdict) ^ _rewriters(now.trace, verdict)
        plugins = dict.fromkeys([*_named(strict.plugin), *sorted(rewriters)])
        reason = f"no longer: {record.reason}" if lifted else now.reason
        return Finding("changed", tuple(plugins), reason)
    if now.outcome == "answer" and record.answer:
        found = differences(fast_json.decode(bytes(record.answer)), now.answer, "answer", ignore)
        plugins = dict.fromkeys([*_named(now.plugin), *_named(record.plugin)])
    elif now.outcome in ("pass", "ask") and (record.rewritten or now.rewritten):
        final = fast_json.decode(bytes(record.final_payload or record.payload))
        found = differences(final, now.payload, "", ignore)
        old = _rewriters(before)
        new = _rewriters(now.trace)
        # Those that began or ceased to rewrite are the likely cause. Otherwise any of them is.
        plugins = dict.fromkeys(sorted(old ^ new or new))
    else:
        return Finding("same")
    fields = tuple(heapq.nsmallest(_MAX_FIELDS, (difference.path for difference in found)))
    if fields:
        return Finding("changed", tuple(plugins), fields=fields)
    return Finding("same")


def _counted(trace: list[Step]) -> list[Step]:
    return [step for step in trace if not step.shadow]


def _named(plugin: str | None) -> tuple[str, ...]:
    return (plugin,) if plugin else ()


def _rewriters(trace: list[Step], until: Sequence[object] = ()) -> set[str]:
    """The plugins that rewrote, before the first step whose key is in `until`."""
    ahead = itertools.takewhile(lambda step: step_key(step) not in until, trace)
    return {step.plugin for step in ahead if step.rewrote and not step.shadow}
