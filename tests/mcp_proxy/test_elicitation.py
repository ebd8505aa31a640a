"""Asks that the client puts to its own user."""

import asyncio

import mcp
import pytest
from mcp.types import ElicitResult

from adapters import policy
from mcp_proxy.http_rig import BOX, on_stdio
from mcp_proxy.wire import (
    call,
    result,
    text,
)


def test_an_approval_is_good_once_and_only_for_its_call_and_its_words(gate, wire):
    def asking(argument, **retry):
        request = call(1, a=argument)
        request["params"]["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        }
        request["params"] |= retry
        return request

    def question(request):
        wire.client.send(request)
        asked = wire.client.read()["result"]
        assert asked["resultType"] == "input_required"
        yes = {"hookgate": {"action": "accept", "content": {"approve": True}}}
        return {"requestState": asked["requestState"], "inputResponses": yes}

    question(asking("ASK other", **question(asking("ASK"))))
    gate.write("reason", "2 files would be lost")
    outdated = asking("ASK", **question(asking("ASK", requestState="the server's")))
    gate.write("reason", "900 files would be lost")
    approved = asking("ASK", **question(outdated))
    wire.client.send(approved)
    assert wire.server.read() == asking("ASK", requestState="the server's")
    wire.server.send(result(1, "ran"))
    assert text(wire.client.read()) == "ran"
    question(approved)


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_the_official_client_in_both_eras(gate, mode):
    answers = [{"approve": False}, {}, {"approve": True}]
    proxy = on_stdio(gate, "--", *BOX)

    async def person(_, form):
        assert "touch ASK" in form.message
        return ElicitResult(action="accept", content=answers.pop(0))

    async def session():
        async with mcp.Client(proxy, mode=mode, elicitation_callback=person) as client:

            async def run(command):
                return await client.call_tool("run_command", {"command": command})

            for command in (policy.FORBIDDEN, "touch ASK", "touch ASK", "echo CLASSIFIED"):
                refused = await run(command)
                assert refused.is_error
                assert refused.content[0].text.startswith("hookgate ")
            assert not policy.made(gate)
            done = await run("touch ASK original; echo hunter2")
            assert done.content[0].text == done.structured_content["result"] == "[redacted]"
            assert policy.made(gate) == {"ASK", "rewritten"}

    asyncio.run(session())
