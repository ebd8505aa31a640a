"""Asks that go to the broker's approvers, and the log of what a client's own user answered."""

import asyncio
import json

import pytest

import approvers
from mcp_proxy.in_process import peers, until

ASKER = """
@plugin.guard("before_tool_call")
def asks(event):
    return ask("Are you sure?\\n\\nDETAIL", rule="sure", approvers=event.parameters.get("by", ()))
"""


@pytest.fixture(scope="module")
def gate(shared_rig):
    shared_rig.plugin("asker", ASKER)
    config = '[log]\npath = "log.jsonl"\n[plugins.asker]\nscript = "asker.py"\n'
    shared_rig.serve(config + approvers.entry(shared_rig, "dana"))
    return shared_rig


@pytest.fixture
def dana(gate):
    return approvers.Approver(gate.address, "dana")


async def waiting(mcp, **arguments):
    """Makes a call that waits. Returns the future of its response, and its approval's id."""
    mcp.at_client.clear()
    response = mcp.request("tools/call", name="a", arguments=arguments, _meta={"progressToken": 7})
    await until(lambda: mcp.at_client)
    return response, mcp.at_client[0]["params"]["message"].split()[-1]


async def test_a_client_that_cannot_ask_waits_with_progress_for_an_approver(
    gate, dana, monkeypatch
):
    monkeypatch.setattr("hookgate_hosts.mcp.approvals._PROGRESS_SECONDS", 0.01)
    async with peers(gate) as mcp:
        response, approval = await waiting(mcp)
        await until(lambda: len(mcp.at_client) > 2)
        progress = [message["params"]["progress"] for message in mcp.at_client]
        assert progress == sorted(set(progress))
        assert mcp.at_server == []
        dana.answer(approval)
        assert (await response)["result"] == mcp.results["tools/call"]
        response, approval = await waiting(mcp)
        dana.answer(approval, "deny", "use the other tool")
        refusal = str(await response)
        assert "use the other tool" in refusal
        assert "DETAIL" not in refusal
        assert mcp.methods() == ["tools/call"]


async def test_a_call_that_is_cancelled_while_it_waits_does_not_run(gate, dana):
    async with peers(gate) as mcp:
        response, approval = await waiting(mcp)
        mcp.client_says({"method": "notifications/cancelled", "params": {"requestId": 1}})
        await mcp.session.client_closed()
        await asyncio.to_thread(dana.answer, approval)
        assert not response.done()
        assert mcp.at_server == []


async def test_when_the_wait_is_over_the_model_is_told_to_repeat_the_call(gate, dana):
    async with peers(gate, wait=0.05) as mcp:
        await mcp.can_elicit()
        response, approval = await waiting(mcp)
        refusal = str(await response)
        assert approval in refusal
        assert "DETAIL" not in refusal
        dana.answer(approval)
        assert (await mcp.call("a"), mcp.forms) == ("ran", [])


async def test_a_client_that_leaves_is_not_kept_waiting(gate):
    async with peers(gate, wait=3600) as mcp:
        response, _ = await waiting(mcp)
        await mcp.session.client_closed()
        assert (await response)["result"]["isError"]


async def test_a_client_that_can_ask_does_so_unless_the_ask_names_approvers(gate, dana):
    def logged():
        records = map(json.loads, (gate.dir / "log.jsonl").read_text().splitlines())
        actions = [record.get("action", "") for record in records]
        return [action for action in actions if action.startswith("host_")]

    async with peers(gate) as mcp:
        await mcp.can_elicit()
        mcp.approves = False
        assert "not approved" in await mcp.call("a")
        mcp.approves = True
        assert await mcp.call("a") == "ran"
        await until(lambda: logged() == ["host_denied", "host_approved"])
        response, approval = await waiting(mcp, by=["dana"])
        dana.answer(approval, "deny")
        assert (await response)["result"]["isError"]
        assert len(mcp.forms) == 2
