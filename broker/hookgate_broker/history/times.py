"""Reads a time as people write it in a filter."""

import re
from datetime import UTC, datetime

from hookgate_broker.errors import Refusal

HOUR = 3600
DAY = 24 * HOUR

_UNITS = {"s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_AGE = re.compile(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", re.ASCII | re.IGNORECASE)
_SECONDS = re.compile(r"\d{9,11}(?:\.\d+)?", re.ASCII)


class BadFilter(Refusal):
    """A field of a request has a value that cannot be used."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__("INVALID_ARGUMENT", f"{field}: {problem}")
        self.field = field


def moment(field: str, written: str, now: float) -> float:
    """Seconds since 1970. Raises BadFilter."""
    written = written.strip()
    age = _AGE.fullmatch(written)
    if age:
        return now - float(age[1]) * _UNITS[age[2].lower()]
    if _SECONDS.fullmatch(written):
        return float(written)
    try:
        date = datetime.fromisoformat(written)
    except ValueError:
        problem = "write an age such as 30m, 24h or 7d, or a time such as 2030-01-31T09:00"
        raise BadFilter(field, problem) from None
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp()


def hour_of(time: float) -> int:
    """Hours are numbered from 1970."""
    return int(time // HOUR)
