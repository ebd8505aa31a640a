"""The figures of Rules and of `hookgate report`. They come from the hourly tallies."""

from hookgate.v1 import history_pb2
from hookgate_broker.history.search import find_event
from hookgate_broker.history.tallies import SHADOW_STOPS, STOPS
from hookgate_broker.history.times import HOUR, hour_of
from hookgate_broker.store.database import Transaction

_BUCKET_HOURS = (1, 3, 6, 12, 24, 7 * 24, 30 * 24, 90 * 24)
_MAX_BUCKETS = 60
_MAX_RULES = 200


def report(db: Transaction, since: float, until: float) -> history_pb2.ReportResponse:
    first = hour_of(since)
    hours = hour_of(until) - first + 1
    width = next(width for width in _BUCKET_HOURS if hours <= width * _MAX_BUCKETS)
    zeros = [0] * ((hours - 1) // width + 1)
    response = history_pb2.ReportResponse(
        since=first * HOUR,
        until=until,
        bucket_seconds=width * HOUR,
        decisions_over_time=zeros,
        stopped_over_time=zeros,
    )
    period = first, hour_of(until)
    query = "SELECT hour, decisions, stopped FROM hookgate_history_hours WHERE hour BETWEEN ? AND ?"
    for hour, decisions, stopped in db.rows(query, *period):
        response.decisions_over_time[(hour - first) // width] += decisions
        response.stopped_over_time[(hour - first) // width] += stopped
    response.decisions = sum(response.decisions_over_time)
    response.stopped = sum(response.stopped_over_time)

    rules: dict[tuple[str, str], history_pb2.RuleFigures] = {}
    last_hours: dict[tuple[str, str], int] = {}  # In which each rule last stopped something.
    for plugin, rule, figure, bucket, total, last_hour in db.rows(
        "SELECT plugin, rule, figure, (hour - ?) / ?, SUM(total), MAX(hour)"
        " FROM hookgate_history_tallies WHERE hour BETWEEN ? AND ? GROUP BY 1, 2, 3, 4",
        first,
        width,
        *period,
    ):
        key = plugin, rule
        if key not in rules:
            rules[key] = history_pb2.RuleFigures(
                plugin=plugin, rule=rule, stops_over_time=zeros, shadow_over_time=zeros
            )
        _add(rules[key], figure, bucket, int(total))
        if figure in STOPS + SHADOW_STOPS:
            last_hours[key] = max(last_hour, last_hours.get(key, first))
    response.rules.extend(sorted(rules.values(), key=_noisiest_first)[:_MAX_RULES])
    for figures in response.rules:
        _add_latest(db, figures, last_hours.get((figures.plugin, figures.rule), first))
    return response


def _add(figures: history_pb2.RuleFigures, figure: str, bucket: int, total: int) -> None:
    if hasattr(figures, figure):  # A later release that shares the store may count more.
        setattr(figures, figure, getattr(figures, figure) + total)
    if figure in STOPS:
        figures.stops_over_time[bucket] += total
    elif figure in SHADOW_STOPS:
        figures.shadow_over_time[bucket] += total


def _noisiest_first(figures: history_pb2.RuleFigures) -> tuple[int, str, str]:
    stops = sum(figures.stops_over_time) + sum(figures.shadow_over_time)
    return -stops, figures.plugin, figures.rule


def _add_latest(db: Transaction, figures: history_pb2.RuleFigures, hour: int) -> None:
    for (event_id,) in db.rows(
        "SELECT event FROM hookgate_history_tallies"
        " WHERE hour = ? AND plugin = ? AND rule = ? AND event <> ''",
        hour,
        figures.plugin,
        figures.rule,
    ):
        stop = find_event(db, event_id)
        if stop and stop.id > figures.latest.id:
            figures.latest.CopyFrom(stop)
