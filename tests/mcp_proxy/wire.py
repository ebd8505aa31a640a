"""Runs the proxy on stdio, with the test as both its client and its server."""

import json
import socket
import subprocess
import sys

from rig import HOOKGATE

# Hands the proxy's side of the server's pipes to the test, which then plays the server.
PLUG = """
import socket, sys, threading
link = socket.socket(socket.AF_UNIX)
link.connect("server.sock")
def feed():
    while data := sys.stdin.buffer.raw.read(1 << 16):
        link.sendall(data)
    link.shutdown(socket.SHUT_WR)
threading.Thread(target=feed, daemon=True).start()
while data := link.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
sys.exit(7)
"""

PING = {"jsonrpc": "2.0", "id": "ping", "method": "ping"}


class Side:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.writer.write(line + b"\n")
        self.writer.flush()

    def read(self):
        return json.loads(self.reader.readline())


class Server(Side):
    """Tests share a proxy and reuse ids, so this reads and answers by the client's own id."""

    def __init__(self, reader, writer):
        super().__init__(reader, writer)
        self.given = {}

    def read(self):
        message = super().read()
        if (given := message.get("id")) is not None:
            if str(given).startswith("hookgate-"):
                message["id"] = json.loads(given.partition(":")[2])
            self.given[repr(message["id"])] = given
        return message

    def send(self, message):
        super().send(self._as_given(message))

    def _as_given(self, message):
        if isinstance(message, list):
            return list(map(self._as_given, message))
        if isinstance(message, dict) and repr(message.get("id")) in self.given:
            return message | {"id": self.given[repr(message["id"])]}
        return message


class Wire:
    def __init__(self, rig, *options, hookgate=HOOKGATE):
        (rig.dir / "server.sock").unlink(missing_ok=True)
        with socket.create_server(f"{rig.dir}/server.sock", family=socket.AF_UNIX) as listener:
            argv = [*hookgate, "mcp-proxy", *options, "--", sys.executable, "-c", PLUG]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen(argv, cwd=rig.dir, env=rig.env, **pipes)
            self.link, _ = listener.accept()
        self.client = Side(self.process.stdout, self.process.stdin)
        self.server = Server(self.link.makefile("rb"), self.link.makefile("wb"))

    def assert_quiet(self):
        """Neither side has been sent anything else."""
        self.client.send(PING)
        assert self.server.read() == PING
        self.server.send(result("ping", {}))
        assert self.client.read() == result("ping", {})

    def exchange(self, request, response):
        self.client.send(request)
        assert self.server.read() == request
        self.server.send(response)
        return self.client.read()

    def close(self):
        self.link.shutdown(socket.SHUT_RDWR)
        self.process.communicate()


def call(id, **arguments):
    params = {"name": "tool", "arguments": arguments}
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


def result(id, value):
    content = {"content": [{"type": "text", "text": value}]} if isinstance(value, str) else value
    return {"jsonrpc": "2.0", "id": id, "result": content}


def cancel(wire, id):
    wire.client.send({"method": "notifications/cancelled", "params": {"requestId": id}})
    assert wire.server.read()["method"] == "notifications/cancelled"


def patched(change):
    """The hookgate command, after a change to the proxy's module."""
    imports = "from hookgate_hosts.mcp import approvals, ids, session"
    imports += "; from hookgate_broker.cli import main"
    return [sys.executable, "-c", f"{imports}; {change}; main()"]


def text(response):
    return response["result"]["content"][0]["text"]


CALL = json.dumps(call(1, a="FORBID")).encode()


def about_task(method, task_id):
    return {"jsonrpc": "2.0", "id": 2, "method": method, "params": {"taskId": task_id}}
