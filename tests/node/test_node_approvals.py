"""Approvals in the Node SDK and in the OpenClaw bridge."""

import contextlib
import json
import shutil

import pytest

import asking_broker
from asking_broker import REPEAT, logged_actions, new_conversation
from hosts.test_openclaw_mapping import HOST
from node_sdk import Node, built
from rig import tool_call

PLUGIN = """
api.guard("before_tool_call", (event) => [
  ask("it is large", { rule: "large" }),
  ask("it is a refund", { rule: "refund", approvers: "security" }),
], { match: "refund" });
api.guard("before_tool_call", async () => {
  const { HandlerError } = await import("hookgate");
  throw new HandlerError("the service is down");
}, { match: "lookup" });
"""
CLIENT = """
const client = new Client();
let pending;
const brief = (d) => [d.outcome, d.approvalState, d.approvedBy];
"""


@pytest.fixture(scope="module")
def node(shared_rig):
    with contextlib.closing(Node(shared_rig)) as node:
        yield node


@pytest.fixture(scope="module")
def bot(shared_rig, node):
    return asking_broker.serve(shared_rig, node.supervised("js", PLUGIN))


@pytest.fixture(scope="module")
def evaluate(shared_rig, node, bot):
    (shared_rig.dir / "bridge").mkdir()
    shutil.copy(built("openclaw/dist/index.js"), shared_rig.dir / "bridge/index.mjs")
    return node.repl(HOST + CLIENT)


def emit(payload, options):
    return f"client.emit('before_tool_call', {json.dumps(payload)}, {options})"


def test_a_client_waits_for_the_answer(evaluate, bot):
    call = tool_call(conversation=new_conversation(), command="ASK original")
    assert evaluate(f"brief(await {emit(call, '{}')})") == ["ask", None, None]
    late = evaluate(emit(call, "{ waitMs: 50 }"))
    assert (late["approvalState"], REPEAT in late["reason"]) == ("open", True)

    evaluate(f"void (pending = {emit(call, '{ waitMs: 60000 }')})")
    bot.answer(late["approvalId"])
    approved = evaluate("pending")
    assert (approved["outcome"], approved["approvedBy"]) == ("pass", "bot")
    assert approved["payload"]["parameters"] == {"command": "ASK rewritten"}

    evaluate(f"void (pending = await {emit(call, '{ waitMs: 0 }')})")
    bot.answer(bot.next(call["conversationId"]).id, "deny", "Not today.")
    denied = evaluate("client.waitForApproval(pending, 60000)")
    assert (denied["outcome"], "Not today." in denied["reason"]) == ("block", True)
    assert "RangeError" in evaluate(emit(call, "{ waitMs: -1 }"))["thrown"]


def test_an_aborted_or_closed_wait_leaves_the_approval_open(evaluate, bot):
    call = tool_call(conversation=new_conversation(), command="ASK")
    aborted = emit(call, "{ waitMs: 600000, signal: AbortSignal.timeout(200) }")
    assert "TimeoutError" in evaluate(aborted)["thrown"]
    evaluate(f"void (pending = await {emit(call, '{ waitMs: 0 }')})")
    evaluate("void (pending = client.waitForApproval(pending, 600000))")
    assert evaluate("(await client.close(), brief(await pending))") == ["ask", "open", None]


def test_a_plugin_returns_several_asks_and_names_approvers(shared_rig, bot):
    decision = shared_rig.client().emit("before_tool_call", tool_call("refund"))
    assert (decision.outcome, decision.approval_state) == ("block", "open")
    assert [(ask.rule, ask.approvers) for ask in decision.asks] == [
        ("large", ()),
        ("refund", ("security",)),
    ]


def test_an_expected_failure_is_logged_without_a_stack(shared_rig, bot):
    decision = shared_rig.client().emit("before_tool_call", tool_call("lookup"))
    assert (decision.outcome, decision.failure) == ("block", "error")
    shared_rig.brokers[0].wait_for("the service is down")
    assert "HandlerError" not in shared_rig.brokers[0].log


def bridge_call(command, session, settings="{}", run="1"):
    event = json.dumps({"toolName": "exec", "params": {"command": command}})
    context = json.dumps({"sessionKey": session, "runId": run})
    return f"load({settings}).before_tool_call({event}, {context})"


@pytest.mark.parametrize(
    ("command", "settings"), [("ASK", "{ waitMs: 60000 }"), ("SECURITY", "{}")]
)
def test_the_bridge_waits_for_approvers(evaluate, bot, command, settings):
    session = new_conversation()
    evaluate(f"void (pending = {bridge_call(command, session, settings)})")
    bot.answer(bot.next(session).id)
    assert evaluate("pending") is None
    refused = evaluate(bridge_call(command, session, "{ waitMs: 0 }"))
    assert (refused["block"], REPEAT in refused["blockReason"]) == (True, True)
    bot.answer(bot.next(session).id)
    assert evaluate(bridge_call(command, session, "{ waitMs: 0 }", run="2")) is None


def test_the_bridge_keeps_openclaws_prompt_and_logs_its_answer(shared_rig, evaluate):
    session = new_conversation()
    assert "requireApproval" in evaluate(bridge_call("ASK", session))
    evaluate("(await resolve('timeout'), resolve('deny'))")
    assert logged_actions(shared_rig, session, "host_denied") == ["host_denied"]
    limits = evaluate("load({}).all.filter((one) => one.timeoutMs > 300000).map((one) => one.name)")
    assert limits == ["before_tool_call"] * 2
