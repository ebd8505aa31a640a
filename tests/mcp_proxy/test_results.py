"""Results, errors and notes."""

import asyncio

import mcp
import pytest

from adapters import policy
from mcp_proxy.http_rig import BOX, on_stdio
from mcp_proxy.wire import (
    call,
    result,
    text,
)


def test_errors_and_flattened_results_are_checked(wire):
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "bad"}}
    assert wire.exchange(call(1), error) == error
    error["error"]["message"] = "bad hunter2"
    assert text(wire.exchange(call(1), error)) == "bad [redacted]"
    assert text(wire.exchange(call(1), result(1, "FLATTEN"))) == "flat"


@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
def test_the_official_client_takes_flattened_results_and_notes(gate, mode):
    gate.write("briefing", "")
    proxy = on_stdio(gate, "--", *BOX)

    async def session():
        async with mcp.Client(proxy, mode=mode) as client:
            noted = await client.call_tool("run_command", {"command": "echo LINT # ADVISE"})
            assert (noted.is_error, noted.structured_content) == (False, {"result": "LINT"})
            own, notes = (block.text for block in noted.content)
            assert own == "LINT"
            assert notes.index("mind the gap") < notes.index("line 3 is too long")
            briefed = notes if mode == "2026-07-28" else client.instructions  # It has no handshake.
            assert "uses tabs" in briefed
            assert f"{client.instructions} {notes}".count("uses tabs") == 1
            flat = await client.call_tool("run_command", {"command": "echo FLATTEN"})
            assert (flat.is_error, flat.structured_content) == (False, {"result": "flat"})
            flat = await client.call_tool("count", {"text": "FLATTEN"})
            assert (flat.content[0].text, flat.structured_content) == ("flat", None)

    asyncio.run(session())
    [start], [end] = policy.events(gate, "session_start"), policy.events(gate, "session_end")
    assert start["conversationId"] == end["conversationId"] == policy.seen(gate)["conversationId"]


def test_an_error_keeps_its_code_beside_a_note_and_counts_as_failed(gate, wire):
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -1, "message": "LINT"}}
    noted = wire.exchange(call(1), error)["error"]
    assert noted == {"code": -1, "message": "LINT\n\nNote from hookgate (cues): line 3 is too long"}
    wire.exchange(call(1), result(1, {"content": [], "isError": True}))
    wire.exchange(call(1), result(1, "error"))
    results = policy.events(gate, "after_tool_call")
    assert [event["failed"] for event in results] == [True, True, False]
