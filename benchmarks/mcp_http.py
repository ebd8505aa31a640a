"""The worker for MCP over HTTP: one client and one server, with either proxy between them or none.

The client and the server do the least that MCP's stateless revision allows, so that the proxy's
cost stands out. With --serve PORT, this module is that server.
"""

import asyncio
import contextlib
import io
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

import aiohttp
import msgspec
from aiohttp import web

from benchmarks import deployment, load
from benchmarks.case import Case

VERSION = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}
HEADERS = {
    "Accept": "application/json, text/event-stream",
    "Content-Type": "application/json",
    "MCP-Protocol-Version": VERSION,
    "Mcp-Method": "tools/call",
    "Mcp-Name": "measure",
}
CACHING = {"ttlMs": 60_000, "cacheScope": "private"}
RESULTS = {
    "server/discover": {"supportedVersions": [VERSION], "capabilities": {"tools": {}}, **CACHING},
    "tools/list": {"tools": [{"name": "measure", "inputSchema": {"type": "object"}}], **CACHING},
}


def serve(port: int) -> None:
    async def answer(request: web.Request) -> web.Response:
        message = msgspec.json.decode(await request.read())
        result = RESULTS.get(message["method"])
        if result is None:
            length = len(message["params"]["arguments"]["text"])
            result = {"content": [{"type": "text", "text": str(length)}]}
        result = {"resultType": "complete", **result}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result})

    app = web.Application(client_max_size=16 << 20)
    app.router.add_post("/mcp", answer)
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


async def _start(stack: contextlib.ExitStack, directory: Path, *command: object) -> str:
    """Runs a server, with a free port in place of PORT in its command. Returns its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv = [str(word).replace("PORT", str(port)) for word in command]
    env = {"PATH": os.defpath, "HOME": str(directory), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    process = stack.enter_context(subprocess.Popen(argv, env=env, stdout=sys.stderr))
    stack.callback(process.terminate)
    while process.poll() is None:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return f"http://127.0.0.1:{port}/mcp"
        await asyncio.sleep(0.05)
    raise RuntimeError(f"{argv[0]} did not start")


@contextlib.asynccontextmanager
async def set_up(case: Case) -> AsyncIterator[load.Measure]:
    token = secrets.token_hex(16)
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        start = partial(_start, stack, directory)
        url = await start(sys.executable, "-m", "benchmarks.mcp_http", "--serve", "PORT")
        if case.via == "mcp-http-hookgate":
            address = f"unix:{directory}/gate.sock"
            stack.enter_context(deployment.serve(deployment.write_config(case, directory), address))
            (directory / "clients").write_text(token)
            listener = ["--listen", "127.0.0.1:PORT", "--clients", directory / "clients"]
            url = await start(
                deployment.HOOKGATE, "mcp-proxy", "--address", address, "--url", url, *listener
            )
        elif case.via.startswith("mcp-http-fastmcp"):
            shared = ["shared"] if case.via.endswith("shared") else []
            python = deployment.ROOT / ".tools/fastmcp/bin/python"
            url = await start(python, "-m", "benchmarks.fastmcp_proxy", url, "PORT", *shared)
        arguments = case.parameters()
        params = {"name": "measure", "arguments": arguments, "_meta": META}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        body = msgspec.json.encode(request)
        headers = HEADERS | {"Authorization": f"Bearer {token}"}

        async def call() -> None:
            async with http.post(url, data=io.BytesIO(body)) as response:
                text = await response.text()
            if f'"{len(arguments["text"])}"' not in text:
                raise RuntimeError(f"the call did not reach the server whole: {text[:300]}")

        connector = aiohttp.TCPConnector(keepalive_timeout=2)
        async with aiohttp.ClientSession(headers=headers, connector=connector) as http:
            yield partial(load.measure, call, case)


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(int(sys.argv[2]))
    else:
        load.work(set_up)
