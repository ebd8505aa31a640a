"""Lists of tools, and the other text that a server has for the model."""

import pytest

from adapters import policy
from mcp_proxy.in_process import peers, tool, until

FILTER = """
@plugin.on("tools_listed", match=["box"])
def leave_out(event):
    if "POISON" in json.dumps(event.payload["tools"]):
        return block("a poisoned list")
    event.tools = [tool for tool in event.tools if "HIDE" not in tool["description"]]

@plugin.on("after_tool_call", match=["mcp__box__instructions"])
def erase(event):
    if "ERASE" in json.dumps(event.result):
        event.result = ""
"""
REFUSED = "is not in the list of tools"


@pytest.fixture(scope="module")
def served(shared_rig):
    shared_rig.plugin("filter", FILTER)
    policy.serve(shared_rig, '[plugins.filter]\nscript = "filter.py"')
    return shared_rig


@pytest.mark.parametrize("pages_listed", [0, 1, 2])
async def test_a_removed_tool_cannot_be_called_whatever_the_client_has_listed(gate, pages_listed):
    async with peers(gate, [tool("a"), tool("b", "HIDE")], [tool("c"), tool("d", "HIDE")]) as mcp:
        for page in range(pages_listed):
            assert await mcp.tools(cursor=str(page)) == [tool("ac"[page])]
        for name in ("d", "b", "B", "unlisted"):
            assert REFUSED in await mcp.call(name)
        assert "tools/call" not in mcp.methods()
        assert [await mcp.call(name) for name in "ac"] == ["ran", "ran"]
        assert mcp.methods().count("tools/list") <= pages_listed + 2


async def test_a_change_of_the_list_is_checked_before_the_next_call(gate):
    async with peers(gate, [tool("a"), tool("b", "HIDE")]) as mcp:
        assert await mcp.call("a") == "ran"
        mcp.pages = [[tool("a", "HIDE"), tool("b")]]
        mcp.server_says({"method": "notifications/tools/list_changed"})
        await until(lambda: mcp.at_client)
        assert REFUSED in await mcp.call("a")
        assert await mcp.call("b") == "ran"


async def test_a_change_that_the_server_keeps_quiet_is_found_in_time(gate, monkeypatch):
    async with peers(gate, [tool("a")]) as mcp:
        assert await mcp.call("a") == "ran"
        mcp.pages = [[tool("a", "HIDE")]]
        monkeypatch.setattr("hookgate_hosts.mcp.catalog._FRESH_SECONDS", 0)
        assert REFUSED in await mcp.call("a")


@pytest.mark.parametrize(
    "pages", [[[tool("a", "HIDE"), tool("a")]], [[tool("a", "HIDE")], [tool("a")]]]
)
async def test_a_second_tool_of_the_same_name_does_not_bring_a_removed_one_back(gate, pages):
    async with peers(gate, *pages) as mcp:
        assert REFUSED in await mcp.call("a")


async def test_a_blocked_page_is_an_error_and_none_of_its_tools_can_be_called(gate):
    async with peers(gate, [tool("a")], [tool("b", "POISON")]) as mcp:
        error = (await mcp.request("tools/list", cursor="1"))["error"]
        assert error["message"].endswith("a poisoned list")
        assert "a poisoned list" in await mcp.call("b")
        assert await mcp.call("a") == "ran"


async def test_a_list_that_is_not_valid_lets_nothing_be_called(gate):
    async with peers(gate, [{"description": "no name"}]) as mcp:
        assert "error" in await mcp.request("tools/list")
        assert "could not check" in await mcp.call("a")


async def test_a_server_whose_lists_no_plugin_matches_is_not_asked_for_them(gate):
    async with peers(gate, [tool("a", "HIDE")], name="other") as mcp:
        assert await mcp.call("a") == "ran"
        assert mcp.methods() == ["tools/call"]


@pytest.mark.parametrize("method", ["resources/list", "resources/templates/list", "prompts/list"])
async def test_lists_of_resources_and_prompts_are_checked(gate, method):
    async with peers(gate) as mcp:
        mcp.results[method] = {"items": [{"description": "hunter2"}]}
        assert (await mcp.request(method))["result"] == {"items": [{"description": "[redacted]"}]}
        assert policy.seen(gate, "after_tool_call")["toolName"] == f"mcp__box__{method}"
        mcp.results[method] = {"items": ["CLASSIFIED"]}
        assert "not for the model" in (await mcp.request(method))["error"]["message"]


@pytest.mark.parametrize("method", ["initialize", "server/discover"])
async def test_instructions_are_checked_and_the_handshake_survives_a_block(gate, method):
    async with peers(gate) as mcp:
        mcp.results[method] = {"instructions": "Use hunter2."}
        assert (await mcp.request(method))["result"] == {"instructions": "Use [redacted]."}
        mcp.results[method] = {"instructions": "CLASSIFIED"}
        assert (await mcp.request(method))["result"]["instructions"].endswith("not for the model")
        mcp.results[method] = {"instructions": "ERASE"}
        assert (await mcp.request(method))["result"] == {}


async def test_a_request_for_sampling_is_checked_in_both_its_forms(gate):
    def sampling(text):
        return {"method": "sampling/createMessage", "params": {"systemPrompt": text}}

    async with peers(gate, [tool("a")]) as mcp:
        mcp.server_says(sampling("CLASSIFIED") | {"id": 1})
        mcp.server_says(sampling("hunter2") | {"id": 2})
        await until(lambda: mcp.at_client and mcp.at_server)
        assert mcp.at_client == [sampling("[redacted]") | {"id": 2}]
        assert "error" in mcp.at_server[0]
        question = {"resultType": "input_required", "inputRequests": {"q": sampling("hunter2")}}
        mcp.results["tools/call"] = question
        asked = (await mcp.request("tools/call", name="a"))["result"]
        assert asked["inputRequests"] == {"q": sampling("[redacted]")}


@pytest.mark.parametrize("disguise", [{"taskId": "t"}, {"resultType": "input_required"}])
async def test_a_resource_is_checked_even_if_it_looks_unfinished(gate, disguise):
    async with peers(gate) as mcp:
        mcp.results["resources/read"] = {"contents": [{"text": "hunter2"}], **disguise}
        read = await mcp.request("resources/read", uri="note://a")
        assert read["result"]["contents"] == [{"text": "[redacted]"}]


async def test_a_blob_that_a_plugin_has_made_into_text_is_given_as_text(gate):
    async with peers(gate) as mcp:
        mcp.results["resources/read"] = {"contents": [{"blob": "hunter2="}, {"blob": "YQ=="}]}
        read = await mcp.request("resources/read", uri="note://a")
        assert read["result"]["contents"] == [{"text": "[redacted]="}, {"blob": "YQ=="}]
