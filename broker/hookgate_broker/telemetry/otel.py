"""OpenTelemetry spans, made from the journal's records once an event has been decided."""

from importlib.metadata import entry_points, version
from typing import NamedTuple

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hookgate._protocol.decision import Step
from hookgate.typos import unknown
from hookgate_broker.journal.records import DecisionRecord, Record, ShadowRecord, step_key

_extract = TraceContextTextMapPropagator().extract

# The fields that become attributes of a span, if they have a value.
_SHARED_FIELDS = ("plugin", "rule", "reason", "failure")
_EVENT_FIELDS = ("event_id", "hook", "host", "conversation", "tool", "outcome", "rewritten")
_STEP_FIELDS = ("handler", "result", "rewrote", "second_look", "shadow")


class _Event(NamedTuple):
    """What a handler's span needs of its event's. Times are in nanoseconds."""

    context: Context
    began: int
    ended: int


class Spans:
    """A follower of the journal that exports a span for each event, and one for each of its steps.

    It has a provider of its own, so that an embedded broker leaves its host's alone.
    """

    def __init__(self, exporters: list[str]) -> None:
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "hookgate"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        installed = entry_points(group="opentelemetry_traces_exporter")
        for name in exporters:
            if name not in installed.names:
                raise ValueError(unknown("exporter", name, installed.names))
            self._provider.add_span_processor(BatchSpanProcessor(installed[name].load()()))
        self._tracer = self._provider.get_tracer("hookgate", version("hookgate"))
        # The steps of shadows that have yet to end. Every call ends, so this stays bounded.
        self._shadows: dict[tuple[str, str, str, bool], _Event] = {}

    def close(self) -> None:
        self._provider.shutdown()

    def follow(self, batch: list[Record]) -> None:
        for record in batch:
            if isinstance(record, DecisionRecord):
                self._event(record)
            elif isinstance(record, ShadowRecord):
                event = self._shadows.pop((record.event_id, *step_key(record.step)), None)
                if event:
                    self._step(event, record.step)

    def _event(self, record: DecisionRecord) -> None:
        ended = round(record.time.timestamp() * 1e6) * 1000
        began = ended - record.microseconds * 1000
        parent = _extract({"traceparent": record.traceparent}, Context())
        span = self._tracer.start_span(record.hook, parent, trace.SpanKind.SERVER, start_time=began)
        if not span.is_recording():
            return
        event = _Event(trace.set_span_in_context(span, parent), began, ended)
        for step in record.trace:
            if step.shadow and step.result == "not_awaited":
                self._shadows[record.event_id, *step_key(step)] = event
            elif step.result != "not_reached":
                self._step(event, step)
        _end(span, record, _EVENT_FIELDS, ended)

    def _step(self, event: _Event, step: Step) -> None:
        began = event.began + step.start * 1000
        ended = event.ended if step.result == "not_awaited" else began + step.microseconds * 1000
        name = f"{step.plugin}.{step.handler}" if step.handler else step.plugin
        span = self._tracer.start_span(name, event.context, trace.SpanKind.CLIENT, start_time=began)
        _end(span, step, _STEP_FIELDS, ended)


def _end(
    span: trace.Span, source: DecisionRecord | Step, fields: tuple[str, ...], ended: int
) -> None:
    values = {name: getattr(source, name) for name in _SHARED_FIELDS + fields}
    span.set_attributes({f"hookgate.{name}": value for name, value in values.items() if value})
    if source.failure:  # A block is the broker doing its job. Only a failure is an error.
        span.set_status(trace.StatusCode.ERROR, source.reason)
    span.end(ended)
