"""A server on the official SDK: box.py [PORT]. With a port, it needs the bearer token TOKEN."""

import pathlib
import subprocess
import sys
from typing import Annotated

import anyio
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field
from starlette.responses import Response

TOKEN = "the-servers/own-token"

server = MCPServer("box")


@server.tool()
def run_command(command: str) -> str:
    status, output = subprocess.getstatusoutput(command)
    if status:
        raise ToolError(output)
    return output


@server.tool()
def read_file(path: str) -> str:
    return pathlib.Path(path).read_text()


@server.tool()
def write_file(path: str, text: str) -> int:
    return pathlib.Path(path).write_text(text)


@server.tool()
def count(text: str) -> dict[str, int]:
    return {text: len(text)}


@server.tool()
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    return region


@server.tool()
async def work(label: str, context: Context) -> str:
    """Goes on until the file `done` exists. It leaves LABEL.ended, however it ends."""
    try:
        await context.report_progress(1, message=label)
        while not pathlib.Path("done").exists():
            await anyio.sleep(0.01)
        return label
    finally:
        pathlib.Path(f"{label}.ended").touch()


@server.tool()
async def announce(context: Context) -> None:
    await context.notify_tools_changed()


@server.resource("note://{text}")
def note(text: str) -> str:
    return text


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


def with_token(app):
    async def guarded(scope, receive, send):
        shown = dict(scope.get("headers", ())).get(b"authorization")
        is_allowed = scope["type"] != "http" or shown == f"Bearer {TOKEN}".encode()
        await (app if is_allowed else Response(status_code=401))(scope, receive, send)

    return guarded


if __name__ == "__main__":
    if sys.argv[1:]:
        uvicorn.run(with_token(server.streamable_http_app()), port=int(sys.argv[1]))
    else:
        server.run()
