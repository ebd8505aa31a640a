"""OpenTelemetry spans, made from the journal's records."""

import contextlib
from collections.abc import Iterator

from hookgate_broker.journal import Journal


@contextlib.contextmanager
def exporting(journal: Journal) -> Iterator[None]:
    yield
