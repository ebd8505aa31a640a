"""The store as a plugin on generated stubs meets it, and the SDK against an older broker."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookgate import Plugin
from hookgate._protocol import wire
from hookgate.v1 import plugin_pb2
from hookgate.v1.plugin_pb2 import AttachRequest
from hookgate_broker.testing import Harness
from raw import NO_OPINION, RawPlugin
from rig import tool_call

COUNT = {"count": {"name": "n", "per": 60, "scope": "SCOPE_CONVERSATION"}}
KEY = {"key": "k", "scope": "SCOPE_CONVERSATION"}
CONFIG = '[plugins.raw]\nreplicas = 2\n[plugins.other]\nhooks = ["message_sent"]'


@pytest.fixture(scope="module")
def broker(shared_rig):
    shared_rig.serve(CONFIG, wait="listening")
    return shared_rig


@pytest.fixture
def emit(broker, request):
    gate = broker.client()
    with ThreadPoolExecutor() as threads:
        payload = tool_call(conversation=request.node.name)
        yield lambda: threads.submit(gate.emit, "before_tool_call", payload)


def guard(rig, **more):
    return RawPlugin(rig.address, "raw", kind=plugin_pb2.KIND_GUARD, **more)


def send(plugin, call, operation):
    plugin.send(AttachRequest(store_requests=[{"id": 7, "call_id": call.id, **operation}]))


def ask(plugin, call, operation):
    send(plugin, call, operation)
    for frame in plugin.stream:
        if frame.HasField("ping"):
            plugin.send(AttachRequest(pong={}))
        for result in frame.store_results:
            assert (result.id, result.call_id) == (7, call.id)
            return result
    pytest.fail("the stream ended")


def test_a_guard_that_moves_to_another_replica_counts_once_and_sets_afresh(broker, emit):
    decided = emit()
    with guard(broker, reads_labels=True) as first:
        call = first.call()
        assert call.HasField("labels")
        assert ask(first, call, COUNT).total == 1
        ask(first, call, {"set_state": KEY | {"value": b"1"}})
        second = guard(broker, reads_labels=True)
    with second:
        call = second.call()
        assert ask(second, call, COUNT).total == 1
        assert ask(second, call, {"get_state": KEY}).value == b""
        second.reply(call, verdict=NO_OPINION, add_labels=["x"])
        assert decided.result().proceed

        decided = emit()
        call = second.call()
        assert call.labels.names == ["x"]
        assert ask(second, call, COUNT).total == 2
        second.reply(call, verdict=NO_OPINION)
        assert decided.result().proceed


def test_a_plugin_cannot_use_a_call_of_another_or_one_that_has_ended(broker, emit):
    with guard(broker) as plugin, RawPlugin(broker.address, "other", hook="message_sent") as other:
        decided = emit()
        call = plugin.call()
        assert not call.HasField("labels")
        send(other, call, {"set_state": KEY | {"value": b"1"}})
        other.half_close()
        assert not any(frame.store_results for frame in other.stream)
        plugin.reply(call, verdict=NO_OPINION)
        assert decided.result().proceed
        send(plugin, call, COUNT)

        decided = emit()
        call = plugin.call()
        assert ask(plugin, call, COUNT).total == 1
        assert ask(plugin, call, {"get_state": KEY}).value == b""
        plugin.reply(call, verdict=NO_OPINION)
        assert decided.result().proceed


def test_a_reply_cannot_rest_on_a_request_that_got_no_result(broker, emit):
    requests = {
        "does not know the operation": {},
        "the scope must be": {"count": {"name": "n", "per": 60}},
        "a window must be": {"count": COUNT["count"] | {"per": float("nan")}},
        "1 to 1,024 characters": {"get_state": KEY | {"key": ""}},
        "must be JSON": {"set_state": KEY | {"value": b"{"}},
        "at most 65,536 bytes": {"set_state": KEY | {"value": b"1" * 70_000}},
        "did not wait": COUNT,
    }
    with guard(broker) as plugin:
        for cause, operation in requests.items():
            decided = emit()
            call = plugin.call()
            request = {"call_id": call.id, **operation}
            reply = {"id": call.id, "verdict": NO_OPINION}
            plugin.send(AttachRequest(store_requests=[request], replies=[reply]))
            assert decided.result().failure == "invalid_reply"
            assert cause in decided.result().reason
        decided = emit()
        plugin.reply(plugin.call(), verdict=NO_OPINION, add_labels=["x" * 129])
        assert "a label must have" in decided.result().reason


@pytest.mark.parametrize(
    "use",
    [
        lambda event: event.labels,
        lambda event: event.add_label("x"),
        lambda event: event.count("n", per=1),
        lambda event: event.state.get("k"),
    ],
)
def test_a_handler_fails_on_a_broker_that_is_too_old(use, monkeypatch, caplog):
    monkeypatch.setattr(wire, "REVISION", 0)
    plugin = Plugin("p")

    @plugin.guard("before_tool_call")
    def handler(event):
        with contextlib.suppress(Exception):
            use(event)

    assert Harness(plugin).emit("before_tool_call", tool_call()).failure == "error"
    assert "this broker is too old" in caplog.text
