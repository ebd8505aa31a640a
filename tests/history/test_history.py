"""The history's queries on both databases, and what happens when the store cannot keep up."""

import asyncio
import contextlib
import random
import sqlite3
import time
from datetime import UTC, datetime

import pytest
from msgspec import Raw

from hookgate._protocol.decision import Step
from hookgate.v1 import event_pb2, history_pb2
from hookgate_broker.config.load import from_tables
from hookgate_broker.errors import Refusal
from hookgate_broker.history import figures, recorder, search, vocabulary, writing
from hookgate_broker.history.history import History
from hookgate_broker.history.times import DAY, HOUR
from hookgate_broker.journal.journal import Journal
from hookgate_broker.journal.records import ApprovalRecord, DecisionRecord, RuleName, ShadowRecord
from hookgate_broker.store import schema
from hookgate_broker.store.location import locate
from hookgate_broker.store.store import Store

NOW = 1_900_000_800.0  # The start of an hour.


def step(result, plugin="guard", rule=None, **more):
    return Step(plugin, "judge", result, 10, 0, rule=rule, **more)


def decision(event_id, *trace, at=NOW, **fields):
    stops = [each for each in trace if not each.shadow and each.result in ("block", "ask")]
    stop = min(stops, key=lambda each: each.result != "block", default=None)
    usual = {
        "hook": "before_tool_call",
        "host": "local",
        "conversation": None,
        "outcome": stop.result if stop else "pass",
        "reason": "",
        "plugin": stop and stop.plugin,
        "rule": stop and stop.rule,
        "failure": None,
        "rewritten": False,
        "microseconds": 1,
    }
    moment = datetime.fromtimestamp(at, UTC)
    return DecisionRecord(1, moment, str(event_id), trace=list(trace), **(usual | fields))


def late(event_id, reply):
    return ShadowRecord(1, datetime.fromtimestamp(NOW, UTC), event_id, "hook", None, reply)


def answered(action, approval_id=None, host="local", **fields):
    rules = (RuleName("guard", "push"),) if approval_id else ()
    moment = datetime.fromtimestamp(NOW, UTC)
    return ApprovalRecord(1, moment, action, host, approval_id, rules=rules, **fields)


@pytest.fixture
def db(url):
    with contextlib.closing(locate(from_tables({"store": {"url": url}})).connect()) as connection:
        connection.prepare()
        schema.migrate(connection)
        yield connection


def write(db, *records):
    db.begin()
    writing.append(db, writing.Batch(records, "test", time.monotonic_ns()), NOW)
    db.change("COMMIT")


def find(db, **filters):
    """Follows a search through all of its pages."""
    found = []
    request = history_pb2.ListDecisionsRequest(**filters)
    while True:
        page = search.Search(request, NOW).run(db)
        found += [each.event_id for each in page.decisions]
        if not page.next:
            return found
        request.before = page.next


def test_any_mix_of_filters_finds_what_a_plain_loop_finds(db, monkeypatch):
    monkeypatch.setattr(search, "_WINDOW", 37)
    monkeypatch.setattr(vocabulary, "BLOCK", 4)
    chance = random.Random(0)
    names = ["a", "A", "a%", "_", "Straße", "it's ?", "a!b", "x\0y"]
    records = []
    for number in range(300):
        result = chance.choice(["no_opinion", "block", "ask"])
        reply = step(result, chance.choice("pP"), shadow=chance.random() < 0.3)
        reply.rule = None if result == "no_opinion" else chance.choice(names)
        fields = {name: chance.choice(names) for name in ("tool", "conversation", "agent")}
        # As from two brokers, so that the order of ids is not quite that of times.
        at = NOW - (300 - number) * 100 - chance.choice([0, HOUR])
        records.append(decision(number, reply, at=at, summary=chance.choice(names), **fields))
    for start in range(0, 300, 60):
        while vocabulary.list_next_block(db):
            pass
        write(db, *records[start : start + 60])
    assert len(vocabulary.worth_reading(db, "strasse", 1, 300)) > 5

    def has_acted(record):
        return record.trace[0].result != "no_opinion"

    models = {
        "outcome": (["pass", "ask"], lambda r, value: r.outcome == value),
        "tool": (names, lambda r, value: r.tool == value),
        "host": (names, lambda r, value: r.agent == value),
        "conversation": (names, lambda r, value: r.conversation == value),
        "plugin": ("pP", lambda r, value: has_acted(r) and r.trace[0].plugin == value),
        "rule": (names, lambda r, value: r.trace[0].rule == value),
        "shadow": ([True], lambda r, _: has_acted(r) and r.trace[0].shadow),
        "text": (
            [*names, "STRASSE", "%"],
            lambda r, value: value.casefold() in f"{r.tool} {r.summary}".casefold(),
        ),
        "since": (["5000s", "20000s"], lambda r, age: r.time.timestamp() >= NOW - int(age[:-1])),
        "until": (["100s", "5000s"], lambda r, age: r.time.timestamp() <= NOW - int(age[:-1])),
    }
    for _ in range(80):
        # With no time at all, each window of a search is a page of its own.
        monkeypatch.setattr(search, "_SEARCH_SECONDS", chance.choice([-1, 60]))
        fields = chance.sample(sorted(models), chance.randint(0, 3))
        filters = {field: chance.choice(models[field][0]) for field in fields}
        expected = [
            record.event_id
            for record in reversed(records)
            if all(models[field][1](record, value) for field, value in filters.items())
        ]
        assert find(db, limit=chance.choice([0, 7]), **filters) == expected, filters


def test_the_figures_count_each_rule_once_for_what_it_did(db):
    both = RuleName("guard", "push"), RuleName("guard", "tag")
    write(
        db,
        decision("too old", step("block", rule="rm"), at=NOW - 3 * DAY),
        decision("early", step("block", rule="rm"), at=NOW - 5 * HOUR),
        decision("outvoted", step("ask", "other", "push"), step("block", rule="rm")),
        decision("twice", step("ask", rule="push"), step("ask", rule="push", second_look=True)),
        decision("named approvers", step("ask", rule="push"), outcome="block", asks=both),
        decision("approved", step("ask", rule="push"), outcome="pass", resumes="twice"),
        decision("outage", step("failed"), outcome="block", plugin="guard", failure="timeout"),
        decision("shadow", step("block", "trial", "new", shadow=True)),
        decision("slow shadow", step("not_awaited", "trial", shadow=True)),
    )
    actions = ["opened", "approved", "granted", "redeemed", "denied", "expired"]
    write(db, late("slow shadow", step("ask", "trial", "new", shadow=True)))
    write(db, *(answered(action, approval_id=action) for action in actions))
    report = figures.report(db, NOW - DAY, NOW)
    names = "blocks", "asks", "failures", "approved", "denied", "expired"
    names += "shadow_blocks", "shadow_asks"
    assert {
        (rule.plugin, rule.rule): {n: getattr(rule, n) for n in names if getattr(rule, n)}
        for rule in report.rules
    } == {
        ("guard", "rm"): {"blocks": 2},
        ("guard", "push"): {"asks": 2, "approved": 2, "denied": 1, "expired": 1},
        ("guard", "tag"): {"asks": 1},
        ("guard", ""): {"failures": 1},
        ("trial", "new"): {"shadow_blocks": 1, "shadow_asks": 1},
    }
    assert (report.decisions, report.stopped) == (7, 5)
    [rm] = [rule for rule in report.rules if rule.rule == "rm"]
    assert list(rm.stops_over_time) == [0] * 19 + [1, 0, 0, 0, 0, 1]
    assert rm.latest.event_id == "outvoted"
    assert find(db, rule="tag") == ["named approvers"]
    assert find(db, shadow=True) == ["slow shadow", "shadow"]
    assert search.find_event(db, "slow shadow").trace[0].result == event_pb2.RESULT_ASK


def test_an_ask_ends_once_and_its_rows_say_how(db):
    def asked(event_id, **fields):
        asks = (RuleName("guard", "push"),)
        return decision(event_id, step("ask", rule="push"), asks=asks, **fields)

    write(db, answered("denied", "early"))  # Another broker's batch may come first.
    write(db, *(asked(name, approval_id=name) for name in ("early", "unused", "pair", "half")))
    write(db, asked("repeat", approval_id="unused"), asked("prompt"), asked("foreign"))
    write(
        db,
        answered("approved", "unused"),
        answered("expired", "unused"),
        answered("approved", "pair", still_open=True),
        answered("denied", "pair"),
        answered("approved", "half", still_open=True),
        answered("host_approved", event_id="prompt"),
        answered("host_approved", event_id="prompt"),
        answered("host_approved", event_id="foreign", host="another"),
        answered("host_approved", event_id="unknown"),
    )
    [push] = figures.report(db, NOW - DAY, NOW).rules
    assert (push.approved, push.denied, push.expired) == (2, 2, 0)
    page = search.Search(history_pb2.ListDecisionsRequest(), NOW).run(db)
    assert {each.event_id: each.ending for each in page.decisions if each.ending} == {
        "early": event_pb2.APPROVAL_STATE_DENIED,
        "pair": event_pb2.APPROVAL_STATE_DENIED,
        "unused": event_pb2.APPROVAL_STATE_APPROVED,
        "repeat": event_pb2.APPROVAL_STATE_APPROVED,
        "prompt": event_pb2.APPROVAL_STATE_APPROVED,
    }
    assert search.find_event(db, "pair").ending == event_pb2.APPROVAL_STATE_DENIED
    writing.delete_oldest(db, NOW + DAY, max_decisions=100)
    assert not db.rows("SELECT 1 FROM hookgate_history_endings")


def test_a_credential_is_masked_in_the_name_of_a_tool_or_an_agent(db):
    token = "ghp_" + "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"
    usual = "mcp__github__create_pull_request_review"
    write(db, decision("odd", tool=f"call {token}", agent=token), decision("usual", tool=usual))
    assert token.casefold() not in str(db.rows("SELECT * FROM hookgate_history")).casefold()
    assert find(db, tool=usual) == ["usual"]


def test_a_batch_whose_commit_was_not_acknowledged_is_written_once(db):
    batch = writing.Batch([decision("one", step("block"))], "broker", 1, dropped=3)
    for _ in range(2):
        writing.append(db, batch, NOW)
    assert find(db) == ["one"]
    assert figures.report(db, NOW, NOW).stopped == 1
    assert db.rows("SELECT dropped FROM hookgate_history_state")[0][0] == 3


def test_the_history_is_bounded_by_age_by_number_and_in_the_names_of_rules(db, monkeypatch):
    monkeypatch.setattr(writing, "_MAX_DELETED", 2)
    monkeypatch.setattr(writing, "_MAX_TALLIES", 3)
    write(db, *(decision(f"old {n}", step("block"), at=NOW - 2 * DAY) for n in range(5)))
    for number in range(6):
        write(db, decision(number, step("block", rule=f"rule-{number}")))
    while writing.delete_oldest(db, NOW - DAY, max_decisions=100):
        pass
    assert find(db) == list("543210")
    while writing.delete_oldest(db, NOW - DAY, max_decisions=2):
        pass
    assert find(db) == list("54")
    rules = {rule.rule: rule.blocks for rule in figures.report(db, NOW - 9 * DAY, NOW).rules}
    assert rules == {writing.OTHER_RULES: 3, "rule-0": 1, "rule-1": 1, "rule-2": 1}


@contextlib.asynccontextmanager
async def recording(url):
    config = from_tables({"store": {"url": url}, "console": {}})
    history = History(lambda: config, Store(locate(config), 2, lambda: NOW))
    journal = Journal()
    async with history.recording(journal):
        yield history, journal


async def page_when(history, condition):
    async with asyncio.timeout(60):
        while True:
            with contextlib.suppress(Refusal):  # Another connection may be making the tables.
                page = await history.list_decisions(history_pb2.ListDecisionsRequest())
                if condition(page):
                    return page
            await asyncio.sleep(0.02)


def test_what_waits_is_written_at_the_end_without_its_payload(tmp_path):
    url = f"sqlite:{tmp_path}/store.db"

    async def run():
        async with recording(url) as (_, journal):
            journal.add(decision("last", step("not_awaited", shadow=True), payload=Raw(b'"pie"')))
            journal.add(late("last", step("block", shadow=True)))
            journal.close()
        async with recording(url) as (history, _):
            return await history.report(history_pb2.ReportRequest())

    [rule] = asyncio.run(run()).rules
    assert (rule.shadow_blocks, rule.latest.event_id) == (1, "last")
    assert not any(b"pie" in file.read_bytes() for file in tmp_path.iterdir())


def test_an_outage_drops_what_does_not_fit_in_memory_and_says_how_much(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_MAX_WAITING_BYTES", 10 * writing.RECORD_BYTES)
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0.01)
    monkeypatch.setattr("hookgate_broker.history.history._TIMEOUT_SECONDS", 0.3)

    async def run():
        async with recording(f"sqlite:{tmp_path}/store.db") as (history, journal):
            journal.add(decision("before"))
            await page_when(history, lambda page: page.decisions)
            with contextlib.closing(sqlite3.connect(tmp_path / "store.db", timeout=60)) as other:
                other.execute("BEGIN IMMEDIATE")
                for number in range(25):
                    journal.add(decision(number))
                failing = await page_when(history, lambda page: page.history.error)
            mended = await page_when(history, lambda p: p.newest > 1 and not p.history.error)
            assert f"{mended.history.dropped} records" in history.warnings()[0]
            return failing, mended

    failing, mended = asyncio.run(run())
    assert failing.history.error.startswith("the store cannot be written")
    assert failing.history.dropped == mended.history.dropped >= 15
    assert len(mended.decisions) + mended.history.dropped == 26


def test_a_batch_that_can_never_be_written_does_not_hold_up_later_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_RETRY_SECONDS", 0.01)

    async def run():
        async with recording(f"sqlite:{tmp_path}/store.db") as (history, journal):
            await page_when(history, lambda page: True)
            with contextlib.closing(sqlite3.connect(tmp_path / "store.db", timeout=60)) as other:
                other.execute(
                    "CREATE TRIGGER refuse BEFORE INSERT ON hookgate_history"
                    " WHEN new.event = 'refused' BEGIN SELECT RAISE(ABORT, 'no'); END"
                )
            journal.add(decision("refused"))
            await page_when(history, lambda page: page.history.dropped)
            journal.add(decision("later"))
            return await page_when(history, lambda page: page.decisions and not page.history.error)

    page = asyncio.run(run())
    assert ([each.event_id for each in page.decisions], page.history.dropped) == (["later"], 1)
