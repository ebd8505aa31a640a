"""Starts the proxy's listener, the official server and client, and a server that a test scripts."""

import contextlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from mcp_proxy.box import TOKEN
from rig import HOOKGATE, free_port

BOX = [sys.executable, str(Path(__file__).with_name("box.py"))]
FIRST, SECOND = "the-first-clients-token", "the-second-clients-token"
STATELESS = "2026-07-28"
ERAS = ["legacy", STATELESS]
META = "io.modelcontextprotocol/"


def start_box(rig, port=None):
    """Returns its process, and the proxy's options for it."""
    port = port or free_port()
    rig.write("server.token", f"\ufeff{TOKEN}\r\n")
    process = rig.start(*BOX, port)
    process.wait_for("Uvicorn running")
    return process, ["--url", f"http://127.0.0.1:{port}/mcp", "--token-file", "server.token"]


def listen(rig, *options):
    """Returns the proxy's process, which has a `url`."""
    rig.write("clients", f"{FIRST}\n\n{SECOND}\n")
    listener = ["--listen", f"127.0.0.1:{free_port()}", "--clients", "clients"]
    process = rig.start(*HOOKGATE, "mcp-proxy", "--name", "box", *listener, *options)
    process.wait_for("/mcp\n")
    process.url = process.log.split("listening on ")[1].split()[0]
    return process


def on_stdio(rig, *options):
    arguments = [*HOOKGATE[1:], "mcp-proxy", "--name", "box", *options]
    return mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=rig.env, cwd=rig.dir
    )


@contextlib.asynccontextmanager
async def connect(proxy, mode, token=FIRST, **options):
    """The official client, to a listener or to what `on_stdio` gave."""
    async with httpx2.AsyncClient(headers=bearer(token), timeout=60, verify=False) as http:
        if hasattr(proxy, "url"):
            proxy = streamable_http_client(proxy.url, http_client=http)
        async with mcp.Client(proxy, mode=mode, **options) as client:
            yield client


def bearer(token=FIRST):
    return {"Authorization": f"Bearer {token}"}


def post(proxy, message, headers=None):
    headers = bearer() | (headers or {})
    return httpx2.post(proxy.url, json=message, headers=headers, timeout=60, verify=False)


def final(response):
    """The last message of an HTTP response."""
    return json.loads(response.text.rpartition("data: ")[2])


def stateless(method, **params):
    """A request with no handshake, and its headers."""
    meta = {META + "protocolVersion": STATELESS, META + "clientCapabilities": {}}
    headers = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": method}
    if "name" in params:
        headers["Mcp-Name"] = params["name"]
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": method,
        "params": params | {"_meta": meta},
    }, headers


def open_session(proxy, token=FIRST):
    """Returns the headers of the session's later requests."""
    params = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}
    response = post(proxy, hello, bearer(token))
    headers = bearer(token) | {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert post(proxy, notice, headers).status_code == 202
    return headers


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        method = self.message.get("method")
        with contextlib.suppress(ConnectionError):
            if "id" not in self.message:
                self.begin(202)
            elif method == "initialize":
                self.answer({"protocolVersion": "2025-11-25"}, **{"Mcp-Session-Id": "upstream"})
            elif method == "tools/list":
                self.answer({"tools": []})
            else:
                self.server.on_request(self)

    def do_GET(self):
        if "Last-Event-ID" in self.headers:
            self.server.on_resume(self)
        else:
            self.begin(405)

    def do_DELETE(self):
        self.begin(200)

    def begin(self, status=200, kind="text/event-stream", **headers):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def response(self, result):
        return json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": result}).encode()

    def answer(self, result, **headers):
        self.begin(200, "application/json", **headers)
        self.wfile.write(self.response(result))

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """`on_request` gets the handler of each request but the handshake and the list of tools."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
