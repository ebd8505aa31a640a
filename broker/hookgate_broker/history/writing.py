"""The transactions that add to the history, and that delete its oldest part."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from hookgate_broker.history import endings, rows, tallies, vocabulary
from hookgate_broker.history.tallies import Tally
from hookgate_broker.history.times import hour_of
from hookgate_broker.journal.records import ApprovalRecord, DecisionRecord, Record, ShadowRecord
from hookgate_broker.store.database import Parameter, Transaction

MAX_BATCH = 500  # Records. A transaction is short, since handlers may be waiting to write.
RECORD_BYTES = 600  # About what a record takes in a batch, without its texts.
_MAX_DELETED = 2000
# A plugin may make up any number of rules. Beyond this many tallies in an hour, they share a name.
_MAX_TALLIES = 2000
OTHER_RULES = "(other rules)"


@dataclass
class _Hour:
    """What a batch has of one hour. `first` and `last` are places in the batch's rows."""

    first: int
    last: int = 0
    decisions: int = 0
    stopped: int = 0


class Batch:
    """Up to MAX_BATCH records, made ready to write, so that the transaction has little to do.

    `writer` names one run of one broker, and `number` rises with each of its batches. `dropped`
    is the number of records that it has lost since its last batch.
    """

    def __init__(self, records: Iterable[Record], writer: str, number: int, dropped: int = 0):
        self.writer = writer
        self.number = number
        self.dropped = dropped
        self.rows: list[rows.Row] = []
        self.late: list[ShadowRecord] = []
        self.endings: list[ApprovalRecord] = []
        self.hours: dict[int, _Hour] = {}
        self.totals: Counter[tuple[int, Tally]] = Counter()
        self.latest: dict[tuple[int, Tally], str] = {}  # The id of an event that counted.
        self.records = 0
        self.size = 0  # About the bytes that it takes in memory.
        self._places: dict[str, int] = {}  # Of each event in `rows`.
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.records += 1
        self.size += RECORD_BYTES
        if isinstance(record, DecisionRecord):
            self._add_decision(record)
        elif isinstance(record, ShadowRecord):
            self._add_late_reply(record)
        elif isinstance(record, ApprovalRecord) and endings.of_record(record):
            self.endings.append(record)

    def _add_late_reply(self, record: ShadowRecord) -> None:
        self._count(record, tallies.of_shadow(record.step), record.event_id)
        self.size += len(record.step.reason)
        place = self._places.get(record.event_id)
        if place is None:
            self.late.append(record)
            return
        row = self.rows[place]
        actors, amended = rows.amended(row.record, record.step)
        self.rows[place] = row._replace(actors=row.actors + actors, record=amended)

    def _add_decision(self, record: DecisionRecord) -> None:
        row = rows.from_record(record)
        self.size += len(row.record) + len(row.words)
        self._places[row.event] = len(self.rows)
        number = hour_of(row.time)
        if number not in self.hours:
            self.hours[number] = _Hour(first=len(self.rows))
        hour = self.hours[number]
        hour.last = len(self.rows)
        self.rows.append(row)
        if record.resumes:  # The guards' new look at an approved call, which has been counted.
            return
        hour.decisions += 1
        if row.actors or row.outcome != "pass":
            hour.stopped += tallies.is_stop(record)
            self._count(record, tallies.of_decision(record), record.event_id)

    def _count(self, record: Record, counted: set[Tally], event_id: str) -> None:
        for tally in counted:
            key = hour_of(record.time.timestamp()), tally
            self.totals[key] += 1
            self.latest[key] = event_id


def append(db: Transaction, batch: Batch, now: float) -> None:
    """Writes a batch, unless an earlier try has. Call it in a transaction."""
    is_new = db.change(
        "INSERT INTO hookgate_history_writers AS old VALUES (?, ?, ?) ON CONFLICT (writer)"
        " DO UPDATE SET batch = excluded.batch, hour = excluded.hour"
        " WHERE old.batch < excluded.batch",
        batch.writer,
        batch.number,
        hour_of(now),
    )
    if not is_new:
        return
    # This row stays locked until the commit. So ids become visible in order, and a reader that has
    # seen one has seen all before it, whichever broker wrote them.
    [(last_id,)] = db.rows(
        "UPDATE hookgate_history_state"
        " SET last_id = last_id + ?, writes = writes + 1, dropped = dropped + ? RETURNING last_id",
        len(batch.rows),
        batch.dropped,
    )
    first_id = last_id - len(batch.rows) + 1
    numbered = [(row_id, *row) for row_id, row in enumerate(batch.rows, first_id)]
    _insert(db, "hookgate_history", numbered)
    hours = [
        (number, hour.decisions, hour.stopped, first_id + hour.first, first_id + hour.last)
        for number, hour in batch.hours.items()
    ]
    _insert(
        db,
        "hookgate_history_hours",
        hours,
        "ON CONFLICT (hour) DO UPDATE SET decisions = old.decisions + excluded.decisions,"
        " stopped = old.stopped + excluded.stopped, last_id = excluded.last_id",
    )
    _add_tallies(db, batch.totals + _end_asks(db, batch.endings), batch.latest)
    for late in batch.late:
        query = "SELECT id, record FROM hookgate_history WHERE event = ?"
        for row_id, record in db.rows(query, late.event_id):
            query = "UPDATE hookgate_history SET actors = actors || ?, record = ? WHERE id = ?"
            db.change(query, *rows.amended(record, late.step), row_id)


def _end_asks(db: Transaction, records: list[ApprovalRecord]) -> Counter[tuple[int, Tally]]:
    """Writes how asks ended. Returns what that adds to each hour's tallies."""
    counted: Counter[tuple[int, Tally]] = Counter()
    for record in records:
        rules = endings.write(db, record)
        for tally in tallies.of_ending(endings.of_record(record), rules):
            counted[hour_of(record.time.timestamp()), tally] += 1
    return counted


def _add_tallies(
    db: Transaction, counted: Counter[tuple[int, Tally]], events: dict[tuple[int, Tally], str]
) -> None:
    totals: Counter[tuple[int, str, str, str]] = Counter()
    latest: dict[tuple[int, str, str, str], str] = {}
    known = {hour: _rules_in_full_hour(db, hour) for hour in {hour for hour, _ in counted}}
    for (hour, tally), total in counted.items():
        rule = rows.storable(tally.rule)
        named = known[hour]
        if named is not None and rule not in named:
            rule = OTHER_RULES
        key = hour, tally.plugin, rule, tally.figure
        totals[key] += total
        latest[key] = events.get((hour, tally), "")
    _insert(
        db,
        "hookgate_history_tallies",
        [(*key, total, latest[key]) for key, total in totals.items()],
        "ON CONFLICT (hour, plugin, rule, figure)"
        " DO UPDATE SET total = old.total + excluded.total, event = excluded.event",
    )


def _rules_in_full_hour(db: Transaction, hour: int) -> set[str] | None:
    """The rules that an hour has tallies for. None if it has room for more."""
    [(count,)] = db.rows("SELECT COUNT(*) FROM hookgate_history_tallies WHERE hour = ?", hour)
    if count < _MAX_TALLIES:
        return None
    found = db.rows("SELECT rule FROM hookgate_history_tallies WHERE hour = ?", hour)
    return {rule for (rule,) in found}


def _insert(
    db: Transaction, table: str, values: Sequence[Sequence[Parameter]], on_conflict: str = ""
) -> None:
    """Many rows go in one statement, since the thread must wait for the GIL after each."""
    done = 0
    while done < len(values):
        # Only a few sizes occur, so the database can keep each statement compiled.
        size = next(size for size in (MAX_BATCH, 100, 20, 4, 1) if size <= len(values) - done)
        marks = ",".join([f"({','.join('?' * len(values[0]))})"] * size)
        parameters = chain.from_iterable(values[done : done + size])
        db.change(f"INSERT INTO {table} AS old VALUES {marks} {on_conflict}", *parameters)
        done += size


def delete_oldest(db: Transaction, oldest_time: float, max_decisions: int) -> bool:
    """Deletes some of what is too old or too much. Returns whether there may be more."""
    # Like `append`, this locks the state first, so that the two cannot deadlock.
    [(last_id,)] = db.rows("UPDATE hookgate_history_state SET writes = writes RETURNING last_id")
    oldest_hour = hour_of(oldest_time)
    query = "SELECT MIN(first_id) FROM hookgate_history_hours WHERE hour >= ?"
    [(first_recent,)] = db.rows(query, oldest_hour)
    first_kept = max(first_recent or last_id + 1, last_id - max_decisions + 1)
    [(first_id,)] = db.rows("SELECT MIN(id) FROM hookgate_history")
    limit = min(first_kept, (first_id or first_kept) + _MAX_DELETED)
    db.change("DELETE FROM hookgate_history WHERE id < ?", limit)
    vocabulary.delete_before(db, limit)
    for table in "hours", "tallies", "endings", "writers":
        db.change(f"DELETE FROM hookgate_history_{table} WHERE hour < ?", oldest_hour)
    return bool(limit < first_kept)
