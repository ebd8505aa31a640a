"""Finds decisions in the history.

A filter can be any mix of columns, so no index could serve them all, and each index would slow
every write. A search therefore reads rows from the newest back, a window of ids at a time, until
its page is full or its time is up. A period and the vocabulary narrow the ids first. There are
indexes only for a conversation, and for the few rows in which a plugin did something.
"""

import math
import time
from collections.abc import Iterable, Sequence
from typing import Any, get_args

from hookgate._protocol.decision import Outcome
from hookgate.v1 import history_pb2
from hookgate_broker.history import endings, rows, vocabulary
from hookgate_broker.history.times import BadFilter, hour_of, moment
from hookgate_broker.store.database import Parameter, Transaction

_SEARCH_SECONDS = 0.35
_WINDOW = 50_000
_DEFAULT_LIMIT = 50
_MAX_LIMIT = 200
_MAX_FILTER = 500  # Characters.
_RECENT = 20_000  # The rows that the choices of filters are taken from.
_MAX_CHOICES = 200
_EXACT = ("outcome", "hook", "caller", "host", "tool", "conversation")


class Search:
    """A request that has been checked, and turned into SQL. A bad one raises BadFilter."""

    def __init__(self, request: history_pb2.ListDecisionsRequest, now: float) -> None:
        _check(request)
        self._request = request
        self._since = moment("since", request.since, now) if request.since else 0.0
        self._until = moment("until", request.until, now) if request.until else math.inf
        if self._since > self._until:
            raise BadFilter("until", "it is earlier than the start of the period")
        self._tests = ["id BETWEEN ? AND ?"]
        self._parameters: list[Parameter] = []
        for column in _EXACT:
            if getattr(request, column):
                self._require(f"{column} = ?", rows.storable(getattr(request, column)))
        if request.since:
            self._require("time >= ?", self._since)
        if request.until:
            self._require("time <= ?", self._until)
        if request.plugin:
            self._require_mark(rows.plugin_mark(request.plugin))
        if request.rule:
            self._require_mark(rows.rule_mark(request.rule))
        if request.shadow:
            self._require_mark(rows.SHADOW_MARK)
        if request.outcome not in ("", "pass"):
            self._tests.append("outcome <> 'pass'")  # In these words, it lets an index be used.
        text = rows.storable(request.text).casefold()
        if text:
            self._require(vocabulary.CONTAINS, vocabulary.pattern(text))
        names = request.hook, request.caller, request.host, request.tool
        self._words = rows.storable(" ".join([text, *names]))

    def _require(self, test: str, parameter: Parameter) -> None:
        self._tests.append(test)
        self._parameters.append(parameter)

    def _require_mark(self, mark: str) -> None:
        # SQLite's LIKE ignores case, and the two databases share no other way to look inside text.
        self._require("actors <> '' AND replace(actors, ?, '') <> actors", rows.storable(mark))

    def run(self, db: Transaction) -> history_pb2.ListDecisionsResponse:
        deadline = time.monotonic() + _SEARCH_SECONDS
        [(newest,)] = db.rows("SELECT last_id FROM hookgate_history_state")
        page = history_pb2.ListDecisionsResponse(newest=newest)
        limit = self._request.limit or _DEFAULT_LIMIT
        lowest, highest = self._ids(db, newest)
        while highest >= lowest:
            start = max(lowest, highest - _WINDOW + 1)
            room = limit - len(page.decisions)
            # One row more than there is room for shows whether there is another page.
            found = self._in_window(db, start, highest, room + 1)
            page.decisions.extend(map(rows.to_message, found[:room]))
            if len(found) > room:
                page.next = page.decisions[-1].id
                page.searched_to = page.decisions[-1].time
                break
            highest = start - 1
            if highest >= lowest and time.monotonic() > deadline:
                page.next = start
                for (reached,) in db.rows("SELECT time FROM hookgate_history WHERE id = ?", start):
                    page.searched_to = reached
                break
        endings.fill_in(db, page.decisions)
        return page

    def _in_window(
        self, db: Transaction, lowest: int, highest: int, limit: int
    ) -> list[Sequence[Any]]:
        query = (
            f"SELECT {rows.SHOWN_COLUMNS} FROM hookgate_history"
            f" WHERE {' AND '.join(self._tests)} ORDER BY id DESC LIMIT ?"
        )
        found: list[Sequence[Any]] = []
        for ids in vocabulary.worth_reading(db, self._words, lowest, highest):
            if len(found) < limit:
                found += db.rows(query, ids[0], ids[-1], *self._parameters, limit - len(found))
        return found

    def _ids(self, db: Transaction, newest: int) -> tuple[int, int]:
        """The lowest and the highest id that can fit."""
        [(oldest,)] = db.rows("SELECT MIN(id) FROM hookgate_history")
        [(first, last)] = db.rows(
            "SELECT MIN(first_id), MAX(last_id) FROM hookgate_history_hours"
            " WHERE hour BETWEEN ? AND ?",
            hour_of(self._since),
            hour_of(min(self._until, 2.0**40)),
        )
        if oldest is None or first is None:
            return 1, 0
        lowest = max(oldest, first, self._request.after + 1)
        highest = min(newest, last, (self._request.before or newest + 1) - 1)
        return lowest, highest


def _check(request: history_pb2.ListDecisionsRequest) -> None:
    for field, value in request.ListFields():
        if isinstance(value, str) and len(value) > _MAX_FILTER:
            raise BadFilter(field.name, f"it is over the limit of {_MAX_FILTER} characters")
    outcomes = get_args(Outcome)
    if request.outcome and request.outcome not in outcomes:
        raise BadFilter("outcome", f"it must be one of {', '.join(outcomes)}")
    if request.limit > _MAX_LIMIT:
        raise BadFilter("limit", f"it must be at most {_MAX_LIMIT}")


def find_event(db: Transaction, event_id: str) -> history_pb2.PastDecision | None:
    query = f"SELECT {rows.SHOWN_COLUMNS} FROM hookgate_history WHERE event = ?"
    found = [rows.to_message(row) for row in db.rows(query, rows.storable(event_id))]
    endings.fill_in(db, found)
    return found[0] if found else None


def choices(db: Transaction) -> history_pb2.ListChoicesResponse:
    recent = db.rows(
        "SELECT DISTINCT hook, caller, host, tool FROM hookgate_history"
        " WHERE id > (SELECT last_id FROM hookgate_history_state) - ?",
        _RECENT,
    )
    named = db.rows("SELECT DISTINCT plugin, rule FROM hookgate_history_tallies LIMIT ?", _RECENT)
    return history_pb2.ListChoicesResponse(
        hooks=_some(row[0] for row in recent),
        callers=_some(row[1] for row in recent),
        hosts=_some(row[2] for row in recent),
        tools=_some(row[3] for row in recent),
        plugins=_some(row[0] for row in named),
        rules=_some(row[1] for row in named),
    )


def _some(values: Iterable[str]) -> list[str]:
    return sorted(set(values) - {""})[:_MAX_CHOICES]
