"""The official MCP client, through the proxy, to the published filesystem server."""

import asyncio

import mcp
import pytest

from adapters import policy
from hosts.npm_programs import program

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]


def test_the_filesystem_server_is_guarded(rig):
    broker = policy.serve(rig)
    server = [str(program("mcp-server-filesystem")), str(rig.dir)]
    proxy = mcp.StdioServerParameters(
        command="hookgate", args=["mcp-proxy", "--name", "fs", "--", *server], env=rig.env
    )

    async def session():
        async with mcp.Client(proxy) as client:

            async def write(name, content):
                arguments = {"path": f"{rig.dir}/{name}", "content": content}
                return (await client.call_tool("write_file", arguments)).content[0].text

            assert "write_file" in [tool.name for tool in (await client.list_tools()).tools]
            assert "forbidden by the test" in await write("ran", "FORBID")
            seen = policy.seen(rig)
            assert (seen["tool_kind"], seen["paths"]) == ("file_write", [f"{rig.dir}/ran"])
            assert "cannot ask a person" in await write("ASK", "")
            await write("original", "hunter2" + "." * 1_000_000)
            path = {"path": f"{rig.dir}/rewritten"}
            reads = [client.call_tool("read_text_file", path) for _ in range(4)]
            for read in await asyncio.gather(*reads):
                assert read.content[0].text == "[redacted]" + "." * 1_000_000
                assert read.structured_content == {"content": read.content[0].text}
            broker.terminate()
            broker.wait()
            assert "broker is unavailable" in await write("ran", "")

    asyncio.run(session())
    assert policy.made(rig) == {"rewritten"}
