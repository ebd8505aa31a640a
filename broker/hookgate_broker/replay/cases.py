"""Reads the events to replay: a decision log, or lines that a person typed, or both mixed."""

import io
import re
import typing
from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

import msgspec
from msgspec import Raw

from hookgate._protocol.decision import Decision, Outcome
from hookgate.typos import unknown
from hookgate_broker.journal import reader
from hookgate_broker.journal.records import BROKER_CALLER, DecisionRecord

_KEYS = "hook", "payload", "expected", "name", "caller", "rule"
_OUTCOMES: dict[str, Outcome] = {word: word for word in typing.get_args(Outcome)}
_OUTCOMES["cancel"] = "block"
_NOT_UTF8 = "it is not UTF-8 text: save the file as UTF-8"


class Case(NamedTuple):
    """An event to replay. `name` is a recorded event's id, or what the person called the case.

    `rule` is the one that the person expects to give the outcome.
    """

    line: int
    name: str
    hook: str
    payload: bytes
    expected: Outcome | None
    record: DecisionRecord | None = None
    caller: str = "local"
    rule: str | None = None


class Unusable(NamedTuple):
    """A line that cannot be replayed. Only a bad one is the user's mistake."""

    line: int
    status: Literal["bad", "torn", "no_payload"]
    problem: str = ""


class _Typed(msgspec.Struct):
    """A line that a person wrote."""

    hook: str
    payload: Raw
    expected: str | None = None
    name: str | None = None
    caller: str | None = None
    rule: str | None = None


def read(source: BinaryIO, max_line: int) -> Iterator[Case | Unusable]:
    """Skips comments and the log's other records, and closes `source`."""
    # Not strict, since a torn line may end in the middle of a character.
    file = io.TextIOWrapper(source, encoding="utf-8", errors="surrogateescape")
    number = 0
    while line := file.readline(max_line):
        number += 1
        if len(line) == max_line and not line.endswith("\n"):
            yield Unusable(number, "bad", "it is too long for limits.payload_bytes")
            while line and not line.endswith("\n"):
                line = file.readline(max_line)
            continue
        item = _read_line(number, line.strip().removeprefix("\ufeff"))
        if item:
            yield item


def _read_line(number: int, line: str) -> Case | Unusable | None:
    if not line or line.startswith(("#", "//")):
        return None
    try:
        return _item(number, line)
    except reader.Torn as error:
        return Unusable(number, "torn", str(error))
    except ValueError as error:
        problem = str(error).replace("`$.", "`") if _is_text(line) else _NOT_UTF8
        return Unusable(number, "bad", problem)


def _is_text(line: str) -> bool:
    return not re.search("[\0\udc80-\udcff]", line)


def _item(number: int, line: str) -> Case | Unusable | None:
    if line == "[":
        raise ValueError(
            "it starts a JSON array: write one object on each line, with `jq -c '.[]'`"
        )
    data = line.encode(errors="surrogateescape")
    record = reader.parse(data)
    if not _is_text(line):
        raise ValueError(_NOT_UTF8)
    if record is None:
        return _typed(number, data)
    if not isinstance(record, DecisionRecord):
        return None
    if record.resumes or record.host == BROKER_CALLER:
        return None  # No host sent this event.
    if not record.payload:
        return Unusable(number, "no_payload")
    if was_put_to_approvers(record):
        record.outcome = "ask"
    payload = bytes(record.payload)
    return Case(number, record.event_id, record.hook, payload, record.outcome, record, record.host)


def was_put_to_approvers(decided: DecisionRecord | Decision) -> bool:
    """Whether the chain ended with an ask that became another outcome. A replay tests the chain."""
    if decided.approved_by:
        return True
    if decided.outcome != "block" or decided.failure:
        return False
    results = {step.result for step in decided.trace if not step.shadow}
    return "ask" in results and "block" not in results


def _typed(number: int, data: bytes) -> Case:
    # A misspelt "expected" would otherwise make a test that cannot fail.
    for key in reader.decode(data, dict[str, Raw]):
        if key not in _KEYS:
            raise ValueError(unknown("key", key, _KEYS))
    typed: _Typed = reader.decode(data, _Typed)
    word = typed.expected and typed.expected.strip().lower()
    if word is not None and word not in _OUTCOMES:
        raise ValueError(unknown("outcome", word, _OUTCOMES))
    expected = None if word is None else _OUTCOMES[word]
    if typed.rule and expected in (None, "pass"):
        raise ValueError('a "rule" needs "expected" to be "block", "ask" or "answer"')
    return Case(
        line=number,
        name=typed.name or "",
        hook=typed.hook,
        payload=bytes(typed.payload),
        expected=expected,
        caller=typed.caller or "local",
        rule=typed.rule,
    )
