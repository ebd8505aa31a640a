"""FastMCP's proxy with one middleware that has no opinion: fastmcp_proxy URL PORT [shared]

It runs in FastMCP's own environment. By default, FastMCP keeps clients apart with a new session
for each request. One `shared` session is quicker, but FastMCP warns that it can mix up contexts.
"""

import sys
from typing import Any

import uvloop
from fastmcp import Client
from fastmcp.server import create_proxy
from fastmcp.server.middleware import Middleware


class NoOpinion(Middleware):
    async def on_call_tool(self, context: Any, call_next: Any) -> Any:
        return await call_next(context)


async def main(url: str, port: int, shared: bool) -> None:
    async with Client(url) as client:
        proxy = create_proxy(client if shared else url, middleware=[NoOpinion()])
        await proxy.run_http_async(
            host="127.0.0.1", port=port, show_banner=False, log_level="error", json_response=True
        )


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], int(sys.argv[2]), "shared" in sys.argv))
