"""A newer broker may send an outcome that this release does not know. It is never a pass."""

import contextlib
import json
import shutil
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from hookgate.adapters.function import Blocked, guarded
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc
from hosts.test_hook import denial, event, reply
from hosts.test_openclaw_mapping import HOST
from node_sdk import Node, built
from rig import tool_call

REASON = "from a newer broker"


class NewerBroker(host_pb2_grpc.HostServiceServicer):
    """Gives each event the outcome whose number is its parameter `outcome`."""

    def EmitStream(self, frames, context):
        welcome = {"max_payload_bytes": 1 << 20, "event_timeout_ms": 30_000, "ready": True}
        yield host_pb2.EmitStreamResponse(welcome=welcome)
        for count, frame in enumerate(frames, 1):
            response = host_pb2.EmitStreamResponse(frames_read=count)
            for sent in frame.events:
                outcome = json.loads(sent.payload)["parameters"]["outcome"]
                decision = event_pb2.Decision(outcome=outcome, reason=REASON)
                response.results.add(id=sent.id, decision=decision)
            yield response


class NewerEndpoint(socketserver.BaseRequestHandler):
    def handle(self):
        payload = json.loads(self.request.recv(1 << 16).partition(b"\r\n\r\n")[2])
        decision = {"outcome": "defer", "reason": REASON, "failure": None, "rewritten": False}
        body = json.dumps(decision | {"payload": payload})
        self.request.sendall(f"HTTP/1.1 200 OK\r\n\r\n{body}\n".encode())


@pytest.fixture(scope="module")
def newer(shared_rig):
    server = grpc.server(ThreadPoolExecutor(8))
    host_pb2_grpc.add_HostServiceServicer_to_server(NewerBroker(), server)
    server.add_insecure_port(shared_rig.address)
    server.start()
    with socketserver.UnixStreamServer(f"{shared_rig.dir}/gate.sock.http", NewerEndpoint) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield shared_rig
        http.shutdown()
    server.stop(None).wait()


@pytest.mark.parametrize("outcome", [0, 99])
def test_python_reads_it_as_a_block(newer, outcome):
    decision = newer.client().emit("before_tool_call", tool_call(outcome=outcome))
    assert (decision.proceed, decision.outcome, decision.reason) == (False, "block", REASON)
    with pytest.raises(Blocked, match=REASON):
        guarded(address=newer.address)(lambda outcome: None)(outcome)


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini"])
def test_the_hook_command_denies_the_call(newer, host):
    assert REASON in denial(host, reply(newer, host, event(host)))


def test_node_and_the_openclaw_bridge_read_it_as_a_block(newer):
    with contextlib.closing(Node(newer)) as node:
        (newer.dir / "bridge").mkdir()
        shutil.copy(built("openclaw/dist/index.js"), newer.dir / "bridge/index.mjs")
        evaluate = node.repl(HOST + "const gate = new Client();")
        for outcome in 0, 99:
            emit = f"gate.emit('before_tool_call', call('exec', {{ outcome: {outcome} }}))"
            read = evaluate(f"{emit}.then((it) => [it.proceed, it.outcome, it.reason])")
            assert read == [False, "block", REASON]
            call = json.dumps({"toolName": "exec", "params": {"outcome": outcome}})
            refusal = evaluate(f"load().before_tool_call({call}, {{}})")
            assert refusal == {"block": True, "blockReason": REASON}
