"""The bridge's bundle and a real broker, with OpenClaw's side played by a few lines of script."""

import contextlib
import json
import shutil

import pytest

from node_sdk import Node, built
from rig import wait_until

HOST = """
import bridge from "./bridge/index.mjs";

const warnings = [];
const agent = {
  resolveAgentWorkspaceDir: () => "/workspace",
  session: { getSessionEntry: ({ sessionKey }) => ({ sub: { spawnedCwd: "/sub" } })[sessionKey] },
};

let resolve; // What OpenClaw would call with its user's answer to the last question.
function withoutCallback(reply) {
  resolve = reply?.requireApproval?.onResolution ?? resolve;
  delete reply?.requireApproval?.onResolution;
  return reply;
}

function load(pluginConfig, policy) {
  const hooks = { all: [] }, config = { plugins: { entries: { hookgate: { hooks: policy } } } };
  bridge.register({
    pluginConfig,
    config,
    runtime: { agent, config: { current: () => config } },
    logger: { warn: (line) => warnings.push(line) },
    on: (name, handler, { priority, timeoutMs }) => {
      hooks[name] = async (event, context) => withoutCallback(await handler(event, context));
      hooks.all.push({ name, handler: hooks[name], priority, timeoutMs });
    },
    registerAgentToolResultMiddleware: (handler) => (hooks.result = handler),
  });
  return hooks;
}

// As OpenClaw merges replies: the last rewrite wins, until somebody has asked.
async function callBeside(otherReply, event) {
  const other = { handler: () => otherReply, priority: 0 }, context = {}, merged = {};
  const ours = load().all.filter(({ name }) => name === "before_tool_call");
  for (const { handler } of [...ours, other].sort((a, b) => b.priority - a.priority)) {
    const reply = (await handler(structuredClone(event), context)) ?? {};
    if (!merged.requireApproval) merged.params = reply.params ?? merged.params;
    merged.requireApproval ??= reply.requireApproval;
  }
  return merged;
}
"""
# Each event says what to do with it, as the Python statement `do`.
PUPPET = """
def obey(event):
    note(json.dumps(event.payload | {"hook": event.hook}))
    text = event.payload.get("parameters", {}).get("do") or event.payload["message"]["text"]
    exec(text, globals(), scope := {"event": event, "verdict": None})
    return scope["verdict"]

for hook in "before_tool_call", "after_tool_call", "message_received", "message_sending":
    plugin.register_hook(hook, obey)
plugin.register_hook("before_stop", obey)

@plugin.on("openclaw_channel_pairing_requested")
def forwarded(event):
    note(json.dumps(event.payload))
"""


@pytest.fixture(scope="module")
def evaluate(shared_rig):
    with contextlib.closing(Node(shared_rig)) as node:
        (shared_rig.dir / "bridge").mkdir()
        shutil.copy(built("openclaw/dist/index.js"), shared_rig.dir / "bridge/index.mjs")
        shared_rig.plugin("puppet", PUPPET)
        shared_rig.serve(
            "hooks.openclaw_channel_pairing_requested = {}\nplugins.puppet.script = 'puppet.py'"
        )
        yield node.repl(HOST)


@pytest.fixture
def fire(evaluate):
    def fire(hook, event, context=None, settings=None, policy=None):
        loaded = f"load({json.dumps(settings)}, {json.dumps(policy)})"
        return evaluate(f"{loaded}.{hook}({json.dumps(event)}, {json.dumps(context or {})})")

    return fire


def call(do="pass", **parameters):
    return {"toolName": "exec", "params": {"do": do, **parameters}}


def last(rig):
    return json.loads(rig.notes()[-1])


def test_no_objection_is_no_reply_at_all(evaluate):
    event = json.dumps(call() | {"args": {"do": "pass"}, "result": {}, "content": "pass"})
    for hook in "before_tool_call", "result", "message_sending", "before_dispatch":
        assert evaluate(f"typeof (await load().{hook}({event}, {{}}))") == "undefined"


def test_context_is_forwarded_by_allow_list(fire, shared_rig):
    context = {"agentId": "main", "sessionKey": "sub", "config": {"token": "secret"}}
    fire("before_tool_call", call(), context | {"requester": {"senderId": "42", "key": "secret"}})
    assert last(shared_rig)["conversationId"] == "sub"
    assert last(shared_rig)["context"] == {
        "host": "openclaw",
        "agentId": "main",
        "sessionKey": "sub",
        "requester": {"senderId": "42"},
        "cwd": "/sub",
    }
    pairing = "channel_pairing_requested"
    fire(pairing, {"senderId": "7", "code": "secret"}, context, {"forward": ["typo", pairing]})
    assert last(shared_rig)["senderId"] == "7"
    assert "secret" not in str(shared_rig.notes())


def test_code_modes_exec_is_not_a_shell_tool(fire):
    event = call("verdict = block(event.tool_kind)")
    assert fire("before_tool_call", event) == {"block": True, "blockReason": "shell"}
    assert (
        fire("before_tool_call", event | {"toolKind": "code_mode_exec"})["blockReason"] == "other"
    )


def test_an_ask_shows_the_rewritten_call_within_openclaws_limits(fire):
    do = "event.parameters.pop('do'); verdict = ask('😀' * 400)"
    reply = fire("before_tool_call", call(do, command="ls", pad="x" * 600))
    assert reply["params"] == {"command": "ls", "pad": "x" * 600}
    description = reply["requireApproval"]["description"]
    assert '{"command":"ls"' in description
    assert len(description.encode("utf-16-le")) <= 2 * 512
    assert "allow-always" not in reply["requireApproval"]["allowedDecisions"]


@pytest.mark.parametrize("other", [{"requireApproval": {"title": "?"}}, {"params": {"n": 2}}])
def test_a_rewrite_holds_beside_another_openclaw_plugin(evaluate, shared_rig, other):
    emitted = len(shared_rig.notes())
    event = call("event.parameters = {'n': 1}")
    merged = evaluate(f"callBeside({json.dumps(other)}, {json.dumps(event)})")
    assert merged == other | {"params": {"n": 1}}
    assert len(shared_rig.notes()) == emitted + 1


def test_an_integer_that_openclaw_would_round_is_refused(fire):
    reply = fire("before_tool_call", call("event.parameters['n'] = 2**53 + 1"))
    assert (reply["block"], "cannot hold exactly" in reply["blockReason"]) == (True, True)
    reply = fire("before_tool_call", call("event.parameters['n'] = 1", own=2**60))
    assert float(reply["params"]["own"]) == 2**60


@pytest.mark.parametrize(
    ("do", "text"),
    [
        ("event.result = 'plain'", "plain"),
        ("event.result = None", ""),
        ("del event.payload['result']", ""),
        ("event.result = {'n': 1}", '{"n":1}'),
        ("event.result['content'][0]['text'] = 'edited'", "edited"),
        ("verdict = block('no')", "The tool ran, but its result was withheld: no"),
    ],
)
def test_a_result_is_replaced_whatever_shape_a_plugin_gives_it(fire, do, text):
    result = {"content": [{"type": "text", "text": "original"}]}
    reply = fire("result", {"toolName": "exec", "args": {"do": do}, "result": result})
    assert reply["result"]["content"] == [{"type": "text", "text": text}]


@pytest.mark.parametrize("details", [{"tool": {"name": "web_fetch"}}, {"truncated": True}])
def test_a_deferred_tools_result_has_that_tools_name(fire, details):
    args = {"id": "openclaw:core:web_fetch", "args": {"do": "verdict = block(event.tool_name)"}}
    reply = fire("result", {"toolName": "tool_call", "args": args, "result": {"details": details}})
    assert reply["result"]["content"][0]["text"].endswith("withheld: web_fetch")


@pytest.mark.parametrize(
    ("do", "key", "value"),
    [
        ("event.message.text = 'new'", "content", "new"),
        ("event.message.text = None", "content", ""),
        ("event.message.attachments.clear()", "cancel", True),
        ("event.message.payload['silent'] = True", "cancel", True),
        ("raise ValueError", "cancel", True),
    ],
)
def test_a_message_is_sent_as_rewritten_or_not_at_all(fire, do, key, value):
    event = {"to": "42", "content": do, "metadata": {"mediaUrls": ["file.png"]}}
    assert fire("message_sending", event)[key] == value


def test_a_turn_is_checked_unless_its_text_was_checked_at_dispatch(fire, shared_rig):
    context = {"sessionKey": "s", "trigger": "user"}

    def checks(text):
        before = len(shared_rig.notes())
        fire("before_agent_reply", {"cleanedBody": text}, context)
        return len(shared_rig.notes()) - before

    fire("before_dispatch", {"content": "pass"}, context)
    assert [checks("pass"), checks("pass")] == [0, 1]
    fire("before_dispatch", {"content": "pass"}, context)
    assert checks("x = 1; pass") == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"address": "unix:absent.sock", "timeoutMs": 100}, "the hookgate broker is unavailable"),
        ({"address": "nonsense"}, "is not an address"),
        ({"certFile": "alone.pem"}, "must be given together"),
    ],
)
def test_every_deciding_hook_refuses_without_a_broker(evaluate, fire, settings, cause):
    event = call() | {"args": {}, "result": {}, "content": "pass", "cleanedBody": "unseen"}
    for hook, refusal in {
        "before_tool_call": '"block": true',
        "message_sending": '"cancel": true',
        "before_dispatch": '"handled": true',
        "before_agent_reply": '"handled": true',
        "result": "withheld",
    }.items():
        reply = json.dumps(fire(hook, event, {"trigger": "user"}, settings))
        to_sender = "handled" in refusal
        assert (refusal in reply, cause in reply) == (True, not to_sender), reply
        assert cause in evaluate("warnings.at(-1)")


def test_a_result_is_not_withheld_for_details_that_are_not_json(evaluate, shared_rig):
    result = "{ content: [], details: { rate: NaN, headers: new Map(), cause: new Error() } }"
    event = f'{{ toolName: "t", args: {{ do: "pass" }}, result: {result} }}'
    assert evaluate(f"load().result({event}, {{}})") is None
    assert last(shared_rig)["result"]["details"] == {"rate": None, "headers": {}, "cause": {}}


def test_an_unreadable_event_is_refused(fire):
    assert fire("before_tool_call", {"toolName": 5})["block"] is True
    assert fire("message_sending", {"content": 5})["cancel"] is True


def test_a_message_is_cancelled_before_the_operators_timeout_would_send_it(fire):
    policy = {"timeoutMs": 60_000, "timeouts": {"message_sending": 200}}
    assert fire("message_sending", {"content": "time.sleep(2)"}, policy=policy)["cancel"] is True
    wait_until(lambda: fire("message_sending", {"content": "pass"}) is None)


def test_notes_reach_only_their_own_sessions_model_and_never_a_sender(fire):
    ann, bob = {"sessionKey": "ann"}, {"sessionKey": "bob"}
    note = "Note from hookgate (puppet): hello"
    noted = "event.note('hello')"
    result = {"toolName": "exec", "args": {"do": "pass"}, "result": {"content": [], "details": 1}}
    assert fire("before_tool_call", call(noted), ann) is None
    assert fire("result", result, bob) is None
    with_note = {"content": [{"type": "text", "text": note}], "details": 1}
    assert fire("result", result, ann) == {"result": with_note}
    fire("before_dispatch", {"content": noted}, ann)
    assert fire("before_prompt_build", {}, ann) == {"appendContext": note}
    assert fire("before_prompt_build", {}, ann) is None
    refused = f"{noted}; verdict = block('no')"
    assert fire("before_tool_call", call(refused), ann)["blockReason"] == f"no\n\n{note}"
    assert fire("before_dispatch", {"content": refused}, ann)["text"] == "no"


def test_only_a_plugins_block_keeps_the_agent_working_and_only_four_times(fire):
    def finalize(do, settings=None):
        return fire(
            "before_agent_finalize", {"runId": "r", "lastAssistantMessage": do}, {}, settings
        )

    replies = [finalize("verdict = block(str(event.attempt))") for _ in range(5)]
    assert replies == [*({"action": "revise", "reason": reason} for reason in "1234"), None]
    assert finalize("1 / 0") is None
    assert finalize("verdict = block('no')", {"address": "unix:/none", "timeoutMs": 200}) is None
