"""Takes records to the decision log, and then to whoever follows them."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from hookgate import _wire
from hookgate_broker import records
from hookgate_broker.config import Config
from hookgate_broker.decision_log import DecisionLog
from hookgate_broker.errors import ConfigError
from hookgate_broker.records import Record
from hookgate_broker.text import printable

_log = logging.getLogger("hookgate")

Written = Callable[[str | None], None]


class Journal:
    """Records made in one turn of the event loop share a write."""

    def __init__(self) -> None:
        self.followers: list[Callable[[list[Record]], None]] = []
        self.log: DecisionLog | None = None
        self.payloads = False
        self.trouble: str | None = None
        self._records: list[Record] = []
        self._waiting: list[Written] = []

    def configure(self, config: Config) -> None:
        log = None
        if table := config.log:
            try:
                log = DecisionLog(config.resolve(table.path), table.max_bytes, table.keep)
            except OSError as error:
                raise ConfigError(
                    f"log.path: cannot write {table.path}: {error.strerror}"
                ) from None
        self.close()
        self.log, self.payloads, self.trouble = log, bool(table and table.payloads), None

    def add(self, record: Record, written: Written | None = None) -> None:
        """`written` is told None once the record is safe, or else what went wrong."""
        if not self._records:
            asyncio.get_running_loop().call_soon(self._flush)
        self._records.append(record)
        if written:
            self._waiting.append(written)

    def admin(self, admin: str, action: str, plugin: str | None = None, detail: str = "") -> None:
        words = filter(None, [f"admin {admin}:", action, plugin, detail])
        _log.warning("%s", printable(" ".join(words)))
        now, admin, detail = datetime.now(UTC), _wire.text(admin), _wire.text(detail)
        self.add(records.AdminRecord(records.VERSION, now, admin, action, plugin, detail))

    def close(self) -> None:
        self._flush()
        if self.log:
            self.log.close()
            self.log = None

    def _flush(self) -> None:
        batch, waiting, self._records, self._waiting = self._records, self._waiting, [], []
        if not batch:
            return
        trouble = None
        if self.log:
            try:
                self.log.append(records.to_lines(batch))
            except OSError as error:
                trouble = f"the decision log cannot be written: {error.strerror}"
        if trouble != self.trouble:
            self.trouble = trouble
            if trouble:
                _log.error("%s; blocking events", trouble)
            else:
                _log.info("the decision log can be written again")
        for written in waiting:
            written(trouble)
        for follower in self.followers:
            follower(batch)
