"""Turns OpenTelemetry on if the standard variables ask for it. Otherwise none of it is loaded."""

import contextlib
import logging
import os
import threading
from collections.abc import Iterator

from hookgate_broker.journal.journal import Journal
from hookgate_broker.safe_text import printable

_log = logging.getLogger("hookgate")

_FLUSH_SECONDS = 3


@contextlib.contextmanager
def exporting(journal: Journal) -> Iterator[None]:
    """A fault here is logged and no more: a cluster may set these variables for every process."""
    with contextlib.ExitStack() as stack:
        exporters = _exporters()
        if exporters:
            try:
                from hookgate_broker.telemetry.otel import Spans

                spans = Spans(exporters)
            except ImportError as error:
                _log.error('no traces: they need the "otel" extra of hookgate (%s)', error)
            except (OSError, ValueError) as error:
                _log.error("no traces: %s", printable(str(error)))
            else:
                journal.followers.append(spans.follow)
                # A collector that is down must not hold up the broker's exit.
                flush = threading.Thread(target=spans.close, daemon=True)
                stack.callback(flush.join, _FLUSH_SECONDS)
                stack.callback(flush.start)
        yield


def _exporters() -> list[str]:
    """Their names among OpenTelemetry's entry points."""
    if _setting("SDK_DISABLED") == "true":
        return []
    endpoint = _setting("EXPORTER_OTLP_TRACES_ENDPOINT") or _setting("EXPORTER_OTLP_ENDPOINT")
    names = _setting("TRACES_EXPORTER") or ("otlp" if endpoint else "none")
    protocol = _setting("EXPORTER_OTLP_TRACES_PROTOCOL") or _setting("EXPORTER_OTLP_PROTOCOL")
    otlp = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    return [
        otlp if name == "otlp" else name
        for name in names.replace(",", " ").split()
        if name != "none"
    ]


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()
