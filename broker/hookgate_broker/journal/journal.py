"""Takes records to the decision log, and then to whoever follows them."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from hookgate._protocol import wire
from hookgate_broker.config.model import Config
from hookgate_broker.errors import ConfigError
from hookgate_broker.journal import records
from hookgate_broker.journal.decision_log import DecisionLog
from hookgate_broker.journal.records import Record, mask_reasons
from hookgate_broker.safe_text import printable

_log = logging.getLogger("hookgate")

Written = Callable[[str | None], None]

_MAX_TRIAL_BYTES = 64 << 10


class Journal:
    """The one way for records to reach the log and its followers, such as `tail` and tracing.

    Records made in one turn of the event loop share a write. `error` says why the log cannot be
    written, for as long as that lasts.
    """

    def __init__(self) -> None:
        self.followers: list[Callable[[list[Record]], None]] = []
        self.log: DecisionLog | None = None
        self.payloads = False
        self.summaries = False
        self.error: str | None = None
        self._records: list[Record] = []
        self._waiting: list[Written] = []
        self._lost = 0  # Records that could not be written since the last that could.
        self._failed_bytes = 0  # The size of the last write that failed.

    def configure(self, config: Config) -> None:
        log = None
        table = config.log
        if table:
            try:
                log = DecisionLog(config.resolve(table.path), table.max_bytes, table.keep)
            except OSError as error:
                raise ConfigError(
                    f"log.path: cannot write {table.path}: {error.strerror}"
                ) from None
        self.close()
        self.log = log
        self.payloads = bool(table and table.payloads)
        self.summaries = config.summaries
        if log is None:
            self.error = None
        self.check()

    def add(self, record: Record, written: Written | None = None) -> None:
        """`written` is told None once the record is safe, or else what went wrong."""
        mask_reasons(record)
        if not self._records:
            asyncio.get_running_loop().call_soon(self._flush)
        self._records.append(record)
        if written:
            self._waiting.append(written)

    def admin(self, admin: str, action: str, plugin: str | None = None, detail: str = "") -> None:
        words = filter(None, [f"admin {admin}:", action, plugin, detail])
        _log.warning("%s", printable(" ".join(words)))
        record = records.AdminRecord(
            version=records.VERSION,
            time=datetime.now(UTC),
            admin=wire.text(admin),
            action=action,
            plugin=plugin,
            detail=wire.text(detail),
        )
        self.add(record)

    def check(self) -> None:
        """Brings `error` up to date without an event. A broker that is not ready gets none."""
        if self.log and self.error:
            # Spaces make the line as long as the write that failed, so that it is a fair trial.
            line = self._resumed().rstrip()
            self._write(self.log, line.ljust(min(self._failed_bytes, _MAX_TRIAL_BYTES)) + b"\n")
        elif self.log:
            try:
                self.log.check()
            except OSError as error:
                self._fail(error)

    def close(self) -> None:
        self._flush()
        if self.log:
            self.log.close()
            self.log = None

    def _flush(self) -> None:
        batch = self._records
        waiting = self._waiting
        if not batch:
            return
        self._records = []
        self._waiting = []
        if self.log:
            lines = records.to_lines(batch)
            self._write(self.log, self._resumed() + lines if self.error else lines)
            if self.error:
                self._lost += len(batch)
                self._failed_bytes = len(lines)
        for written in waiting:
            written(self.error)
        for follower in self.followers:
            follower(batch)

    def _write(self, log: DecisionLog, lines: bytes) -> None:
        try:
            log.append(lines)
        except OSError as error:
            self._fail(error)
            return
        if self.error:
            _log.info("the decision log can be written again")
            self.error = None
            self._lost = 0
            self._failed_bytes = 0

    def _fail(self, error: OSError) -> None:
        message = f"the decision log cannot be written: {error.strerror}"
        if message != self.error:
            self.error = message
            _log.error("%s; blocking events", message)

    def _resumed(self) -> bytes:
        """The line that marks a gap in the log."""
        record = records.AdminRecord(
            version=records.VERSION,
            time=datetime.now(UTC),
            admin="broker",
            action="log_resumed",
            detail=f"records lost: {self._lost}; {self.error}",
        )
        return records.to_lines([record])
