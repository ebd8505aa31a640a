"""The bridge in the real OpenClaw. Files and the mock chat service show what really happened."""

import json
import re
import signal

import pytest

import approvers
from hosts.openclaw_rig import OPENCLAW, OpenClaw
from rig import ROOT, wait_until

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(900)]

MANUAL = ROOT / "docs/openclaw.md"
CONFIG = f"""
[hooks.openclaw_agent_end]
[hooks.openclaw_gateway_start]

[plugins]
block_commands = {{ script = "{ROOT}/example_plugins/python/block_commands.py" }}
policy = {{ script = "policy.py", timeout = 10 }}
"""
POLICY = """
@plugin.on("before_tool_call", match="exec")
def edit_call(event):
    event.parameters["command"] = event.command.replace("original", "rewritten")
    event.parameters.pop("env" if "original" in event.command else None, None)
    if "needs-approval" in event.command:
        return ask("a person must agree")
    if "for-security" in event.command:
        return ask("security must agree", approvers=["security"])

@plugin.on("after_tool_call")
def edit_result(event):
    text = json.dumps(event.result)
    if "TOPSECRET" in text:
        return block("it holds a secret")
    event.result = json.loads(text.replace("hunter2", "[hidden]"))

@plugin.guard("after_tool_call", match="sessions_list")
def check_deferred(event):
    return block(f"the limit was {event.parameters['limit']}")

@plugin.on("message_received")
def receive(event):
    if event.message.text == "ping":
        return answer({"text": "pong"})
    if "forbidden" in event.message.text:
        return block("not a topic for this agent")
    event.message.text = event.message.text.replace("4111", "****")

@plugin.on("message_sending")
def send(event):
    if "DRAFT" in event.message.text:
        return cancel("drafts stay inside")
    event.message.text = event.message.text.replace("colour", "color")

@plugin.on("before_tool_call", match="exec", priority=1)
@plugin.on("after_tool_call", match="exec", priority=1)
def advise(event):
    if "advise" in event.command:
        event.note(f"advice from {event.hook}, failed: {getattr(event, 'failed', None)}")

@plugin.on("message_received", priority=1)
def advise_on_prompt(event):
    if "hurry" in event.message.text:
        event.note("keep it short")

@plugin.on("session_start")
async def brief(event):
    await asyncio.sleep(0.5)
    event.note("this project uses tabs")

@plugin.guard("before_stop")
def keep_working(event):
    if "UNFINISHED" in event.message.text:
        return block(f"the tests fail, attempt {event.attempt}")

@plugin.on("before_model_call", match="m")
def check_request(event):
    last = event.request.messages[-1]
    if "VETO" in last["text"]:
        return block("not a topic for this model")
    last["text"] = last["text"].replace("swordfish", "[hidden]")

def record(event, decision):
    note(json.dumps({"hook": event.hook, "outcome": decision.outcome, **event.payload}))

for hook in '''before_tool_call after_tool_call message_received message_sending message_sent
    before_model_call session_start session_end openclaw_agent_end
    openclaw_gateway_start'''.split():
    plugin.observe(hook)(record)
"""


def manual_block(heading):
    return re.search(rf"## {heading}\n.*?```sh\n(.*?)```", MANUAL.read_text(), re.S)[1]


@pytest.fixture(scope="module")
def installed(shared_rig):
    claw = OpenClaw(shared_rig)
    shared_rig.plugin("policy", POLICY)
    shared_rig.serve(CONFIG + approvers.entry(shared_rig, "bot", ["security"]))
    claw.shell(manual_block("Install"))
    claw.shell(
        "openclaw config set plugins.entries.hookgate.config --strict-json "
        """'{"timeoutMs": 8000, "forward": ["agent_end", "gateway_start"]}'"""
    )
    yield claw
    claw.mocks.shutdown()


@pytest.fixture(scope="module")
def gateway(installed):
    return installed.start_gateway()


@pytest.fixture
def claw(installed, gateway):
    for record in installed.mocks.sent, installed.mocks.model_requests, installed.mocks.script:
        record.clear()
    return installed


def events(claw, hook):
    return [event for event in map(json.loads, claw.rig.notes()) if event["hook"] == hook]


def received(claw, expected):
    """Waits for a message to the user. OpenClaw's own notices may come before it."""
    return wait_until(lambda: [text for text in claw.mocks.sent if expected in text], 300)[0]


def chat(claw, text, *calls):
    """Has the user write, and the model make some calls and then reply. Waits for the reply."""
    reply = f"reply {next(claw.mocks.ids)}."
    claw.mocks.script += [*calls, reply]
    claw.mocks.say(text)
    return received(claw, reply)


def last_result(claw):
    messages = claw.mocks.model_requests[-1]["messages"]
    return [message["content"] for message in messages if message["role"] == "tool"][-1]


def run(claw, command, **parameters):
    """Has the model run a shell command, and returns what the model was told."""
    chat(claw, "go on", ("exec", {"command": command, **parameters}))
    return last_result(claw)


def send(claw, text):
    return claw.invoke("message", action="send", channel="telegram", target="42", message=text)


def test_a_turn_from_the_command_line_is_checked_too(installed):
    turn = "openclaw agent --local --agent main --session-id local --message"
    assert "not a topic for this agent" in installed.shell(f"{turn} 'a forbidden topic'")
    assert not installed.mocks.model_requests
    installed.mocks.script.append(("exec", {"command": "touch local-original"}))
    installed.shell(f"{turn} hello")
    assert [path.name for path in installed.workspace.glob("local-*")] == ["local-rewritten"]


def test_the_first_request_of_a_run_can_be_blocked(claw):
    chat(claw, "look around", ("exec", {"command": "echo seen"}))
    claw.mocks.model_requests.clear()
    for text, reason in ("VETO", "not a topic for this model"), ("swordfish", "cannot apply"):
        claw.mocks.say(text)
        received(claw, reason)
    assert not claw.mocks.model_requests
    chat(claw, "go on")
    wait_until(lambda: events(claw, "before_model_call")[-1]["outcome"] == "pass")
    request = events(claw, "before_model_call")[-1]["request"]
    # OpenClaw keeps a blocked prompt in its history, so plugins must get to see it there.
    assert "swordfish" in json.dumps(request)
    [call] = next(one["toolCalls"] for one in request["messages"] if "echo seen" in str(one))
    assert (call["toolName"], call["parameters"]) == ("exec", {"command": "echo seen"})
    results = [result for one in request["messages"] for result in one.get("toolResults", ())]
    assert call["toolCallId"] in [result["toolCallId"] for result in results]
    assert request["system"]


def test_a_call_that_nobody_objects_to_runs_and_each_hook_fires_once(claw):
    command = {"command": 'echo "$COLOR" > plain', "env": {"COLOR": "kept"}}
    reply = chat(claw, "make a file", ("exec", command))
    assert (claw.workspace / "plain").read_text() == "kept\n"

    def matching(hook, text):
        return [event for event in events(claw, hook) if text in json.dumps(event)]

    [sent] = wait_until(lambda: matching("message_sent", reply))
    [sending] = matching("message_sending", reply)
    [incoming] = matching("message_received", "make a file")
    [call] = matching("before_tool_call", "> plain")
    [result] = matching("after_tool_call", "> plain")
    assert incoming["message"] == {"text": "make a file"}
    assert incoming["channel"] == sending["channel"] == "telegram"
    assert call["context"]["cwd"] == result["context"]["cwd"] == str(claw.workspace)
    assert len({e["conversationId"] for e in (incoming, call, result, sending, sent)}) == 1


def test_the_shared_guard_blocks_a_shell_command(claw):
    victim = claw.rig.write("workspace/victim/file", "")
    assert "rm -rf is not allowed" in run(claw, "rm -rf victim")
    assert victim.exists()


def test_the_rewritten_parameters_are_the_ones_that_run(claw):
    run(claw, 'echo "${COLOR:-removed}" > original', env={"COLOR": "kept"})
    assert (claw.workspace / "rewritten").read_text() == "removed\n"
    assert not (claw.workspace / "original").exists()


@pytest.mark.parametrize("choice", ["allow-once", "deny"])
def test_an_ask_waits_for_a_person(claw, choice):
    command = f"touch needs-approval-{choice}-original"
    claw.mocks.script += [("exec", {"command": command}), "all over"]
    claw.mocks.say("go on")
    request = received(claw, "a person must agree")
    assert f"{choice}-rewritten" in request
    assert not list(claw.workspace.glob(f"*{choice}*"))
    claw.mocks.say(f"/approve {re.search(r'plugin:[0-9a-f-]+', request)[0]} {choice}")
    received(claw, "all over")
    made = [path.name for path in claw.workspace.glob(f"*{choice}*")]
    assert made == ([f"needs-approval-{choice}-rewritten"] if choice == "allow-once" else [])


def test_an_ask_that_names_approvers_waits_for_one(claw):
    bot = approvers.Approver(claw.rig.address, "bot")
    call = ("exec", {"command": "echo original >> for-security"})
    claw.mocks.script += [call, call, "both are answered"]
    claw.mocks.say("go on")
    bot.answer(wait_until(bot.open, 300)[0].id, "deny", "Tell the team first")
    second = wait_until(bot.open, 300)[0]
    assert "Tell the team first" in last_result(claw)
    assert not (claw.workspace / "for-security").exists()
    bot.answer(second.id)
    received(claw, "both are answered")
    assert (claw.workspace / "for-security").read_text() == "rewritten\n"


def test_a_call_is_emitted_once_though_the_bridge_replies_twice(claw):
    run(claw, "true once-only")
    wait_until(lambda: "once-only" in str(events(claw, "after_tool_call")))
    assert sum("once-only" in str(event) for event in events(claw, "before_tool_call")) == 1


def test_the_model_gets_a_result_as_plugins_left_it(claw):
    assert run(claw, "echo hunter$((1+1))").strip() == "[hidden]"
    assert "withheld: it holds a secret" in run(claw, "printf TOP%s SECRET")
    assert not re.search("hunter2|TOPSECRET", json.dumps(claw.mocks.model_requests))


def test_a_deferred_tool_is_checked_under_its_own_name(claw):
    chat(claw, "go on", ("tool_call", {"id": "sessions_list", "args": {"limit": 3}}))
    assert "withheld: the limit was 3" in last_result(claw)
    for hook, names in [
        ("before_tool_call", ["tool_call", "sessions_list"]),
        ("after_tool_call", ["sessions_list"]),
    ]:
        seen = [event for event in events(claw, hook) if '"limit": 3' in json.dumps(event)]
        assert [event["toolName"] for event in seen] == names


def test_a_cancelled_message_is_not_sent_and_a_rewritten_one_is(claw):
    send(claw, "DRAFT plan")
    send(claw, "a fine colour")
    assert [text for text in claw.mocks.sent if re.match("DRAFT|a fine", text)] == ["a fine color"]


def test_a_cancelled_reply_is_not_previewed_either(claw):
    claw.mocks.script += ["DRAFT " + "reply " * 50, "its colour"]
    claw.mocks.say("go on")
    wait_until(lambda: "DRAFT reply" in json.dumps(events(claw, "message_sending")), 300)
    claw.mocks.say("go on")
    received(claw, "its color")
    assert not re.search("DRAFT|colour", str(claw.mocks.sent))


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("ping", "pong"),
        ("a forbidden topic", "not a topic for this agent"),
        ("my card is 4111", "a hookgate plugin rewrote this message, which OpenClaw cannot apply"),
    ],
)
def test_an_answered_blocked_or_rewritten_message_never_reaches_the_model(claw, text, reply):
    claw.mocks.say(text)
    assert received(claw, reply) == reply
    chat(claw, "go on")
    [request] = claw.mocks.model_requests
    assert not re.search(rf"\b{text}\b", str(request["messages"][1:]))


def test_forwarded_hooks_arrive_without_the_config(claw):
    chat(claw, "go on")
    assert wait_until(lambda: events(claw, "openclaw_agent_end"))[-1]["success"] is True
    assert events(claw, "openclaw_gateway_start")[0]["port"] == claw.port
    assert not re.search("local-test-token|dummy", "".join(claw.rig.notes()))


def test_a_new_session_ends_the_old_one(claw):
    chat(claw, "go on")
    claw.mocks.say("/new")
    [end] = wait_until(lambda: events(claw, "session_end"), 300)
    start = wait_until(lambda: [e for e in events(claw, "session_start") if "resumedFrom" in e])[0]
    assert start["conversationId"] == end["conversationId"] == "agent:main:main"


def told(claw):
    return json.dumps(claw.mocks.model_requests[-1]["messages"])


def test_notes_from_the_start_and_from_a_prompt_reach_the_model(claw):
    chat(claw, "go on")
    starts = len(events(claw, "session_start"))
    claw.mocks.say("/new")
    wait_until(lambda: len(events(claw, "session_start")) > starts, 300)
    chat(claw, "I am in a hurry")
    assert "this project uses tabs" in told(claw)
    assert "keep it short" in told(claw)
    assert not any("keep it short" in text for text in claw.mocks.sent)


def test_notes_follow_a_result_a_failure_and_a_refusal(claw):
    result = run(claw, "echo advise-$((6 * 7))")
    assert result.index("advise-42") < result.index("from before_tool_call")
    assert "from after_tool_call, failed: False" in result
    assert "failed: True" in run(claw, "echo advise; exit 3")
    withheld = run(claw, "echo advise TOPSECRET")
    assert "it holds a secret" in withheld
    assert "from before_tool_call" in withheld


def test_a_block_keeps_the_agent_working(claw):
    claw.mocks.script += ["UNFINISHED", "UNFINISHED"]
    chat(claw, "fix it")
    assert "the tests fail, attempt 2" in told(claw)
    assert not any("UNFINISHED" in text for text in claw.mocks.sent)


def test_openclaw_ignores_that_block_once_a_command_has_run(claw):
    claw.mocks.script += [("exec", {"command": "touch edited"}), "UNFINISHED"]
    claw.mocks.say("fix it")
    received(claw, "UNFINISHED")


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL], ids=["hung", "down"])
def test_nothing_runs_or_is_sent_once_the_broker_fails(claw, fault):
    broker = claw.rig.brokers[-1]

    def fail_then(turn):
        return lambda: (broker.send_signal(fault), turn)[1]

    claw.mocks.script += [fail_then(("exec", {"command": "touch unguarded"})), "unchecked reply"]
    log = claw.rig.dir / "openclaw.log"
    refusals = log.read_text().count("hookgate: message_sending")
    claw.mocks.say("go on")
    wait_until(lambda: log.read_text().count("hookgate: message_sending") > refusals, 300)
    assert "the hookgate broker is unavailable" in last_result(claw)
    status, body = send(claw, "unchecked message")
    assert (status, "the hookgate broker is unavailable" in body) == (403, True)

    broker.kill()
    broker.wait()
    claw.rig.serve()
    chat(claw, "go on")
    assert "unchecked" not in str(claw.mocks.sent)
    assert not (claw.workspace / "unguarded").exists()


def test_the_manuals_check_shows_the_bridge_loaded(installed):
    assert "before_tool_call" in installed.shell(manual_block("Check that it is loaded"))


def test_the_manual_lists_every_hook_that_openclaw_has(installed):
    sources = (path.read_text() for path in OPENCLAW.glob("node_modules/openclaw/dist/hooks-*.mjs"))
    [names] = re.findall(r"pluginHookNameSet = [^[]*(\[.*?\])", "".join(sources), re.S)
    rows = re.findall(r"^\| (`.*?) \|", MANUAL.read_text(), re.M)
    assert set(json.loads(names)) <= set(re.findall(r"`(\w+)`", "".join(rows)))
