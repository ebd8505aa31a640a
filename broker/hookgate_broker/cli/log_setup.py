"""The broker's own log: lines for a terminal, or JSON."""

import contextlib
import logging
import logging.handlers
import os
import queue
import threading
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import click

from hookgate._protocol import fast_json
from hookgate_broker.safe_text import json_text

_OUTPUT = "hookgate.output."
_COLOURS = {logging.WARNING: "yellow", logging.ERROR: "red", logging.CRITICAL: "red"}


def _plugin(record: logging.LogRecord) -> str | None:
    return record.name.removeprefix(_OUTPUT) if record.name.startswith(_OUTPUT) else None


class _Lines(logging.Formatter):
    """Formats a record as a line for people to read."""

    def __init__(self, colour: bool) -> None:
        super().__init__()
        self._colours = _COLOURS if colour else {}

    def format(self, record: logging.LogRecord) -> str:
        plugin = _plugin(record)
        source = f"[{plugin}] " if plugin else ""
        time = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        level = f"{record.levelname:<7}"
        colour = self._colours.get(record.levelno)
        if colour:
            level = click.style(level, fg=colour)
        return f"{time} {level} {source}{record.getMessage()}"


class _Json(logging.Formatter):
    """Formats a record as one JSON object on one line."""

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "plugin": _plugin(record),
            "message": record.getMessage(),
        }
        return json_text(fast_json.encode(fields).decode())


class _Dropping(logging.handlers.QueueHandler):
    """Drops records while its queue is full, so that a slow reader never stalls the broker."""

    _dropped = 0

    def enqueue(self, record: logging.LogRecord) -> None:
        try:
            if self._dropped:
                note = f"left out {self._dropped} lines: standard error was not being read"
                super().enqueue(
                    logging.LogRecord("hookgate", logging.WARNING, "", 0, note, (), None)
                )
                self._dropped = 0
            super().enqueue(record)
        except queue.Full:
            self._dropped += 1


@contextlib.contextmanager
def to_stderr(log_format: str, after_line: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Written by a thread, so that a stderr that nobody reads cannot stop the broker."""
    records: queue.Queue[logging.LogRecord] = queue.Queue(maxsize=5000)
    colour = os.isatty(2) and not os.environ.get("NO_COLOR")
    formatter = _Json() if log_format == "json" else _Lines(colour)

    def write() -> None:
        while True:
            line = formatter.format(records.get()) + "\n"
            with contextlib.suppress(OSError):
                os.write(2, line.encode(errors="backslashreplace"))
            with contextlib.suppress(OSError):
                after_line()
            records.task_done()

    threading.Thread(target=write, daemon=True).start()
    logging.basicConfig(handlers=[_Dropping(records)], format="%(message)s")
    logging.captureWarnings(True)
    logging.getLogger("hookgate").setLevel(logging.INFO)
    logging.getLogger(_OUTPUT.rstrip(".")).setLevel(logging.DEBUG)
    try:
        yield
    finally:
        with records.all_tasks_done:
            records.all_tasks_done.wait_for(lambda: not records.unfinished_tasks, timeout=1)
