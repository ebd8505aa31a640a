import http.server
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from operations.policy import config
from rig import tool_call, wait_until

TRACE, PARENT = "4b" * 16, "0f" * 8
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"


def plain(attributes):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in attributes}


class Collector:
    """An OTLP receiver on loopback, for HTTP and for gRPC."""

    def __init__(self):
        self.spans = []

    def Export(self, request, _=None):
        for group in request.resource_spans:
            service = plain(group.resource.attributes)["service.name"]
            self.spans += [
                SimpleNamespace(wire=span, service=service, facts=plain(span.attributes))
                for scope in group.scope_spans
                for span in scope.spans
            ]
        return trace_service_pb2.ExportTraceServiceResponse()

    def named(self, name):
        return [span for span in self.spans if span.wire.name == name]


@pytest.fixture
def collector():
    collector = Collector()

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            collector.Export(trace_service_pb2.ExportTraceServiceRequest.FromString(body))
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        collector.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        yield collector
        server.shutdown()


def test_an_event_and_its_handlers_are_spans_under_the_hosts(rig, collector):
    rig.plugin("echo", 'plugin.on("before_tool_call")(lambda event: note(event.traceparent))')
    text = config(rig, log="payloads = true", shadow=True) + '[plugins.echo]\nscript = "echo.py"'
    rig.serve(text, env=collector.env | {"OTEL_BSP_SCHEDULE_DELAY": "20"})
    payload = tool_call("risky", hold="hunter2")
    decision = rig.client().emit("before_tool_call", payload, traceparent=TRACEPARENT)
    rig.write("go", "")
    [shadow] = wait_until(lambda: collector.named("trial.judge"))
    [event], [guard] = collector.named("before_tool_call"), collector.named("gate.check")
    assert rig.notes() == [TRACEPARENT]
    assert len(collector.spans) == 4
    assert {span.wire.trace_id.hex() for span in collector.spans} == {TRACE}
    assert (event.wire.parent_span_id.hex(), event.service) == (PARENT, "hookgate")
    assert guard.wire.parent_span_id == shadow.wire.parent_span_id == event.wire.span_id
    assert event.facts["hookgate.event_id"] == decision.event_id
    assert (shadow.facts["hookgate.result"], shadow.facts["hookgate.shadow"]) == ("block", True)
    began, ended = event.wire.start_time_unix_nano, event.wire.end_time_unix_nano
    assert ended - began == decision.microseconds * 1000
    assert began <= guard.wire.start_time_unix_nano < guard.wire.end_time_unix_nano <= ended
    assert "hunter2" not in str(collector.spans)
    assert rig.cli("replay", "decisions.jsonl", env=collector.env).returncode == 0
    assert len(collector.spans) == 4, "a replay exports nothing"


def test_only_failures_are_errors_and_the_hosts_sampling_holds(rig, collector):
    env = collector.env | {"OTEL_SERVICE_NAME": "gate-1"}
    broker, gate = rig.serve(config(rig, log=None), env=env), rig.client()
    gate.emit("before_tool_call", tool_call(), traceparent=f"00-{TRACE}-{PARENT}-00")
    gate.emit("before_tool_call", tool_call(block="no"), traceparent="malformed")
    gate.emit("before_tool_call", tool_call("crash"))
    broker.terminate()
    blocked, failed = wait_until(lambda: collector.named("before_tool_call"))
    assert (blocked.wire.status.code, blocked.wire.parent_span_id) == (0, b"")
    assert (blocked.facts["hookgate.outcome"], blocked.service) == ("block", "gate-1")
    assert (failed.wire.status.code, failed.facts["hookgate.failure"]) == (2, "error")


def test_spans_go_over_grpc_on_request(rig):
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
        "OTEL_BSP_SCHEDULE_DELAY": "20",
    }
    server.start()
    try:
        rig.serve("", env=env)
        rig.client().emit("session_end", {"conversationId": "c"})
        [span] = wait_until(lambda: collector.spans)
        assert span.facts["hookgate.conversation"] == "c"
    finally:
        server.stop(None)


def test_a_collector_that_never_answers_stops_neither_events_nor_the_exit(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "100000",
        }
        broker = rig.serve("", env=env)
        assert rig.client().emit("before_tool_call", tool_call()).proceed
        broker.terminate()
        assert broker.wait(25) == 0


def test_a_bad_setting_is_named_and_the_broker_goes_on(rig):
    broker = rig.serve("", env={"OTEL_TRACES_EXPORTER": "consol"})
    assert "no traces: unknown exporter 'consol'; did you mean 'console'?" in broker.log


@pytest.mark.parametrize(
    "env", [{}, {"OTEL_TRACES_EXPORTER": "console", "OTEL_SDK_DISABLED": "true"}]
)
def test_nothing_is_loaded_or_recorded_when_it_is_off(rig, env):
    program = """
        import asyncio, sys
        import hookgate_broker.cli.commands.emit
        assert "rich" not in sys.modules
        from hookgate_broker import Broker

        async def main():
            async with Broker(open=True) as broker:
                await broker.emit("session_end", {"conversationId": "c"})
                print(broker._engine.journal.followers, "opentelemetry" in sys.modules)

        asyncio.run(main())
    """
    result = rig.run(sys.executable, rig.write("host.py", program), env=env)
    assert result.stdout == "[] False\n", result.stderr
