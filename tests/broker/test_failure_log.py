"""What the operator reads about handlers that fail."""

from types import SimpleNamespace

from hookgate_broker.chain.replies import Failed
from hookgate_broker.dispatch.failure_log import FailureLog

FLIGHT = SimpleNamespace(hook="before_tool_call", event=SimpleNamespace(id="e1"))


def test_a_handler_that_keeps_failing_does_not_hide_the_error_of_another(caplog, monkeypatch):
    stopped_clock = SimpleNamespace(monotonic=lambda: 0.0)
    monkeypatch.setattr("hookgate_broker.log_throttle.time", stopped_clock)
    log = FailureLog()
    for name in ["noisy"] * 30 + ["quiet"]:
        handler = SimpleNamespace(plugin="p", name=name, is_placeholder=False)
        log.add(FLIGHT, handler, Failed("error", "raised an error"))
    assert caplog.text.count("noisy on") == 10
    assert caplog.text.count("quiet on") == 1
